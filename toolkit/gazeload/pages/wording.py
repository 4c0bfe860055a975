"""How figures and their names are written, in the terminal and in the report alike."""

import math
from collections.abc import Collection
from typing import Any

from gazeload_base.metric_titles import metric_title

BALANCED_NOTE = (
    "Balanced figures are the ICPC paper's: scored on undersampled test sets, they flatter precision."
)


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def with_interval(value: float, low: float, high: float) -> str:
    return number(value) + ("" if math.isnan(low) else f" [{low:z.3f}, {high:z.3f}]")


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


def scores_title(study: dict[str, Any], folds: int) -> str:
    return (
        f"Held-out scores{' on simulated data' * study['simulated']}: {study['target']}, "
        f"new {study['scheme']}, {study['rows']:,} {study['level']} rows in {folds} folds"
    )
