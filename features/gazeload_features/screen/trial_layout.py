"""One trial's fixations beside its lines of text, and how well they fit those lines.

Lengths are in line pitches. A level is a vertical error of the gaze.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, ndtr, softmax

from gazeload_base.arrays import Floats, Ints, number_rows
from gazeload_features.screen.boxes import EDGES, line_extents, line_pitch

Singles = NDArray[np.float32]
STEP = 0.1
# The levels that a trial may have on average. Most trials have a small one, and some have any.
MEAN_LEVELS: Floats = np.arange(-35.0, 36.0) * STEP
LEVEL_PRIOR: Floats = softmax(-1.5 * np.log1p(np.square(MEAN_LEVELS / 0.4) / 2))
# The density of a fixation that is on no line, where that of one in the middle of its line is about 1.
STRAY = 0.02
# That of one on a title or a question, which is at least about the margin from the nearest line's middle.
_OFF_TEXT = 0.6
_MARGIN = 1.15
# How far a fixation may land beside the end of its line, and how far from it before the trial is known.
_BESIDE = 0.6
_ROUGH_SCATTER = 0.4
_WORD_WIDTH = 2
# A longer trial has this many fixations weighed, and the others take their error from those.
_MOST_FIXATIONS = 2000

# The usual ratios between a screenshot's pixels and a screen's.
_SCALES = (1 / 2, 2 / 3, 3 / 4, 4 / 5, 5 / 4, 4 / 3, 3 / 2, 2)
# The levels under which a scale is tried.
_SCALE_LEVELS = np.linspace(-2, 2, 21)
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
        pitch: The line pitch in pixels, which is the unit of all else.
        middles: The `y` of each line's middle, from the top down.
        starts: The `x` at which each line starts.
        ends: The `x` at which it ends.
        points: Every fixation's `x` and `y`, in the shape (fixations, 2).
        places: Every fixation's distance from the middle of the gaze, in the same shape.
        used: The positions of the fixations that are weighed. They are above, on or below the code.
    """

    pitch: float
    middles: Floats
    starts: Floats
    ends: Floats
    points: Floats
    places: Floats
    used: Ints

    @classmethod
    def of(cls, boxes: pd.DataFrame) -> "TrialLayout":
        """Lay a task's lines out, as yet without fixations."""
        pitch = line_pitch(boxes)
        left, top, right, bottom = line_extents(boxes).sort_values("top")[EDGES].to_numpy(float).T / pitch
        no_points = np.zeros((0, 2))
        return cls(pitch, (top + bottom) / 2, left, right, no_points, no_points, np.zeros(0, dtype=np.intp))

    def with_gaze(self, x: Floats, y: Floats) -> "TrialLayout":
        """Put fixations, in pixels and in their order, among these lines."""
        points = np.column_stack([x, y]).astype(float) / self.pitch
        is_near = (points[:, 0] > self.starts.min() - 2) & (points[:, 0] < self.ends.max() + 2)
        near = np.flatnonzero(is_near & np.isfinite(points[:, 1]))
        used = near[:: len(near) // _MOST_FIXATIONS + 1]
        places = np.zeros_like(points)
        if len(used):
            # A tilt is not carried on beyond the fixations from which it is known.
            inside = points.clip(points[used].min(axis=0), points[used].max(axis=0))
            places = np.nan_to_num(inside - np.median(inside[used], axis=0))
        return replace(self, points=points, places=places, used=used)

    @cached_property
    def x(self) -> Floats:
        """Where each used fixation lies across."""
        return self.points[self.used, 0]

    @cached_property
    def y(self) -> Floats:
        """Where each used fixation lies down."""
        return self.points[self.used, 1]

    def heights(self, tilt: Floats) -> Floats:
        """Take a tilt across and down out of the used fixations' `y`."""
        return self.y - self.places[self.used] @ tilt

    def beyond_text(self, heights: Floats) -> Floats:
        """Measure how far each height is above the first line's middle or below the last one's."""
        return np.maximum(self.middles[0] - heights, heights - self.middles[-1])

    def is_off_text(self, heights: Floats) -> Singles:
        """Say how surely each height is far enough from the text to be on a title or a question."""
        return expit(8 * (self.beyond_text(heights) - _MARGIN).clip(-5, 5).astype(np.float32))

    def look_weights(self) -> Floats:
        """Weigh the used fixations so that all on a place of the size of a word count as one."""
        if not len(self.used):
            return np.zeros(0)
        from_middle = np.floor(self.places[self.used] / [_WORD_WIDTH, 1])
        place_numbers = number_rows(*from_middle.T)
        return 1 / np.bincount(place_numbers)[place_numbers]

    def level_fits(self, heights: Floats, weights: Floats, scatter: float = _ROUGH_SCATTER) -> Floats:
        """Compute a rough log-likelihood of each of the `MEAN_LEVELS`, if the trial has it throughout.

        Gaze off the text fits nearly as well as gaze on it, so a question does not pass for an offset.
        """
        if not len(heights):
            return np.zeros(len(MEAN_LEVELS))
        on_text = self.rough_densities(heights, MEAN_LEVELS, scatter) * (_ROUGH_SCATTER / scatter)
        off_text = _OFF_TEXT * self.is_off_text(heights[:, None] - MEAN_LEVELS)
        return weights @ np.log(on_text + off_text)

    def nearby_lines(self, heights: Floats, reach: float) -> tuple[Ints, Singles]:
        """Find the lines within `reach` of each used fixation, so that a file's length costs nothing.

        Returns:
            The lines' positions, and how surely each extends as far across as the fixation. Both have the
            shape (used, lines). The rows are filled up to one length with the next lines.
        """
        first = self.middles.searchsorted(heights - reach)
        count = (self.middles.searchsorted(heights + reach) - first).max(initial=1)
        lines = first.clip(max=len(self.middles) - count)[:, None] + np.arange(count)
        past_start = ndtr((self.x[:, None] - self.starts[lines]) / _BESIDE + 1)
        past_end = ndtr((self.x[:, None] - self.ends[lines]) / _BESIDE - 1)
        on_line = past_start - past_end
        return lines, np.where(on_line > 1e-6, on_line, 0).astype(np.float32)

    def rough_densities(self, heights: Floats, levels: Floats, scatter: float) -> Singles:
        """Compute how well each used fixation fits any line under each level, in the shape (used, levels)."""
        lines, across = self.nearby_lines(heights, np.abs(levels).max() + 3 * scatter)
        errors = ((heights[:, None] - self.middles[lines]) / scatter).clip(-100, 100)
        apart = np.square(errors.astype(np.float32)[:, :, None] - (levels / scatter).astype(np.float32))
        on_lines = np.exp(apart.clip(max=50) / -2)
        return (across[:, None] @ on_lines)[:, 0] + np.float32(STRAY)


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
        tasks.append((TrialLayout.of(boxes[boxes["task"] == task]), points.to_numpy(float)[::stride]))
    fit = _fit(tasks, 1)
    if fit >= _GOOD_FIT:
        return 1, fit
    best_fit, scale = max((_fit(tasks, factor), factor) for factor in _SCALES)
    if best_fit > max(fit + _CLEARLY_BETTER, _POOR_FIT):
        return scale, fit
    return 1, fit


def _fit(tasks: Sequence[tuple[TrialLayout, Floats]], factor: float) -> float:
    """Score the gaze times this factor by its mean log-likelihood, under the level that suits it best."""
    log_likelihoods = np.zeros(len(_SCALE_LEVELS))
    for lines, points in tasks:
        layout = lines.with_gaze(*(factor * points.T))
        stray_count = len(points) - len(layout.used)
        densities = layout.rough_densities(layout.y, _SCALE_LEVELS, _ROUGH_SCATTER)
        log_likelihoods += np.log(densities).sum(axis=0, dtype=float) + stray_count * np.log(STRAY)
    point_count = sum(len(points) for _, points in tasks)
    # Gaze that is drawn together must not gain by that alone.
    mean_log_likelihood = log_likelihoods.max() / point_count + 2 * np.log(factor)
    return float(1 - mean_log_likelihood / np.log(STRAY))
