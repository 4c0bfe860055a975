"""One trial's fixations beside its lines of text, and how well they fit those lines.

Lengths are in line pitches. A level is a vertical error of the gaze.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from gazeload_base.arrays import Floats, Ints
from gazeload_features.screen.boxes import line_extents, line_pitch

Singles = NDArray[np.float32]
STEP = 0.1
# The errors that are tried, around the study's own.
LEVELS: Floats = np.arange(-20.0, 21.0) * STEP
# The density of a fixation that is on no line, where that of one in the middle of its line is about 1.
STRAY = 0.02
# How far a fixation may land beside the end of its line, and how far from it before the trial is known.
_BESIDE = 0.6
_ROUGH_SCATTER = 0.4
# A longer trial has this many fixations weighed, and the others take their error from those.
_MOST_FIXATIONS = 2000

# The usual ratios between a screenshot's pixels and a screen's.
_SCALES = (1 / 2, 2 / 3, 3 / 4, 4 / 5, 5 / 4, 4 / 3, 3 / 2, 2)
# How much gaze the check of the scale needs, and how much it takes at most.
_FEWEST_FIXATIONS = 20
_MOST_FIXATIONS_PER_TASK = 300
_MOST_TASKS = 8
# A fit is 0 for gaze that is never on text, and 1 for gaze that is always in the middle of a line.
_POOR_FIT = 1 / 3
_GOOD_FIT = 0.85
_CLEARLY_BETTER = 0.125


@dataclass(frozen=True)
class TrialLayout:
    """A trial's lines of text, and its fixations among them.

    Attributes:
        middles: The `y` of each line's middle, from the top down.
        width: The width of the text.
        places: Every fixation's distance from the trial's middle, in the shape (fixations, 2).
        used: The positions of the fixations above, on or below the code.
        x: Where each used fixation lies across.
        y: Where it lies down.
        across: How surely each line reaches as far as each used fixation, in the shape (used, lines).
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
        """Lay a trial out. `unit` is the line pitch in pixels."""
        lines = (line_extents(boxes) / unit).sort_values("top")
        middles = (lines["top"] + lines["bottom"]).to_numpy() / 2
        left, right = lines["left"].to_numpy(), lines["right"].to_numpy()

        points = np.column_stack([fixations["x"], fixations["y"]]).astype(float) / unit
        is_near = (points[:, 0] > left.min() - 2) & (points[:, 0] < right.max() + 2)
        near = np.flatnonzero(is_near)
        used = near[:: len(near) // _MOST_FIXATIONS + 1]
        x, y = points[used].T

        past_start = ndtr((x[:, None] - left) / _BESIDE + 1)
        past_end = ndtr((x[:, None] - right) / _BESIDE - 1)
        on_line = past_start - past_end
        across = np.where(on_line > 1e-6, on_line, 0).astype(np.float32)

        places = np.zeros_like(points)
        if len(used):
            # The tilt is not carried on beyond the fixations from which it is known.
            inside = points.clip(points[used].min(axis=0), points[used].max(axis=0))
            places = np.nan_to_num(inside - np.median(inside[used], axis=0))
        return cls(middles, right.max() - left.min(), places, used, x, y, across)

    def heights(self, offset: float, tilts: Floats) -> Floats:
        """Take this offset, and the tilt or each of several, out of the used fixations' `y`."""
        return self.y - offset - tilts @ self.places[self.used].T

    def rough_fit(self, heights: Floats, levels: Floats) -> Floats:
        """Compute the log-likelihood of each row of `heights` under each of the evenly spaced `levels`.

        The fixations count as independent and as on any line, which allows many hypotheses at once.
        """
        span = 2 * len(levels) - 1
        margin = 3 + len(levels) * STEP
        grid = np.arange(self.middles[0] - margin, self.middles[-1] + margin, STEP / 2)
        first = np.rint((heights - levels[-1] - grid[0]) / (STEP / 2)).astype(int)
        first = first.clip(0, len(grid) - span)
        if not first.size:
            return np.zeros((*heights.shape[:-1], len(levels)))
        # A long file has far more lines than the gaze comes near.
        grid = grid[first.min() : first.max() + span]
        first = first - first.min()
        is_near = (self.middles > grid[0] - margin) & (self.middles < grid[-1] + margin)
        apart = np.square((grid - self.middles[is_near, None]) / _ROUGH_SCATTER).clip(max=50)
        line_densities = np.exp(-apart / 2).astype(np.float32)
        log_densities = np.log(self.across[:, is_near] @ line_densities + np.float32(STRAY))
        windows = np.lib.stride_tricks.sliding_window_view(log_densities, span, axis=1)[:, :, ::-2]
        return windows[np.arange(len(self.y)), first].sum(axis=-2).astype(float)


def misfit(fixations: pd.DataFrame, boxes: pd.DataFrame) -> str:
    """Say how these tasks' gaze misses their boxes, or say nothing if it fits or is too little to tell."""
    scale, fit = _scale_and_fit(fixations, boxes)
    if scale != 1:
        return f"The gaze fits the code far better if its pixels are {scale:.3g} times as large."
    if fit < _POOR_FIT:
        return "Most of the gaze is not on the code."
    return ""


def fitting_scale(fixations: pd.DataFrame, boxes: pd.DataFrame) -> float:
    """Find the factor by which the gaze's pixels fit their boxes far better, or else 1."""
    return _scale_and_fit(fixations, boxes)[0]


def _scale_and_fit(fixations: pd.DataFrame, boxes: pd.DataFrame) -> tuple[float, float]:
    """Find that factor, and the fit of the gaze as it is. Too little gaze counts as fitting."""
    rows = fixations.loc[fixations["task"].isin(boxes["task"].unique()), ["task", "x", "y"]].dropna()
    if len(rows) < _FEWEST_FIXATIONS:
        return 1, 1
    tasks = []
    for task, count in rows["task"].value_counts().head(_MOST_TASKS).items():
        points = rows.loc[rows["task"] == task, ["x", "y"]]
        stride = count // _MOST_FIXATIONS_PER_TASK + 1
        tasks.append((boxes[boxes["task"] == task], points[::stride]))
    fit = _fit(tasks, 1)
    if fit >= _GOOD_FIT:
        return 1, fit
    best_fit, scale = max((_fit(tasks, factor), factor) for factor in _SCALES)
    if best_fit > max(fit + _CLEARLY_BETTER, _POOR_FIT):
        return scale, fit
    return 1, fit


def _fit(tasks: Sequence[tuple[pd.DataFrame, pd.DataFrame]], factor: float) -> float:
    """Score the gaze times this factor by its mean log-likelihood, under the level that suits it best."""
    log_likelihoods = np.zeros(len(LEVELS))
    for boxes, points in tasks:
        layout = TrialLayout.of(boxes, points * factor, line_pitch(boxes))
        stray_count = len(points) - len(layout.y)
        log_likelihoods += layout.rough_fit(layout.y, LEVELS) + stray_count * np.log(STRAY)
    point_count = sum(len(points) for _, points in tasks)
    # Gaze that is drawn together must not gain by that alone.
    mean_log_likelihood = log_likelihoods.max() / point_count + 2 * np.log(factor)
    return float(1 - mean_log_likelihood / np.log(STRAY))
