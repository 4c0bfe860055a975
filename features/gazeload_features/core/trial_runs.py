"""Finding each trial's rows in a long table.

Such tables mostly hold a trial's rows together, in one run. Using the runs is far quicker than grouping.
"""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd

from gazeload_base.arrays import Bools, Ints
from gazeload_features.core.levels import TRIAL_KEYS


def rows_by_trial(table: pd.DataFrame) -> dict[tuple[str, str], slice | Ints]:
    """Find each trial's positions in a table, for `iloc`, by participant and task."""
    starts = run_starts(table["participant"], table["task"])
    trials = zip(table["participant"].array[starts], table["task"].array[starts], strict=True)
    bounds = pairwise(np.append(starts, len(table)))
    rows: dict[tuple[str, str], slice | Ints] = {}
    for trial, (first, stop) in zip(trials, bounds, strict=True):
        if trial in rows:
            # This trial has a second run, so slices won't do.
            return table.groupby(TRIAL_KEYS, sort=False).indices
        rows[trial] = slice(first, stop)
    return rows


def in_trials(table: pd.DataFrame, trials: Collection[tuple[str, str]]) -> Bools:
    """Flag the rows that belong to one of these trials."""
    flags = np.zeros(len(table), dtype=bool)
    if not trials:
        return flags
    for trial, rows in rows_by_trial(table).items():
        flags[rows] = trial in trials
    return flags


def run_starts(*columns: pd.Series) -> Ints:
    """Find the first position, and those at which any of these columns changes its value."""
    is_start = np.zeros(len(columns[0]), dtype=bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= np.asarray(column.array[1:] != column.array[:-1], dtype=bool)
    return np.flatnonzero(is_start)


def rise_in_runs(keys: pd.DataFrame) -> bool:
    """Tell whether the last key rises within each run of the others, and no run comes twice.

    If so, no row of keys repeats. This is a quick proof, and False does not mean that one does.
    """
    *outer_keys, last_key = (column for _, column in keys.items())
    if not outer_keys or last_key.dtype != float or any(column.hasnans for column in outer_keys):
        return False
    starts = run_starts(*outer_keys)
    values = last_key.to_numpy()
    rises = values[1:] > values[:-1]
    # From the end of one run to the start of the next, it may fall.
    rises[starts[1:] - 1] = True
    return bool(rises.all()) and not keys.iloc[starts, :-1].duplicated().any()
