"""The structure of the code that was read: which lines are ignored, and which fragment holds a line."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_features.arrays import Flags

OTHER_FRAGMENT = "other"


@dataclass(frozen=True)
class CodeStructure:
    """`fragments` has task, fragment, first_line and last_line; `ignored_lines` has task and line.

    Either has `file` exactly when the rows that are looked up have it. Fragments do not overlap.
    """

    fragments: pd.DataFrame | None = None
    ignored_lines: pd.DataFrame | None = None

    def is_ignored(self, rows: pd.DataFrame) -> Flags:
        if self.ignored_lines is None:
            return np.zeros(len(rows), dtype=bool)
        keys = [*_source_keys(rows), "line"]
        return pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(self.ignored_lines[keys]))

    def fragment_of(self, rows: pd.DataFrame) -> pd.Series:
        """The fragment of each row's line, or `other` where none holds it."""
        assert self.fragments is not None
        keys = _source_keys(rows)
        lines = rows[keys].assign(line=rows["line"].to_numpy(dtype="int64"), position=np.arange(len(rows)))
        ranges = self.fragments.astype({"first_line": "int64", "last_line": "int64"})
        found = pd.merge_asof(
            lines.sort_values("line"),
            ranges.sort_values("first_line"),
            left_on="line",
            right_on="first_line",
            by=keys,
        ).sort_values("position")
        names = found["fragment"].where(found["line"] <= found["last_line"], OTHER_FRAGMENT)
        return names.set_axis(rows.index)


def _source_keys(rows: pd.DataFrame) -> list[str]:
    return ["task", "file"] if "file" in rows else ["task"]
