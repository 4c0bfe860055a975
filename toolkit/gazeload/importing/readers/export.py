"""What a reader is given, and what it gives back."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

import pandas as pd

from gazeload.importing.readers.reading_options import Reading
from gazeload.io.containers import read_bytes
from gazeload.io.table_reading import decode
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding
from gazeload_features.syntax.words import with_unix_line_ends

_HEAD_BYTES = 2**18
NO_TRIAL = -1


class NoRecordingError(InputError):
    """The file holds no recording. Among others that do, it is skipped with a note."""


@dataclass(eq=False)
class ExportFile:
    """One file of an import, as a reader gets it.

    Attributes:
        path: Where the file is.
        options: The `Reading` that the user gave.
        notes: What `note` has collected for the import's report.
        sheet: For one sheet of a workbook, its title and its cells as CSV.
        imported_with: The resolved paths of all files of this import.
        companions: The other files that its reader has used, which are then not called dropped.
        has_marked_rows: Whether any row had one of the numbers in `Reading.missing`.
        rows_left: How many of its rows `drop` and `pass_over` have counted, for each reason.
        name: What messages call the file.
        head: The start of its text, by which to recognise it. It is empty for a binary file.
        first_bytes: The start of its bytes.
    """

    path: Path
    options: Reading = field(default_factory=Reading)
    notes: list[Finding] = field(default_factory=list)
    sheet: tuple[str, bytes] | None = field(default=None, repr=False)
    imported_with: Collection[Path] = field(default=(), repr=False)
    companions: set[Path] = field(default_factory=set, repr=False)
    has_marked_rows: bool = field(default=False, repr=False)
    rows_left: Counter[str] = field(default_factory=Counter, repr=False)
    _counted: dict[str, tuple[int, str]] = field(default_factory=dict, init=False, repr=False)

    @property
    def name(self) -> str:
        return f"{self.path}, sheet {self.sheet[0]}" if self.sheet else str(self.path)

    @cached_property
    def first_bytes(self) -> bytes:
        return self.sheet[1][:_HEAD_BYTES] if self.sheet else read_bytes(self.path, _HEAD_BYTES)

    @cached_property
    def head(self) -> str:
        """The start of the text with Unix line ends, by which to recognise it. Empty for a binary file."""
        start = self.first_bytes
        if len(start) == _HEAD_BYTES:
            start = _without_cut_character(start)
        try:
            return with_unix_line_ends(decode(start, self.name)) if start else ""
        except InputError:
            return ""

    def content(self) -> bytes:
        """Read all the file's bytes, unpacked if it ends in .gz. A file of over 2 GiB is refused."""
        return self.sheet[1] if self.sheet else read_bytes(self.path)

    def text(self) -> str:
        """Read the whole file as text in UTF-8, UTF-16 or Windows-1252."""
        return decode(self.content(), self.name)

    def note(self, kind: str, text: str) -> None:
        """Tell the user something about this file, in the import's report.

        Args:
            kind: "read", "assumed" or "dropped".
            text: A whole sentence.
        """
        self._add(Finding("note", kind, text))

    def drop(self, rows: pd.Index, what: str) -> None:
        """Tell the user of rows that are left out, if there are any.

        Args:
            rows: The numbers of those rows.
            what: What they are, such as "Samples without a time".
        """
        if len(rows):
            self.rows_left[what] += len(rows)
            self.count("dropped", what, len(rows), f", the first in row {rows[0]}")

    def pass_over(self, count: int, what: str) -> None:
        """Count rows that are neither samples nor fixations. Any that nothing counts are warned of.

        Args:
            count: How many there are.
            what: What they are, such as "Rows of other sensors".
        """
        self.rows_left[what] += int(count)
        self.count("read", what, count)

    def count(self, kind: str, what: str, count: int, where: str = "") -> None:
        """Note a number. Those of a file's recordings add up in one note.

        Args:
            kind: As for `note`.
            what: What was counted, such as "Fixations without a duration".
            count: How many there are. Nothing is noted of none.
            where: Words that follow the first such number.
        """
        if not count:
            return
        earlier_count, where = self._counted.get(what, (0, where))
        total = earlier_count + count
        self._counted[what] = total, where
        self.notes[:] = [note for note in self.notes if not note.message.startswith(f"{what}: ")]
        self.note(kind, f"{what}: {total:,}{where}.")

    def warn(self, code: str, text: str) -> None:
        """Tell the user that the study may be wrong because of this file.

        Args:
            code: A word for the cause.
            text: Whole sentences, with the remedy.
        """
        self._add(Finding("warning", code, text))

    def _add(self, finding: Finding) -> None:
        if finding not in self.notes:
            self.notes.append(finding)


