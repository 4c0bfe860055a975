"""The structure of the code that was read: which lines are ignored, and which fragment holds a line."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazeload_base.arrays import Bools, Floats, Ints, number_rows

OTHER_FRAGMENT = "other"


@dataclass(frozen=True)
class CodeStructure:
    """What is known of the code that was read.

    `fragments` has task, fragment, first_line and last_line. `ignored_lines` has task and line, and so has
    `executed`, in the order in which the lines run. `lines` has task, line and the facts of `syntax.lines`
    for every line of the code that is known. Each has `file` exactly when the rows that are looked up have
    it. Fragments do not overlap.
    """

    fragments: pd.DataFrame | None = None
    ignored_lines: pd.DataFrame | None = None
    lines: pd.DataFrame | None = None
    executed: pd.DataFrame | None = None

    def is_ignored(self, rows: pd.DataFrame) -> Bools:
        if self.ignored_lines is None:
            return np.zeros(len(rows), dtype=bool)
        return np.isin(*_places(rows, rows["line"], self.ignored_lines, "line"))

    def fragment_of(self, rows: pd.DataFrame) -> pd.Series:
        """The fragment of each row's line, or `other` where none holds it."""
        assert self.fragments is not None
        names = np.array([*self.fragments["fragment"].tolist(), OTHER_FRAGMENT], dtype=object)
        return pd.Series(names[self._range_of(rows)], rows.index, dtype="str")

    def counted_up_to(self, rows: pd.DataFrame, lines: ArrayLike | None = None) -> Floats:
        """How many lines that are not ignored lie at or before each row's line, or these `lines`."""
        lines = np.asarray(rows["line"] if lines is None else lines, dtype=float)
        if self.ignored_lines is None:
            return lines
        places, ignored = _places(rows, lines, self.ignored_lines, "line")
        ignored = np.unique(ignored)
        return lines - (ignored.searchsorted(places, "right") - ignored.searchsorted(places.real, "right"))

    def fragment_sizes(self, rows: pd.DataFrame) -> Floats:
        """How many lines count in each row's fragment. Missing for `other`."""
        assert self.fragments is not None
        ranges = self.fragments
        sizes = self.counted_up_to(ranges, ranges["last_line"]) - self.counted_up_to(
            ranges, ranges["first_line"] - 1
        )
        fragment = number_rows(*(pd.factorize(ranges[key])[0] for key in (*source_keys(rows), "fragment")))
        sizes = np.where(ranges["fragment"] == OTHER_FRAGMENT, np.nan, np.bincount(fragment, sizes)[fragment])
        return np.append(sizes, np.nan)[self._range_of(rows)]

    def _range_of(self, rows: pd.DataFrame) -> Ints:
        """The position in `fragments` of the range that holds each row's line, or -1."""
        assert self.fragments is not None
        places, starts = _places(rows, rows["line"], self.fragments, "first_line")
        order = np.argsort(starts, kind="stable")
        found = np.append(order, -1)[starts[order].searchsorted(places, "right") - 1]
        ends = np.append(starts.real + 1j * self.fragments["last_line"].to_numpy(dtype=float), -np.inf)
        return np.where(places <= ends[found], found, -1)


def _places(rows: pd.DataFrame, lines: ArrayLike, marks: pd.DataFrame, column: str) -> tuple[Any, Any]:
    """The rows' lines and the marks', as complex numbers, which order by their real part first: the file."""
    file = np.zeros(len(rows) + len(marks))
    for key in source_keys(rows):
        codes, names = pd.factorize(pd.concat([rows[key], marks[key]]), use_na_sentinel=False)
        file = file * len(names) + codes
    places = file + 1j * np.concatenate([np.asarray(lines, dtype=float), marks[column].to_numpy(dtype=float)])
    return places[: len(rows)], places[len(rows) :]


def source_keys(rows: pd.DataFrame) -> list[str]:
    return ["task", "file"] if "file" in rows else ["task"]
