"""The measures of an area of interest in a trial. They are for `describe`, and are no features of models."""

from functools import partial

import numpy as np

from gazeload_base.arrays import Bools, Floats, previous, ratio
from gazeload_features.core.areas import follows_directly
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.levels import AREA
from gazeload_features.core.registry import READING_RESEARCH, measure
from gazeload_features.groups.reading_order import line_regression_rate

_measure = partial(measure, group="area", levels=[AREA], inputs=["line"], source=READING_RESEARCH)
_total, _value = partial(_measure, statistics=["sum"]), partial(_measure, statistics=["value"])


@_total(title="number of fixations", unit="count")
def fixations(gaze: Gaze) -> Floats:
    """The fixations in the area."""
    return gaze["in_area"]


@_total(title="dwell", unit="ms")
def dwell_ms(gaze: Gaze) -> Floats:
    """The summed durations of the fixations in the area."""
    return gaze["in_area"] * gaze["duration_ms"]


@_value(title="share of the dwell", unit="ratio")
def dwell_share(gaze: Gaze) -> Floats:
    """The area's share of the trial's dwell on the code."""
    inside, whole = (np.bincount(gaze.trial, one) for one in (dwell_ms(gaze), gaze["duration_ms"]))
    return ratio(inside, whole)[gaze.trial]


@_value(title="first-pass time", unit="ms")
def first_pass_ms(gaze: Gaze) -> Floats:
    """The dwell from the first entry until the eyes leave the area; missing if it was never seen."""
    visit = np.cumsum(entries(gaze))
    return np.where(gaze["in_area"], np.bincount(visit, dwell_ms(gaze))[visit], np.nan)


@_value(title="time to the first fixation", unit="ms")
def time_to_first_ms(gaze: Gaze) -> Floats:
    """The time from the trial's first fixation to the area's first; missing if it was never seen."""
    return np.where(gaze["in_area"], gaze["onset_ms"] - gaze["trial_onset_ms"], np.nan)


@_total(title="number of entries", unit="count")
def entries(gaze: Gaze) -> Bools:
    """The visits to the area. A look at anything else ends a visit."""
    return (gaze["in_area"] > 0) & ~gaze.once(_stays)


@_total(title="regressions within a line", unit="count", inputs=["line", "column"])
def regressions_within_lines(gaze: Gaze) -> Floats:
    """The moves inside the area to an earlier word of the same line."""
    return np.where(gaze.once(_stays), line_regression_rate(gaze), 0)


@_total(title="regressions between lines", unit="count")
def regressions_between_lines(gaze: Gaze) -> Bools:
    """The moves inside the area to an earlier line."""
    return gaze.once(_stays) & (gaze["line"] < previous(gaze["line"], gaze.file_id))


def _stays(gaze: Gaze) -> Bools:
    """Whether both this fixation and the one just before it are in the area."""
    inside = gaze["in_area"] > 0
    return inside & previous(inside, gaze.trial) & follows_directly(gaze.fixations, gaze.trial)
