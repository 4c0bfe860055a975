"""The report's tables, each with its numbers for CSV and its cells as people read them."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gazeload.analysis.evidence_wording import group_answers, telling_groups, telling_measures
from gazeload.analysis.result_tables import (
    LEAD_COLUMNS,
    group_cells,
    ladder_rows,
    lead_rows,
    measure_cells,
    paper_group_table,
    protocol_metrics,
)
from gazeload.io.display import Table
from gazeload.reports.check_page import quality_cells
from gazeload.reports.report_data import ReportData
from gazeload.reports.search_figures import feature_settings_table
from gazeload_base.wording import in_natural_order, metric_title, number, with_interval
from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.targets.nominal import Nominal
from gazeload_pipelines.validation.baselines.baseline_registry import READING_TIME


def report_tables(material: ReportData) -> dict[str, Table]:
    tables = {
        **_evidence(material),
        "scores": _scores(material),
        "ladder": _ladder(material),
        "leads": _leads(material),
        "protocol": _protocol(material),
        "classes": _classes(material),
        "participants": _by(material, "participant"),
        "tasks": _by(material, "task"),
        "groups": _groups(material),
        "paper_groups": paper_group_table(material.metrics),
        "measures": _if_known(material.tables.get("measure_importance"), measure_cells),
        "features": _if_known(material.tables.get("feature_importance"), measure_cells),
        "quality": _if_known(material.tables.get("participants"), quality_cells),
        "settings": _settings(material),
        "feature_settings": feature_settings_table(material),
    }
    return {name: table for name, table in tables.items() if table}


def _evidence(material: ReportData) -> dict[str, Table]:
    found = material.metrics["evidence"]
    if not (found and found["measures"]):
        return {}
    groups, directions, measures = found["groups"], found["directions"], pd.DataFrame(found["measures"])
    return {
        "telling_groups": Table(group_answers(groups, directions), telling_groups(groups, directions)),
        "telling_measures": Table(measures, telling_measures(measures)),
    }


def _groups(material: ReportData) -> Table:
    numbers, loss = material.tables["importance"], material.kind.loss_title
    cells = group_cells(numbers, loss, material.metrics["primary_metric"])
    return Table(numbers.assign(gain_metric=loss) if "gain" in numbers else numbers, cells)


def _scores(material: ReportData) -> Table:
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


def _ladder(material: ReportData) -> Table | None:
    if not material.metrics.get("ladder"):
        return None
    columns = ["knowing", metric_title(material.metrics["verdict_metric"])]
    return Table(
        pd.DataFrame(material.metrics["ladder"]), pd.DataFrame(ladder_rows(material.metrics), columns=columns)
    )


def _protocol(material: ReportData) -> Table | None:
    if not (names := protocol_metrics(material.metrics)):
        return None
    rows = [
        (metric_title(name), one["title"], one[name]) for name in names for one in material.methods.values()
    ]
    numbers = pd.DataFrame(rows, columns=["metric", "method", "value"]).astype({"value": float})
    return Table(numbers, _by_method(numbers, list(map(number, numbers["value"]))))


def _by_method(numbers: pd.DataFrame, texts: list[str]) -> pd.DataFrame:
    cells = numbers.assign(text=texts).pivot(index="metric", columns="method", values="text")
    return cells.loc[numbers["metric"].unique(), numbers["method"].unique()].reset_index()


def _leads(material: ReportData) -> Table:
    cells = pd.DataFrame(lead_rows(material.baselines), columns=LEAD_COLUMNS)
    rows = [
        {"baseline": one["title"], **one["difference"], "beaten": one["beaten"]}
        for one in material.baselines.values()
    ]
    numbers = pd.DataFrame(rows).astype(dict.fromkeys(["value", "low", "high"], float))
    return Table(numbers.join(cells[["comparison", "measure"]]), cells)


def _classes(material: ReportData) -> Table | None:
    """Each class against all others, pooled over any groupings."""
    kind, labels = material.kind, material.labels
    if not isinstance(kind, Nominal):
        return None
    each = kind.class_metrics(labels, material.predictions_of("model"), np.ones((1, len(labels))))
    scores = pd.concat(map(pd.DataFrame, each), ignore_index=True)[["auc", "precision", "recall", "f1"]]
    rows = np.bincount(labels.astype(int), minlength=len(each) + 1)[1:] // material.study["repeats"]
    named = pd.DataFrame({"class": kind.classes, "rows": rows})
    scores = scores.rename(columns=metric_title)
    return Table(named.join(scores), named.astype(str).join(scores.map(lambda value: number(value, 2))))


def _by(material: ReportData, key: str) -> Table | None:
    """With several groupings, a score is the mean over them."""
    if material.study["level"] in ("participant", "row"):
        return None
    kind, labels, own = material.kind, material.labels, material.tables["predictions"]
    primary, parts = (
        material.metrics["primary_metric"],
        own.assign(repeat=own.get("repeat", 0)).groupby([key, "repeat"]).indices,
    )

    def scores(method: str) -> pd.DataFrame:
        given = material.predictions_of(method)
        each = {place: kind.metrics(labels[rows], given.take(rows)) for place, rows in parts.items()}
        return pd.DataFrame.from_dict(each, orient="index").groupby(level=0).mean()

    grouped = pd.Series(labels).groupby(own[key])
    counts = {"rows": grouped.size() // material.study["repeats"]}
    if not isinstance(kind, Nominal):
        counts["positive" if kind.marks_rows else "mean label"] = grouped.mean()
    shown = scores("model")[[primary, *kind.brief_metrics]]
    numbers = pd.DataFrame(counts).join(shown.rename(columns=metric_title))
    if READING_TIME in material.baselines:
        numbers[f"{metric_title(primary)} of reading time"] = scores(READING_TIME)[primary]
    cells = numbers.map(lambda value: number(value, 2)).assign(rows=numbers["rows"].map("{:,}".format))
    if material.kind.marks_rows:
        cells["positive"] = numbers["positive"].map("{:.0%}".format)
    return Table(*(in_natural_order(table.rename_axis(key).reset_index(), key) for table in (numbers, cells)))


def _if_known(numbers: pd.DataFrame | None, cells: Callable[[pd.DataFrame], pd.DataFrame]) -> Table | None:
    return None if numbers is None else Table(numbers, cells(numbers))


def _settings(material: ReportData) -> Table:
    """The final model's parts, and in how many folds the same family was chosen."""
    folds = [set(map(_family, json.loads(recipes))) for recipes in material.tables["folds"]["recipes"]]
    rows = [
        (
            _family(recipe),
            f"{sum(_family(recipe) in chosen for chosen in folds)} of {len(folds)}",
            _described(recipe),
        )
        for recipe in material.study["final"].values()
    ]
    table = pd.DataFrame(rows, columns=["family", "chosen in folds", "settings"])
    weights = [recipe.get("weight") for recipe in material.study["final"].values()]
    if None not in weights:
        table.insert(1, "weight", [number(weight, 2) for weight in weights])
    return Table(table, table)


def _family(recipe: dict[str, Any]) -> str:
    return recipe["model"] + (f", for {recipe[CLASS]}" if CLASS in recipe else "")


def _described(recipe: dict[str, Any]) -> str:
    parts = [
        f"{name.rpartition('__')[2]} = {format(value, '.3g') if isinstance(value, float) else value}"
        for name, value in recipe["params"].items()
    ]
    parts += [f"at most {recipe['k_features']} features"] if recipe["k_features"] else []
    return ", ".join([*parts, *["undersampled"] * bool(recipe["undersample"])]) or "its defaults"
