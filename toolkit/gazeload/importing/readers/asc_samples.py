"""The sample rows of an EyeLink ASC file, parsed by the hundred thousand."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gazeload_base.arrays import Floats, Ints

_BYTES_AT_ONCE = 2**23
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?$"
# A time, then x, y and pupil of one eye or of two. Velocities, resolution and flags may follow.
ONE_EYE_FIELDS, TWO_EYE_FIELDS = 4, 7


def split_rows(content: bytes) -> Iterator[tuple[Ints, pa.Array, list[tuple[int, str]]]]:
    """For each part of the file: the numbers and the text of its sample rows, and its other rows."""
    start, row = 0, 1
    ending = b"\n" if b"\n" in content else b"\r"
    while start < len(content):
        stop = content.find(ending, start + _BYTES_AT_ONCE) + 1 or len(content)
        codes = np.frombuffer(content, np.uint8, stop - start, start)
        offsets = np.concatenate([[0], np.flatnonzero(codes[:-1] == ending[0]) + 1, [len(codes)]])
        rows = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(codes))
        first = codes[offsets[:-1]]
        is_sample = (first >= ord("0")) & (first <= ord("9"))
        numbers = np.arange(row, row + len(rows))
        others = zip(numbers[~is_sample].tolist(), rows.filter(~is_sample).to_pylist(), strict=True)
        yield numbers[is_sample], rows.filter(is_sample), list(others)
        start, row = stop, row + len(rows)


def parse_fields(rows: pa.Array, count: int) -> Floats:
    """The first fields of each row. `.` is NaN, and a field that is absent or no number is infinite."""
    split = pc.ascii_split_whitespace(rows, max_splits=count)
    starts, lengths = split.offsets.to_numpy()[:-1], np.diff(split.offsets.to_numpy())
    values = np.empty((len(rows), count))
    for position in range(count):
        cells = split.values.take(starts + np.minimum(position, lengths - 1))
        values[:, position] = np.where(position < lengths, _numbers(cells), np.inf)
    return values


def _numbers(cells: pa.Array) -> Floats:
    cells = pc.if_else(pc.equal(cells, "."), None, cells)
    try:
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        cells = pc.replace_substring(cells, ",", ".")
        cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, "inf")
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
