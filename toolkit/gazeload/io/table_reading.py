"""Reading CSV as people save it, workbooks, Parquet, and DataFrames, into a RawTable."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from charset_normalizer import from_bytes

from gazeload.io.containers import LARGEST_TEXT_BYTES, is_workbook, read_bytes, read_workbook
from gazeload.io.raw_table import NO_NUMBER, RawTable, name_lookup, normal_name
from gazeload_base.errors import InputError
from gazeload_base.findings import warn
from gazeload_base.wording import some

PathArg = str | PathLike[str]

_SEPARATORS = ",;\t|"
_NO_VALUE = ["", "."]
_HEADER_SEARCH_LINES = 100
_HEADER_SEARCH_CHARACTERS = 2**21

# These are for `read_long_csv`.
_SHORTEST_LONG_FILE_BYTES = 50_000_000
_LONGEST_HEADER_BYTES = 4096
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
_UNTIDY_ID = r"""^$|^[\s']|\s$|["\x00]"""


@dataclass(frozen=True)
class Header:
    """The header of a text table.

    `row` is its number in the file, and `end` the offset in the text at which the rows begin.
    """

    separator: str
    cells: list[str]
    row: int
    end: int


def read_table(
    source: PathArg | pd.DataFrame,
    known: Collection[str],
    aliases: Mapping[str, str] | None = None,
    name: str = "the table",
) -> RawTable:
    """Read a table from a text file, a workbook, a Parquet file or a DataFrame.

    Columns among `known` get that spelling, and `aliases` maps such names to the user's. `name` stands for a
    DataFrame in messages.
    """
    lookup = name_lookup(known, aliases or {})
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, name, lookup)
    path = Path(source)
    try:
        if path.suffix.lower() == ".parquet":
            return _from_frame(_read_parquet(path), str(path), lookup)
        if is_workbook(path):
            return parse_text(_only_sheet(path), str(path), lookup)
        return parse_text(read_bytes(path), str(path), lookup)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except MemoryError:
        raise InputError(f"{path} is too large for the free memory. Split it.") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} can't be read as a table: {error}") from error


def read_long_csv(path: Path, ids: Collection[str], numbers: Collection[str]) -> RawTable | None:
    """Read a long, tidily written CSV file that has only these columns, with its ids as categories.

    For any other file this gives None, and `read_table` reads it or says what is wrong with it. On six
    million samples, `read_table` takes twice the time and 1.6 times the memory.
    """
    if path.suffix != ".csv" or not path.is_file():
        return None
    if not _SHORTEST_LONG_FILE_BYTES <= path.stat().st_size <= LARGEST_TEXT_BYTES:
        return None

    types = dict.fromkeys(ids, _CATEGORY) | dict.fromkeys(numbers, pa.float64())
    try:
        first_line = read_bytes(path, _LONGEST_HEADER_BYTES).partition(b"\n")[0]
        header = first_line.rstrip().decode("ascii", errors="replace").split(",")
        if len(set(header) & set(types)) < len(header):
            return None
        frame = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(column_names=header, skip_rows=1),
            pyarrow.csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=NO_NUMBER),
        ).to_pandas(split_blocks=True, self_destruct=True, use_threads=False)
    except (OSError, pa.ArrowInvalid):
        return None
    pa.default_memory_pool().release_unused()

    for name in set(ids) & set(header):
        if frame[name].cat.categories.str.contains(_UNTIDY_ID).any():
            return None
    # Users count rows from 1, and the header is the first.
    frame = frame.set_axis(frame.index + 2)
    return RawTable(frame, str(path), name_lookup(types, {}), ",")


def _from_frame(frame: pd.DataFrame, name: str, lookup: Mapping[str, str]) -> RawTable:
    """Wrap a DataFrame. A named index becomes columns, and Arrow's dictionaries become categories."""
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            categories = pa.array(frame.iloc[:, position]).to_pandas()
            frame.isetitem(position, categories.array)
    return RawTable(frame, name, lookup)


