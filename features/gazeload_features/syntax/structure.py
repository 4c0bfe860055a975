"""The structure of the code that was read: which lines are ignored, and which fragment holds a line."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gazeload_base.arrays import Bools, Floats, Ints, number_rows

OTHER_FRAGMENT = "other"

_Places = NDArray[np.complex128]


@dataclass(frozen=True)
class CodeStructure:
    """What is known of the code that was read.

    Each table has `task`, and has `file` exactly when the rows that are looked up in it do.

    Attributes:
        fragments: Ranges that do not overlap, with `fragment`, `first_line` and `last_line`.
        ignored_lines: Each `line` that does not count.
        lines: Every `line` of the code that is known, with the facts of `Analysis.lines`.
        executed: Each `line` that runs, in the order in which they do.
    """

    fragments: pd.DataFrame | None = None
    ignored_lines: pd.DataFrame | None = None
    lines: pd.DataFrame | None = None
    executed: pd.DataFrame | None = None

    def is_ignored(self, rows: pd.DataFrame) -> Bools:
        """Flag the rows whose line is ignored."""
        if self.ignored_lines is None:
            return np.zeros(len(rows), dtype=bool)
        places, ignored = _places(rows, rows["line"], self.ignored_lines, self.ignored_lines["line"])
        return np.isin(places, ignored)

    def fragment_of(self, rows: pd.DataFrame) -> pd.Series:
        """Name the fragment of each row's line, or `other` where none holds it."""
        assert self.fragments is not None
        # The position -1 picks the last name.
        names = np.array([*self.fragments["fragment"].tolist(), OTHER_FRAGMENT], dtype=object)
        return pd.Series(names[self._range_of(rows)], rows.index, dtype="str")

    def counted_up_to(self, rows: pd.DataFrame, lines: ArrayLike | None = None) -> Floats:
        """Count the lines that are not ignored, at or before each row's `line` or each of these `lines`."""
        lines = np.asarray(rows["line"] if lines is None else lines, dtype=float)
        if self.ignored_lines is None:
            return lines
        places, ignored = _places(rows, lines, self.ignored_lines, self.ignored_lines["line"])
        ignored = np.unique(ignored)
        ignored_up_to_line = ignored.searchsorted(places, "right")
        ignored_in_earlier_files = ignored.searchsorted(places.real, "right")
        return lines - (ignored_up_to_line - ignored_in_earlier_files)

    def fragment_sizes(self, rows: pd.DataFrame) -> Floats:
        """Count the lines that are not ignored in each row's fragment. `other` gets NaN."""
        assert self.fragments is not None
        ranges = self.fragments
        up_to_end = self.counted_up_to(ranges, ranges["last_line"])
        before_start = self.counted_up_to(ranges, ranges["first_line"] - 1)

        # A fragment may have several ranges.
        key_codes = [pd.factorize(ranges[key])[0] for key in (*source_keys(rows), "fragment")]
        fragment_of_range = number_rows(*key_codes)
        sizes = np.bincount(fragment_of_range, weights=up_to_end - before_start)[fragment_of_range]
        sizes = np.where(ranges["fragment"] == OTHER_FRAGMENT, np.nan, sizes)
        return np.append(sizes, np.nan)[self._range_of(rows)]

    def _range_of(self, rows: pd.DataFrame) -> Ints:
        """Find the position in `fragments` of the range that holds each row's line, or -1."""
        assert self.fragments is not None
        places, starts = _places(rows, rows["line"], self.fragments, self.fragments["first_line"])
        ends = starts.real + 1j * self.fragments["last_line"].to_numpy(dtype=float)

        # Only the last range that starts at or before a place can hold it. Without one, the position is -1.
        order = np.argsort(starts, kind="stable")
        ranges_begun = starts[order].searchsorted(places, "right")
        candidates = np.append(order, -1)[ranges_begun - 1]
        candidate_ends = np.append(ends, -np.inf)[candidates]
        return np.where(places <= candidate_ends, candidates, -1)


def source_keys(rows: pd.DataFrame) -> list[str]:
    """Name the columns that tell which source text a row belongs to."""
    return ["task", "file"] if "file" in rows else ["task"]


def _places(
    rows: pd.DataFrame, lines: ArrayLike, other_rows: pd.DataFrame, other_lines: ArrayLike
) -> tuple[_Places, _Places]:
    """Turn the lines of two tables into complex numbers whose real part numbers their source text.

    Complex numbers order by their real part first, so one sort or search serves all files at once.
    """
    sources = np.zeros(len(rows) + len(other_rows))
    for key in source_keys(rows):
        codes, names = pd.factorize(pd.concat([rows[key], other_rows[key]]), use_na_sentinel=False)
        sources = sources * len(names) + codes
    all_lines = np.concatenate([np.asarray(lines, dtype=float), np.asarray(other_lines, dtype=float)])
    places = np.asarray(sources + 1j * all_lines, dtype=np.complex128)
    return places[: len(rows)], places[len(rows) :]