def _without_cut_character(start: bytes) -> bytes:
    """Drop the last character of a text's start if it takes several bytes, as some of them may be cut off."""
    is_utf16 = b"\0" in start
    if not is_utf16:
        return re.sub(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z", b"", start)
    # The first half of a surrogate pair has such a byte, in either byte order.
    while re.search(rb"[\xd8-\xdb]", start[-2:]):
        start = start[:-2]
    return start


@dataclass(kw_only=True, eq=False)
class Export:
    """One participant's recording on one clock, as a reader gives it.

    Times are in milliseconds, places are in pixels, and lost values are NaN. It needs `samples`, `fixations`
    or both, and these may have a column `task`.

    Args:
        participant: Who was recorded. By default, the file's name says so.
        samples: A table with `time_ms`, and any of `x`, `y`, `pupil`, `line`, `column` and `file`. Each eye
            may have its own, such as `x_left`.
        fixations: A table with `onset_ms` and `duration_ms`, and any of `x`, `y`, `pupil`, `line`, `column`,
            `file` and `word`.
        trials: A table with `task` and any trial variables, for a recording that shows a task more than once.
            The samples and fixations then have a column `trial` in place of `task`, with a number from this
            table's index, or -1 outside the trials.
        messages: A table with `time_ms` and `text`, by which trials can be cut.
        recording: An id that the files of one recording share.
        screen: The screen's width and height in pixels.
        pixels_per_mm: The screen's density.
        distance_mm: The screen's distance from the eyes.
        pixels_per_degree: How many pixels one degree of visual angle covers.
        pupil_unit: The unit of the pupil's size, such as "mm".
        simulated: Whether the recording is simulated.
        areas: For each trial, the name of its file of interest areas, or a table of those areas.
        gaze_unit: What its places are, as in `Reading`. Other places than pixels are converted.
        usual_screen: The screen on which to convert them where none is known. The gaze has to bear it out.
        origin: Where the places count from, as in `Reading`. The default is the top left.
        tab_sizes: For each source file whose columns count a tab by its width on the screen, that width.
    """

    participant: str | None = None
    samples: pd.DataFrame | None = None
    fixations: pd.DataFrame | None = None
    trials: pd.DataFrame | None = None
    messages: pd.DataFrame | None = None
    recording: str | None = None
    screen: tuple[int, int] | None = None
    pixels_per_mm: float | None = None
    distance_mm: float | None = None
    pixels_per_degree: float | None = None
    pupil_unit: str | None = None
    simulated: bool = False
    areas: dict[int, str | pd.DataFrame] = field(default_factory=dict)
    gaze_unit: str | None = None
    origin: str | None = None
    tab_sizes: dict[str, int] = field(default_factory=dict)
    usual_screen: tuple[int, int] | None = None

    def tables(self) -> list[pd.DataFrame]:
        """List those of the samples and the fixations that it has."""
        return [table for table in (self.samples, self.fixations) if table is not None]


def time_column(table: pd.DataFrame) -> str:
    """Name the column that times the rows of a table of samples or of fixations."""
    return "time_ms" if "time_ms" in table else "onset_ms"


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Shorten each path to its file name, with as many of its folders as tell it from the others."""
    parts_by_path = {path: path_parts(path) or ("_",) for path in paths}
    distinct = set(parts_by_path.values())
    shortened = {}
    for path, parts in parts_by_path.items():
        namesakes = [other for other in distinct - {parts} if other[-1] == parts[-1]]
        length = 1
        while length < len(parts) and any(other[-length:] == parts[-length:] for other in namesakes):
            length += 1
        shortened[path] = "/".join(parts[-length:])
    return shortened


def path_parts(path: str) -> tuple[str, ...]:
    """Split a path of any system, without its drive or `..`, so that it can't lead out of a folder."""
    parts = PurePosixPath(path.replace("\\", "/")).parts
    return tuple(part for part in parts if part.strip("./") and ":" not in part)
