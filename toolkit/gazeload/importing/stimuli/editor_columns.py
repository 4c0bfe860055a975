"""Columns that an editor counted on the screen, as columns of characters."""

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.stimuli.code_files import Shown


def count_tabs_once(
    table: pd.DataFrame, stimuli: pd.Series, shown: Shown, tab_sizes: dict[str, int], report: ExportFile
) -> None:
    """Change `column` on the lines with tabs, in the files that `tab_sizes` names by their short name."""
    if not (tab_sizes and {"file", "line", "column"} <= set(table)):
        return
    rows = table[table["file"].isin(tab_sizes) & table["column"].notna()]
    for (stimulus, file), own in rows.groupby([stimuli[rows.index], "file"]):
        lines, size = (
            shown.files.get(f"{shown.sources.get(stimulus)}/{file}", b"").decode().split("\n"),
            tab_sizes[file],
        )
        for number, columns in own.groupby("line")["column"]:
            if number <= len(lines) and "\t" in (line := lines[int(number) - 1]):
                ends = [len(line[: at + 1].expandtabs(size)) for at in range(len(line))]
                table.loc[columns.index, "column"] = np.searchsorted(ends, columns) + 1.0
                report.note("assumed", f"The editor showed a tab as {size} columns, which is its default.")
