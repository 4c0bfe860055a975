"""Tables that have no trials. Their rows are numbered, and may come in groups that are held out together.

Such a table gets the keys of any other: the `task` is the row's number, and the `participant` its group.
"""

from collections.abc import Collection
from typing import Any

import pandas as pd

from gazeload.io.raw_table import AmbiguousNumberError, CellError, RawTable
from gazeload.tables.given_tables import feature_column
from gazeload_base.errors import InputError
from gazeload_base.findings import listening, notice
from gazeload_features.core.levels import ROW, TRIAL_KEYS

_DIGITS = 9
_MOST_CODES = 12


def row_keys(raw: RawTable, groups: Any = None) -> pd.DataFrame:
    """Make the keys of a table's rows. Without `groups`, each row is a group of its own."""
    index = raw.frame.index
    if index.empty:
        raise InputError(f"{raw.name} has a header but no rows. Add them.")
    # The zeros make the numbers sort as text.
    numbers = pd.Series(index - index.min() + 1, index).astype("str").str.zfill(_DIGITS)
    return pd.DataFrame({"participant": numbers if groups is None else groups, "task": numbers})


def keys_to_score(raw: RawTable) -> pd.DataFrame:
    """Make the keys of new rows, which are screened as one group."""
    return row_keys(raw, "the table")


def with_few_codes_as_categories(raw: RawTable, labels: Collection[str] = ()) -> RawTable:
    """Take a column of a few numbers and recurring words, such as 0, 1, 2 and "3+", for categories."""
    for name in raw.frame.select_dtypes(exclude="number").columns.difference(list(labels)):
        if raw.has_categories(name) or not raw.has_mostly_numbers(name):
            continue
        cells = raw.text(name)
        counts = cells.value_counts()
        if len(counts) <= _MOST_CODES and (counts > 1).all() and not _are_numbers(raw, name):
            notice(f"{raw.name}, column '{name}' has numbers and words, so each value counts as a category.")
            raw.frame = raw.frame.assign(**{name: cells.astype("category")})
    return raw


def _are_numbers(raw: RawTable, name: str) -> bool:
    try:
        with listening(quiet=True):
            feature_column(raw, name)
    except AmbiguousNumberError:
        raise
    except CellError:
        return False
    return True


def with_row_numbers(results: pd.DataFrame) -> pd.DataFrame:
    """Replace the keys of some results by the column `row`, which counts the table's rows from 1."""
    numbers = results["task"].astype("int64").rename(ROW)
    return pd.concat([numbers, results.drop(columns=TRIAL_KEYS)], axis=1)
