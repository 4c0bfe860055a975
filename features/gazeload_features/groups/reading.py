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

_of_area = partial(measure, per_area=True, levels=["line", "fragment", "trial"], source=READING_RESEARCH)
_duration = partial(_of_area, group="fixation", unit="ms", inputs=["duration_ms", "line"])
_event = partial(measure, unit="0/1", inputs=["line"], statistics=["mean", "sum"], source=READING_RESEARCH)


@_duration(title="first-fixation duration")
def first_fixation_duration(gaze: Gaze) -> Floats:
    """The duration of the area's first fixation."""
    first_fixations = gaze.once(_first_fixations)
    return _once_per_area(gaze, gaze["duration_ms"][first_fixations])


@_duration(title="single-fixation duration")
def single_fixation_duration(gaze: Gaze) -> Floats:
    """The same, if the area's first visit has only that fixation; else missing."""
    visit = gaze.once(_visit_numbers)
    fixations_in_visit = np.bincount(visit)[visit]
    return np.where(fixations_in_visit == 1, first_fixation_duration(gaze), np.nan)


@_duration(title="first-pass duration")
def gaze_duration(gaze: Gaze) -> Floats:
    """The summed durations of the area's first visit."""
    visit = gaze.once(_visit_numbers)
    visit_durations = np.bincount(visit, weights=gaze["duration_ms"])
    first_visits = visit[gaze.once(_first_fixations)]
    return _once_per_area(gaze, visit_durations[first_visits])


@_duration(title="total reading time")
def total_duration(gaze: Gaze) -> Floats:
    """The summed durations of all the area's visits."""
    return _once_per_area(gaze, np.bincount(gaze.area, weights=gaze["duration_ms"]))


@_duration(title="go-past duration")
def go_past_duration(gaze: Gaze) -> Floats:
    """The summed durations in the file from the area's first fixation until one lies below the area."""
    # In this order, the fixations of each file of a trial stand together.
    by_file = np.argsort(gaze.file_id, kind="stable")
    files = gaze.file_id[by_file]
    lines = gaze["line"][by_file]
    durations = gaze["duration_ms"][by_file]

    last_lines = gaze.once(_last_lines)
    starts = np.argsort(by_file)[gaze.once(_first_fixations)]
    file_stops = files.searchsorted(files[starts], "right")
    stops = _first_above(lines, starts, file_stops, last_lines)

    # Summing per file keeps a trial's rounding independent of the trials before it.
    elapsed = pd.Series(durations).groupby(files).cumsum().to_numpy()
    totals = elapsed[stops - 1] - elapsed[starts] + durations[starts]
    return _once_per_area(gaze, np.where(np.isnan(last_lines), np.nan, totals))


@_of_area(title="skipping", group="saccade", unit="0/1", inputs=["line"], statistics=["mean", "sum"])
def skipped(gaze: Gaze) -> Floats:
    """Whether a line below the area was fixated before the area was."""
    furthest_lines = gaze.fixations["line"].groupby(gaze.file_id).cummax().to_numpy()
    last_lines = gaze.once(_last_lines)
    was_passed = furthest_lines[gaze.once(_first_fixations)] > last_lines
    return _once_per_area(gaze, np.where(np.isnan(last_lines), np.nan, was_passed))


@_event(title="regressions into the area", group="saccade")
def regression_in(gaze: Gaze) -> Bools:
    """Whether the previous fixation was in another area, further down."""
    moved_up = gaze["line"] < previous(gaze["line"], gaze.file_id)
    return starts_run(gaze.area) & moved_up


@_event(title="regressions out of the area", group="saccade")
def regression_out(gaze: Gaze) -> Bools:
    """Whether the next fixation is in another area, further up."""
    return np.roll(regression_in(gaze), -1)


@_event(title="revisits", group="scanpath")
def revisit(gaze: Gaze) -> Bools:
    """Whether the fixation opens a visit to an area that was visited before."""
    opens_visit = starts_run(gaze.area)
    opens_visit[gaze.once(_first_fixations)] = False
    return opens_visit


@_event(title="moves to the next line", group="scanpath", statistics=["mean"], source=OWN)
def linearity(gaze: Gaze) -> Floats:
    """Whether a move to another line went to the next line that counts; missing without such a move."""
    counted_lines = gaze.once(_counted_lines)
    lines_down = counted_lines - previous(counted_lines, gaze.file_id)
    changed_line = gaze.line_id != previous(gaze.line_id, gaze.trial)
    return np.where(changed_line, lines_down == 1, np.nan)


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
    _, first_on_line = np.unique(gaze.line_id, return_index=True)
    if "fragment" in gaze.fixations:
        lines_fixated = np.bincount(gaze.area[first_on_line])
        return lines_fixated[gaze.area] / gaze.code.fragment_sizes(gaze.fixations)

    lines_fixated = np.bincount(gaze.trial[first_on_line])
    reached_in_file = pd.Series(gaze.once(_counted_lines)).groupby([gaze.trial, gaze.file_id]).max()
    reached_in_trial = reached_in_file.groupby(level=0).sum().to_numpy()
    return (lines_fixated / reached_in_trial)[gaze.trial]


def _first_fixations(gaze: Gaze) -> Ints:
    """Find the position of each area's first fixation."""
    return np.unique(gaze.area, return_index=True)[1]


def _visit_numbers(gaze: Gaze) -> Ints:
    """Number each fixation's visit, which is a run of fixations in one area."""
    return np.cumsum(starts_run(gaze.area)) - 1


def _counted_lines(gaze: Gaze) -> Floats:
    """Number each fixation's line among those that are not ignored."""
    return gaze.code.counted_up_to(gaze.fixations)


def _last_lines(gaze: Gaze) -> Floats:
    """Find the last line that was fixated in each area. `other` has no place in the code, and gets NaN."""
    last_lines = gaze.fixations["line"].groupby(gaze.area).max().to_numpy(dtype=float)
    if "fragment" not in gaze.fixations:
        return last_lines
    fragments = gaze.fixations["fragment"].iloc[gaze.once(_first_fixations)]
    return np.where(fragments == OTHER_FRAGMENT, np.nan, last_lines)


def _once_per_area(gaze: Gaze, area_values: ArrayLike) -> Floats:
    """Put each area's value on its first fixation, and NaN on the others, so that it counts once."""
    values = np.full(len(gaze.area), np.nan)
    values[gaze.once(_first_fixations)] = area_values
    return values


def _first_above(values: Floats, starts: Ints, stops: Ints, limits: Floats) -> Ints:
    """Find the first position in each `values[start:stop]` whose value is above its limit, or else the stop.

    All ranges are searched at once, in a sparse table of range maxima.
    """
    # For each power of two, the maximum of that many values from each position.
    width = 1
    maxima = {width: np.append(values, np.inf)}
    while width < (stops - starts).max():
        shifted = np.append(maxima[width][width:], np.full(width, np.inf))
        maxima[2 * width] = np.maximum(maxima[width], shifted)
        width *= 2

    positions = starts.copy()
    for width, maximum in reversed(maxima.items()):
        can_skip = (positions + width <= stops) & (maximum[positions] <= limits)
        positions[can_skip] += width
    return positions
