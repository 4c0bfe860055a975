"""Gazepoint Analysis: `all_gaze.csv`, and `fixations.csv`, which has each fixation's last row of it."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, USUAL_SCREEN
from gazeload.importing.readers.sample_rows import (
    collapse_fixations,
    messages_of,
    screen_size,
    split_recordings,
    trials_by_stimulus,
)
from gazeload.importing.readers.vendor_table import VendorTable, has_header, per_eye, read_vendor_table
from gazeload_base.errors import argument

_SPELLINGS = {
    "task": "medianame mediaid",
    "time_ms": r"time\d*",
    "message": "user userdata",
    "fixation": "fpogid",
    "onset_ms": "fpogs",
    "duration_ms": "fpogd",
    "step": "saccademag",
    **{name: name for name in ("fpogx", "fpogy", "fpogv", "bpogx", "bpogy", "bpogv")},
    **per_eye({"mm": "EYEpmm EYEpupild", "mm_valid": "EYEpmmv EYEpupilv"}, "l", "r"),
    **per_eye({"px": "EYEpd", "px_valid": "EYEpv"}, "l", "r"),
    **per_eye({"x": "EYEpogx", "y": "EYEpogy", "valid": "EYEpogv"}, "l", "r"),
}
_FEWEST_SACCADES = 4


@reader("gazepoint", recognises=lambda file: has_header(file, "[fb]pogx", "[fb]pogy"))
def read_gazepoint(file: ExportFile) -> Iterator[Export]:
    """Read either file, whose times are seconds and whose places are fractions of the screen."""
    table = read_vendor_table(file, _SPELLINGS)
    seconds = _seconds(table)
    known_screen = _screen(file, table)
    pupil_unit = "mm" if any(f"mm_{eye}" in table for eye in EYES) else "px"
    rows = pd.DataFrame({"time_ms": 1000 * seconds, **_gaze(table), **_pupils(table, pupil_unit)})
    ids = _valid_numbers(table, "fixation", "fpogv")
    stated = 1000 * table.measurements(["onset_ms", "duration_ms"])
    stated = stated.assign(x=table.numbers("fpogx"), y=table.numbers("fpogy"))
    # Both files of a recording have its start in the header of their times.
    start = re.search(r"\(.+\)", table.headers.get("time_ms", ""))
    for participant, part in split_recordings(table, rows):
        trial, trials = trials_by_stimulus(table.text("task")[part.index])
        part = part.assign(trial=trial)
        # Ids and times start again with each stimulus.
        ids_with_trial = ids[part.index].astype("str") + "/" + trial.astype("str")
        fixation_rows = stated.loc[part.index].join(part[["time_ms", "trial"]])
        fixations = collapse_fixations(fixation_rows, ids_with_trial.where(ids.notna()))
        has_samples = len(fixations) < len(part)
        if not has_samples:
            fixations["pupil"] = part.filter(like="pupil").mean(axis=1).to_numpy()
        # A message stays in its column until the next one.
        texts = table.text("message")[part.index]
        yield Export(
            participant=participant,
            samples=part if has_samples else None,
            fixations=fixations if len(fixations) else None,
            trials=trials,
            messages=messages_of(part["time_ms"], texts.where(texts != texts.shift())),
            recording=f"Gazepoint {start[0]} {participant}" if start else None,
            screen=known_screen,
            usual_screen=USUAL_SCREEN,
            gaze_unit="fraction",
            pupil_unit=pupil_unit,
        )


def _seconds(table: VendorTable) -> pd.Series:
    """Read each row's time, or else how far its fixation has got."""
    if "time_ms" not in table and "onset_ms" in table and "duration_ms" in table:
        return table.times("onset_ms") + table.times("duration_ms")
    table.require("time_ms", "the column TIME", "Export it again with that column.")
    return table.times()


def _valid_numbers(table: VendorTable, name: str, flag: str) -> pd.Series:
    """Read a column where its flag is not 0. Elsewhere, Gazepoint repeats the last good value."""
    return table.numbers(name).where(table.numbers(flag) != 0)


def _gaze(table: VendorTable) -> dict[str, pd.Series]:
    """Read the gaze: the best point of gaze or else the fixation's, and each eye's."""
    point = "bpog" if "bpogx" in table else "fpog"
    gaze = {}
    for axis in "xy":
        gaze[axis] = _valid_numbers(table, point + axis, f"{point}v")
        for eye in EYES:
            name = f"{axis}_{eye}"
            if name in table:
                gaze[name] = _valid_numbers(table, name, f"valid_{eye}")
    return gaze


def _pupils(table: VendorTable, unit: str) -> dict[str, pd.Series]:
    """Read each eye's pupil in this unit, "mm" or "px"."""
    pupils = {}
    for eye in EYES:
        if f"{unit}_{eye}" in table:
            sizes = _valid_numbers(table, f"{unit}_{eye}", f"{unit}_valid_{eye}")
            # LPUPILD and RPUPILD of older versions are in metres.
            pupils[f"pupil_{eye}"] = sizes * 1000 if sizes.max() < 0.1 else sizes
    return pupils


def _screen(file: ExportFile, table: VendorTable) -> tuple[int, int] | None:
    """Take the user's screen, or else the one that the saccades suggest. The export does not state it."""
    measured = _screen_from_saccades(table)
    if file.options.screen:
        if measured and not np.allclose(measured, file.options.screen, rtol=0.01):
            width, height = measured
            file.note("assumed", f"The screen is as given, though its saccades suggest {width}x{height}.")
        return file.options.screen
    if measured:
        width, height = measured
        file.note(
            "assumed",
            f"The screen has {width}x{height} pixels, going by the saccades' lengths. If not, give "
            f"{argument('Reading.screen')}.",
        )
    return measured


def _screen_from_saccades(table: VendorTable) -> tuple[int, int] | None:
    """Solve for both sides of the screen by least squares.

    SACCADE_MAG is the distance between two fixations in pixels, so its square is (dx width)² + (dy height)².
    """
    points = table.measurements(["fpogx", "fpogy", "step"])
    if points.shape[1] < 3:
        return None
    points = points[points["step"] > 0]
    saccades = points[["fpogx", "fpogy"]].diff().assign(step=points["step"]).dropna()
    squares = np.square(saccades.to_numpy())
    if len(squares) < _FEWEST_SACCADES or not np.isfinite(squares).all():
        return None
    squared_fractions = squares[:, :2]
    squared_lengths = squares[:, 2]
    squared_sides = np.linalg.lstsq(squared_fractions, squared_lengths)[0]
    if not (squared_sides > 0).all():
        return None
    fitted_lengths = np.sqrt(squared_fractions @ squared_sides)
    if not np.allclose(fitted_lengths, np.sqrt(squared_lengths), atol=1):
        return None
    return screen_size(*np.sqrt(squared_sides))
