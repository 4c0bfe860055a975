"""The arrays that the network takes, made from trials' series: all steps end to end, with no padding.

A step is a fixation. A scale is an array of two rows: the mean and the standard deviation of an input.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gazeload_base.arrays import Cells, Floats, Ints
from gazeload_pipelines.data.dataset import (
    DURATION,
    FIXATED_WORD,
    LENGTH,
    POSITION,
    embeddings_column,
    resample_series,
)

Batch = dict[str, NDArray[Any]]
# So many positions have an embedding. Later words share the last one.
POSITIONS = 512


@dataclass(frozen=True)
class TrialSteps:
    """One trial as the network reads it. An input that is absent is None.

    `words` has the shape (words of the code, width), and the other arrays (length,).
    """

    length: int
    words: Floats | None
    fixated: Ints | None
    positions: Ints | None
    log_durations: Floats | None

    @classmethod
    def from_series(cls, series: dict[str, Any], encoder: int) -> Self:
        """Bring one row's series to one length. Explanations mix the series of different trials."""
        words = series.get(embeddings_column(encoder))
        if words is not None and FIXATED_WORD not in series:
            # Code alone is read once through, word by word.
            order = np.arange(len(words))
            return cls(len(words), words, fixated=order, positions=order, log_durations=None)

        present = [name for name in (FIXATED_WORD, POSITION, DURATION) if name in series]
        if LENGTH in series:
            length = int(series[LENGTH][0])
        elif present:
            length = len(series[present[0]])
        else:
            length = 1
        steps = {name: resample_series(series[name], length) for name in present}
        log_durations = np.log1p(steps[DURATION]) if DURATION in steps else None
        return cls(length, words, steps.get(FIXATED_WORD), steps.get(POSITION), log_durations)


class Batcher:
    """A maker of batches. It standardises each piece of code once, however many trials and epochs read it."""

    def __init__(self, trials: Sequence[TrialSteps], scales: dict[str, Floats], window: int) -> None:
        self.trials = trials
        self.lengths = np.array([trial.length for trial in trials])
        self._duration_scale = scales["durations"]
        self._window_offsets = np.arange(window) - window // 2

        # The words of all code lie end to end in one table.
        code = _distinct_code(trials)
        starts = np.cumsum([0, *map(len, code)])
        self._first_word = {id(words): start for words, start in zip(code, starts, strict=False)}
        all_words = np.vstack(code) if code else np.zeros((0, 0))
        self._words = _standardise(all_words, scales["words"]).astype(np.float32)

    def batch(self, rows: Ints) -> Batch:
        """Make the network's inputs for the trials at these positions.

        Returns:
            lengths: The number of steps of each trial, of shape (trials,).
            words: The vectors of the words that any window holds, of shape (words, width).
            windows: Rows of `words`, or -1 past the ends of the code, of shape (steps, window).
            positions: The position of each fixated word, of shape (steps,).
            durations: The standardised log-durations, of shape (steps, 1).
        """
        trials = [self.trials[row] for row in rows]
        windows = np.vstack([self._windows(trial) for trial in trials])
        # Both arrays have a spare last entry, which the -1 in a window points to.
        is_seen = np.zeros(len(self._words) + 1, dtype=bool)
        is_seen[windows] = True
        row_among_seen = np.append(np.cumsum(is_seen[:-1]) - 1, -1)

        positions = np.concatenate([_or_zeros(trial.positions, trial.length) for trial in trials])
        durations = np.concatenate([_or_zeros(trial.log_durations, trial.length) for trial in trials])
        return {
            "lengths": self.lengths[rows].astype(np.int32),
            "words": self._words[is_seen[:-1]],
            "windows": row_among_seen[windows].astype(np.int32),
            "positions": positions.clip(0, POSITIONS - 1).astype(np.int32),
            "durations": _standardise(durations, self._duration_scale).astype(np.float32)[:, None],
        }

    def _windows(self, trial: TrialSteps) -> Ints:
        """Find the words around each fixation in the table of all words."""
        if trial.words is None or trial.fixated is None:
            return np.full((trial.length, len(self._window_offsets)), -1)
        fixated = trial.fixated.clip(0, len(trial.words) - 1)
        windows = fixated[:, None] + self._window_offsets
        is_inside = (windows >= 0) & (windows < len(trial.words))
        return np.where(is_inside, windows + self._first_word[id(trial.words)], -1)


def distinct_trials(cells: Cells, series: Sequence[str], encoder: int) -> tuple[list[TrialSteps], Ints]:
    """Return the distinct trials, and each row's position among them.

    Explanations repeat a trial many times. Rows are the same trial where they hold the very same arrays.
    """
    trials: list[TrialSteps] = []
    position_of: dict[tuple[int, ...], int] = {}
    trial_of_row = []
    for arrays in cells[:, : len(series)].tolist():
        key = tuple(map(id, arrays))
        if key not in position_of:
            position_of[key] = len(trials)
            trials.append(TrialSteps.from_series(dict(zip(series, arrays, strict=True)), encoder))
        trial_of_row.append(position_of[key])
    return trials, np.array(trial_of_row)


def bypass_inputs(cells: Cells, series: Sequence[str]) -> Floats:
    """Collect what bypasses the LSTM: the log of the length, which pooling hides, and any trial features."""
    columns = []
    if LENGTH in series:
        lengths = [cell[0] for cell in cells[:, series.index(LENGTH)]]
        columns.append(np.log(lengths))
    columns.append(cells[:, len(series) :].astype(float))
    return np.column_stack(columns)


def scales_of(trials: Sequence[TrialSteps], beside: Floats) -> dict[str, Floats]:
    """Learn the scale of each input from the training trials."""
    code = _distinct_code(trials)
    durations = [trial.log_durations for trial in trials if trial.log_durations is not None]
    all_words = np.vstack(code) if code else np.zeros((1, 0))
    all_durations = np.concatenate(durations) if durations else np.zeros(1)
    return {"words": _scale_of(all_words), "durations": _scale_of(all_durations), "beside": _scale_of(beside)}


def squash_tails(beside: Floats, scales: dict[str, Floats]) -> Floats:
    """Standardise what bypasses the LSTM, and draw its long tails in."""
    return np.arcsinh(_standardise(beside, scales["beside"]))


def _distinct_code(trials: Sequence[TrialSteps]) -> list[Floats]:
    """List the word vectors of each piece of code once. Trials on the same code share one array."""
    by_identity = {id(trial.words): trial.words for trial in trials if trial.words is not None}
    return list(by_identity.values())


def _or_zeros(series: NDArray[Any] | None, length: int) -> NDArray[Any]:
    return np.zeros(length) if series is None else series


def _scale_of(values: Floats) -> Floats:
    mean = values.mean(axis=0)
    deviation = values.std(axis=0)
    varies = deviation > 1e-6 * np.abs(mean)
    return np.array([mean, np.where(varies, deviation, 1)])


def _standardise(values: Floats, scale: Floats) -> Floats:
    mean, deviation = scale
    return (values - mean) / deviation