def _read_parquet(path: Path) -> pd.DataFrame:
    """Read a Parquet file with its categories. Arrow itself restores only those that are text."""
    frame = pd.read_parquet(path)
    metadata = pyarrow.parquet.ParquetDataset(path).schema.pandas_metadata or {}
    for column in metadata.get("columns", []):
        name = column["name"]
        if column["pandas_type"] == "categorical" and name in frame and frame[name].dtype != "category":
            frame[name] = pd.Categorical(frame[name], ordered=column["metadata"]["ordered"])
    return frame


def _only_sheet(path: Path) -> bytes:
    """Read a workbook's one sheet as CSV, and refuse a workbook that has several."""
    book = read_workbook(path)
    for omission in book.omissions:
        warn("workbook", f"{path}: {omission}")
    if len(book.sheets) > 1:
        raise InputError(f"{path} has several sheets: {some(book.sheets)}. Save the one to use by itself.")
    return next(iter(book.sheets.values()), b"")


def decode(content: bytes, name: str) -> str:
    """Turn a file's bytes into text, in any encoding that Excel or a tracker's software saves."""
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")
    return str(match)


def parse_text(
    content: bytes, name: str, lookup: Mapping[str, str], unescaped_quotes: bool = False
) -> RawTable:
    """Parse a text table, whose header is the line with the most names of the `lookup`."""

    def count_known(cells: list[str]) -> int:
        return len({normal_name(cell) for cell in cells} & lookup.keys())

    # A long file is held twice at most: each form is dropped as soon as the next is made.
    text = decode(content, name)
    del content
    if not text or text.isspace():
        raise InputError(f"{name} is empty. It needs a header row.")
    header = find_header(text, count_known)
    text = text[header.end :]
    body = text.encode()
    del text
    frame = parse_rows(body, header, name, unescaped_quotes=unescaped_quotes)
    del body
    repeats = repeated_headers(frame)
    if len(repeats):
        frame = frame.drop(repeats)
    return RawTable(frame, name, lookup, header.separator)


def find_header(text: str, count_known: Callable[[list[str]], int], skip_rows: int = 0) -> Header:
    """Find the line and the separator that give the most known names.

    Of equals, the one with the most filled cells is taken, and then the first.
    """
    lines = io.StringIO(text[:_HEADER_SEARCH_CHARACTERS], newline="")
    candidates = []
    offset = 0
    for row, line in enumerate(islice(lines, skip_rows + _HEADER_SEARCH_LINES), 1):
        offset += len(line)
        if row <= skip_rows:
            continue
        for separator in _SEPARATORS:
            candidates.append(Header(separator, _header_cells(line, separator), row, offset))

    def merit(header: Header) -> tuple[int, int]:
        filled = sum(bool(cell.strip()) for cell in header.cells)
        return count_known(header.cells), filled

    return max(candidates, key=merit, default=Header(",", [], 0, offset))


def _header_cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def parse_rows(
    body: bytes, header: Header, name: str, only: Sequence[int] | None = None, unescaped_quotes: bool = False
) -> pd.DataFrame:
    """Parse the rows below a header into cells of text, indexed by row number.

    `only` has the positions of the columns to keep. `unescaped_quotes` is for tab-separated exports that
    write a quote inside a cell as it is.
    """
    kept = range(len(header.cells)) if only is None else only
    quoting = not (unescaped_quotes and header.separator == "\t")
    if quoting:
        _reject_stray_quotes(body, header, name)
    try:
        frame = _parse_cells(body, header, kept, name, quoting)
    except pa.ArrowException as error:
        raise InputError(f"{name} can't be read as a table: {error}") from error
    if not quoting and b'"' in body and len(frame):
        frame = frame.apply(_strip_wrapping_quotes)
    return frame.set_axis([header.cells[position] for position in kept], axis=1)


