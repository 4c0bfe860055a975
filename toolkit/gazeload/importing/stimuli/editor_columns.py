"""Columns that an editor counted on the screen, as columns of characters."""

import numpy as np
import pandas as pd

from gazeload.importing.notes import note
from gazeload.importing.stimuli.shown import Shown


def with_tabs_counted_once(
    table: pd.DataFrame, stimuli: dict[str, str], shown: Shown, tab_sizes: dict[str, int]
) -> pd.DataFrame:
    """With another `column` on the lines with tabs, in the files that `tab_sizes` has by short name."""
    if not (tab_sizes and {"file", "line", "column"} <= set(table)):
        return table
    table, rows = table.copy(deep=False), table[table["file"].isin(tab_sizes) & table["column"].notna()]
    for (stimulus, file), own in rows.groupby([rows["task"].map(stimuli), "file"]):
        lines, size = (
            shown.files.get(f"{shown.sources.get(stimulus)}/{file}", b"").decode().split("\n"),
            tab_sizes[file],
        )
        for number, columns in own.groupby("line")["column"]:
            if number <= len(lines) and "\t" in (line := lines[int(number) - 1]):
                ends = [len(line[: at + 1].expandtabs(size)) for at in range(len(line))]
                table.loc[columns.index, "column"] = np.searchsorted(ends, columns) + 1.0
                note("assumed", f"The editor showed a tab as {size} columns, which is its default.")
    return table
