"""The source files of each task, and an editor's places within them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gazeload.importing.notes import note
from gazeload.importing.readers.export import ExportFile, short_paths
from gazeload.importing.readers.reading_options import PLACES
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.task_files import StimulusFiles, file_by_path, file_by_task
from gazeload.study.sources import read_source
from gazeload_base.errors import argument
from gazeload_base.wording import some


def attach_code(
    gaze: TrialTables, code: list[ExportFile], named_sources: dict[str, Path], tab_sizes: dict[str, int]
) -> tuple[TrialTables, StimulusFiles]:
    """Find each task's code, and fit an editor's files and columns to that code.

    `named_sources` has the paths that a table of tasks gives, and `tab_sizes` goes by the editor's own paths.
    """
    gaze, full_paths = _shorten_file_names(gaze)
    stimulus_files = _find_code(gaze, full_paths, code, named_sources)
    tab_sizes = {name: tab_sizes[path] for name, path in full_paths.items() if path in tab_sizes}
    fixations = _count_tabs_once(gaze.fixations, gaze.stimuli, stimulus_files, tab_sizes)
    samples = gaze.samples
    if samples is not None:
        samples = _count_tabs_once(samples, gaze.stimuli, stimulus_files, tab_sizes)
    fixations = _blank_other_files(fixations, gaze.stimuli, stimulus_files)
    return replace(gaze, fixations=fixations, samples=samples), stimulus_files


def _shorten_file_names(gaze: TrialTables) -> tuple[TrialTables, dict[str, str]]:
    """Shorten the paths of the recording computer. Also return a full path for each short one."""
    paths = set()
    for table in (gaze.fixations, gaze.samples):
        if table is not None and "file" in table:
            paths.update(table["file"].dropna().unique())
    short_names = short_paths(paths)

    def shorten(table: pd.DataFrame | None) -> pd.DataFrame | None:
        if table is None or "file" not in table:
            return table
        return table.assign(file=table["file"].map(short_names).astype("str"))

    full_paths = {name: path for path, name in sorted(short_names.items())}
    return replace(gaze, fixations=shorten(gaze.fixations), samples=shorten(gaze.samples)), full_paths


def _find_code(
    gaze: TrialTables, full_paths: dict[str, str], code: list[ExportFile], named_sources: dict[str, Path]
) -> StimulusFiles:
    """Match source files to stimuli: by an editor's log, or else by a table of tasks, or else by name."""
    stimulus_files = StimulusFiles()
    stimulus_names = gaze.stimulus_names
    used: set[ExportFile] = set()
    opened = _opened_files(gaze)
    for stimulus, names in opened.items():
        texts = {}
        files = {name: file_by_path(code, full_paths[name], [stimulus]) for name in names}
        for name, file in files.items():
            if file:
                texts[name] = read_source(file.path, argument("Stimuli.code"))
                used.add(file)
                file.note("read", f"It is code of {stimulus}.")
        if texts:
            stimulus_files.add_project(stimulus, texts)

    for stimulus, path in named_sources.items():
        if stimulus in opened or stimulus not in stimulus_names:
            continue
        for file in code:
            if file.path.resolve() == path.resolve():
                used.add(file)
                file.note("read", f"It is the code of {stimulus}.")
        stimulus_files.add_code(stimulus, path.name, read_source(path, f"The source of {stimulus}"))

    unmatched = [name for name in stimulus_names if name not in opened and name not in named_sources]
    unused = [file for file in code if file not in used]
    for stimulus, file in file_by_task(unused, unmatched).items():
        stimulus_files.add_code(stimulus, file.path.name, read_source(file.path, argument("Stimuli.code")))
        file.note("read", f"It is the code of {stimulus}.")
    return stimulus_files


def _opened_files(gaze: TrialTables) -> dict[str, list[str]]:
    """List for each stimulus the editor's files that were fixated."""
    if "file" not in gaze.fixations:
        return {}
    stimuli = gaze.fixations["task"].map(gaze.stimuli).astype("str")
    names = gaze.fixations["file"].dropna().groupby(stimuli).unique()
    return {stimulus: list(files) for stimulus, files in names.items()}


def _count_tabs_once(
    table: pd.DataFrame, stimuli: dict[str, str], stimulus_files: StimulusFiles, tab_sizes: dict[str, int]
) -> pd.DataFrame:
    """Turn columns on the screen into columns of characters, in the files that `tab_sizes` names."""
    if not tab_sizes or not {"file", "line", "column"} <= set(table):
        return table
    table = table.copy(deep=False)
    rows = table[table["file"].isin(tab_sizes) & table["column"].notna()]
    for (stimulus, file), file_rows in rows.groupby([rows["task"].map(stimuli), "file"]):
        path = f"{stimulus_files.sources.get(stimulus)}/{file}"
        lines = stimulus_files.files.get(path, b"").decode().split("\n")
        tab_size = tab_sizes[file]
        for number, columns in file_rows.groupby("line")["column"]:
            line = lines[int(number) - 1] if number <= len(lines) else ""
            if "\t" in line:
                ends = [len(line[:stop].expandtabs(tab_size)) for stop in range(1, len(line) + 1)]
                table.loc[columns.index, "column"] = np.searchsorted(ends, columns) + 1.0
                note("assumed", f"The editor showed a tab as {tab_size} columns, which is its default.")
    return table


def _blank_other_files(
    fixations: pd.DataFrame, stimuli: dict[str, str], stimulus_files: StimulusFiles
) -> pd.DataFrame:
    """Blank the places on files that were not given, in each task for which others were."""
    if "file" not in fixations:
        return fixations
    files = fixations["file"]
    stimulus = fixations["task"].map(stimuli).astype("str")
    paths = stimulus.map(stimulus_files.sources).astype("str") + "/" + files
    is_elsewhere = files.notna() & stimulus.isin(stimulus_files.sources) & ~paths.isin(stimulus_files.files)
    if not is_elsewhere.any():
        return fixations
    names = some(files[is_elsewhere].unique())
    note(
        "assumed", f"{is_elsewhere.sum():,} fixations on files that were not given are off the code: {names}."
    )
    places = {name: fixations[name].mask(is_elsewhere) for name in PLACES if name in fixations}
    return fixations.assign(**places)
