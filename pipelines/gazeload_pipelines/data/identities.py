"""Who read and what was read: the units that rows share, and that a label can depend on."""

import json
from collections.abc import Collection
from functools import cache

import pandas as pd

from gazeload_base.arrays import Floats

READER = "participant"
FAMILY = "family"
TASK = "task"
# One line or fragment of one task.
PLACE = "place"
# A place's name without its task, such as "loop" or 3, which recurs in other tasks.
NAME = "name"
TRIAL = "trial"
ROW = "row"

# A row that stands for a whole participant has all their tasks as its task, with this between them.
TASK_SEPARATOR = "\x1f"


def identities(keys: pd.DataFrame) -> pd.DataFrame:
    """Name each row's reader, family, task, place and name, as text.

    Where a row is a whole trial, its place is its task, and all rows have the same name.
    """
    level_keys = [name for name in keys if name not in (READER, FAMILY, TASK)]
    families = keys.get(FAMILY, keys[TASK]).fillna(keys[TASK])
    texts = keys.astype(str)
    return pd.DataFrame(
        {
            READER: texts[READER],
            FAMILY: families.astype(str),
            TASK: texts[TASK],
            PLACE: _rows_as_json(texts[[TASK, *level_keys]]),
            NAME: _rows_as_json(texts[level_keys]),
        }
    )


def _rows_as_json(table: pd.DataFrame) -> list[str]:
    # Most rows repeat an earlier one.
    to_json = cache(json.dumps)
    return [to_json(tuple(row)) for row in table.to_numpy().tolist()]


def label_units(keys: pd.DataFrame, labels: Floats) -> tuple[str, pd.DataFrame]:
    """Find the largest kind of unit within which the labels are constant.

    Returns:
        That kind of unit, and the `identities` with further columns that number the trials and the rows.
    """
    units = identities(keys)
    units[TRIAL] = units.groupby([READER, TASK]).ngroup()
    units[ROW] = range(len(units))
    for unit in (READER, FAMILY, TASK, TRIAL, PLACE):
        if is_constant_within(labels, units[unit]):
            return unit, units
    return ROW, units


def is_constant_within(labels: Floats, unit: pd.Series) -> bool:
    """Tell whether each unit's rows have one label, and not just because most rows are alone in theirs."""
    by_unit = pd.Series(labels).groupby(unit.to_numpy())
    is_constant = by_unit.nunique() == 1
    shares_its_unit = by_unit.transform("size") > 1
    return bool(is_constant.all() and shares_its_unit.mean() > 0.5)


def new_units(held_out: Collection[str]) -> list[str]:
    """List the units that no test row shares with a training row, where these columns are held out."""
    units = []
    if READER in held_out:
        units.append(READER)
    if FAMILY in held_out:
        units += [FAMILY, TASK, PLACE]
    return units


def distinct_units(units: pd.DataFrame) -> list[str]:
    """List the columns that group the rows otherwise than the columns before them.

    A column in which all rows are alike, or all differ, groups nothing and is left out.
    """
    column_of_grouping: dict[bytes, str] = {}
    for column in units:
        codes, values = pd.factorize(units[column])
        if 1 < len(values) < len(codes):
            column_of_grouping.setdefault(codes.tobytes(), column)
    return list(column_of_grouping.values())


def task_dummies(keys: pd.DataFrame) -> pd.DataFrame:
    """Make a dummy variable for each task, which is 1 in the rows that include it."""
    return keys[TASK].astype(str).str.get_dummies(TASK_SEPARATOR).astype(float)