def repeated_headers(frame: pd.DataFrame) -> pd.Index:
    """Find the rows that repeat the header, as they do where several files were joined end to end."""
    named = [(position, header.strip()) for position, header in enumerate(frame.columns) if header.strip()]
    if len(named) < 2:
        return frame.index[:0]
    for position, header in named:
        # Each of the files may have begun with a byte order mark.
        cells = frame.iloc[:, position].str.strip('\ufeff" ')
        frame = frame[cells == header]
    return frame.index


def _reject_stray_quotes(body: bytes, header: Header, name: str) -> None:
    """Refuse a quote that opens a cell and is not closed at its end, as it would swallow the next rows."""
    if b'"' not in body:
        return
    cell_edge = re.escape(header.separator).encode() + rb"\r\n"
    opening = rb'"(?<![^%s]")' % cell_edge
    content = rb'(?:[^"]++|"")*+'
    closing = rb'(?P<closing>" *+(?![^%s]))?' % cell_edge
    for cell in re.finditer(opening + content + closing, body):
        if cell["closing"]:
            continue
        swallowed = cell[0].rstrip()
        if b"\n" in swallowed or b"\r" in swallowed:
            up_to_quote = body[: cell.start() + 1]
            row = header.row + len(up_to_quote.splitlines())
            raise InputError(f"{name}, row {row}: a quote is never closed. Close or remove it.")


def _parse_cells(body: bytes, header: Header, kept: Sequence[int], name: str, quoting: bool) -> pd.DataFrame:
    """Parse the rows with Arrow, and mend those at whose end an editor dropped or added empty cells."""
    columns = [str(position) for position in range(len(header.cells))]
    kept_columns = [columns[position] for position in kept]
    uneven_rows: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven_rows[header.row + row.number] = row.text
        return "skip"

    def read(use_threads: bool) -> pd.DataFrame:
        """Read all rows as text. On one thread, the uneven ones are set aside."""
        return pyarrow.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            pyarrow.csv.ReadOptions(column_names=columns, use_threads=use_threads, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                quote_char='"' if quoting else False,
                newlines_in_values=b'"' in body,
                ignore_empty_lines=False,
                invalid_row_handler=None if use_threads else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.large_string()), include_columns=kept_columns
            ),
        ).to_pandas()

    try:
        frame = read(use_threads=True)
    except pa.ArrowInvalid:
        # Some row has another width than the header, and Arrow can tell its number only on one thread.
        frame = read(use_threads=False)

    first_row = header.row + 1
    all_rows = pd.RangeIndex(first_row, first_row + len(frame) + len(uneven_rows))
    frame = frame.set_axis(all_rows.difference(list(uneven_rows)))
    if not uneven_rows:
        return frame
    cells = [_fit_width(text, header, f"{name}, row {row}", quoting) for row, text in uneven_rows.items()]
    mended = pd.DataFrame(cells, index=list(uneven_rows), columns=columns, dtype="str")
    return pd.concat([frame, mended[kept_columns]]).sort_index()


def _fit_width(text: str, header: Header, place: str, quoting: bool) -> list[str]:
    """Split a row into as many cells as the header has, by adding or dropping empty ones at its end."""
    separator = header.separator
    width = len(header.cells)
    try:
        cells = next(csv.reader([text], delimiter=separator), []) if quoting else text.split(separator)
    except csv.Error as error:
        raise InputError(
            f"{place} can't be read ({error}). Look for a quote that is never closed."
        ) from error
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"{place} has {len(cells)} cells but the header has {width}. "
            f"Put quotes around any value that holds '{separator}', such as a decimal comma."
        )
    return cells[:width] + [""] * (width - len(cells))


def _strip_wrapping_quotes(cells: pd.Series) -> pd.Series:
    """Remove the outer quotes if every value has them, as they then belong to the format."""
    is_wrapped = cells.str.fullmatch('".*"')
    if not (is_wrapped | cells.isin(_NO_VALUE)).all():
        return cells
    return cells.mask(is_wrapped, cells.str[1:-1])
