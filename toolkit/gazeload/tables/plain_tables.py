"""Tables that have no trials. Their rows are numbered, and may come in groups that are held out together.

Such a table gets the keys of any other: the `task` is the row's number, and the `participant` its group.
"""

from collections.abc import Collection
from typing import Any

import pandas as pd

from gazeload.io.raw_table import AmbiguousNumberError, CellError, RawTable
from gazeload.tables.given_tables import feature_column, require_rows
from gazeload_base.findings import listening, notice
from gazeload_features.core.levels import ROW, TRIAL_KEYS

# Row numbers are padded with zeros to this length, so that they sort as text.
_ROW_DIGITS = 9
_MOST_CODES = 12


def row_keys(raw: RawTable, groups: Any = None) -> pd.DataFrame:
    """Make the keys of a table's rows. Without `groups`, each row is a group of its own."""
    require_rows(raw)
    index = raw.frame.index
    numbers = pd.Series(index - index.min() + 1, index)
    row_ids = numbers.astype("str").str.zfill(_ROW_DIGITS)
    if groups is None:
        groups = row_ids
    return pd.DataFrame({"participant": groups, "task": row_ids})


def keys_to_score(raw: RawTable) -> pd.DataFrame:
    """Make the keys of new rows, which are screened as one group."""
    return row_keys(raw, groups="the table")


def with_row_numbers(results: pd.DataFrame) -> pd.DataFrame:
    """Replace the keys of some results by the column `row`, which counts the table's rows from 1."""
    numbers = results["task"].astype("int64").rename(ROW)
    return pd.concat([numbers, results.drop(columns=TRIAL_KEYS)], axis=1)


def with_few_codes_as_categories(raw: RawTable, labels: Collection[str] = ()) -> RawTable:
    """Take a column of a few numbers and recurring words, such as 0, 1, 2 and "3+", for categories.

    This changes `raw`. The columns in `labels` stay as they are.
    """
    text_columns = raw.frame.select_dtypes(exclude="number").columns
    for name in text_columns.difference(list(labels)):
        if raw.has_categories(name) or not raw.has_mostly_numbers(name):
            continue
        cells = raw.text(name)
        counts = cells.value_counts()
        has_few_codes = len(counts) <= _MOST_CODES and (counts > 1).all()
        if has_few_codes and not _reads_as_numbers(raw, name):
            notice(f"{raw.name}, column '{name}' has numbers and words, so each value counts as a category.")
            raw.frame = raw.frame.assign(**{name: cells.astype("category")})
    return raw


def _reads_as_numbers(raw: RawTable, name: str) -> bool:
    """Tell whether every cell is a number, with or without a unit. One such as "1,234" still raises."""
    try:
        with listening(quiet=True):
            feature_column(raw, name)
    except AmbiguousNumberError:
        raise
    except CellError:
        return False
    return True
