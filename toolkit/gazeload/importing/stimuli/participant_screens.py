"""Bringing the gaze of participants with different screens onto the one screen that the study has."""

from collections import Counter

import numpy as np
import pandas as pd

from gazeload.files.raw_table import normal_name
from gazeload.importing.readers.export import ExportFile
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.listing import some
from gazeload_features.screen.placement import PLACEMENTS, Size, shown_at

_COLUMNS = ("screen_width", "screen_height", "display_scaling")


def study_screen(recordings: list[ReadRecording]) -> Size | None:
    """The user's, or else the commonest among the exports."""
    screens = Counter(
        filter(None, (recording.file.options.screen or recording.export.screen for recording in recordings))
    )
    return max(sorted(screens), key=screens.__getitem__, default=None)


def move_to_screen(
    tables: list[pd.DataFrame],
    recordings: list[ReadRecording],
    sheet: pd.DataFrame | None,
    placement: str | None,
    report: ExportFile,
) -> None:
    """Change `x` and `y` of those whose screen or display scaling differs, by the exports or by the sheet."""
    screen, stated = study_screen(recordings), _stated(sheet)
    exported = {recording.participant: recording.export.screen for recording in recordings}
    moved = []
    for name, own in exported.items():
        width, height, scaling = stated.reindex([name]).to_numpy()[0]
        own, scaling = (
            own if np.isnan(width + height) else (int(width), int(height)),
            np.nan_to_num(scaling, nan=1),
        )
        if own in (None, screen) and scaling == 1:
            continue
        moved.append(name)
        if placement is None or screen is None:
            continue
        factors, shifts = shown_at(screen, own or screen, placement, scaling)
        for table in (table for table in tables if {"x", "y"} <= set(table)):
            rows = table["participant"] == name
            table.loc[rows, ["x", "y"]] = ((table.loc[rows, ["x", "y"]] - shifts) / factors).round(3)
    if moved and placement and screen:
        report.note(
            "read", f"Gaze is brought onto the study's screen of {screen[0]}x{screen[1]} for {some(moved)}."
        )
    elif moved:
        needed = (
            f"{argument('Stimuli.placement')} ({', '.join(PLACEMENTS)})"
            + f" and {argument('Reading.screen')}" * (screen is None)
        )
        report.note(
            "assumed",
            "These had another screen or display scaling, and their pixels are used as they are: "
            f"{some(moved)}. If the code was elsewhere for them, give {needed}.",
        )


def _stated(sheet: pd.DataFrame | None) -> pd.DataFrame:
    """Each participant's width, height and scaling. A scaling may be written as 1.25, 125 or 125%."""
    if sheet is None:
        return pd.DataFrame(columns=_COLUMNS, dtype=float)
    cells = sheet.set_index("participant").rename(columns=normal_name).filter(_COLUMNS)
    numbers = cells.astype("str").apply(
        lambda one: pd.to_numeric(one.str.rstrip("% ").str.replace(",", "."), "coerce")
    )
    for name in cells:
        if len(wrong := cells.index[cells[name].notna() & ~(numbers[name] > 0)]):
            raise InputError(f"{sheet.attrs['name']}: the {name} of {some(wrong)} is not a number above 0.")
    numbers = numbers.reindex(columns=_COLUMNS).astype(float)
    scaling = numbers["display_scaling"]
    return numbers.assign(display_scaling=scaling.where(scaling < 10, scaling / 100))
