"""The move that led to a fixation, in code coordinates. All are 0 for a trial's first fixation."""

from functools import partial

import numpy as np

from gazeload_base.arrays import Bools, Floats, previous, starts_run
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.registry import ICPC_2022, measure

_measure = partial(measure, group="saccade", inputs=["line", "column"], source=ICPC_2022)


@_measure(unit="characters")
def amplitude(gaze: Gaze) -> Floats:
    """Euclidean distance from the previous fixation in (line, column); missing across files."""
    distance = np.hypot(_step(gaze, "line"), _step(gaze, "column"))
    is_same_file = gaze.file_id == previous(gaze.file_id, gaze.trial)
    return np.where(is_same_file, distance, np.nan)


@_measure(title="saccades to another line", unit="0/1", inputs=["line"])
def other_line(gaze: Gaze) -> Bools:
    """Whether the previous fixation was on another line."""
    return gaze.line_id != previous(gaze.line_id, gaze.trial)


@_measure(title="saccades along a line", unit="0/1")
def horizontal(gaze: Gaze) -> Floats:
    """Whether the previous fixation was on the same line, in another column."""
    return np.where(starts_run(gaze.line_id), 0.0, _changed_column(gaze))


@_measure(title="fixations in the same place", unit="0/1")
def same_place(gaze: Gaze) -> Floats:
    """Whether the previous fixation was on the same line and column."""
    return np.where(starts_run(gaze.line_id), 0.0, 1 - _changed_column(gaze))


def _step(gaze: Gaze, axis: str) -> Floats:
    """Subtract the previous fixation's `line` or `column` from each one's. A trial's first gets 0."""
    positions = gaze[axis]
    return np.where(starts_run(gaze.trial), 0.0, positions - np.roll(positions, 1))


def _changed_column(gaze: Gaze) -> Floats:
    """Give 1 where the column has changed, 0 where not, and NaN where either column is missing."""
    return np.abs(np.sign(_step(gaze, "column")))
