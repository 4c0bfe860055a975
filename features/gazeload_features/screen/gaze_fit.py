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
    scale, fit = _scale_and_fit(fixations, boxes)
    if scale != 1:
        return f"The gaze fits the code far better if its pixels are {scale:.3g} times as large."
    return "Most of the gaze is not on the code." if fit < _POOR else ""


def fitting_scale(fixations: pd.DataFrame, boxes: pd.DataFrame) -> float:
    """Find the factor by which the gaze's pixels fit their boxes far better, or else 1."""
    return _scale_and_fit(fixations, boxes)[0]


def _scale_and_fit(fixations: pd.DataFrame, boxes: pd.DataFrame) -> tuple[float, float]:
    """Find that factor, and the fit of the gaze as it is. Too little gaze counts as fitting."""
    rows = fixations.loc[fixations["task"].isin(boxes["task"].unique()), ["task", "x", "y"]].dropna()
    if len(rows) < _FEWEST_FIXATIONS:
        return 1, 1
    tasks = [
        (
            boxes[boxes["task"] == task],
            rows.loc[rows["task"] == task, ["x", "y"]][:: count // _MOST_FIXATIONS + 1],
        )
        for task, count in rows["task"].value_counts().head(_MOST_TASKS).items()
    ]
    fit = _fit(tasks, 1)
    if fit >= _PLAIN:
        return 1, fit
    best_fit, scale = max((_fit(tasks, factor), factor) for factor in _FACTORS)
    if best_fit > max(fit + _CLEARLY_BETTER, _POOR):
        return scale, fit
    return 1, fit


def _fit(tasks: Sequence[tuple[pd.DataFrame, pd.DataFrame]], factor: float) -> float:
    """The mean log-likelihood of the gaze times this factor, under the vertical offset that suits it best."""
    total, count = np.zeros(len(LEVELS)), sum(len(points) for _, points in tasks)
    for boxes, points in tasks:
        layout = TrialLayout.of(boxes, points * factor, line_pitch(boxes))
        total += layout.rough_fit(layout.y, LEVELS) + (len(points) - len(layout.y)) * np.log(STRAY)
    # Gaze that is drawn together must not gain by that alone.
    return float(1 - (total.max() / count + 2 * np.log(factor)) / np.log(STRAY))
