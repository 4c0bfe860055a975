"""A trial as a sequence of fixations on words: the input of sequence models and of the reference methods."""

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
from gazeload_features.core.statistics import window_statistics
from gazeload_features.syntax.structure import OTHER_FRAGMENT
from gazeload_features.syntax.words import Words

_WINDOW_MS = 10_000
_WINDOW_STEP_MS = 5_000
_AREA_COUNT = 8
_AREA_COUNT_WITHOUT_FRAGMENTS = 3


@dataclass(frozen=True, eq=False)
class FixationSequence:
    """One trial's fixations that count, and the words that they lie on.

    Attributes:
        fixations: The fixations in their order. `sequence["duration_ms"]` gives a column as floats.
        files: The words of each file that was looked at, by the file's name.
        fixated: The number of each fixation's word. The words count on from one file to the next.
    """

    fixations: pd.DataFrame
    files: dict[str, Words]
    fixated: Ints

    def __getitem__(self, column: str) -> Floats:
        return self.fixations[column].to_numpy(dtype=float, na_value=np.nan)

    @property
    def amplitudes(self) -> Floats:
        """The distance to each fixation from the one before, in lines and columns. 0 for a file's first."""
        line_steps = np.diff(self["line"], prepend=np.nan)
        column_steps = np.diff(self["column"], prepend=np.nan)
        distances = np.nan_to_num(np.hypot(line_steps, column_steps))
        enters_file = starts_run(self.fixations["file"].to_numpy())
        return np.where(enters_file, 0, distances)


def counted_fixations(recording: Recording) -> pd.DataFrame:
    """Select the fixations that count, with their `file` (empty if unnamed) and their fragment's number.

    That number is the column `area`. It is missing for a fixation that lies in no fragment.
    """
    inputs = recording.inputs()
    for name in ("line", "column"):
        if name not in inputs:
            raise InputError(
                f"This model follows the gaze from word to word, so it needs {describe_input(name)}. Add it."
            )
    fixations = fixations_that_count(recording, "trial", inputs)
    fixations = fixations.assign(area=_fragment_numbers(fixations, recording))
    if "file" not in fixations:
        fixations = fixations.assign(file="")
    return fixations


def fixation_sequences(
    fixations: pd.DataFrame, code: Mapping[tuple[str, str], Words]
) -> dict[tuple[str, str], FixationSequence]:
    """Build each trial's fixation sequence, by participant and task.

    Args:
        fixations: The result of `counted_fixations`.
        code: The words of every file that was fixated, by task and file.
    """
    sequences = {}
    for (participant, task), trial in fixations.groupby(TRIAL_KEYS, sort=False):
        lines = trial["line"].to_numpy()
        columns = trial["column"].to_numpy(dtype=float, na_value=np.nan)
        files = {}
        fixated = np.zeros(len(trial), dtype=np.intp)
        earlier_words = 0
        for file, rows in trial.groupby("file").indices.items():
            words = code[task, file]
            files[file] = words
            fixated[rows] = earlier_words + words.at(lines[rows], columns[rows])
            earlier_words += len(words)
        sequences[participant, task] = FixationSequence(trial, files, fixated)
    return sequences


