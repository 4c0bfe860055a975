"""Writing tables and JSON, and keeping tables whose cells are arrays."""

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

from gazeload_pipelines.data.dataset import as_cells

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?$)'*[=+\-@]")
_CELLS_AT_ONCE = 1_000_000
TABLE_SUFFIXES = (".csv", ".parquet")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a table as Parquet or CSV, as the path's suffix says.

    In CSV, text that a spreadsheet would run gets a leading apostrophe, which reading removes again.
    """
    if path.suffix.lower() == ".parquet":
        table.to_parquet(path, index=False)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(table, file)


def write_csv(table: pd.DataFrame, file: TextIO) -> None:
    guarded = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = table[column].map({value: _guard(value) for value in table[column].unique()})
    guarded = guarded.rename(columns=_guard)
    step = max(1, _CELLS_AT_ONCE // max(1, table.shape[1]))
    for first in range(0, max(1, len(table)), step):
        part = _with_spelled_floats(guarded.iloc[first : first + step])
        part.to_csv(file, index=False, header=not first, lineterminator="\n")


def write_json(content: Any, path: Path) -> None:
    path.write_text(json.dumps(without_nan(content), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _with_spelled_floats(table: pd.DataFrame) -> pd.DataFrame:
    """Arrow finds the shortest text that reads back exactly several times faster than pandas."""
    cells, is_float = table.to_numpy(dtype=object, copy=True), (table.dtypes == "float64").to_numpy()
    numbers = table.loc[:, is_float].to_numpy(dtype=float)
    text = pc.cast(pa.array(numbers.ravel(), from_pandas=True), pa.string())
    # A whole number keeps its point, so that the column reads back as floats.
    is_whole = pc.utf8_is_digit(pc.utf8_ltrim(text, "-"))
    text = pc.if_else(is_whole, pc.binary_join_element_wise(text, ".0", ""), text).fill_null("")
    cells[:, is_float] = text.to_numpy(zero_copy_only=False).reshape(numbers.shape)
    return pd.DataFrame(cells, columns=table.columns, dtype=object)


def _guard(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def without_nan(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: without_nan(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_nan(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content


_SERIES = "series.npz"


def write_with_series(table: pd.DataFrame, names: Sequence[str], path: Path) -> None:
    """A cell of a series becomes the number of its array, so an array that trials share is written once."""
    arrays = {id(array): array for array in table[list(names)].to_numpy().ravel()}
    numbers = {key: number for number, key in enumerate(arrays)}
    table.assign(**{name: [numbers[id(array)] for array in table[name]] for name in names}).to_parquet(
        path, index=False
    )
    if arrays:
        np.savez(path.with_name(_SERIES), *arrays.values())


def read_with_series(path: Path, names: Sequence[str]) -> pd.DataFrame:
    table = pd.read_parquet(path)
    if not names:
        return table
    with np.load(path.with_name(_SERIES), allow_pickle=False) as stored:
        arrays = dict(stored)
    return table.assign(**{name: as_cells([arrays[f"arr_{one}"] for one in table[name]]) for name in names})
