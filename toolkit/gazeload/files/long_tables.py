"""Reading a long CSV file that a program wrote, without holding its text in memory."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from gazeload.files.containers import LARGEST_TEXT_BYTES, read_bytes
from gazeload.files.raw_table import NO_NUMBER, RawTable

_SHORTEST_BYTES, _LONGEST_HEADER = 50_000_000, 4096
_PART_BYTES = 8_000_000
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
        frame = _in_parts(path, header, types).to_pandas(
            split_blocks=True, self_destruct=True, use_threads=False
        )
    except (OSError, pa.ArrowInvalid):
        return None
    pa.default_memory_pool().release_unused()
    if any(frame[name].cat.categories.str.contains(_UNTIDY_ID).any() for name in header if name in ids):
        return None
    return RawTable(frame.set_axis(frame.index + 2), str(path), {name: name for name in types}, ",")


def _in_parts(path: Path, header: list[str], types: dict[str, pa.DataType]) -> pa.Table:
    """Arrow's own threads would read the whole text ahead, so each of ours takes some rows at a time."""

    def parsed(span: tuple[int, int]) -> pa.Table:
        with path.open("rb") as file:
            file.seek(span[0])
            return pyarrow.csv.read_csv(
                pa.py_buffer(file.read(span[1] - span[0])),
                pyarrow.csv.ReadOptions(use_threads=False, column_names=header),
                pyarrow.csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=NO_NUMBER),
            )

    size = path.stat().st_size
    with path.open("rb") as file:
        starts = {file.seek(at) + len(file.readline()) for at in range(0, size, _PART_BYTES)}
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return pa.concat_tables(threads.map(parsed, pairwise(sorted({*starts, size}))))
