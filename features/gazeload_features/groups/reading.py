"""Measures of reading research, each registered in the group where it belongs.

Their area is the fragment at the fragment level, and the line at every other. Directions go by line number
within one file.
"""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazeload_base.arrays import Bools, Floats, Ints, previous, starts_run
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.registry import OWN, READING_RESEARCH, measure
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


_of_area = partial(measure, per_area=True, levels=["line", "fragment", "trial"], source=READING_RESEARCH)

_duration = partial(_of_area, group="fixation", unit="ms", inputs=["duration_ms", "line"])

_event = partial(measure, unit="0/1", inputs=["line"], statistics=["mean", "sum"], source=READING_RESEARCH)


@_duration(title="first-fixation duration")
def first_fixation_duration(gaze: Gaze) -> Floats:
    """The duration of the area's first fixation."""
    return on_first_fixations(gaze, gaze["duration_ms"][gaze.once(first_fixations)])


@_duration(title="single-fixation duration")
def single_fixation_duration(gaze: Gaze) -> Floats:
    """The same, if the area's first visit has only that fixation; else missing."""
    visit = gaze.once(visit_numbers)
    return np.where(np.bincount(visit)[visit] == 1, first_fixation_duration(gaze), np.nan)


@_duration(title="first-pass duration")
def gaze_duration(gaze: Gaze) -> Floats:
    """The summed durations of the area's first visit."""
    visit = gaze.once(visit_numbers)
    per_visit = np.bincount(visit, gaze["duration_ms"])
    return on_first_fixations(gaze, per_visit[visit[gaze.once(first_fixations)]])


@_duration(title="total reading time")
def total_duration(gaze: Gaze) -> Floats:
    """The summed durations of all the area's visits."""
    return on_first_fixations(gaze, np.bincount(gaze.area, gaze["duration_ms"]))


@_duration(title="go-past duration")
def go_past_duration(gaze: Gaze) -> Floats:
    """The summed durations in the file from the area's first fixation until one lies below the area."""
    by_file = np.argsort(gaze.file_id, kind="stable")
    files, limits = gaze.file_id[by_file], gaze.once(last_lines)
    starts = np.argsort(by_file)[gaze.once(first_fixations)]
    passed = next_above(gaze["line"][by_file], starts, files.searchsorted(files[starts], "right"), limits)
    # Summing per file keeps a trial's rounding independent of the trials before it.
    durations = gaze["duration_ms"][by_file]
    elapsed = pd.Series(durations).groupby(files).cumsum().to_numpy()
    total = elapsed[passed - 1] - elapsed[starts] + durations[starts]
    return on_first_fixations(gaze, np.where(np.isnan(limits), np.nan, total))


@_of_area(title="skipping", group="saccade", unit="0/1", inputs=["line"], statistics=["mean", "sum"])
def skipped(gaze: Gaze) -> Floats:
    """Whether a line below the area was fixated before the area was."""
    furthest = gaze.fixations["line"].groupby(gaze.file_id).cummax().to_numpy()[gaze.once(first_fixations)]
    limits = gaze.once(last_lines)
    return on_first_fixations(gaze, np.where(np.isnan(limits), np.nan, furthest > limits))


@_event(title="regressions into the area", group="saccade")
def regression_in(gaze: Gaze) -> Bools:
    """Whether the previous fixation was in another area, further down."""
    return starts_run(gaze.area) & (gaze["line"] < previous(gaze["line"], gaze.file_id))


@_event(title="regressions out of the area", group="saccade")
def regression_out(gaze: Gaze) -> Bools:
    """Whether the next fixation is in another area, further up."""
    return np.roll(regression_in(gaze), -1)


@_event(title="revisits", group="scanpath")
def revisit(gaze: Gaze) -> Bools:
    """Whether the fixation opens a visit to an area that was visited before."""
    opens = starts_run(gaze.area)
    opens[gaze.once(first_fixations)] = False
    return opens


@_event(title="moves to the next line", group="scanpath", statistics=["mean"], source=OWN)
def linearity(gaze: Gaze) -> Floats:
    """Whether a move to another line went to the next line that counts; missing without such a move."""
    position = gaze.once(_counted_positions)
    moved = gaze.line_id != previous(gaze.line_id, gaze.trial)
    return np.where(moved, position - previous(position, gaze.file_id) == 1, np.nan)


@_event(
    title="share of lines fixated",
    group="scanpath",
    unit="ratio",
    levels=["fragment", "trial"],
    statistics=["mean"],
    source=OWN,
)
def coverage(gaze: Gaze) -> Floats:
    """The share of lines fixated: of the fragment's, or in a trial of those down to the last one fixated."""
    opens_line = np.unique(gaze.line_id, return_index=True)[1]
    if "fragment" in gaze.fixations:
        return np.bincount(gaze.area[opens_line])[gaze.area] / gaze.code.fragment_sizes(gaze.fixations)
    per_file = pd.Series(gaze.once(_counted_positions)).groupby([gaze.trial, gaze.file_id]).max()
    return (np.bincount(gaze.trial[opens_line]) / per_file.groupby(level=0).sum().to_numpy())[gaze.trial]


def _counted_positions(gaze: Gaze) -> Floats:
    return gaze.code.counted_up_to(gaze.fixations)
