"""Who read and what was read: the units that rows share, and that a label can lean on."""

import json
from collections.abc import Collection
from functools import cache

import pandas as pd

from gazeload_base.arrays import Floats

READER, FAMILY, TASK = "participant", "family", "task"
# A place is one line or fragment of one task. Its name alone, such as "loop" or 3, recurs in other tasks.
PLACE, NAME = "place", "name"
TRIAL, ROW = "trial", "row"
# A row that stands for a whole participant has all their tasks as its task, with this between them.
TASK_SEPARATOR = "\x1f"


def identities(keys: pd.DataFrame) -> pd.DataFrame:
    """A text column for each unit. For whole trials, the place is the task and all names are one."""
    within = [name for name in keys if name not in (READER, FAMILY, TASK)]
    texts = keys.astype(str)

    def joined(columns: list[str]) -> list[str]:
        return list(map(cache(json.dumps), map(tuple, texts[columns].to_numpy().tolist())))

    return pd.DataFrame(
        {
            READER: texts[READER],
            FAMILY: keys.get(FAMILY, keys[TASK]).fillna(keys[TASK]).astype(str),
            TASK: texts[TASK],
            PLACE: joined([TASK, *within]),
            NAME: joined(within),
        }
    )


def tasks_read(keys: pd.DataFrame) -> pd.DataFrame:
    """Whether each row includes each task."""
    return keys[TASK].astype(str).str.get_dummies(TASK_SEPARATOR).astype(float)


def is_constant_within(labels: Floats, unit: pd.Series) -> bool:
    """Whether each unit's rows have one label, and that is not just because most units are one row."""
    rows = pd.Series(labels).groupby(unit.to_numpy())
    return bool((rows.nunique() == 1).all() and (rows.transform("size") > 1).mean() > 0.5)


def new_units(held_out: Collection[str]) -> list[str]:
    """The units that no test row shares with a training row, under a scheme that holds out these columns."""
    return [READER] * (READER in held_out) + [FAMILY, TASK, PLACE] * (FAMILY in held_out)


def distinct_units(units: pd.DataFrame) -> list[str]:
    """The columns that group the rows in a way of their own, less those with one unit or one row a unit."""
    first: dict[bytes, str] = {}
    for name in units:
        codes, found = pd.factorize(units[name])
        if 1 < len(found) < len(codes):
            first.setdefault(codes.tobytes(), name)
    return list(first.values())


def label_units(keys: pd.DataFrame, labels: Floats) -> tuple[str, pd.DataFrame]:
    """The largest kind of unit that has one label each, and the identities with those of trials and rows."""
    units = identities(keys)
    units = units.assign(**{TRIAL: units.groupby([READER, TASK]).ngroup(), ROW: range(len(units))})
    kinds = (READER, FAMILY, TASK, TRIAL, PLACE)
    return next((name for name in kinds if is_constant_within(labels, units[name])), ROW), units
