"""A run's results as people read them, in the report, in the terminal and in a notebook."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from gazeload.analysis.evidence_wording import DISAGREE, MOST_LEADERS
from gazeload.analysis.three_answers import beats_the_model, new_unit
from gazeload.io.display import Table
from gazeload.tables.feature_titles import feature_title
from gazeload_base.wording import (
    NO_VALUE,
    NOT_SHOWN,
    SIGNIFICANCE_LEVEL,
    YES,
    listed,
    metric_title,
    number,
    p_text,
    with_interval,
)
from gazeload_features.core.levels import ROW
from gazeload_pipelines.data.dataset import TIME_GROUP

BALANCED_NOTE = (
    "Balanced figures are the ICPC paper's: scored on undersampled test sets, they flatter precision."
)
USE_NOTE = (
    "These figures say what the model uses, and not what tells: a group is also used for repeating reading "
    "time or the code."
)
TIME_NOTE = (
    'The group "time" has the reading time, and the totals that grow with it, such as the summed length of '
    "all saccades."
)
PAPER_GROUPS_TITLE = "The ICPC paper's groups"
PAPER_GROUPS_NOTE = (
    "The paper leaves each total with its measure, so every group here also carries reading time. These are "
    "not the groups of the other tables."
)
LEAD_COLUMNS = ["comparison", "measure", "lead [95% interval]", "outcome"]
GROUP_FIGURES = {
    "gain": "gain in {loss}",
    "share": "Shapley share of the score",
    "alone": "{metric} alone",
    "loss_when_dropped": "{metric} lost when dropped",
}
_CLEAR_DIRECTION = 0.3


def score_cells(metrics: dict[str, Any], baselines: Collection[dict[str, Any]]) -> list[list[str]]:
    """For each metric: its name, the model's score with its interval, and each baseline's score."""
    return [
        [
            metric_title(name),
            with_interval(metrics[name], *interval),
            *(number(one[name]) for one in baselines),
        ]
        for name, interval in metrics["intervals"].items()
    ]


def group_cells(groups: pd.DataFrame, loss: str, metric: str) -> pd.DataFrame:
    """Write out each feature group's figures with their intervals, as far as the table has them.

    `loss` names what the gain is in, and `metric` what the scores are in.
    """
    cells = groups[["group"]].copy()
    for name, title in GROUP_FIGURES.items():
        if name in groups:
            estimates = groups[[name, f"{name}_low", f"{name}_high"]].to_numpy()
            heading = title.format(loss=loss, metric=metric_title(metric))
            cells[heading] = [with_interval(*estimate) for estimate in estimates]
    # Beside the group `time`, it would pass for the ICPC paper's figure, which `paper_group_table` has.
    if "impurity_share" in groups and TIME_GROUP not in set(groups["group"]):
        cells["impurity share"] = groups["impurity_share"].map(number)
    if "p" in groups:
        cells["tells, by the test"] = [
            NO_VALUE if math.isnan(p) else f"{YES if p <= SIGNIFICANCE_LEVEL else NOT_SHOWN} ({p_text(p)})"
            for p in groups["p"]
        ]
    return cells


def comparison_note(groups: Collection[str]) -> str:
    """Explain the table of one run's feature groups, whose names are `groups`."""
    note = (
        "Brackets are 95% intervals. A group alone is fitted by the baselines' learner, and all other "
        "figures are of the run's own models."
    )
    return f"{note} {TIME_NOTE}" if TIME_GROUP in groups else note


def paper_group_table(metrics: Mapping[str, Any]) -> Table | None:
    """Make the ICPC paper's Table 4 for a run of that paper's model. Other runs have none."""
    if "paper_groups" not in metrics:
        return None
    numbers = pd.DataFrame(metrics["paper_groups"].items(), columns=["paper_group", "impurity_share"])
    cells = {
        "the paper's group": numbers["paper_group"],
        "impurity share": numbers["impurity_share"].map(number),
    }
    return Table(numbers, pd.DataFrame(cells))


def measure_cells(measures: pd.DataFrame) -> pd.DataFrame:
    """The leading rows of `measure_importance` or `feature_importance`."""
    return feature_cells(measures[measures["mean_abs_shap"] > 0].head(MOST_LEADERS))


def feature_cells(rows: pd.DataFrame) -> pd.DataFrame:
    is_pooled = "leading_feature" in rows
    cells = rows[["measure" if is_pooled else "feature", *["class"] * ("class" in rows), "group"]].copy()
    cells["mean SHAP value, unsigned"] = rows["mean_abs_shap"].map(number)
    cells["first in folds"] = rows["leads_in_folds"].map("{:.0%}".format)
    if is_pooled:
        cells["leading feature"] = rows["leading_feature"].map(feature_title)
    else:
        cells["feature"] = rows["feature"].map(feature_title)
    notes = ["" if agrees else DISAGREE for agrees in rows.get("agrees", [True] * len(rows))]
    cells["more of that"] = [
        direction_text(one) + note for one, note in zip(rows["direction"], notes, strict=True)
    ]
    return cells if is_pooled else cells.assign(column=rows["feature"])


def direction_text(direction: float) -> str:
    if math.isnan(direction):
        return NO_VALUE
    if abs(direction) < _CLEAR_DIRECTION:
        return "goes both ways"
    return "raises the score" if direction > 0 else "lowers the score"


def protocol_metrics(metrics: dict[str, Any]) -> list[str]:
    """The figures of the paper whose kind of rows these are, if there is one."""
    if metrics["study"]["level"] in ("line", "fragment"):
        return [name for name in metrics if name.startswith("balanced_") and name not in metrics["intervals"]]
    return ["mean_fold_auc"] * (metrics["study"]["level"] == "trial" and "mean_fold_auc" in metrics)


def context_note(has_code: bool, covariates: Collection[str]) -> str:
    known = ["reading time", "the number of fixations", *["the code"] * has_code, *covariates]
    return f"Context knows {listed([*known, 'the training labels of the same code or reader'])}."


def ladder_rows(metrics: dict[str, Any]) -> list[list[str]]:
    return [[one["title"], with_interval(one["value"], one["low"], one["high"])] for one in metrics["ladder"]]


def lead_rows(baselines: dict[str, dict[str, Any]]) -> list[list[str]]:
    """For each baseline: what is compared, the lead with its interval, and its outcome."""
    rows = []
    for one in baselines.values():
        lead = one["difference"]
        measure = metric_title(one["measure"])
        compared = f"{one.get('leader', 'model')} over {one['title']}"
        outcome = "better" if one["beaten"] else "worse" if beats_the_model(one) else "not shown"
        rows.append([compared, measure, with_interval(**lead), outcome])
    return rows


def scores_title(study: dict[str, Any], folds: int) -> str:
    rows = "rows" if study["level"] == ROW else f"{study['level']} rows"
    return (
        f"Held-out scores{' on simulated data' * study['simulated']}: {study['target']}, "
        f"new {new_unit(study)}, {study['rows']:,} {rows} in {folds} folds"
    )
