"""Files that hold a table in a wrapping: gzip, and Excel's workbooks."""

import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from gazeload_base.errors import InputError
from gazeload_base.wording import some

LARGEST_TEXT_BYTES = 2**31
_LARGEST_WORKBOOK_BYTES = 2**29
# Recordings shrink to a tenth or so. A small file that grows far more than that could exhaust the memory.
_MOST_DENSE = 100
_HARMLESS_BYTES = 2**26
_TOO_DENSE = f"unpacks to over {_MOST_DENSE} times its size, which no recording does."


def unwrapped_name(path: Path) -> Path:
    """Remove the suffix .gz, if the path has it."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_bytes(path: Path, first: int | None = None) -> bytes:
    """Read a file's content, or its `first` bytes. One that ends in .gz is unpacked."""
    is_packed = unwrapped_name(path) != path
    try:
        if first is None:
            _check_size(path, is_packed)
        with gzip.open(path) if is_packed else path.open("rb") as stream:
            return stream.read(first or -1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be unpacked: {error}. Restore it.") from error


def _check_size(path: Path, is_packed: bool) -> None:
    """Refuse a text file that is too large to read, as it lies on the disk or unpacked."""
    too_large = f"{path} is over the limit of 2 GiB for a text file. Split it, or save it as Parquet."
    if path.stat().st_size > LARGEST_TEXT_BYTES:
        raise InputError(too_large)
    if not is_packed:
        return

    limit = min(LARGEST_TEXT_BYTES, _most_unpacked_bytes(path))
    # Seeking unpacks the bytes and drops them, which tells the size without the memory.
    with gzip.open(path) as stream:
        if stream.seek(limit + 1) <= limit:
            return
    if limit == LARGEST_TEXT_BYTES:
        raise InputError(too_large)
    raise InputError(f"{path} is over the limit: it {_TOO_DENSE} If it is one, unpack it first.")


def _most_unpacked_bytes(path: Path) -> int:
    return max(_HARMLESS_BYTES, _MOST_DENSE * path.stat().st_size)


@dataclass(frozen=True)
class Workbook:
    """Each visible sheet that has any value, as CSV, and a sentence on each thing that they lack."""

    sheets: dict[str, bytes] = field(default_factory=dict)
    omissions: list[str] = field(default_factory=list)


def read_workbook(path: Path) -> Workbook:
    """Read the sheets of an Excel workbook. A formula counts as the value that was saved with it."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > min(_LARGEST_WORKBOOK_BYTES, _most_unpacked_bytes(path)):
            raise InputError(f"{path} is over the limit of 512 MiB unpacked, or {_TOO_DENSE} Save it as CSV.")
        # It warns of styles and extensions, which do not matter here.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            values = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            formulas = openpyxl.load_workbook(stream, read_only=True, data_only=False)
            book = Workbook()
            for sheet in values.worksheets:
                _add_sheet(book, sheet, formulas[sheet.title])
            return book
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, ParseError) as error:
        raise InputError(
            f"{path} can't be read as a workbook: {error}. Save it again, without a password."
        ) from error


def _add_sheet(book: Workbook, sheet: Any, formulas: Any) -> None:
    """Add a sheet that is visible and has a value. `formulas` is the same sheet, with its formulas."""
    # Some programs state a wrong size for their sheets.
    sheet.reset_dimensions()
    formulas.reset_dimensions()
    rows = list(sheet.iter_rows(values_only=True))
    if all(value is None for row in rows for value in row):
        return
    if sheet.sheet_state != "visible":
        book.omissions.append(f"The sheet '{sheet.title}' is hidden, so it is not read. Unhide it to use it.")
        return

    unsaved = _unsaved_formulas(rows, formulas)
    if unsaved:
        book.omissions.append(
            f"In the sheet '{sheet.title}', each formula in these cells has no saved value, and counts as "
            f"empty: {some(unsaved)}. To compute them, open the workbook and save it again."
        )
    book.sheets[sheet.title] = _as_csv(_fill_merged_cells(rows, sheet))


def _fill_merged_cells(rows: list[tuple[Any, ...]], sheet: Any) -> list[tuple[Any, ...]]:
    """Give each row of a merged cell that cell's value, which the file keeps only in the first."""
    from openpyxl.utils.cell import coordinate_to_tuple

    # A sheet that is opened read-only does not list its merged cells.
    with sheet._get_source() as source:
        ranges = re.findall(rb"""mergeCell\s+ref=["']([A-Z]+\d+):[A-Z]+(\d+)""", source.read())
    filled = list(rows)
    for corner, last_row in ranges:
        first_row, column = coordinate_to_tuple(corner.decode())
        values = rows[first_row - 1] if first_row <= len(rows) else ()
        if column > len(values):
            continue
        for position in range(first_row, min(int(last_row), len(rows))):
            cells = list(filled[position])
            cells += [None] * (column - len(cells))
            cells[column - 1] = values[column - 1]
            filled[position] = tuple(cells)
    return filled


def _unsaved_formulas(rows: list[tuple[Any, ...]], formulas: Any) -> list[str]:
    """List the cells, such as "B2", that have a formula and no value."""
    # Without an empty cell, the sheet need not be parsed a second time.
    if not any(None in row for row in rows):
        return []
    coordinates = []
    for values, cells in zip(rows, formulas.iter_rows(), strict=False):
        for value, cell in zip(values, cells, strict=False):
            if value is None and cell.data_type == "f":
                coordinates.append(cell.coordinate)
    return coordinates


def _as_csv(rows: list[tuple[Any, ...]]) -> bytes:
    """Write a sheet's rows as CSV, all of one width, with durations in seconds."""
    width = max(len(row) for row in rows)
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        cells = [value.total_seconds() if isinstance(value, timedelta) else value for value in row]
        padding = [None] * (width - len(row))
        writer.writerow(cells + padding)
    return text.getvalue().encode()
