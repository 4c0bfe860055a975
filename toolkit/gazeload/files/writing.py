"""Writing files and folders whole or not at all."""

import json
import math
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from gazeload_base.errors import InputError

# Has a line with the checksum and the name of each result file that was written into its folder.
RECEIPTS = ".gazeload-written"
# That file, scratch folders and their locks all begin with this.
_HIDDEN = ".gazeload-"
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?$)'*[=+\-@]")
_CELLS_AT_ONCE = 1_000_000
TABLE_SUFFIXES = (".csv", ".parquet")


def check_folder_destination(path: Path, *, empty: bool = False) -> None:
    """Fail before the work is done, not after it."""
    nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Can't write to {path}: {nearest} is not a writable folder. Choose another place.")
    if empty and path.exists() and any(not one.name.startswith(_HIDDEN) for one in path.iterdir()):
        raise InputError(
            f"{path} already holds files, and they are not overwritten. Name a new or empty folder."
        )


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `path` only if the block succeeds."""
    path = path.absolute()
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    try:
        for left in nearest.glob(_HIDDEN + "[0-9a-f]" * 12):
            # No process holds the lock of one that a kill left behind.
            with suppress(OSError), _own_scratch(left):
                pass
        with _own_scratch(nearest / f"{_HIDDEN}{uuid.uuid4().hex[:12]}") as scratch:
            scratch.mkdir()
            yield scratch
            _move_into(scratch, path)
    except OSError as error:
        raise InputError(f"Can't write to {path}: {error.strerror or error}.") from error


@contextmanager
def _own_scratch(scratch: Path) -> Iterator[Path]:
    """Hold its lock, and remove both in the end. This raises a TimeoutError if another process holds it."""
    lock = FileLock(f"{scratch}.lock", blocking=False)
    lock.acquire()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def _move_into(scratch: Path, folder: Path) -> None:
    """A folder that is there already keeps its other files."""
    folder.mkdir(parents=True, exist_ok=True)
    for entry in scratch.iterdir():
        if entry.is_dir() and (folder / entry.name).is_dir():
            _move_into(entry, folder / entry.name)
        else:
            entry.replace(folder / entry.name)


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
