"""The structure of the code that was read: which lines are ignored, and which fragment holds a line."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_features.arrays import Flags, Floats

OTHER_FRAGMENT = "other"


@dataclass(frozen=True)
class CodeStructure:
    """`fragments` has task, fragment, first_line and last_line; `ignored_lines` has task and line.

    `lines` has task, line and the facts of `syntax.lines` for every line of the code that is known.
    Each has `file` exactly when the rows that are looked up have it. Fragments do not overlap.
    """

    fragments: pd.DataFrame | None = None
    ignored_lines: pd.DataFrame | None = None
    lines: pd.DataFrame | None = None

    def is_ignored(self, rows: pd.DataFrame) -> Flags:
        if self.ignored_lines is None:
            return np.zeros(len(rows), dtype=bool)
        keys = [*source_keys(rows), "line"]
        return pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(self.ignored_lines[keys]))

    def fragment_of(self, rows: pd.DataFrame) -> pd.Series:
        """The fragment of each row's line, or `other` where none holds it."""
        assert self.fragments is not None
        found = _last_before(rows, self.fragments, "first_line")
        names = found["fragment"].where(found["line"] <= found["last_line"], OTHER_FRAGMENT)
        return names.set_axis(rows.index)

    def counted_up_to(self, rows: pd.DataFrame) -> Floats:
        """How many lines that are not ignored lie at or before each row's line."""
        if self.ignored_lines is None:
            return rows["line"].to_numpy(dtype=float)
        ignored = self.ignored_lines.drop_duplicates().sort_values("line")
        ignored = ignored.assign(ignored=ignored.groupby(source_keys(rows)).cumcount() + 1)
        found = _last_before(rows, ignored, "line")
        return (found["line"] - found["ignored"].fillna(0)).to_numpy(dtype=float)

    def fragment_sizes(self, rows: pd.DataFrame) -> Floats:
        """How many lines count in each row's fragment. Missing for `other`."""
        assert self.fragments is not None
        keys, ranges = [*source_keys(rows), "fragment"], self.fragments
        before = self.counted_up_to(ranges.assign(line=ranges["first_line"] - 1))
        ranges = ranges.assign(size=self.counted_up_to(ranges.assign(line=ranges["last_line"])) - before)
        sizes = ranges[ranges["fragment"] != OTHER_FRAGMENT].groupby(keys)["size"].sum()
        return rows[keys].join(sizes, on=keys)["size"].to_numpy(dtype=float)


def _last_before(rows: pd.DataFrame, marks: pd.DataFrame, column: str) -> pd.DataFrame:
    """For each row, in order: its line, and the last of its file's marks whose `column` is not past that."""
    keys = source_keys(rows)
    lines = rows[keys].assign(line=rows["line"].to_numpy(dtype="int64"), position=np.arange(len(rows)))
    marks = marks.astype({column: "int64"}).sort_values(column)
    found = pd.merge_asof(lines.sort_values("line"), marks, left_on="line", right_on=column, by=keys)
    return found.sort_values("position")


def source_keys(rows: pd.DataFrame) -> list[str]:
    return ["task", "file"] if "file" in rows else ["task"]
