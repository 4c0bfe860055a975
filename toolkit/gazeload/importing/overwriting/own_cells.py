"""Merging a newly imported table of labels into the one that the study has, cell by cell and as text."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from gazeload.importing.labels.label_cells import with_decimal_points
from gazeload.importing.notes import note
from gazeload.io.raw_table import normal_name
from gazeload.io.table_reading import read_table
from gazeload.io.writing import write_table
from gazeload.study.schema import SCHEMAS
from gazeload_base.findings import warn
from gazeload_base.wording import some

# The import names its own copies of the code and the screenshots in these columns of tasks.csv.
_PATHS = ("source", "image")


def read_cells(kind: str, path: Path, aliases: Mapping[str, str]) -> pd.DataFrame:
    """Read one of a study's tables with every cell as it is written, so that 1.10 does not become 1.1."""
    schema = SCHEMAS[kind]
    raw = read_table(path, schema.columns, aliases)
    raw.require(schema.required, "Add it, or move the file out of the study.")
    cells = pd.DataFrame({name: raw.text(name, strip=name in schema.columns) for name in raw.frame})
    if schema.unique:
        raw.reject_duplicates(cells[list(schema.unique)], "Remove one of them, or correct its key.")
    if raw.separator == ";":
        # The table is written with commas between its columns.
        others = cells.columns.difference(schema.columns)
        cells = cells.assign(**{name: with_decimal_points(cells[name]) for name in others})
    return cells


def merge_table(kind: str, earlier: Path, new: Path, aliases: Mapping[str, str], gone: pd.DataFrame) -> None:
    """Give the `new` file the rows and columns that only the `earlier` one has.

    `gone` has the keys of what the earlier study had recorded and the new one has not. If the import brings
    no change, the earlier file itself takes the new one's place.
    """
    before, brought = read_cells(kind, earlier, aliases), read_cells(kind, new, {})
    spellings = {normal_name(name): name for name in before}
    brought = brought.rename(columns=lambda name: spellings.get(normal_name(name), name))
    if SCHEMAS[kind].unique:
        merged = _merged_by_key(kind, before, brought, gone)
    else:
        merged = _merged_lists(kind, before, brought)
    if merged.equals(before.reset_index(drop=True)):
        new.unlink()
        shutil.copy2(earlier, new.with_name(earlier.name))
    else:
        write_table(merged, new)


def _merged_by_key(
    kind: str, before: pd.DataFrame, brought: pd.DataFrame, gone: pd.DataFrame
) -> pd.DataFrame:
    """Merge tables of trials, participants or tasks. Where both have a cell, the import's value counts."""
    keys = list(SCHEMAS[kind].unique)
    columns = before.columns.union(brought.columns, sort=False)
    is_gone = _is_among(before, gone, keys) & ~_is_among(before, brought, keys)
    if is_gone.any():
        rows = some(_names(before.loc[is_gone, keys]))
        note("dropped", f"Rows of the earlier {kind} table whose recordings are gone: {rows}.")
        emptied = [name for name in before if before[name].count() and not before.loc[~is_gone, name].count()]
        columns = columns.drop([name for name in emptied if name not in brought])
        before = before[~is_gone]
    if own_columns := [name for name in columns if name not in brought]:
        note("assumed", f"These columns of the earlier {kind} table are kept: {some(own_columns, 12)}.")
    if own_rows := _names(before.loc[~_is_among(before, brought, keys), keys]):
        note("assumed", f"These rows of the earlier {kind} table are kept: {some(own_rows)}.")

    added = brought[~_is_among(brought, before, keys)]
    merged = pd.concat([before, added], ignore_index=True).reindex(columns=columns).astype("str")
    given = merged[keys].merge(brought, "left", keys)
    is_given = _is_among(merged, brought, keys)
    names, changes = pd.Series(_names(merged[keys])), []
    for name in brought.columns.drop(keys):
        old, new = merged[name], given[name]
        differs = is_given & ~_is_same(old, new)
        if not (kind == "tasks" and name in _PATHS):
            for row in merged.index[differs & old.notna()]:
                value = "empty" if pd.isna(new[row]) else new[row]
                changes.append(f"'{name}' of {names[row]} was {old[row]} and is {value}")
        merged[name] = old.mask(differs, new)
    if changes:
        warn("replaced", f"The import has other values than the earlier {kind} table: {some(changes)}.")
    return merged


def _merged_lists(kind: str, before: pd.DataFrame, brought: pd.DataFrame) -> pd.DataFrame:
    """Merge highlights, areas or fragments. Their rows are the import's, and keep the user's columns."""
    schema = SCHEMAS[kind]
    keys = [name for name in (*schema.required, "file") if name in before and name in brought]
    if lost := _names(before.loc[~_is_among(before, brought, keys), keys]):
        warn("replaced", f"The imported {kind} lack {len(lost):,} of the earlier rows: {some(lost)}.")
    # The schema's other columns change what a row means, so they do not pass to another table's rows.
    own = [
        name for name in before if name not in brought and (name not in schema.columns or name == "comment")
    ]
    merged = brought.merge(before[[*keys, *own]].drop_duplicates(keys), "left", keys)
    return merged[before.columns.union(merged.columns, sort=False).intersection(merged.columns, sort=False)]


def _is_among(rows: pd.DataFrame, others: pd.DataFrame, keys: Collection[str]) -> pd.Series:
    own, theirs = (pd.MultiIndex.from_frame(table[list(keys)]) for table in (rows, others))
    return pd.Series(own.isin(theirs), rows.index)


def _is_same(old: pd.Series, new: pd.Series) -> pd.Series:
    """Tell which cells have the same value, which 3 and 3.0 have."""
    is_same_number = pd.to_numeric(old, errors="coerce") == pd.to_numeric(new, errors="coerce")
    return (old.fillna("") == new.fillna("")) | is_same_number


def _names(keys: pd.DataFrame) -> list[str]:
    return ["/".join(row) for row in keys.fillna("").to_numpy()]
