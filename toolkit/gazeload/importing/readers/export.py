"""What a reader is given, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from gazeload.files.table_reading import LARGEST_TEXT_BYTES, decode
from gazeload.importing.readers.reading_options import Reading
from gazeload_base.errors import InputError
from gazeload_features.syntax.words import with_unix_line_ends

_HEAD_BYTES = 2**18
NO_TRIAL = -1


@dataclass(eq=False)
class ExportFile:
    """One input. `notes` collects what was `read`, `assumed` or `dropped`, for the import's report."""

    path: Path
    options: Reading = field(default_factory=Reading)
    notes: list[tuple[str, str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.path)

    @cached_property
    def first_bytes(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def head(self) -> str:
        """The start of the text with Unix line ends, by which to recognise it. Empty for a binary file."""
        try:
            return with_unix_line_ends(decode(self.first_bytes, self.name)) if self.first_bytes else ""
        except InputError:
            return ""

    def content(self) -> bytes:
        if self.path.stat().st_size > LARGEST_TEXT_BYTES:
            raise InputError(
                f"{self.name} is over the limit of 2 GiB a file. Export fewer recordings in each."
            )
        return self.path.read_bytes()

    def text(self) -> str:
        return decode(self.content(), self.name)

    def note(self, kind: str, text: str) -> None:
        if (kind, text) not in self.notes:
            self.notes.append((kind, text))

    def drop(self, rows: pd.Index, what: str) -> None:
        """Tell of rows that are left out, if there are any."""
        if len(rows):
            self.note("dropped", f"{what}: {len(rows):,}, the first in row {rows[0]}.")


@dataclass(kw_only=True, eq=False)
class Export:
    """One participant's recording on one clock. Times are ms, places are pixels, and lost values are NaN.

    samples: time_ms, and any of x, y and pupil (also as x_left and so on), line, column and file.
    fixations: onset_ms, duration_ms, and any of x, y, pupil, line, column, file and word.
    Both may have a column `task`. Where a task is shown more than once they have `trial` instead, a number
    (-1 for none) in the index of `trials`, which has `task` and a column for each trial variable.
    messages: time_ms and text, from which trials can be cut.
    recording: an id that files of one recording share.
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
    # For each trial, the name of its file of interest areas, or the areas themselves.
    areas: dict[int, str | pd.DataFrame] = field(default_factory=dict)

    def tables(self) -> list[pd.DataFrame]:
        return [table for table in (self.samples, self.fixations) if table is not None]
