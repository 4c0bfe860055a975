"""Telling whether a table has all the rows of a trial, or all the trials of a participant.

A feature that is relative to its trial, or pooled over a participant, comes out wrong from a part. So a model
keeps a hash of each set of rows that was whole in training. Here a *unit* is a trial and its *parts* are its
lines or fragments. For a model of participants, a unit is a participant and its parts are their tasks.
"""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from gazeload.io.cache import key_of
from gazeload.tables.given_tables import ONE_TASK
from gazeload.tables.inputs import Inputs
from gazeload_base.arrays import Bools
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS
from gazeload_features.core.relative import TRIAL_ROWS

Key = tuple[str, ...]


def whole_marks(table: pd.DataFrame, inputs: Inputs) -> list[str]:
    """Hash each set of rows that the training table shows to be whole.

    Those are the training trials themselves, and for any reader all the rows that a task has. For a model of
    participants, they are the training participants, and for anyone as many trials as any of them had.
    """
    if not (inputs.relative or inputs.level == PARTICIPANT):
        return []
    part_columns = _part_columns(table, inputs)
    parts_by_unit = _group_parts(table, _unit_columns(inputs), part_columns)
    hashes = {_hash_parts(unit, parts) for unit, parts in parts_by_unit.items()}

    if inputs.level == PARTICIPANT:
        most_trials = max(len(parts) for parts in parts_by_unit.values())
        hashes.add(_count_entry(most_trials))
    else:
        for task, parts in _group_parts(table, ["task"], part_columns).items():
            hashes.add(_hash_parts(task, parts))
    return sorted(hashes)


def is_shown_whole(table: pd.DataFrame, inputs: Inputs, whole_hashes: Collection[str]) -> Bools:
    """Flag the rows whose trial or participant is whole, by `trial_rows` or by the hashes from training."""
    hashes = set(whole_hashes)
    unit_columns = _unit_columns(inputs)
    trained_on_units = set()
    complete_units = set()
    for unit, parts in _group_parts(table, unit_columns, _part_columns(table, inputs)).items():
        if _hash_parts(unit, parts) in hashes:
            trained_on_units.add(unit)
        if _has_all_parts(unit, parts, inputs, hashes):
            complete_units.add(unit)

    units = _row_keys(table, unit_columns)
    was_trained_on = np.array([unit in trained_on_units for unit in units], dtype=bool)
    is_complete = np.array([unit in complete_units for unit in units], dtype=bool)
    if inputs.level == PARTICIPANT:
        return was_trained_on | is_complete
    # A stated count overrules what the task had in training.
    return was_trained_on | is_counted_whole(table, inputs) | (is_complete & ~states_its_count(table))


def is_counted_whole(table: pd.DataFrame, inputs: Inputs) -> Bools:
    """Flag the rows whose trial has as many distinct rows as their `trial_rows` says."""
    is_distinct = ~table.duplicated(inputs.keys(table))
    row_counts = is_distinct.groupby([table[key] for key in TRIAL_KEYS]).transform("sum")
    return (row_counts == _stated_counts(table)).to_numpy()


def states_its_count(table: pd.DataFrame) -> Bools:
    """Flag the rows that say how many rows their trial has."""
    return _stated_counts(table).notna().to_numpy()


def has_shuffled_keys(table: pd.DataFrame, inputs: Inputs) -> bool:
    """Tell whether rows that differ share a key, or rows of one trial disagree on its `trial_rows`."""
    keys = inputs.keys(table)
    repeated = table[table.duplicated(keys, keep=False)]
    if repeated.drop_duplicates().duplicated(keys).any():
        return True
    distinct_counts = _stated_counts(table).groupby([table[key] for key in TRIAL_KEYS]).nunique()
    return bool((distinct_counts > 1).any())


def _has_all_parts(unit: Key, parts: set[Key], inputs: Inputs, hashes: set[str]) -> bool:
    """Tell whether a trial has all the rows that its task had in training, or a participant enough trials."""
    if inputs.level == PARTICIPANT:
        is_pooled_already = parts == {(ONE_TASK,)}
        return is_pooled_already or _count_entry(len(parts)) in hashes
    _, task = unit
    return _hash_parts((task,), parts) in hashes


def _stated_counts(table: pd.DataFrame) -> pd.Series:
    """Return the column `trial_rows`, or missing values if there is none."""
    return table.reindex(columns=[TRIAL_ROWS])[TRIAL_ROWS]


def _unit_columns(inputs: Inputs) -> list[str]:
    if inputs.level == PARTICIPANT:
        return [PARTICIPANT]
    return TRIAL_KEYS


def _part_columns(table: pd.DataFrame, inputs: Inputs) -> list[str]:
    if inputs.level == PARTICIPANT:
        return ["task"]
    return [key for key in inputs.keys(table) if key not in TRIAL_KEYS]


def _group_parts(
    table: pd.DataFrame, unit_columns: list[str], part_columns: list[str]
) -> dict[Key, set[Key]]:
    """Collect the keys of each unit's parts."""
    parts_by_unit: dict[Key, set[Key]] = {}
    for unit, part in zip(_row_keys(table, unit_columns), _row_keys(table, part_columns), strict=True):
        parts_by_unit.setdefault(unit, set()).add(part)
    return parts_by_unit


def _row_keys(table: pd.DataFrame, columns: list[str]) -> list[Key]:
    return [tuple(row) for row in table[columns].astype(str).to_numpy()]


def _hash_parts(unit: Key, parts: Iterable[Key]) -> str:
    return key_of(unit, sorted(parts))[:12]


def _count_entry(trial_count: int) -> str:
    """Make the entry that stands, among the hashes, for any participant with this many trials."""
    return f"{trial_count} trials"
