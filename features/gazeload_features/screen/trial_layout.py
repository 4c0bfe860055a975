"""One trial's fixations beside its lines of text, and how well they fit those lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

from gazeload_base.arrays import Floats, Ints
from gazeload_features.screen.boxes import line_extents, line_pitch

Singles = NDArray[np.float32]
STEP = 0.1
# The errors that are tried, around the study's own.
LEVELS: Floats = np.arange(-20.0, 21.0) * STEP
# The density of a fixation that is on no line, where that of one in the middle of its line is about 1.
STRAY = 0.02
# How far a fixation may land beside the end of its line, and how far from it before the trial is known.
_BESIDE, _ROUGH_SCATTER = 0.6, 0.4
# A longer trial has this many fixations weighed, and the others take their error from those.
_MOST_FIXATIONS = 2000


@dataclass(frozen=True)
class TrialLayout:
    """`used` are the positions of the fixations above, on or below the code, and these have `x` and `y`.

    `places` has every fixation's distance from the trial's middle, and `across` tells for each used one and
    each line whether that line reaches so far.
    """

    middles: Floats
    width: float
    places: Floats
    used: Ints
    x: Floats
    y: Floats
    across: Singles

    @classmethod
    def of(cls, boxes: pd.DataFrame, fixations: pd.DataFrame, unit: float) -> "TrialLayout":
        lines = (line_extents(boxes) / unit).sort_values("top")
        left, right = lines["left"].to_numpy(), lines["right"].to_numpy()
        points = np.column_stack([fixations["x"], fixations["y"]]).astype(float) / unit
        near = np.flatnonzero((points[:, 0] > left.min() - 2) & (points[:, 0] < right.max() + 2))
        used = near[:: len(near) // _MOST_FIXATIONS + 1]
        x, y = points[used].T
        across = ndtr((x[:, None] - left) / _BESIDE + 1) - ndtr((x[:, None] - right) / _BESIDE - 1)
        # The tilt is not carried on beyond the fixations from which it is known.
        inside = points.clip(points[used].min(axis=0), points[used].max(axis=0)) if len(used) else points
        places = (
            np.nan_to_num(inside - np.median(inside[used], axis=0)) if len(used) else np.zeros_like(points)
        )
        middles = (lines["top"] + lines["bottom"]).to_numpy() / 2
        reaches = np.where(across > 1e-6, across, 0).astype(np.float32)
        return cls(middles, right.max() - left.min(), places, used, x, y, reaches)

    def heights(self, offset: float, tilts: Floats) -> Floats:
        """The used fixations' `y` without this offset, and without the tilt or each of several."""
        return self.y - offset - tilts @ self.places[self.used].T

    def rough_fit(self, heights: Floats, levels: Floats) -> Floats:
        """The log-likelihood of each row of `heights` under each of the evenly spaced `levels`.

        The fixations count as independent and as on any line, which allows many hypotheses at once.
        """
        span, margin = 2 * len(levels) - 1, 3 + len(levels) * STEP
        grid = np.arange(self.middles[0] - margin, self.middles[-1] + margin, STEP / 2)
        first = np.rint((heights - levels[-1] - grid[0]) / (STEP / 2)).astype(int).clip(0, len(grid) - span)
        if not first.size:
            return np.zeros((*heights.shape[:-1], len(levels)))
        # A long file has far more lines than the gaze comes near.
        grid, first = grid[first.min() : first.max() + span], first - first.min()
        is_near = (self.middles > grid[0] - margin) & (self.middles < grid[-1] + margin)
        apart = np.square((grid - self.middles[is_near, None]) / _ROUGH_SCATTER).clip(max=50)
        on_text = np.log(self.across[:, is_near] @ np.exp(-apart / 2).astype(np.float32) + np.float32(STRAY))
        windows = np.lib.stride_tricks.sliding_window_view(on_text, span, axis=1)[:, :, ::-2]
        return windows[np.arange(len(self.y)), first].sum(axis=-2).astype(float)


def kernel(values: Floats, width: float) -> Floats:
    """For each value, the chances of a Gaussian step to each other one."""
    distances = np.square(values[:, None] - values).reshape(len(values), len(values), -1).sum(axis=2)
    return softmax(-distances / (2 * width**2), axis=1)


def likeliest(chances: Floats) -> tuple[Floats, Floats]:
    """The mean level around the likeliest one, and its chance. A mean of two lines would fit neither."""
    close = np.abs(LEVELS[:, None] - LEVELS) < 0.45
    near = chances * close[np.argmax(chances @ close, axis=-1)]
    return near @ LEVELS / near.sum(axis=-1), near.sum(axis=-1) / chances.sum(axis=-1)


# The usual ratios between a screenshot's pixels and a screen's.
_FACTORS = (1 / 2, 2 / 3, 3 / 4, 4 / 5, 5 / 4, 4 / 3, 3 / 2, 2)

_FEWEST_FIXATIONS, _GAZE_FIT_MOST_FIXATIONS, _MOST_TASKS = 20, 300, 8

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
            rows.loc[rows["task"] == task, ["x", "y"]][:: count // _GAZE_FIT_MOST_FIXATIONS + 1],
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
