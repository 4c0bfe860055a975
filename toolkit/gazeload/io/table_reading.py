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

_SHORTEST_BYTES, _LONGEST_HEADER = 50_000_000, 4096
_ID = pa.dictionary(pa.int32(), pa.string())
_UNTIDY_ID = r"""^$|^[\s']|\s$|["\x00]"""


def read_long_csv(path: Path, ids: Collection[str], numbers: Collection[str]) -> RawTable | None:
    """The table with its ids as categories, if it is long and has only these columns, tidily written.

    For any other file this gives None, and `read_table` reads it or says what is wrong with it.
    """
    if not (path.suffix == ".csv" and path.is_file()):
        return None
    if not _SHORTEST_BYTES <= path.stat().st_size <= LARGEST_TEXT_BYTES:
        return None
    types = dict.fromkeys(ids, _ID) | dict.fromkeys(numbers, pa.float64())
    try:
        header = read_bytes(path, _LONGEST_HEADER).partition(b"\n")[0].rstrip().decode("latin-1").split(",")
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
    if any(frame[name].cat.categories.str.contains(_UNTIDY_ID).any() for name in header if name in ids):
        return None
    return RawTable(frame.set_axis(frame.index + 2), str(path), {name: name for name in types}, ",")


PathArg = str | PathLike[str]

_SEPARATORS = ",;\t|"

_NO_VALUE = ["", "."]

_HEADER_SEARCH_LINES = 100

_HEADER_SEARCH_CHARACTERS = 2**21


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
    """Columns among `known` get that spelling. `name` stands for a DataFrame in messages."""
    lookup = name_lookup(known, aliases or {})
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, name, lookup)
    path = Path(source)
    try:
        if path.suffix.lower() == ".parquet":
            return _from_frame(_read_parquet(path), str(path), lookup)
        return parse_text(_only_sheet(path) if is_workbook(path) else read_bytes(path), str(path), lookup)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except MemoryError:
        raise InputError(f"{path} is too large for the free memory. Split it.") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} can't be read as a table: {error}") from error


def _read_parquet(path: Path) -> pd.DataFrame:
    """Read a Parquet file with its categories. Arrow itself restores only those that are text."""
    frame = pd.read_parquet(path)
    written = pyarrow.parquet.ParquetDataset(path).schema.pandas_metadata or {}
    for column in written.get("columns", []):
        name = column["name"]
        if column["pandas_type"] == "categorical" and name in frame and frame[name].dtype != "category":
            frame[name] = pd.Categorical(frame[name], ordered=column["metadata"]["ordered"])
    return frame


def _only_sheet(path: Path) -> bytes:
    book = read_workbook(path)
    sheets = book.sheets
    for omission in book.omissions:
        warn("workbook", f"{path}: {omission}")
    if len(sheets) > 1:
        raise InputError(f"{path} has several sheets: {some(sheets)}. Save the one to use by itself.")
    return next(iter(sheets.values()), b"")


def decode(content: bytes, name: str) -> str:
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")
    return str(match)


def parse_text(
    content: bytes, name: str, lookup: Mapping[str, str], unescaped_quotes: bool = False
) -> RawTable:
    # A long file is held twice at most: each form is dropped as soon as the next is made.
    text = decode(content, name)
    del content
    if not text or text.isspace():
        raise InputError(f"{name} is empty. It needs a header row.")
    header = find_header(text, lambda cells: len(set(map(normal_name, cells)) & lookup.keys()))
    text = text[header.end :]
    body = text.encode()
    del text
    frame = parse_rows(body, header, name, None, unescaped_quotes)
    del body
    return RawTable(frame, name, lookup, header.separator)


def find_header(text: str, count_known: Callable[[list[str]], int], skip_rows: int = 0) -> Header:
    """The first line with the most known names."""
    candidates, offset = [], 0
    lines = io.StringIO(text[:_HEADER_SEARCH_CHARACTERS], newline="")
    for number, line in enumerate(islice(lines, skip_rows + _HEADER_SEARCH_LINES), 1):
        offset += len(line)
        for separator in _SEPARATORS if number > skip_rows else "":
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:
                cells = []
            merit = count_known(cells), sum(bool(cell.strip()) for cell in cells), -number
            candidates.append((merit, Header(separator, cells, number, offset)))
    return max(candidates, key=lambda candidate: candidate[0], default=((), Header(",", [], 0, offset)))[1]


