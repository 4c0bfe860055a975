"""The trials of a BIDS recording, from the table of events that applies to it."""

from pathlib import Path

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.recorded_paths import short_paths
from gazeload.importing.readers.sample_rows import without_picture_suffix
from gazeload.io.table_reading import read_table
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

_NAMING = ("task", "stim_file", "trial_type")


def spans_of_events(file: ExportFile, path: Path) -> pd.DataFrame | None:
    """The events that name a task, with their other columns as trial variables."""
    own = {"task": file.options.columns["task"]} if "task" in file.options.columns else {}
    raw = read_table(path, ["onset", "duration", *_NAMING], own)
    raw.require(["onset", "duration", *own], "BIDS has the first two in every table of events.")
    cells = pd.DataFrame({name: raw.text(name) for name in raw.frame}).replace("n/a", None)
    others = cells.drop(columns=["onset", "duration"]).dropna(axis=1, how="all")
    if (column := next((name for name in _NAMING if name in others), None)) is None:
        if others.empty:
            return None
        raise InputError(
            f"{path} has no column stim_file or trial_type. Say which one names the task, as in "
            f"{argument('Reading.columns', {'task': others.columns[0]})}. It has: {some(others, 12)}."
        )
    # Stimuli of one name in several folders are different ones.
    tasks = others.pop(column).map(short_paths(cells[column].dropna())).map(without_picture_suffix, "ignore")
    starts, durations = (1000 * raw.numbers(name) for name in ("onset", "duration"))
    spans = others.assign(task=tasks, start_ms=starts, end_ms=starts + durations - 1e-6)
    spans = spans[tasks.notna() & starts.notna()]
    lasts = spans["end_ms"] > spans["start_ms"]
    # Events that have no duration at all mark where each stimulus begins.
    spans = spans[lasts] if lasts.any() else spans.assign(end_ms=np.inf)
    spans = spans.sort_values(["start_ms", "end_ms"], ascending=[True, False])
    is_nested = (spans["end_ms"] <= spans["end_ms"].cummax().shift()) & lasts.any()
    if unused := len(cells) - (~is_nested).sum():
        file.note("read", f"Events of {path.name} that name no task, or lie within a trial: {unused:,}.")
    return spans[~is_nested].reset_index(drop=True) if len(spans) else None
