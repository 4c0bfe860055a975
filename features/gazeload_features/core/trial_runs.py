"""Long tables mostly hold each trial's rows together, which is far quicker to use than grouping them."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd

from gazeload_base.arrays import Bools, Ints
from gazeload_features.core.levels import TRIAL_KEYS


def run_starts(*columns: pd.Series) -> Ints:
    """The positions at which any of these columns changes its value, and 0."""
    changes = np.zeros(len(columns[0]), dtype=bool)
    changes[:1] = True
    for cells in columns:
        changes[1:] |= np.asarray(cells.array[1:] != cells.array[:-1], dtype=bool)
    return np.flatnonzero(changes)


def rows_by_trial(table: pd.DataFrame) -> dict[tuple[str, str], slice | Ints]:
    """Each trial's positions, for `iloc`."""
    starts = run_starts(*(table[key] for key in TRIAL_KEYS))
    found: dict[tuple[str, str], slice | Ints] = {}
    participants, tasks = (table[key].array[starts] for key in TRIAL_KEYS)
    for participant, task, (first, stop) in zip(
        participants, tasks, pairwise(np.append(starts, len(table))), strict=True
    ):
        if (participant, task) in found:
            return table.groupby(TRIAL_KEYS, sort=False).indices
        found[participant, task] = slice(first, stop)
    return found


def rise_in_runs(keys: pd.DataFrame) -> bool:
    """Whether the last key rises while the others stay, and those never come back. Then no key repeats."""
    *others, last = (cells for _, cells in keys.items())
    if not others or last.dtype != float or any(cells.hasnans for cells in others):
        return False
    starts, values = run_starts(*others), last.to_numpy()
    rises = values[1:] > values[:-1]
    rises[starts[1:] - 1] = True
    return bool(rises.all()) and not keys.iloc[starts, :-1].duplicated().any()


def in_trials(table: pd.DataFrame, trials: Collection[tuple[str, str]]) -> Bools:
    """Whether each row belongs to one of these trials."""
    flags = np.zeros(len(table), dtype=bool)
    for trial, rows in rows_by_trial(table).items() if trials else ():
        flags[rows] = trial in trials
    return flags
