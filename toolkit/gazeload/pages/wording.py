"""How figures and their names are written, in the terminal and in the report alike."""

import math
from collections.abc import Collection
from typing import Any

from gazeload_base.metric_titles import metric_title

BALANCED_NOTE = (
    "Balanced figures are the ICPC paper's: scored on undersampled test sets, they flatter precision."
)
CONTEXT_NOTE = (
    "Context knows reading time, counts, the code, and the training labels of the same code or reader."
)
LEAD_COLUMNS = ["comparison", "measure", "lead [95% interval]", "outcome"]


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:z.{digits}f}"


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
