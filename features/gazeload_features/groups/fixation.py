"""How long and how often the eyes rest. Long fixations point to deeper processing."""

from functools import partial

import numpy as np

from gazeload_base.arrays import Bools, Floats
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.registry import ICPC_2022, measure

_measure = partial(measure, group="fixation", inputs=["duration_ms"], source=ICPC_2022)


@_measure(unit="ms")
def duration(gaze: Gaze) -> Floats:
    """The fixation's duration."""
    return gaze["duration_ms"]


@_measure(title="duration of long fixations", unit="ms")
def long_duration(gaze: Gaze) -> Floats:
    """The duration if it is at least fixation.long_ms, else missing."""
    return np.where(long_count(gaze), gaze["duration_ms"], np.nan)


@_measure(title="duration of very long fixations", unit="ms")
def very_long_duration(gaze: Gaze) -> Floats:
    """The duration if it is at least fixation.very_long_ms, else missing."""
    return np.where(very_long_count(gaze), gaze["duration_ms"], np.nan)


@_measure(title="number of fixations", unit="count")
def count(gaze: Gaze) -> Floats:
    """1 for every fixation, so that the sum counts them."""
    return np.ones(len(gaze.fixations))


@_measure(title="number of long fixations", unit="0/1")
def long_count(gaze: Gaze) -> Bools:
    """Whether the duration is at least fixation.long_ms."""
    return gaze["duration_ms"] >= gaze.settings.fixation.long_ms


@_measure(title="number of very long fixations", unit="0/1")
def very_long_count(gaze: Gaze) -> Bools:
    """Whether the duration is at least fixation.very_long_ms."""
    return gaze["duration_ms"] >= gaze.settings.fixation.very_long_ms
