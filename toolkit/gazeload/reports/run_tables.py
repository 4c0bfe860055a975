"""The report's tables, each with its numbers for CSV and its cells as people read them."""

import json
from collections.abc import Callable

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
from gazeload.reports.report_data import Configuration, ReportData, hyperparameter_texts
from gazeload_base.wording import in_natural_order, metric_title, number, with_interval
from gazeload_features.core.levels import PARTICIPANT, ROW
from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.targets.nominal import Nominal
from gazeload_pipelines.validation.baselines.baseline_registry import READING_TIME

_ESTIMATE = ["value", "low", "high"]


def report_tables(data: ReportData) -> dict[str, Table]:
    """Make each table that the run has the data for."""
    tables = {
        **_evidence_tables(data),
        "scores": _score_table(data),
        "ladder": _ladder_table(data),
        "families": _family_table(data),
        "leads": _lead_table(data),
        "protocol": _protocol_table(data),
        "classes": _class_table(data),
        "participants": _scores_by(data, PARTICIPANT),
        "tasks": _scores_by(data, "task"),
        "groups": _group_table(data),
        "paper_groups": paper_group_table(data.metrics),
        "measures": _stored_table(data, "measure_importance", measure_cells),
        "features": _stored_table(data, "feature_importance", measure_cells),
        "quality": _stored_table(data, "participants", quality_cells),
        "settings": _model_settings_table(data),
        "feature_settings": _feature_settings_table(data),
    }
    return {name: table for name, table in tables.items() if table}


def _stored_table(
    data: ReportData, name: str, write_cells: Callable[[pd.DataFrame], pd.DataFrame]
) -> Table | None:
    numbers = data.tables.get(name)
    return None if numbers is None else Table(numbers, write_cells(numbers))


def _evidence_tables(data: ReportData) -> dict[str, Table]:
    """Tabulate which groups and which measures tell, if the test was run."""
    evidence = data.metrics["evidence"]
    if not evidence or not evidence["measures"]:
        return {}
    groups, directions = evidence["groups"], evidence["directions"]
    measures = pd.DataFrame(evidence["measures"])
    # A statistic and the sign of its correlation would give away a direction that is not shown.
    withheld = list(measures.filter(["statistic", "correlation", "agrees", "feature"]))
    numbers = measures.copy()
    numbers[withheld] = measures[withheld].astype(object).where(measures["direction"].notna(), axis=0)
    return {
        "telling_groups": Table(group_answers(groups, directions), telling_groups(groups, directions)),
        "telling_measures": Table(numbers, telling_measures(measures)),
    }


def _score_table(data: ReportData) -> Table:
    """Tabulate each metric of the model and of each baseline, with its interval."""
    rows = []
    for metric in data.metrics["intervals"]:
        for scores in data.scores_by_method.values():
            low, high = scores["intervals"][metric]
            rows.append((metric_title(metric), scores["title"], scores[metric], low, high))
    numbers = pd.DataFrame(rows, columns=["metric", "method", *_ESTIMATE])
    numbers = numbers.astype(dict.fromkeys(_ESTIMATE, float))
    texts = [with_interval(*estimate) for estimate in numbers[_ESTIMATE].to_numpy()]
    return Table(numbers, _metrics_by_method(numbers, texts))


def _protocol_table(data: ReportData) -> Table | None:
    """Tabulate the metrics as a published paper takes them."""
    rows = []
    for metric in protocol_metrics(data.metrics):
        for scores in data.scores_by_method.values():
            rows.append((metric_title(metric), scores["title"], scores[metric]))
    if not rows:
        return None
    numbers = pd.DataFrame(rows, columns=["metric", "method", "value"]).astype({"value": float})
    texts = [number(value) for value in numbers["value"]]
    return Table(numbers, _metrics_by_method(numbers, texts))


def _metrics_by_method(numbers: pd.DataFrame, texts: list[str]) -> pd.DataFrame:
    """Arrange the texts with a row for each metric and a column for each method, both in their order."""
    cells = numbers.assign(text=texts).pivot(index="metric", columns="method", values="text")
    return cells.loc[numbers["metric"].unique(), numbers["method"].unique()].reset_index()


def _ladder_table(data: ReportData) -> Table | None:
    if not data.metrics.get("ladder"):
        return None
    columns = ["knowing", metric_title(data.metrics["verdict_metric"])]
    cells = pd.DataFrame(ladder_rows(data.metrics), columns=columns)
    return Table(pd.DataFrame(data.metrics["ladder"]), cells)


def _family_table(data: ReportData) -> Table | None:
    """Tabulate each model family's own held-out score, beside that of their average."""
    families, metric = data.families, data.metrics["verdict_metric"]
    if families is None:
        return None
    cells = families[["family"]].assign(weight=families["weight"].map(number, digits=2))
    for column, title in ((metric, metric_title(metric)), ("difference", "less the average")):
        estimates = families[[column, f"{column}_low", f"{column}_high"]].to_numpy(dtype=float)
        cells[title] = [with_interval(*estimate) for estimate in estimates]
    return Table(families, cells)


def _lead_table(data: ReportData) -> Table:
    """Tabulate the model's lead over each baseline."""
    cells = pd.DataFrame(lead_rows(data.baselines), columns=LEAD_COLUMNS)
    rows = [
        {"baseline": baseline["title"], **baseline["difference"], "beaten": baseline["beaten"]}
        for baseline in data.baselines.values()
    ]
    numbers = pd.DataFrame(rows).astype(dict.fromkeys(_ESTIMATE, float))
    return Table(numbers.join(cells[["comparison", "measure"]]), cells)


