"""Writing tables and JSON, and keeping tables whose cells are arrays."""

import hashlib
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gazeload_base.arrays import as_cells

TABLE_SUFFIXES = (".csv", ".parquet")
# Text that a spreadsheet would run, which a plain signed number is not.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?$)'*[=+\-@]")
_CELLS_AT_ONCE = 1_000_000
_SERIES_FILE = "series.npz"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a table as Parquet or CSV, as the path's suffix says."""
    if path.suffix.lower() == ".parquet":
        table.to_parquet(path, index=False)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(table, file)


def write_csv(table: pd.DataFrame, file: TextIO) -> None:
    """Write a table as CSV. Text that a spreadsheet would run gets an apostrophe, which reading removes."""
    guarded = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        spellings = {value: _guard_formula(value) for value in table[column].unique()}
        guarded[column] = table[column].map(spellings)
    guarded = guarded.rename(columns=_guard_formula)

    # Spelled cells take much memory. A table without rows still has one part, for its header.
    rows_at_once = max(1, _CELLS_AT_ONCE // max(1, table.shape[1]))
    for start in range(0, max(1, len(table)), rows_at_once):
        part = _spell_floats(guarded.iloc[start : start + rows_at_once])
        part.to_csv(file, index=False, header=start == 0, lineterminator="\n")


def _guard_formula(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value


def _spell_floats(table: pd.DataFrame) -> pd.DataFrame:
    """Replace each float with the shortest text that reads back exactly.

    Left to `to_csv`, a feature table of two million cells takes 2.0 s in place of 1.2 s.
    """
    is_float = (table.dtypes == "float64").to_numpy()
    numbers = table.loc[:, is_float].to_numpy(dtype=float)
    text = pc.cast(pa.array(numbers.ravel(), from_pandas=True), pa.string())

    # A whole number keeps its point, so that the column reads back as floats.
    is_whole = pc.utf8_is_digit(pc.utf8_ltrim(text, "-"))
    with_point = pc.binary_join_element_wise(text, ".0", "")
    text = pc.if_else(is_whole, with_point, text).fill_null("")

    cells = table.to_numpy(dtype=object, copy=True)
    cells[:, is_float] = text.to_numpy(zero_copy_only=False).reshape(numbers.shape)
    return pd.DataFrame(cells, columns=table.columns, dtype=object)


def write_json(content: Any, path: Path) -> None:
    text = json.dumps(without_nan(content), indent=2, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def without_nan(content: Any) -> Any:
    """Replace each NaN and infinity, at any depth, with None. JSON has neither."""
    if isinstance(content, dict):
        return {key: without_nan(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_nan(value) for value in content]
    if isinstance(content, float) and not math.isfinite(content):
        return None
    return content


def write_with_series(table: pd.DataFrame, names: Sequence[str], path: Path) -> None:
    """Write a table as Parquet, and the arrays in its columns `names` to a file beside it.

    Such a cell becomes the number of its array, so an array that trials share is written once.
    """
    cells = table[list(names)].to_numpy().ravel()
    arrays = {id(array): array for array in cells}
    numbers = {key: number for number, key in enumerate(arrays)}
    numbered_columns = {}
    for name in names:
        numbered_columns[name] = [numbers[id(array)] for array in table[name]]
    table.assign(**numbered_columns).to_parquet(path, index=False)
    if arrays:
        np.savez(path.with_name(_SERIES_FILE), *arrays.values())


def read_with_series(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """Read a table that `write_with_series` wrote."""
    table = pd.read_parquet(path)
    if not names:
        return table
    with np.load(path.with_name(_SERIES_FILE), allow_pickle=False) as stored:
        arrays = dict(stored)
    for name in names:
        table[name] = as_cells([arrays[f"arr_{number}"] for number in table[name]])
    return table


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
