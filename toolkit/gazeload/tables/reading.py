"""Reading CSV as people save it, Parquet, and DataFrames, into a RawTable."""

import csv
import io
from collections.abc import Collection, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from gazeload.errors import InputError
from gazeload.tables.raw import RawTable, name_lookup, normal_name

PathArg = str | PathLike[str]
_SEPARATORS = ",;\t|"
_NO_VALUE = ["", "."]
_HEADER_SEARCH_LINES = 100
_HEADER_SEARCH_CHARACTERS = 2**21
_LARGEST_TEXT_BYTES = 2**31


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
            return _from_frame(pd.read_parquet(path), str(path), lookup)
        if path.stat().st_size > _LARGEST_TEXT_BYTES:
            raise InputError(f"{path} is over the limit of 2 GiB for a text table. Save it as Parquet.")
        return parse_text(path.read_bytes(), str(path), lookup)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} can't be read as a table: {error}") from error


def decode(content: bytes, name: str) -> str:
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")
    return str(match)


def parse_text(
    content: bytes, name: str, lookup: Mapping[str, str], *, unescaped_quotes: bool = False
) -> RawTable:
    """`unescaped_quotes` is for tab-separated exports that write a quote inside a cell as it is."""
    text = decode(content, name)
    if not text or text.isspace():
        raise InputError(f"{name} is empty. It needs a header row.")
    separator, header, header_row, offset = _find_header(text, lookup)
    body = text[offset:].encode()
    del text
    literal = unescaped_quotes and separator == "\t"
    frame = _parse_rows(body, separator, len(header), name, header_row, quoting=not literal)
    if literal and b'"' in body:
        frame = frame.apply(_unwrapped)
    return RawTable(frame.set_axis(header, axis=1), name, lookup, separator)


def _from_frame(frame: pd.DataFrame, name: str, lookup: Mapping[str, str]) -> RawTable:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    return RawTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name, lookup)


def _find_header(text: str, lookup: Mapping[str, str]) -> tuple[str, list[str], int, int]:
    """The first line with the most known names: its separator, cells and number, and where the rows begin."""
    candidates, offset = [], 0
    lines = io.StringIO(text[:_HEADER_SEARCH_CHARACTERS], newline="")
    for number, line in enumerate(islice(lines, _HEADER_SEARCH_LINES), 1):
        offset += len(line)
        for separator in _SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:
                cells = []
            known = len({normal_name(cell) for cell in cells} & lookup.keys())
            merit = known, sum(bool(cell.strip()) for cell in cells), -number
            candidates.append((merit, (separator, cells, number, offset)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _unwrapped(cells: pd.Series) -> pd.Series:
    """Quotes belong to the format, and not to the text, where every value of the column has them."""
    wrapped = cells.str.fullmatch('".*"')
    return cells.mask(wrapped, cells.str[1:-1]) if (wrapped | cells.isin(_NO_VALUE)).all() else cells


def _parse_rows(
    body: bytes, separator: str, width: int, name: str, header_row: int, quoting: bool
) -> pd.DataFrame:
    """Every cell as text, indexed by row number. Editors drop or add empty cells at a row's end."""
    columns = [str(index) for index in range(width)]
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[header_row + row.number] = row.text
        return "skip"

    frame = pyarrow.csv.read_csv(
        pa.BufferReader(body or b"\n"),
        pyarrow.csv.ReadOptions(column_names=columns, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char='"' if quoting else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
    ).to_pandas()
    numbers = pd.RangeIndex(header_row + 1, header_row + 1 + len(frame) + len(uneven))
    frame = frame.set_axis(numbers.difference(list(uneven)))
    if uneven:
        rows = [_fit_width(text, separator, width, f"{name}, row {row}") for row, text in uneven.items()]
        frame = pd.concat([frame, pd.DataFrame(rows, list(uneven), columns, dtype="str")]).sort_index()
    if body.count(b'"') % 2 and len(frame) and frame.iloc[-1].str.contains("\n").any():
        raise InputError(f"{name}, row {frame.index[-1]}: a quote is never closed. Close or remove it.")
    return frame


def _fit_width(text: str, separator: str, width: int, place: str) -> list[str]:
    try:
        cells = next(csv.reader([text], delimiter=separator), [])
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
