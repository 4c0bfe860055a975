"""A run's results as people read them, in the report, in the terminal and in a notebook."""

import math
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from gazeload.pages.wording import LEVEL, NO_VALUE, NOT_SHOWN, YES, number, p_number, p_text, with_interval
from gazeload_base.metric_titles import metric_title

if TYPE_CHECKING:
    import pandas as pd

BALANCED_NOTE = (
    "Balanced figures are the ICPC paper's: scored on undersampled test sets, they flatter precision."
)
LADDER_NOTE = (
    "Context knows reading time, counts, the code, any covariates, and the training labels of the same code "
    "or reader. The ladder describes how well each step predicts. It is no test of what the gaze adds."
)
GAIN_NOTE = (
    "These figures say what the model uses, and not what tells: a group is also used for repeating reading "
    "time or the code. Its gain is its part in lowering the held-out loss, and its share its part in all "
    "that moves the scores."
)
TEST_NOTE = (
    "Each p is adjusted for all features that were tested. A direction belongs to the named statistic, after "
    "the adjustment, and is given only for what is shown to tell."
)
LEAD_COLUMNS = ["comparison", "measure", "lead [95% interval]", "outcome"]
GROUP_FIGURES = {
    "gain": "gain",
    "share": "Shapley share",
    "alone": "alone",
    "loss_when_dropped": "loss when dropped",
}
_DISAGREE = "; its statistics disagree"
_MOST_LEADERS, _CLEAR_DIRECTION = 12, 0.3


def score_rows(metrics: dict[str, Any], baselines: Collection[dict[str, Any]]) -> list[list[str]]:
    """For each metric: its name, the model's score with its interval, and each baseline's score."""
    return [
        [
            metric_title(name),
            with_interval(metrics[name], *interval),
            *(number(one[name]) for one in baselines),
        ]
        for name, interval in metrics["intervals"].items()
    ]


def group_cells(groups: "pd.DataFrame") -> "pd.DataFrame":
    """Each feature group's figures with their intervals, as far as the table has them."""
    cells = groups[["group"]].copy()
    for name, title in GROUP_FIGURES.items():
        if name in groups:
            cells[title] = [
                with_interval(*row) for row in groups[[name, f"{name}_low", f"{name}_high"]].to_numpy()
            ]
    # It is the ICPC paper's figure, and so is shown for the paper's groups alone.
    if "impurity_share" in groups and "time" not in set(groups["group"]):
        cells["impurity share"] = groups["impurity_share"].map(number)
    if "p" in groups:
        cells["tells, by the test"] = [
            NO_VALUE if math.isnan(p) else f"{YES if p <= LEVEL else NOT_SHOWN} ({p_text(p)})"
            for p in groups["p"]
        ]
    return cells


def comparison_note(metric: str) -> str:
    return (
        f"Brackets are 95% intervals. The score of a group alone is the {metric_title(metric)} of the "
        "baselines' learner, and the loss when it is dropped that of the run's own models."
    )


def telling_groups(
    groups: Mapping[str, float], directions: Mapping[str, Mapping[str, str]]
) -> "pd.DataFrame":
    """The test's answer for each feature group."""
    import pandas as pd

    rows = [{"group": name, "p": p, **directions.get(name, {})} for name, p in groups.items()]
    return _test_cells(pd.DataFrame(rows, columns=["group", "p", "statistic", "direction"]), ["group"])


def telling_measures(measures: "pd.DataFrame") -> "pd.DataFrame":
    """The same for the measures that come nearest to telling."""
    leaders = measures.head(_MOST_LEADERS)
    directions = leaders["direction"].mask(~leaders["agrees"].astype(bool), lambda own: own + _DISAGREE)
    return _test_cells(leaders.assign(direction=directions), ["measure", "group"])


def _test_cells(rows: "pd.DataFrame", names: list[str]) -> "pd.DataFrame":
    tells = rows["p"] <= LEVEL
    return rows[names].assign(
        **{
            "tells": tells.map({True: YES, False: NOT_SHOWN}),
            "adjusted p": rows["p"].map(p_number),
            "clearest statistic": rows["statistic"].astype(object).where(tells, NO_VALUE),
            "direction": rows["direction"].astype(object).where(tells, NO_VALUE),
        }
    )


def measure_cells(measures: "pd.DataFrame") -> "pd.DataFrame":
    """The leading rows of `measure_importance` or `feature_importance`."""
    return feature_cells(measures[measures["mean_abs_shap"] > 0].head(_MOST_LEADERS))


def feature_cells(rows: "pd.DataFrame") -> "pd.DataFrame":
    is_pooled = "leading_feature" in rows
    cells = rows[["measure" if is_pooled else "feature", *["class"] * ("class" in rows), "group"]].copy()
    cells["mean |SHAP|"] = rows["mean_abs_shap"].map(number)
    cells["first in folds"] = rows["leads_in_folds"].map("{:.0%}".format)
    cells["leading statistic" if is_pooled else "statistic"] = rows["statistic"]
    notes = ["" if agrees else _DISAGREE for agrees in rows.get("agrees", [True] * len(rows))]
    cells["more of that"] = [
        direction_text(one) + note for one, note in zip(rows["direction"], notes, strict=True)
    ]
    return cells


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


def ladder_rows(metrics: dict[str, Any]) -> list[list[str]]:
    return [[one["title"], with_interval(one["value"], one["low"], one["high"])] for one in metrics["ladder"]]


def lead_rows(baselines: dict[str, dict[str, Any]]) -> list[list[str]]:
    """For each baseline: what is compared, the lead with its interval, and its outcome."""
    rows = []
    for one in baselines.values():
        lead = one["difference"]
        measure = metric_title(one["measure"])
        compared = f"{one.get('leader', 'model')} over {one['title']}"
        is_worse = lead["high"] is not None and lead["high"] < 0
        outcome = "better" if one["beaten"] else "worse" if is_worse else "not shown"
        rows.append([compared, measure, with_interval(**lead), outcome])
    return rows


def scores_title(study: dict[str, Any], folds: int) -> str:
    return (
        f"Held-out scores{' on simulated data' * study['simulated']}: {study['target']}, "
        f"new {study['scheme']}, {study['rows']:,} {study['level']} rows in {folds} folds"
    )
