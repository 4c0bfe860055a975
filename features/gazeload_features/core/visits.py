"""Visits: unbroken runs of fixations on one area, which is a fragment at that level and otherwise a line."""

import numpy as np
from numpy.typing import ArrayLike

from gazeload_base.arrays import Floats, Ints, starts_run
from gazeload_features.core.gaze import Gaze
from gazeload_features.syntax.structure import OTHER_FRAGMENT


def first_fixations(gaze: Gaze) -> Ints:
    """For each area, the position of its first fixation."""
    return np.unique(gaze.area, return_index=True)[1]


def visit_numbers(gaze: Gaze) -> Ints:
    return np.cumsum(starts_run(gaze.area)) - 1


def on_first_fixations(gaze: Gaze, per_area: ArrayLike) -> Floats:
    """Each area's value on its first fixation, and missing on the others, so that it counts once."""
    values = np.full(len(gaze.area), np.nan)
    values[gaze.once(first_fixations)] = per_area
    return values


def last_lines(gaze: Gaze) -> Floats:
    """For each area, the last line fixated in it. Missing for `other`, which has no place in the code."""
    last = gaze.fixations["line"].groupby(gaze.area).max().to_numpy(dtype=float)
    if "fragment" not in gaze.fixations:
        return last
    is_other = gaze.fixations["fragment"].iloc[gaze.once(first_fixations)] == OTHER_FRAGMENT
    return np.where(is_other, np.nan, last)


def next_above(values: Floats, starts: Ints, stops: Ints, limits: Floats) -> Ints:
    """For each range of `values`, the first position above its limit, or else the range's stop."""
    # Level k holds the maximum of the 2**k values from each position, so a search takes log steps.
    maxima = [np.append(values, np.inf)]
    while (width := 2 ** (len(maxima) - 1)) < (stops - starts).max():
        maxima.append(np.maximum(maxima[-1], np.append(maxima[-1][width:], np.full(width, np.inf))))
    found = starts.copy()
    for level, maximum in reversed(list(enumerate(maxima))):
        found += np.where((found + 2**level <= stops) & (maximum[found] <= limits), 2**level, 0)
    return found
