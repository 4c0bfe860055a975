"""How figures and their names are written, in the terminal and in the report alike."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from gazeload_base.metric_titles import metric_title

if TYPE_CHECKING:
    import pandas as pd

BALANCED_NOTE = (
    "Balanced figures are the ICPC paper's: scored on undersampled test sets, they flatter precision."
)
CONTEXT_NOTE = (
    "Context knows reading time, counts, the code, and the training labels of the same code or reader."
)
GAIN_NOTE = (
    "Gain is the group's part in lowering the held-out loss, so a group helps where its interval is above 0. "
    "A share only says what the model leans on, which may be noise."
)
NO_VALUE = "-"
LEAD_COLUMNS = ["comparison", "measure", "lead [95% interval]", "outcome"]
GROUP_FIGURES = {
    "gain": "gain",
    "share": "Shapley share",
    "alone": "alone",
    "loss_when_dropped": "loss when dropped",
    "gain_beyond_dwell": "gain beyond dwell",
}
_MOST_LEADERS, _CLEAR_DIRECTION = 12, 0.3


def number(value: float | None, digits: int = 3) -> str:
    return NO_VALUE if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def label_text(label: Any, is_binary: bool) -> str:
    return (
        ("no", "yes")[int(label)] if is_binary else f"{label:.3g}" if isinstance(label, float) else str(label)
    )


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) + ("" if low is None or math.isnan(low) else f" [{low:z.3f}, {high:z.3f}]")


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
    if "impurity_share" in groups:
        cells["impurity share"] = groups["impurity_share"].map(number)
    return cells


def measure_cells(measures: "pd.DataFrame", groups: "pd.DataFrame") -> "pd.DataFrame":
    """The leading rows of `measure_importance` or `feature_importance`, beside the groups' `importance`."""
    leaders = measures[measures["mean_abs_shap"] > 0].head(_MOST_LEADERS)
    cells = leaders[[leaders.columns[0], *["class"] * ("class" in leaders), "group"]].copy()
    helps = leaders["group"].isin(groups.loc[groups["gain_low"] > 0, "group"])
    cells["group helps"] = helps.map({True: "yes", False: "not shown"})
    cells["mean |SHAP|"] = leaders["mean_abs_shap"].map(number)
    cells["more of it"] = leaders["direction"].map(direction_text)
    cells["direction"] = leaders["direction"].map(lambda value: number(value, 2))
    cells["first in folds"] = leaders["leads_in_folds"].map("{:.0%}".format)
    if "leading_feature" in leaders:
        cells["leading feature"] = leaders["leading_feature"]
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


def verdict_metric(metrics: dict[str, Any]) -> str:
    """Runs of format 1 were judged by their primary metric."""
    return metrics.get("verdict_metric", metrics["primary_metric"])


def ladder_rows(metrics: dict[str, Any]) -> list[list[str]]:
    return [[one["title"], with_interval(one["value"], one["low"], one["high"])] for one in metrics["ladder"]]


def lead_rows(metrics: dict[str, Any], baselines: dict[str, dict[str, Any]]) -> list[list[str]]:
    """For each test of the verdict: what is compared, the lead with its interval, and its outcome."""
    rows = []
    for one in baselines.values():
        lead = one["difference"]
        measure = metric_title(one.get("measure", verdict_metric(metrics)))
        compared = f"{one.get('with_gaze', {'title': 'model'})['title']} over {one['title']}"
        is_worse = lead["high"] is not None and lead["high"] < 0
        outcome = "better" if one["beaten"] else "worse" if is_worse else "not shown"
        rows.append([compared, measure, with_interval(**lead), outcome])
    return rows


def scores_title(study: dict[str, Any], folds: int) -> str:
    return (
        f"Held-out scores{' on simulated data' * study['simulated']}: {study['target']}, "
        f"new {study['scheme']}, {study['rows']:,} {study['level']} rows in {folds} folds"
    )
