"""The report's tables, each with its numbers for CSV and its cells as people read them."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gazeload.pages.wording import number, with_interval
from gazeload.reporting.material import Material
from gazeload_base.metric_titles import metric_title
from gazeload_pipelines.targets.metrics import Predictions


@dataclass(frozen=True)
class Table:
    numbers: pd.DataFrame
    cells: pd.DataFrame


def report_tables(material: Material) -> dict[str, Table]:
    tables = {
        "scores": _scores(material),
        "leads": _leads(material),
        "participants": _by(material, "participant"),
        "tasks": _by(material, "task"),
        "groups": _groups(material),
        "settings": _settings(material),
    }
    return tables | ({"protocol": _protocol(material)} if material.kind.marks_rows else {})


def _scores(material: Material) -> Table:
    rows = [
        (metric_title(metric), one["title"], one[metric], *one["intervals"][metric])
        for metric in material.metrics["intervals"]
        for one in material.methods.values()
    ]
    numbers = pd.DataFrame(rows, columns=["metric", "method", "value", "low", "high"])
    numbers = numbers.astype(dict.fromkeys(["value", "low", "high"], float))
    return Table(
        numbers, _by_method(numbers, [with_interval(*row) for row in numbers.iloc[:, 2:].to_numpy()])
    )


def _protocol(material: Material) -> Table:
    is_trial = material.study["level"] == "trial"
    names = (
        ["mean_fold_auc"] if is_trial else [name for name in material.metrics if name.startswith("balanced_")]
    )
    rows = [
        (metric_title(name), one["title"], one[name]) for name in names for one in material.methods.values()
    ]
    numbers = pd.DataFrame(rows, columns=["metric", "method", "value"]).astype({"value": float})
    return Table(numbers, _by_method(numbers, list(map(number, numbers["value"]))))


def _by_method(numbers: pd.DataFrame, texts: list[str]) -> pd.DataFrame:
    cells = numbers.assign(text=texts).pivot(index="metric", columns="method", values="text")
    return cells.loc[numbers["metric"].unique(), numbers["method"].unique()].reset_index()


def _leads(material: Material) -> Table:
    rows = [
        {"baseline": one["title"], **one["difference"], "beaten": one["beaten"]}
        for one in material.baselines.values()
    ]
    numbers = pd.DataFrame(rows).astype(dict.fromkeys(["value", "low", "high"], float))
    cells = {
        "over": numbers["baseline"],
        f"lead in {metric_title(material.metrics['primary_metric'])}": [
            with_interval(*row) for row in numbers[["value", "low", "high"]].to_numpy()
        ],
        "above zero": numbers["beaten"].map({True: "yes", False: "not shown"}),
    }
    return Table(numbers, pd.DataFrame(cells))


def _by(material: Material, key: str) -> Table:
    """With several groupings, a score is the mean over them."""
    primary, own = material.metrics["primary_metric"], material.tables["predictions"]
    shown = [primary, *material.kind.brief_metrics]

    def scores(rows: pd.DataFrame) -> pd.DataFrame:
        each = {
            place: material.kind.metrics(
                part["label"].to_numpy(float),
                Predictions(*part[["score", "predicted"]].to_numpy(float).T),
            )
            for place, part in rows.assign(repeat=rows.get("repeat", 0)).groupby([key, "repeat"])
        }
        return pd.DataFrame.from_dict(each, orient="index").groupby(level=0).mean()

    labels = own.groupby(key)["label"]
    counts = {
        "rows": labels.size() // material.study["repeats"],
        "positive" if material.kind.marks_rows else "mean label": labels.mean(),
    }
    numbers = pd.DataFrame(counts).join(scores(own)[shown].rename(columns=metric_title))
    if "reading_time" in material.baselines:
        numbers[f"{metric_title(primary)} of reading time"] = scores(material.scores_of("reading_time"))[
            primary
        ]
    cells = numbers.map(lambda value: number(value, 2)).assign(rows=numbers["rows"].map("{:,}".format))
    if material.kind.marks_rows:
        cells["positive"] = numbers["positive"].map("{:.0%}".format)
    return Table(*(table.rename_axis(key).reset_index() for table in (numbers, cells)))


def _groups(material: Material) -> Table:
    numbers = material.tables["importance"]
    cells = {
        "group": numbers["group"],
        "Shapley share": [
            with_interval(*row) for row in numbers[["share", "share_low", "share_high"]].to_numpy()
        ],
    }
    if numbers["impurity_share"].notna().any():
        cells["impurity share"] = numbers["impurity_share"].map(number)
    return Table(numbers, pd.DataFrame(cells))


def _settings(material: Material) -> Table:
    """The final model's parts, and in how many folds the same family was chosen."""
    folds = [
        {recipe["model"] for recipe in json.loads(recipes)} for recipes in material.tables["folds"]["recipes"]
    ]
    rows = [
        (
            recipe["model"],
            f"{sum(recipe['model'] in chosen for chosen in folds)} of {len(folds)}",
            _described(recipe),
        )
        for recipe in material.study["final"].values()
    ]
    table = pd.DataFrame(rows, columns=["family", "chosen in folds", "settings"])
    return Table(table, table)


def _described(recipe: dict[str, Any]) -> str:
    parts = [
        f"{name.rpartition('__')[2]} = {format(value, '.3g') if isinstance(value, float) else value}"
        for name, value in recipe["params"].items()
    ]
    parts += [f"the best {recipe['k_features']} features"] if recipe["k_features"] else []
    return ", ".join([*parts, *["undersampled"] * bool(recipe["undersample"])]) or "its defaults"
