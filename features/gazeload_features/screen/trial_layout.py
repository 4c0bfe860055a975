"""One trial's fixations beside its lines, as the correction of drift sees them. Lengths are in lines."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

from gazeload_base.arrays import Floats, Ints
from gazeload_features.screen.boxes import line_extents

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
