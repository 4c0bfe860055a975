"""Whether every row of an export became a sample or a fixation, or was left out for a counted reason.

The rows are counted in the file's bytes, so that this holds however a reader parsed them.
"""

import re
from itertools import groupby

import numpy as np

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.recordings.read_recordings import ReadRecording

_SEPARATORS = ",;\t|"
_BYTES_AT_ONCE = 2**22
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(e[-+]?\d+)?\s*", re.I)


def check_rows(recordings: list[ReadRecording]) -> None:
    """The recordings are as their readers gave them."""
    for file, own in groupby(recordings, lambda one: one.file):
        _check_file(file, [one.export for one in own])


def _check_file(file: ExportFile, exports: list[Export]) -> None:
    # Fixations may be runs of the samples' own rows, so they count only where there are no samples.
    used = sum(len(tables[0]) for one in exports if (tables := one.tables()))
    others = [ExportFile(path) for path in sorted(file.companions) if ".tsv.gz" in path.name]
    for one in (file, *others):
        if (lost := _data_rows(one) - used - file.rows_left.total()) > 0:
            file.warn(
                "rows",
                f"{lost:,} rows of {one.path.name} are neither used nor left out for a known reason. Look "
                "for stray quotes or cut rows in it.",
            )


def _data_rows(file: ExportFile) -> int:
    """The rows that have a digit and the commonest shape, less any such rows of the header.

    A shape is the number of cells, and whether the row begins with a digit, as a log's samples do.
    """
    head = file.head.split("\n")[:-1] or [file.head]
    separator = max(_SEPARATORS, key=file.head.count)
    if file.head.lstrip().startswith("<") or separator not in file.head:
        return 0
    content, shapes = np.frombuffer(file.content(), np.uint8), np.zeros(1, dtype=int)
    for first in range(0, len(content), _BYTES_AT_ONCE):
        part = content[first : first + _BYTES_AT_ONCE]
        starts, is_digit = np.r_[0, np.flatnonzero(part[:-1] == ord("\n")) + 1], part - ord("0") < 10
        own = 2 * np.add.reduceat(part == ord(separator), starts, dtype=np.int32) + is_digit[starts]
        found = np.bincount(own[np.logical_or.reduceat(is_digit, starts)], minlength=len(shapes))
        shapes = found + np.pad(shapes, (0, len(found) - len(shapes)))
    if (shape := int(shapes.argmax())) < 2:
        return 0
    alike = [
        row for row in head if 2 * row.count(separator) + row[:1].isdigit() == shape and re.search(r"\d", row)
    ]
    is_data = (sum(bool(_NUMBER.fullmatch(cell)) for cell in row.split(separator)) > 1 for row in alike)
    return int(shapes[shape]) - next((number for number, found in enumerate(is_data) if found), len(alike))