def window_features(sequence: FixationSequence, values: Floats, statistics: list[str]) -> Floats:
    """Take statistics of a value per fixation in sliding windows, after Fritz et al. (2014).

    Only windows that hold a fixation are kept. The result has the shape (windows, statistics).
    """
    times = sequence["onset_ms"] - sequence["onset_ms"][0]
    # Window n starts after n steps. A fixation lies in the last window that has started, and in a few before.
    last_windows = np.unique(times // _WINDOW_STEP_MS)
    steps_back = range(_WINDOW_MS // _WINDOW_STEP_MS)
    windows = np.unique(np.subtract.outer(last_windows, steps_back).clip(0))
    start_times = windows * _WINDOW_STEP_MS

    is_known = ~np.isnan(values)
    starts, stops = times[is_known].searchsorted([start_times, start_times + _WINDOW_MS])
    columns = window_statistics(values[is_known], starts, stops)
    columns["count"] = (stops - starts).astype(float)
    return np.column_stack([columns[name] for name in statistics])


def word_reading_times(sequence: FixationSequence) -> Floats:
    """Compute each fixated word's reading times per character, after Al Madi et al. (2021).

    Returns:
        An array of the shape (fixated words, 4): the first-fixation, single-fixation, gaze and total
        duration. The single-fixation duration is 0 for a word that was fixated again.
    """
    durations = sequence["duration_ms"]
    words, first_fixations, word_of_fixation, fixation_counts = np.unique(
        sequence.fixated, return_index=True, return_inverse=True, return_counts=True
    )
    visit_of_fixation = np.cumsum(starts_run(sequence.fixated)) - 1
    visit_durations = np.bincount(visit_of_fixation, weights=durations)

    first_fixation_ms = durations[first_fixations]
    single_fixation_ms = first_fixation_ms * (fixation_counts == 1)
    gaze_ms = visit_durations[visit_of_fixation[first_fixations]]
    total_ms = np.bincount(word_of_fixation, weights=durations)

    word_lengths = np.concatenate([file.stops - file.starts for file in sequence.files.values()])
    reading_times = np.column_stack([first_fixation_ms, single_fixation_ms, gaze_ms, total_ms])
    return reading_times / word_lengths[words, None]


def area_fixations(sequence: FixationSequence) -> Floats:
    """Count, sum and average the durations, in all and by area, after Harada and Nakayama (2021).

    The result has one row.
    """
    counts, sums, means = _area_statistics(sequence, sequence["duration_ms"])
    return np.concatenate([counts, sums, means])[None]


def area_paths(sequence: FixationSequence) -> Floats:
    """Sum and average the saccades' amplitudes, in all and by area, and add the areas' transition matrix.

    The result has one row.
    """
    _, path_lengths, mean_amplitudes = _area_statistics(sequence, sequence.amplitudes)
    moves = np.zeros((_AREA_COUNT, _AREA_COUNT))
    for origin, destination in pairwise(_area_numbers(sequence)):
        moves[origin, destination] += 1
    transition_matrix = np.nan_to_num(ratio(moves, moves.sum(axis=1, keepdims=True)))
    return np.concatenate([path_lengths, mean_amplitudes, transition_matrix.ravel()])[None]


def _area_statistics(sequence: FixationSequence, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Count, sum and average a value per fixation. Each result has the trial's, and then each area's."""
    areas = _area_numbers(sequence)
    area_counts = np.bincount(areas, minlength=_AREA_COUNT)
    area_sums = np.bincount(areas, weights=values, minlength=_AREA_COUNT)
    counts = np.array([area_counts.sum(), *area_counts], dtype=float)
    sums = np.array([area_sums.sum(), *area_sums], dtype=float)
    return counts, sums, np.nan_to_num(ratio(sums, counts))


def _area_numbers(sequence: FixationSequence) -> Ints:
    """Number each fixation's area: its fragment, or without fragments, its third of the words.

    The last area also takes all later fragments, and the code outside the fragments.
    """
    fragment_numbers = sequence["area"]
    if np.isnan(fragment_numbers).all():
        word_count = sum(len(words) for words in sequence.files.values())
        return sequence.fixated * _AREA_COUNT_WITHOUT_FRAGMENTS // word_count
    last_area = _AREA_COUNT - 1
    return np.nan_to_num(fragment_numbers, nan=last_area).clip(0, last_area).astype(np.intp)


def _fragment_numbers(fixations: pd.DataFrame, recording: Recording) -> pd.Series:
    """Number each fixation's fragment from 0, in the order of its task's code. It is missing outside them."""
    fragments = recording.code.fragments
    if fragments is None:
        return pd.Series(np.nan, fixations.index)
    keys = ["task", "fragment"]
    fragments = fragments.sort_values([name for name in ("file", "first_line") if name in fragments])
    fragments = fragments[fragments["fragment"] != OTHER_FRAGMENT].drop_duplicates(keys)
    fragments = fragments.assign(number=fragments.groupby("task").cumcount())

    fixated = fixations[["task"]].assign(fragment=recording.code.fragment_of(fixations))
    return fixated.join(fragments.set_index(keys)["number"], on=keys)["number"]
