"""Files that hold a table in a wrapping: gzip, and Excel's workbooks."""

import csv
import gzip
import io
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
_MOST_DENSE, _HARMLESS_BYTES = 100, 2**26
_TOO_DENSE = f"unpacks to over {_MOST_DENSE} times its size, which no recording does."


def unwrapped_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_bytes(path: Path, first: int | None = None) -> bytes:
    """A file's content, or its `first` bytes. One that ends in .gz is unpacked."""
    is_packed = unwrapped_name(path) != path
    too_large = f"{path} is over the limit of 2 GiB for a text file. Split it, or save it as Parquet."
    if first is None and path.stat().st_size > LARGEST_TEXT_BYTES:
        raise InputError(too_large)
    try:
        with gzip.open(path) if is_packed else path.open("rb") as stream:
            # Unpacking and dropping the bytes tells the size without the memory.
            if is_packed and first is None:
                most = min(LARGEST_TEXT_BYTES, _most_unpacked(path))
                if stream.seek(most + 1) > most:
                    too_dense = f"{path} is over the limit: it {_TOO_DENSE} If it is one, unpack it first."
                    raise InputError(too_large if most == LARGEST_TEXT_BYTES else too_dense)
            stream.seek(0)
            return stream.read(first or -1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be unpacked: {error}. Restore it.") from error


@dataclass(frozen=True)
class Workbook:
    """Each visible sheet that has any value, as CSV, and a sentence on each thing that they lack."""

    sheets: dict[str, bytes] = field(default_factory=dict)
    omissions: list[str] = field(default_factory=list)


def read_workbook(path: Path) -> Workbook:
    """A formula counts as the value that was saved with it."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > min(_LARGEST_WORKBOOK_BYTES, _most_unpacked(path)):
            raise InputError(f"{path} is over the limit of 512 MiB unpacked, or {_TOO_DENSE} Save it as CSV.")
        # It warns of styles and extensions, which do not matter here.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            values, formulas = (openpyxl.load_workbook(stream, True, data_only=one) for one in (True, False))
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
    sheet.reset_dimensions()
    formulas.reset_dimensions()
    rows = list(sheet.iter_rows(values_only=True))
    if not any(cell is not None for row in rows for cell in row):
        return
    if sheet.sheet_state != "visible":
        book.omissions.append(f"The sheet '{sheet.title}' is hidden, so it is not read. Unhide it to use it.")
        return
    if unsaved := [
        cell.coordinate
        for row, cells in zip(
            rows, formulas.iter_rows() if any(None in row for row in rows) else (), strict=False
        )
        for value, cell in zip(row, cells, strict=False)
        if value is None and cell.data_type == "f"
    ]:
        book.omissions.append(
            f"In the sheet '{sheet.title}', each formula in these cells has no saved value, and counts as "
            f"empty: {some(unsaved)}. To compute them, open the workbook and save it again."
        )
    width = max(map(len, rows))
    csv.writer(text := io.StringIO()).writerows(
        [
            *(cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in row),
            *[None] * (width - len(row)),
        ]
        for row in rows
    )
    book.sheets[sheet.title] = text.getvalue().encode()


def _most_unpacked(path: Path) -> int:
    return max(_HARMLESS_BYTES, _MOST_DENSE * path.stat().st_size)
