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
# A trial's figure is the sum over its fixations, or else the first value that is not missing.
_summed = partial(_measure, statistics=["sum"])
_first_value = partial(_measure, statistics=["value"])


@_summed(title="number of fixations", unit="count")
def fixations(gaze: Gaze) -> Floats:
    """The fixations in the area."""
    return gaze["in_area"]


@_summed(title="dwell", unit="ms")
def dwell_ms(gaze: Gaze) -> Floats:
    """The summed durations of the fixations in the area."""
    return gaze["in_area"] * gaze["duration_ms"]


@_first_value(title="share of the dwell", unit="ratio")
def dwell_share(gaze: Gaze) -> Floats:
    """The area's share of the trial's dwell on the code."""
    area_dwell = np.bincount(gaze.trial, weights=dwell_ms(gaze))
    trial_dwell = np.bincount(gaze.trial, weights=gaze["duration_ms"])
    return ratio(area_dwell, trial_dwell)[gaze.trial]


@_first_value(title="first-pass time", unit="ms")
def first_pass_ms(gaze: Gaze) -> Floats:
    """The dwell from the first entry until the eyes leave the area; missing if it was never seen."""
    visit = np.cumsum(entries(gaze))
    visit_dwell = np.bincount(visit, weights=dwell_ms(gaze))
    return np.where(gaze["in_area"], visit_dwell[visit], np.nan)


@_first_value(title="time to the first fixation", unit="ms")
def time_to_first_ms(gaze: Gaze) -> Floats:
    """The time from the trial's first fixation to the area's first; missing if it was never seen."""
    return np.where(gaze["in_area"], gaze["onset_ms"] - gaze["trial_onset_ms"], np.nan)


@_summed(title="number of entries", unit="count")
def entries(gaze: Gaze) -> Bools:
    """The visits to the area. A look at anything else ends a visit."""
    return (gaze["in_area"] > 0) & ~gaze.once(_stays_inside)


@_summed(title="regressions within a line", unit="count", inputs=["line", "column"])
def regressions_within_lines(gaze: Gaze) -> Floats:
    """The moves inside the area to an earlier word of the same line."""
    return np.where(gaze.once(_stays_inside), line_regression_rate(gaze), 0)


@_summed(title="regressions between lines", unit="count")
def regressions_between_lines(gaze: Gaze) -> Bools:
    """The moves inside the area to an earlier line."""
    moved_up = gaze["line"] < previous(gaze["line"], gaze.file_id)
    return gaze.once(_stays_inside) & moved_up


def _stays_inside(gaze: Gaze) -> Bools:
    """Flag the fixations in the area that come straight after another one in it."""
    is_inside = gaze["in_area"] > 0
    return is_inside & previous(is_inside, gaze.trial) & follows_directly(gaze.fixations, gaze.trial)
