"""Whether gaze lies on a layout of text, or was recorded on another screen than that layout's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazeload_features.screen.boxes import line_pitch
from gazeload_features.screen.trial_layout import LEVELS, STRAY, TrialLayout

# The usual ratios between a screenshot's pixels and a screen's.
_FACTORS = (1 / 2, 2 / 3, 3 / 4, 4 / 5, 5 / 4, 4 / 3, 3 / 2, 2)
_FEWEST_FIXATIONS, _MOST_FIXATIONS, _MOST_TASKS = 20, 300, 8
# A fit is 0 for gaze that is never on text, and 1 for gaze that is always in the middle of a line.
_POOR, _PLAIN, _CLEARLY_BETTER = 1 / 3, 0.85, 0.125


def misfit(fixations: pd.DataFrame, boxes: pd.DataFrame) -> str:
    """A sentence on how these tasks' gaze misses their boxes. It is empty if it fits, or is too little."""
    rows = fixations.loc[fixations["task"].isin(boxes["task"].unique()), ["task", "x", "y"]].dropna()
    if len(rows) < _FEWEST_FIXATIONS:
        return ""
    tasks = [
        (
            boxes[boxes["task"] == task],
            rows.loc[rows["task"] == task, ["x", "y"]][:: count // _MOST_FIXATIONS + 1],
        )
        for task, count in rows["task"].value_counts().head(_MOST_TASKS).items()
    ]
    if (own := _fit(tasks, 1)) >= _PLAIN:
        return ""
    best, factor = max((_fit(tasks, one), one) for one in _FACTORS)
    if best > max(own + _CLEARLY_BETTER, _POOR):
        return f"The gaze fits the code far better if its pixels are {factor:.3g} times as large."
    return "Most of the gaze is not on the code." if own < _POOR else ""


def _fit(tasks: Sequence[tuple[pd.DataFrame, pd.DataFrame]], factor: float) -> float:
    """The mean log-likelihood of the gaze times this factor, under the vertical offset that suits it best."""
    total, count = np.zeros(len(LEVELS)), sum(len(points) for _, points in tasks)
    for boxes, points in tasks:
        layout = TrialLayout.of(boxes, points * factor, line_pitch(boxes))
        total += layout.rough_fit(layout.y, LEVELS) + (len(points) - len(layout.y)) * np.log(STRAY)
    # Gaze that is drawn together must not gain by that alone.
    return float(1 - (total.max() / count + 2 * np.log(factor)) / np.log(STRAY))
