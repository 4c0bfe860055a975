"""The source files of each task."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gazeload.importing.notes import note
from gazeload.importing.readers.export import ExportFile, short_paths
from gazeload.importing.readers.reading_options import PLACES
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.task_files import Shown, by_path, by_task
from gazeload.study.sources import read_source
from gazeload_base.errors import argument
from gazeload_base.wording import some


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


def with_code(
    gaze: TrialTables, code: list[ExportFile], named: dict[str, Path], tab_sizes: dict[str, int]
) -> tuple[TrialTables, Shown]:
    """Each task's code, and the gaze with an editor's places as they are in that code.

    `named` has the paths that a table of tasks gives, and `tab_sizes` goes by the editor's own paths.
    """
    tables, full_paths = _with_short_file_names(
        [gaze.fixations, *([] if gaze.samples is None else [gaze.samples])]
    )
    sources = {name: path for name, path in named.items() if name in gaze.stimulus_names}
    shown_as = tables[0]["task"].map(gaze.stimuli).astype("str")
    shown, elsewhere = _find_code(tables[0], shown_as, gaze.stimulus_names, full_paths, code, sources)
    sizes = {name: tab_sizes[path] for name, path in full_paths.items() if path in tab_sizes}
    fixations, *samples = (with_tabs_counted_once(table, gaze.stimuli, shown, sizes) for table in tables)
    if elsewhere.any():
        files = some(fixations.loc[elsewhere, "file"].unique())
        note(
            "assumed",
            f"{elsewhere.sum():,} fixations on files that were not given are off the code: {files}.",
        )
        fixations = fixations.assign(
            **{name: fixations[name].mask(elsewhere) for name in PLACES if name in fixations}
        )
    return replace(gaze, fixations=fixations, samples=next(iter(samples), None)), shown


def _with_short_file_names(tables: list[pd.DataFrame]) -> tuple[list[pd.DataFrame], dict[str, str]]:
    """An editor's paths are those of the recording computer. Also returns a full path for each short one."""
    short = short_paths(
        {path for table in tables if "file" in table for path in table["file"].dropna().unique()}
    )
    renamed = [
        table.assign(file=table["file"].map(short).astype("str")) if "file" in table else table
        for table in tables
    ]
    return renamed, {name: path for path, name in sorted(short.items())}


def _find_code(
    fixations: pd.DataFrame,
    stimuli: pd.Series,
    all_stimuli: list[str],
    full_paths: dict[str, str],
    code: list[ExportFile],
    named: dict[str, Path],
) -> tuple[Shown, pd.Series]:
    """Match the source files to the stimuli.

    Also returns which fixations are on a file that was not given, in a task for which others were. `stimuli`
    has each fixation's stimulus, and `named` the paths that a table of tasks gives.
    """
    shown, used = Shown(), set[ExportFile]()
    files = fixations["file"] if "file" in fixations else pd.Series(None, fixations.index, dtype="str")
    opened = files.dropna().groupby(stimuli).unique()
    for stimulus, names in opened.items():
        found = {name: by_path(code, full_paths[name], [stimulus]) for name in names}
        if texts := {
            name: read_source(file.path, argument("Stimuli.code")) for name, file in found.items() if file
        }:
            shown.add_project(stimulus, texts)
        for file in filter(None, found.values()):
            used.add(file)
            file.note("read", f"It is code of {stimulus}.")
    for stimulus, path in named.items():
        if stimulus not in opened:
            for file in (file for file in code if file.path.resolve() == path.resolve()):
                used.add(file)
                file.note("read", f"It is the code of {stimulus}.")
            shown.add_code(stimulus, path.name, read_source(path, f"The source of {stimulus}"))
    others = [one for one in all_stimuli if one not in opened and one not in named]
    for stimulus, file in by_task([file for file in code if file not in used], others).items():
        shown.add_code(stimulus, file.path.name, read_source(file.path, argument("Stimuli.code")))
        file.note("read", f"It is the code of {stimulus}.")
    kept = (stimuli.map(shown.sources).astype("str") + "/" + files).isin(shown.files)
    return shown, files.notna() & stimuli.isin(shown.sources) & ~kept


def tell_of_unused(files: list[ExportFile], stimuli: list[str]) -> None:
    for file in files:
        if not file.notes:
            file.note(
                "dropped", f"Its name fits no task, and no editor's log names it. The tasks: {some(stimuli)}."
            )