def parse_rows(
    body: bytes, header: Header, name: str, only: Sequence[int] | None = None, unescaped_quotes: bool = False
) -> pd.DataFrame:
    """Every cell as text, indexed by row number. `only` are the positions of the columns to keep.

    `unescaped_quotes` is for tab-separated exports that write a quote inside a cell as it is.
    """
    kept = range(len(header.cells)) if only is None else only
    literal = unescaped_quotes and header.separator == "\t"
    try:
        frame = _parse_cells(body, header, kept, name, quoting=not literal)
    except pa.ArrowException as error:
        raise InputError(f"{name} can't be read as a table: {error}") from error
    if literal and b'"' in body and len(frame):
        frame = frame.apply(_unwrapped)
    return frame.set_axis([header.cells[position] for position in kept], axis=1)


def _from_frame(frame: pd.DataFrame, name: str, lookup: Mapping[str, str]) -> RawTable:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            frame.isetitem(position, pa.array(frame.iloc[:, position]).to_pandas().array)
    return RawTable(frame, name, lookup)


def _unwrapped(cells: pd.Series) -> pd.Series:
    """Quotes belong to the format, and not to the text, where every value of the column has them."""
    wrapped = cells.str.fullmatch('".*"')
    return cells.mask(wrapped, cells.str[1:-1]) if (wrapped | cells.isin(_NO_VALUE)).all() else cells


def _parse_cells(body: bytes, header: Header, kept: Sequence[int], name: str, quoting: bool) -> pd.DataFrame:
    """Editors drop or add empty cells at a row's end."""
    separator, width, header_row = header.separator, len(header.cells), header.row
    columns = [str(index) for index in range(width)]
    wanted = [columns[position] for position in kept]
    uneven: dict[int, str] = {}
    if quoting:
        _reject_stray_quotes(body, header, name)

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[header_row + row.number] = row.text
        return "skip"

    def read(use_threads: bool) -> pd.DataFrame:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            pyarrow.csv.ReadOptions(column_names=columns, use_threads=use_threads, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if quoting else False,
                newlines_in_values=b'"' in body,
                ignore_empty_lines=False,
                invalid_row_handler=None if use_threads else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.large_string()), include_columns=wanted
            ),
        ).to_pandas()

    try:
        frame = read(use_threads=True)
    except pa.ArrowInvalid:
        # Some row has another width than the header, and Arrow can tell its number only on one thread.
        frame = read(use_threads=False)
    numbers = pd.RangeIndex(header_row + 1, header_row + 1 + len(frame) + len(uneven))
    frame = frame.set_axis(numbers.difference(list(uneven)))
    if uneven:
        rows = [_fit_width(text, header, f"{name}, row {row}", quoting) for row, text in uneven.items()]
        frame = pd.concat(
            [frame, pd.DataFrame(rows, list(uneven), columns, dtype="str")[wanted]]
        ).sort_index()
    return frame


def _reject_stray_quotes(body: bytes, header: Header, name: str) -> None:
    """A quote that opens a cell and is not closed at that cell's end would swallow the rows that follow."""
    if b'"' not in body:
        return
    edge = re.escape(header.separator).encode() + rb"\r\n"
    for cell in re.finditer(rb'"(?<![^%s]")(?:[^"]++|"")*+(" *+(?![^%s]))?' % (edge, edge), body):
        if not cell[1] and (b"\n" in cell[0].rstrip() or b"\r" in cell[0].rstrip()):
            row = header.row + len((body[: cell.start()] + b'"').splitlines())
            raise InputError(f"{name}, row {row}: a quote is never closed. Close or remove it.")


def _fit_width(text: str, header: Header, place: str, quoting: bool) -> list[str]:
    separator, width = header.separator, len(header.cells)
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
