"""Files that hold a table in a wrapping: gzip, and Excel's workbooks."""

import csv
import gzip
import io
import warnings
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

from gazeload_base.errors import InputError

LARGEST_TEXT_BYTES = 2**31
_LARGEST_WORKBOOK_BYTES = 2**29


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
            if is_packed and first is None and stream.seek(LARGEST_TEXT_BYTES + 1) > LARGEST_TEXT_BYTES:
                raise InputError(too_large)
            stream.seek(0)
            return stream.read(first or -1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be unpacked: {error}. Restore it.") from error


def sheets_of(path: Path) -> dict[str, bytes]:
    """Each visible sheet that has any value, as CSV. A formula counts as the value that was saved with it."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _LARGEST_WORKBOOK_BYTES:
                raise InputError(f"{path} is over the limit of 512 MiB unpacked. Save its sheets as CSV.")
        # It warns of styles and extensions, which do not matter here.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            sheets = {}
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = list(sheet.iter_rows(values_only=True)) if sheet.sheet_state == "visible" else []
                if any(cell is not None for row in rows for cell in row):
                    csv.writer(text := io.StringIO()).writerows(rows)
                    sheets[sheet.title] = text.getvalue().encode()
            return sheets
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, ParseError) as error:
        raise InputError(
            f"{path} can't be read as a workbook: {error}. Save it again, without a password."
        ) from error
