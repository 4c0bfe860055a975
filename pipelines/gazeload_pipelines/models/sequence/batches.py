"""From trials' series to the arrays that the network takes: all steps end to end, with no padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.data.dataset import (
    DURATION,
    FIXATED,
    LENGTH,
    POSITION,
    Cells,
    embeddings_column,
    stretched,
)

Batch = dict[str, NDArray[Any]]
# Later words share the last position.
POSITIONS = 512


@dataclass(frozen=True)
class TrialSteps:
    """One trial as the network reads it. An input that is absent is None."""

    length: int
    words: Floats | None
    fixated: Ints | None
    positions: Ints | None
    log_durations: Floats | None

    @classmethod
    def of(cls, cells: dict[str, Any], encoder: int) -> Self:
        words = cells.get(embeddings_column(encoder))
        if words is not None and FIXATED not in cells:
            # Code alone is read once through, word by word.
            order = np.arange(len(words))
            return cls(len(words), words, order, order, None)
        steps = [cells.get(name) for name in (FIXATED, POSITION, DURATION)]
        own_length = next((len(series) for series in steps if series is not None), 1)
        length = int(cells[LENGTH][0]) if LENGTH in cells else own_length
        fixated, positions, durations = (None if one is None else stretched(one, length) for one in steps)
        return cls(length, words, fixated, positions, None if durations is None else np.log1p(durations))


def distinct_steps(cells: Cells, series: Sequence[str], encoder: int) -> tuple[list[TrialSteps], Ints]:
    """The distinct trials, and each row's among them. Explanations repeat a trial many times."""
    numbers: dict[tuple[int, ...], int] = {}
    own = cells[:, : len(series)]
    which = np.array([numbers.setdefault(tuple(map(id, row)), len(numbers)) for row in own.tolist()])
    firsts = own[np.unique(which, return_index=True)[1]]
    return [TrialSteps.of(dict(zip(series, row, strict=True)), encoder) for row in firsts], which


def beside_the_sequence(cells: Cells, series: Sequence[str]) -> Floats:
    """What goes past the LSTM: the log of the length, which pooling hides, and any trial features."""
    lengths = [np.log([one[0] for one in cells[:, series.index(LENGTH)]])] if LENGTH in series else []
    return np.column_stack([*lengths, cells[:, len(series) :].astype(float)])


def scales_of(trials: Sequence[TrialSteps], beside: Floats) -> dict[str, Floats]:
    """The mean and the spread of each input, from training trials."""
    code = {id(one.words): one.words for one in trials if one.words is not None}
    durations = [one.log_durations for one in trials if one.log_durations is not None]
    inputs = {
        "words": np.vstack(list(code.values()) or [np.zeros((1, 0))]),
        "durations": np.concatenate(durations or [np.zeros(1)]),
        "beside": beside,
    }
    return {name: _mean_and_spread(values) for name, values in inputs.items()}


def standardised(values: Floats, scale: Floats) -> NDArray[Any]:
    return ((values - scale[0]) / scale[1]).astype(np.float32)


def with_short_tails(beside: Floats, scales: dict[str, Floats]) -> Floats:
    """Standardised, with long tails drawn in."""
    return np.arcsinh((beside - scales["beside"][0]) / scales["beside"][1])


class Batcher:
    """Standardises each piece of code once, however many trials and epochs read it."""

    def __init__(self, trials: Sequence[TrialSteps], scales: dict[str, Floats], window: int) -> None:
        self.trials, self._scales = trials, scales
        self.lengths = np.array([one.length for one in trials])
        self._offsets = np.arange(window) - window // 2
        code = {id(one.words): one.words for one in trials if one.words is not None}
        self._first_word = dict(zip(code, np.cumsum([0, *map(len, code.values())]), strict=False))
        self._words = standardised(np.vstack(list(code.values()) or [np.zeros((0, 0))]), scales["words"])

    def batch(self, rows: Ints) -> Batch:
        """The network's inputs for these trials.

        `windows` are rows of `words`, which holds only those that are seen, or -1 past the code's ends.
        """
        chosen = [self.trials[row] for row in rows]
        windows = np.vstack([self._windows(one) for one in chosen])
        seen = np.zeros(len(self._words) + 1, dtype=bool)
        seen[windows] = True
        renumbered = np.append(np.cumsum(seen[:-1]) - 1, -1)
        positions = [np.zeros(one.length) if one.positions is None else one.positions for one in chosen]
        durations = [
            np.zeros(one.length) if one.log_durations is None else one.log_durations for one in chosen
        ]
        return {
            "lengths": self.lengths[rows].astype(np.int32),
            "words": self._words[seen[:-1]],
            "windows": renumbered[windows].astype(np.int32),
            "positions": np.concatenate(positions).clip(0, POSITIONS - 1).astype(np.int32),
            "durations": standardised(np.concatenate(durations), self._scales["durations"])[:, None],
        }

    def _windows(self, trial: TrialSteps) -> Ints:
        if trial.words is None or trial.fixated is None:
            return np.full((trial.length, len(self._offsets)), -1)
        words = trial.fixated.clip(0, len(trial.words) - 1)[:, None] + self._offsets
        inside = (words >= 0) & (words < len(trial.words))
        return np.where(inside, words + self._first_word[id(trial.words)], -1)


def _mean_and_spread(values: Floats) -> Floats:
    mean, spread = values.mean(axis=0), values.std(axis=0)
    return np.array([mean, np.where(spread > 1e-6 * np.abs(mean), spread, 1)])
