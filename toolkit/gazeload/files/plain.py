"""Reading a long table straight into numbers, which takes a fraction of the time and memory of text cells.

This is for a file as programs write it. Any other is left to `reading`, which also names its faults.
"""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gazeload.files.raw_table import RawTable, normal_name

_BLOCK_BYTES = 2**22
_EVERY_LINE = pyarrow.csv.ParseOptions(ignore_empty_lines=False)


def read_plain(path: Path, lookup: Mapping[str, str], numeric: Collection[str]) -> RawTable | None:
    """The known columns of a UTF-8 file with commas, a header on its first line, and a row on each other."""
    try:
        with pyarrow.csv.open_csv(path, parse_options=_EVERY_LINE) as start:
            known = [name for name in start.schema.names if normal_name(name) in lookup]
        if len(known) < 2 or len(set(known)) < len(known):
            return None
        types = {
            name: pa.float64() if lookup[normal_name(name)] in numeric else pa.large_string()
            for name in known
        }
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(block_size=_BLOCK_BYTES),
            _EVERY_LINE,
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=known, null_values=["", "NA", "."]
            ),
        )
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    frame = table.to_pandas(self_destruct=True, split_blocks=True)
    del table
    pa.default_memory_pool().release_unused()
    raw = RawTable(frame.set_axis(pd.RangeIndex(2, len(frame) + 2)), str(path), lookup, ",")
    # With fewer rows than lines, some were empty or a stray quote swallowed them.
    return raw if len(raw.frame) == _lines(path) - 1 else None


def _lines(path: Path) -> int:
    """Up to the last that is not empty. A file with a null byte is no text, and has none."""
    count = trailing = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            if b"\0" in block:
                return 0
            count += (ends := int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))))
            filled = len(block.rstrip(b"\r\n"))
            trailing = block.count(b"\n", filled) if filled else trailing + ends
    return count - trailing + 1
