"""Telling whether a table has all the rows of a trial, or all the trials of a participant.

A feature that is relative to its trial, or pooled over a participant, comes out wrong from a part.
"""

from collections.abc import Collection, Iterable

import pandas as pd

from gazeload.io.cache import key_of
from gazeload.tables.given_tables import ONE_TASK
from gazeload.tables.inputs import Inputs
from gazeload_base.arrays import Bools
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS
from gazeload_features.core.relative import TRIAL_ROWS

Key = tuple[str, ...]


def whole_marks(table: pd.DataFrame, inputs: Inputs) -> list[str]:
    """Return a hash of each set of rows that the training table shows to be whole.

    Those are the training trials themselves, and for any reader all the rows that a task has. For a model of
    participants, they are the training participants, and for anyone as many trials as any of them had.
    """
    if not (inputs.relative or inputs.level == PARTICIPANT):
        return []
    parts_by_unit = _parts_by_unit(table, inputs)
    marks = {_mark(unit, parts) for unit, parts in parts_by_unit.items()}
    if inputs.level == PARTICIPANT:
        marks.add(_count_mark(max(map(len, parts_by_unit.values()))))
    else:
        parts_by_task = _parts_by(table, ["task"], _keys_within_trial(table, inputs))
        marks |= {_mark(task, parts) for task, parts in parts_by_task.items()}
    return sorted(marks)


def is_counted_whole(table: pd.DataFrame, inputs: Inputs) -> Bools:
    """Flag the rows whose trial has as many distinct rows as their `trial_rows` says."""
    distinct = ~table.duplicated(inputs.keys(table))
    present = distinct.groupby([table[key] for key in TRIAL_KEYS]).transform("sum")
    return (present == _stated_counts(table)).to_numpy()


def is_shown_whole(table: pd.DataFrame, inputs: Inputs, marks: Collection[str]) -> Bools:
    """Flag the rows whose trial or participant is whole, by `trial_rows` or by the training table's marks."""
    was_trained_on, has_all_parts = {}, {}
    for unit, parts in _parts_by_unit(table, inputs).items():
        was_trained_on[unit] = _mark(unit, parts) in marks
        if inputs.level == PARTICIPANT:
            has_all_parts[unit] = _count_mark(len(parts)) in marks or parts == {(ONE_TASK,)}
        else:
            _, task = unit
            has_all_parts[unit] = _mark((task,), parts) in marks
    units = pd.Series(_keys_of(table, _unit_keys(inputs)))
    is_known, is_complete = (units.map(flags.get).to_numpy(bool) for flags in (was_trained_on, has_all_parts))
    if inputs.level == PARTICIPANT:
        return is_known | is_complete
    return is_known | is_counted_whole(table, inputs) | (is_complete & ~states_its_count(table))


def states_its_count(table: pd.DataFrame) -> Bools:
    """Flag the rows that say how many rows their trial has."""
    return _stated_counts(table).notna().to_numpy()


def has_shuffled_keys(table: pd.DataFrame, inputs: Inputs) -> bool:
    """Tell whether rows that differ share a key, or rows of one trial disagree on its `trial_rows`."""
    keys = inputs.keys(table)
    repeated = table[table.duplicated(keys, keep=False)]
    if repeated.drop_duplicates().duplicated(keys).any():
        return True
    counts = _stated_counts(table).groupby([table[key] for key in TRIAL_KEYS]).nunique()
    return bool((counts > 1).any())


def _stated_counts(table: pd.DataFrame) -> pd.Series:
    return table.reindex(columns=[TRIAL_ROWS])[TRIAL_ROWS]


def _unit_keys(inputs: Inputs) -> list[str]:
    return [PARTICIPANT] if inputs.level == PARTICIPANT else TRIAL_KEYS


def _keys_within_trial(table: pd.DataFrame, inputs: Inputs) -> list[str]:
    return [key for key in inputs.keys(table) if key not in TRIAL_KEYS]


def _parts_by_unit(table: pd.DataFrame, inputs: Inputs) -> dict[Key, frozenset[Key]]:
    """Collect each trial's rows, or for a model of participants each participant's tasks."""
    part_keys = ["task"] if inputs.level == PARTICIPANT else _keys_within_trial(table, inputs)
    return _parts_by(table, _unit_keys(inputs), part_keys)


def _parts_by(table: pd.DataFrame, unit_keys: list[str], part_keys: list[str]) -> dict[Key, frozenset[Key]]:
    parts: dict[Key, set[Key]] = {}
    for unit, part in zip(_keys_of(table, unit_keys), _keys_of(table, part_keys), strict=True):
        parts.setdefault(unit, set()).add(part)
    return {unit: frozenset(own) for unit, own in parts.items()}


def _keys_of(table: pd.DataFrame, columns: list[str]) -> list[Key]:
    return list(map(tuple, table[columns].astype(str).to_numpy()))


def _count_mark(trials: int) -> str:
    return f"{trials} trials"


def _mark(unit: Key, parts: Iterable[Key]) -> str:
    return key_of(unit, sorted(parts))[:12]
