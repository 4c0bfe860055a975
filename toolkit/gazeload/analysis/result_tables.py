"""A run's results as people read them, in the report, in the terminal and in a notebook."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from gazeload.analysis.evidence_wording import DISAGREE, MOST_SHOWN_MEASURES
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
from gazeload_pipelines.validation.baselines.baseline_registry import tested_baselines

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
# A weaker rank correlation between a feature and its SHAP values is not called a direction.
_CLEAR_DIRECTION = 0.3


def scores_title(study: dict[str, Any], folds: int) -> str:
    """Say what was scored. `study` is that part of the metrics."""
    title = "Held-out scores on simulated data" if study["simulated"] else "Held-out scores"
    rows = "rows" if study["level"] == ROW else f"{study['level']} rows"
    if study.get("test_data"):
        title = f"Scores on {study['test_data']}, trained on {study['data']}"
        if study["simulated"]:
            title += " (simulated data)"
        return f"{title}: {study['target']}, {study['rows']:,} {rows}"
    return f"{title}: {study['target']}, new {new_unit(study)}, {study['rows']:,} {rows} in {folds} folds"


def score_table(metrics: dict[str, Any]) -> pd.DataFrame:
    """Make a row for each metric, with the model's score and its interval, and each baseline's score."""
    baselines = tested_baselines(metrics["baselines"]).values()
    rows = []
    for name, (low, high) in metrics["intervals"].items():
        baseline_scores = [number(baseline[name]) for baseline in baselines]
        rows.append([metric_title(name), with_interval(metrics[name], low, high), *baseline_scores])
    titles = [baseline["title"] for baseline in baselines]
    return pd.DataFrame(rows, columns=["metric", "model [95% interval]", *titles])


def ladder_rows(metrics: dict[str, Any]) -> list[list[str]]:
    """Make a row for each step of the ladder, with its title and its score."""
    return [
        [step["title"], with_interval(step["value"], step["low"], step["high"])] for step in metrics["ladder"]
    ]


def lead_rows(baselines: dict[str, dict[str, Any]]) -> list[list[str]]:
    """Make a row of the `LEAD_COLUMNS` for each baseline."""
    rows = []
    for baseline in baselines.values():
        if baseline["beaten"]:
            outcome = "better"
        elif beats_the_model(baseline):
            outcome = "worse"
        else:
            outcome = NOT_SHOWN
        comparison = f"{baseline.get('leader', 'model')} over {baseline['title']}"
        lead = with_interval(**baseline["difference"])
        rows.append([comparison, metric_title(baseline["measure"]), lead, outcome])
    return rows


def protocol_metrics(metrics: dict[str, Any]) -> list[str]:
    """Name the metrics of the paper that has this level of rows: ICPC's for code, and FSE's for trials."""
    level = metrics["study"]["level"]
    if level in ("line", "fragment"):
        return [name for name in metrics if name.startswith("balanced_") and name not in metrics["intervals"]]
    if level == "trial" and "mean_fold_auc" in metrics:
        return ["mean_fold_auc"]
    return []


def context_note(has_code: bool, covariates: Collection[str]) -> str:
    """Say what the context baseline knows."""
    known = ["reading time", "the number of fixations"]
    if has_code:
        known.append("the code")
    known.extend(covariates)
    known.append("the training labels of the same code or reader")
    return f"Context knows {listed(known)}."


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
        cells["tells, by the test"] = [_test_text(p) for p in groups["p"]]
    return cells


def _test_text(p: float) -> str:
    if math.isnan(p):
        return NO_VALUE
    answer = YES if p <= SIGNIFICANCE_LEVEL else NOT_SHOWN
    return f"{answer} ({p_text(p)})"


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
    """Write out the leading rows of `measure_importance` or `feature_importance`."""
    used = measures[measures["mean_abs_shap"] > 0]
    return feature_cells(used.head(MOST_SHOWN_MEASURES))


def feature_cells(rows: pd.DataFrame) -> pd.DataFrame:
    """Write out rows of `measure_importance` or `feature_importance`."""
    are_measures = "leading_feature" in rows
    names = ["measure" if are_measures else "feature"]
    if "class" in rows:
        names.append("class")
    cells = rows[[*names, "group"]].copy()
    cells["mean SHAP value, unsigned"] = rows["mean_abs_shap"].map(number)
    cells["first in folds"] = rows["leads_in_folds"].map("{:.0%}".format)

    directions = [direction_text(direction) for direction in rows["direction"]]
    for position, agrees in enumerate(rows.get("agrees", [])):
        if not agrees:
            directions[position] += DISAGREE

    if are_measures:
        cells["leading feature"] = rows["leading_feature"].map(feature_title)
        cells["more of that"] = directions
    else:
        cells["feature"] = rows["feature"].map(feature_title)
        cells["more of that"] = directions
        cells["column"] = rows["feature"]
    return cells


def direction_text(direction: float) -> str:
    """Say what more of a feature does, from the rank correlation of its values with their SHAP values."""
    if math.isnan(direction):
        return NO_VALUE
    if abs(direction) < _CLEAR_DIRECTION:
        return "goes both ways"
    return "raises the score" if direction > 0 else "lowers the score"


def main_metric_names(metrics: Mapping[str, Any]) -> list[str]:
    """Name the metric of a run's answers, and then the one that ranks its versions if that is another."""
    return list(dict.fromkeys([metrics["verdict_metric"], metrics["primary_metric"]]))