def _class_table(data: ReportData) -> Table | None:
    """Score each class of a nominal target against all others, pooled over any repeats."""
    kind, labels = data.kind, data.labels
    if not isinstance(kind, Nominal):
        return None
    weights = np.ones((1, len(labels)))
    by_class = kind.class_metrics(labels, data.predictions_of("model"), weights)
    scores = pd.concat(map(pd.DataFrame, by_class), ignore_index=True)
    scores = scores[["auc", "precision", "recall", "f1"]].rename(columns=metric_title)
    # Classes are numbered from 1.
    row_counts = np.bincount(labels.astype(int), minlength=len(by_class) + 1)[1:]
    classes = pd.DataFrame({"class": kind.classes, "rows": row_counts // data.study["repeats"]})
    return Table(classes.join(scores), classes.astype(str).join(scores.map(number, digits=2)))


def _scores_by(data: ReportData, key: str) -> Table | None:
    """Score the rows of each participant or task alone, beside reading time's score on them."""
    if data.study["level"] in (PARTICIPANT, ROW):
        return None
    kind = data.kind
    primary = data.metrics["primary_metric"]
    labels = pd.Series(data.labels).groupby(data.tables["predictions"][key])
    numbers = (labels.size() // data.study["repeats"]).to_frame("rows")
    if not isinstance(kind, Nominal):
        numbers["positive" if kind.marks_rows else "mean label"] = labels.mean()
    scores = _metrics_by(data, key, "model")[[primary, *kind.brief_metrics]]
    numbers = numbers.join(scores.rename(columns=metric_title))
    if READING_TIME in data.baselines:
        numbers[f"{metric_title(primary)} of reading time"] = _metrics_by(data, key, READING_TIME)[primary]

    cells = numbers.map(number, digits=2)
    cells["rows"] = numbers["rows"].map("{:,}".format)
    if kind.marks_rows:
        cells["positive"] = numbers["positive"].map("{:.0%}".format)
    return Table(_by_id(numbers, key), _by_id(cells, key))


def _metrics_by(data: ReportData, key: str, method: str) -> pd.DataFrame:
    """Compute a method's metrics for each participant or task, as means over the repeats."""
    kind, labels, predictions = data.kind, data.labels, data.predictions_of(method)
    keys = data.tables["predictions"]
    keys = keys.assign(repeat=keys.get("repeat", 0))
    metrics = {
        name: kind.metrics(labels[rows], predictions.take(rows))
        for name, rows in keys.groupby([key, "repeat"]).indices.items()
    }
    return pd.DataFrame.from_dict(metrics, orient="index").groupby(level=0).mean()


def _by_id(table: pd.DataFrame, key: str) -> pd.DataFrame:
    return in_natural_order(table.rename_axis(key).reset_index(), key)


def _group_table(data: ReportData) -> Table:
    numbers, loss = data.tables["importance"], data.kind.loss_title
    cells = group_cells(numbers, loss, data.metrics["primary_metric"])
    if "gain" in numbers:
        numbers = numbers.assign(gain_metric=loss)
    return Table(numbers, cells)


def _model_settings_table(data: ReportData) -> Table:
    """List the final model's parts, and in how many folds the same model family was chosen."""
    families_by_fold = [set(map(_family_title, chosen)) for chosen in data.fold_configurations]
    rows = []
    for configuration in data.final_configurations:
        family = _family_title(configuration)
        fold_count = sum(family in families for families in families_by_fold)
        rows.append((family, f"{fold_count} of {len(families_by_fold)}", _settings_text(configuration)))
    table = pd.DataFrame(rows, columns=["family", "chosen in folds", "settings"])
    if data.study.get("test_data"):
        table = table.drop(columns="chosen in folds")
    weights = [configuration.get("weight") for configuration in data.final_configurations]
    if None not in weights:
        table.insert(1, "weight", [number(weight, 2) for weight in weights])
    return Table(table, table)


def _family_title(configuration: Configuration) -> str:
    if CLASS in configuration:
        return f"{configuration['model']}, for {configuration[CLASS]}"
    return configuration["model"]


def _settings_text(configuration: Configuration) -> str:
    parts = hyperparameter_texts(configuration, " = ")
    if configuration["k_features"]:
        parts.append(f"at most {configuration['k_features']} features")
    if configuration["undersample"]:
        parts.append("undersampled")
    return ", ".join(parts) or "its defaults"


def _feature_settings_table(data: ReportData) -> Table | None:
    """List each feature setting that was tuned: as given, in the final model, and as the folds chose it."""
    if "feature_trials" not in data.tables:
        return None
    tried = data.tables["feature_trials"]["settings"]
    names = list(dict.fromkeys(name for settings in tried for name in json.loads(settings)))
    if not names:
        return None
    initial = data.initial_feature_settings
    final = data.final_feature_settings
    changes = [json.loads(settings) for settings in data.tables["folds"]["feature_settings"]]
    changes_by_fold = pd.DataFrame(changes).reindex(columns=names)
    rows = []
    for name in names:
        chosen = changes_by_fold[name].fillna(initial[name])
        chosen_range = " to ".join(f"{end:g}" for end in sorted({chosen.min(), chosen.max()}))
        changed = f"{(chosen != initial[name]).sum()} of {len(chosen)}"
        rows.append((name, f"{initial[name]:g}", f"{final[name]:g}", chosen_range, changed))
    table = pd.DataFrame(rows, columns=["setting", "given", "final model", "folds", "changed in"])
    return Table(table, table)
