"""A trial as a course of fixations over words: the input of sequence models and of the reference methods."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints, ratio, starts_run
from gazeload_base.errors import InputError
from gazeload_features.core.counting import fixations_that_count
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording, describe_input
from gazeload_features.core.statistics import over_windows
from gazeload_features.syntax.structure import OTHER_FRAGMENT
from gazeload_features.syntax.words import Words

_WINDOW_MS, _WINDOW_STEP_MS = 10_000, 5_000
_AREAS = 8
_AREAS_WITHOUT_FRAGMENTS = 3


@dataclass(frozen=True, eq=False)
class FixationSequence:
    """One trial's fixations that count. `files` are those it looked at, by name.

    Their words count on from one file to the next, and `fixated` is each fixation's among them.
    """

    fixations: pd.DataFrame
    files: dict[str, Words]
    fixated: Ints

    def __getitem__(self, column: str) -> Floats:
        return self.fixations[column].to_numpy(dtype=float, na_value=np.nan)

    @property
    def amplitudes(self) -> Floats:
        """The distance to each fixation from the one before, in lines and columns. 0 for a file's first."""
        steps = np.hypot(*(np.diff(self[name], prepend=np.nan) for name in ("line", "column")))
        return np.where(starts_run(self.fixations["file"].to_numpy()), 0, np.nan_to_num(steps))


def counted_fixations(recording: Recording) -> pd.DataFrame:
    """The fixations that count, with their `file` (empty if unnamed) and the number of their large `area`."""
    if absent := [name for name in ("line", "column") if name not in recording.inputs()]:
        raise InputError(
            f"This model follows the gaze from word to word, so it needs {describe_input(absent[0])}. Add it."
        )
    fixations = fixations_that_count(recording, "trial", recording.inputs())
    fixations = fixations.assign(area=_fragment_numbers(fixations, recording))
    return fixations if "file" in fixations else fixations.assign(file="")


def courses_of(
    fixations: pd.DataFrame, code: Mapping[tuple[str, str], Words]
) -> dict[tuple[str, str], FixationSequence]:
    """Each trial's course, by participant and task. `code` has the words of every file that was fixated."""
    courses = {}
    for (participant, task), trial in fixations.groupby(TRIAL_KEYS, sort=False):
        fixated, files = np.zeros(len(trial), dtype=np.intp), dict[str, Words]()
        lines, columns = trial["line"].to_numpy(), trial["column"].to_numpy(dtype=float, na_value=np.nan)
        for file, rows in trial.groupby("file").indices.items():
            fixated[rows] = sum(map(len, files.values())) + code[task, file].at(lines[rows], columns[rows])
            files[file] = code[task, file]
        courses[participant, task] = FixationSequence(trial, files, fixated)
    return courses


def by_window(course: FixationSequence, values: Floats, statistics: list[str]) -> Floats:
    """Statistics of a value per fixation, in every window that holds a fixation (Fritz et al. 2014)."""
    times, known = course["onset_ms"] - course["onset_ms"][0], ~np.isnan(values)
    latest = np.unique(times // _WINDOW_STEP_MS)
    starts = (
        np.unique(np.subtract.outer(latest, range(_WINDOW_MS // _WINDOW_STEP_MS)).clip(0)) * _WINDOW_STEP_MS
    )
    first, stop = times[known].searchsorted([starts, starts + _WINDOW_MS])
    found = over_windows(values[known], first, stop) | {"count": (stop - first).astype(float)}
    return np.column_stack([found[name] for name in statistics])


def by_word(course: FixationSequence) -> Floats:
    """For each fixated word, per character: its first-fixation, single-fixation, gaze and total duration
    (Al Madi et al. 2021). The second is 0 for a word that was fixated again."""
    durations, visit = course["duration_ms"], np.cumsum(starts_run(course.fixated)) - 1
    words, first, word, counts = np.unique(
        course.fixated, return_index=True, return_inverse=True, return_counts=True
    )
    lengths = np.concatenate([one.stops - one.starts for one in course.files.values()])[words]
    first_visits = np.bincount(visit, durations)[visit[first]]
    measures = [
        durations[first],
        durations[first] * (counts == 1),
        first_visits,
        np.bincount(word, durations),
    ]
    return np.column_stack(measures) / lengths[:, None]


def area_fixations(course: FixationSequence) -> Floats:
    """One row: the count, sum and mean of the durations, in all and by area (Harada and Nakayama 2021)."""
    return np.concatenate(_by_area(course, course["duration_ms"]))[None]


def area_paths(course: FixationSequence) -> Floats:
    """One row: the path's length and mean step, in all and by area, and each move's chance between areas."""
    moves = np.zeros((_AREAS, _AREAS))
    for origin, goal in pairwise(_areas(course)):
        moves[origin, goal] += 1
    chances = np.nan_to_num(ratio(moves, np.broadcast_to(moves.sum(axis=1, keepdims=True), moves.shape)))
    return np.concatenate([*_by_area(course, course.amplitudes)[1:], chances.ravel()])[None]


def _by_area(course: FixationSequence, values: Floats) -> tuple[Floats, Floats, Floats]:
    counts, sums = (
        np.bincount(_areas(course), weights, _AREAS) for weights in (np.ones(len(values)), values)
    )
    number, total = (np.array([one.sum(), *one], dtype=float) for one in (counts, sums))
    return number, total, np.nan_to_num(ratio(total, number))


def _areas(course: FixationSequence) -> Ints:
    """The task's fragments, with the last area for all that follow and for code outside them. Else thirds."""
    if np.isnan(course["area"]).all():
        return course.fixated * _AREAS_WITHOUT_FRAGMENTS // sum(map(len, course.files.values()))
    return np.nan_to_num(course["area"], nan=_AREAS).clip(0, _AREAS - 1).astype(np.intp)


def _fragment_numbers(fixations: pd.DataFrame, recording: Recording) -> pd.Series:
    fragments = recording.code.fragments
    if fragments is None:
        return pd.Series(np.nan, fixations.index)
    ordered = fragments.sort_values([name for name in ("file", "first_line") if name in fragments])
    ordered = ordered[ordered["fragment"] != OTHER_FRAGMENT].drop_duplicates(["task", "fragment"])
    numbers = ordered.assign(number=ordered.groupby("task").cumcount()).set_index(["task", "fragment"])[
        "number"
    ]
    named = fixations[["task"]].assign(fragment=recording.code.fragment_of(fixations))
    return named.join(numbers, on=["task", "fragment"])["number"]
