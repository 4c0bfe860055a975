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
    recordings,
    screen_size,
    showings,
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
_FEWEST_STEPS = 4


@reader("gazepoint", recognises=lambda file: has_header(file, "[fb]pogx", "[fb]pogy"))
def read_gazepoint(file: ExportFile) -> Iterator[Export]:
    table = read_vendor_table(file, _SPELLINGS)
    if "time_ms" in table or not ("onset_ms" in table and "duration_ms" in table):
        table.require("time_ms", "the column TIME", "Export it again with that column.")
        seconds = table.times()
    else:
        seconds = table.times("onset_ms") + table.times("duration_ms")
    known = _screen(file, table)
    screen = known or USUAL_SCREEN
    unit = "mm" if any(f"mm_{eye}" in table for eye in EYES) else "px"
    rows = pd.DataFrame({"time_ms": 1000 * seconds, **_gaze(table, screen), **_pupils(table, unit)})
    ids = _valid(table, "fixation", "fpogv")
    stated = (1000 * table.measurements(["onset_ms", "duration_ms"])).assign(
        x=table.numbers("fpogx") * screen[0], y=table.numbers("fpogy") * screen[1]
    )
    for participant, part in recordings(table, rows):
        trial, trials = showings(table.text("task")[part.index])
        part = part.assign(trial=trial)
        # Ids and times start again with each stimulus.
        own_ids = (ids[part.index].astype("str") + "/" + trial.astype("str")).where(ids.notna())
        fixations = collapse_fixations(stated.loc[part.index].join(part[["time_ms", "trial"]]), own_ids)
        has_samples = len(fixations) < len(part)
        if not has_samples:
            fixations["pupil"] = part.filter(like="pupil").mean(axis=1).to_numpy()
        texts = table.text("message")[part.index]
        started = re.search(r"\(.+\)", table.headers.get("time_ms", ""))
        yield Export(
            participant=participant,
            samples=part if has_samples else None,
            fixations=fixations if len(fixations) else None,
            trials=trials,
            messages=messages_of(part["time_ms"], texts.where(texts != texts.shift())),
            recording=f"Gazepoint {started[0]} {participant}" if started else None,
            screen=known,
            usual_screen=USUAL_SCREEN,
            pupil_unit=unit,
        )


def _valid(table: VendorTable, name: str, flag: str) -> pd.Series:
    """Gazepoint repeats the last good value where it has none, so only the flag tells."""
    return table.numbers(name).where(table.numbers(flag) != 0)


def _gaze(table: VendorTable, screen: tuple[int, int]) -> dict[str, pd.Series]:
    point = "bpog" if "bpogx" in table else "fpog"
    gaze = {}
    for axis, size in zip("xy", screen, strict=True):
        gaze[axis] = _valid(table, point + axis, f"{point}v") * size
        for eye in EYES:
            if f"{axis}_{eye}" in table:
                gaze[f"{axis}_{eye}"] = _valid(table, f"{axis}_{eye}", f"valid_{eye}") * size
    return gaze


def _pupils(table: VendorTable, unit: str) -> dict[str, pd.Series]:
    sizes = {
        eye: _valid(table, f"{unit}_{eye}", f"{unit}_valid_{eye}") for eye in EYES if f"{unit}_{eye}" in table
    }
    # LPUPILD and RPUPILD of older versions are in metres.
    return {f"pupil_{eye}": size * (1000 if size.max() < 0.1 else 1) for eye, size in sizes.items()}


def _screen(file: ExportFile, table: VendorTable) -> tuple[int, int] | None:
    """Positions are fractions of the screen, whose size the export does not state."""
    measured = _screen_from_saccades(table)
    if file.options.screen:
        if measured and not np.allclose(measured, file.options.screen, rtol=0.01):
            file.note(
                "assumed", "The screen is as given, though its saccades suggest {}x{}.".format(*measured)
            )
        return file.options.screen
    screen = measured or USUAL_SCREEN
    basis = "going by the saccades' lengths" if measured else "the most common size"
    file.note(
        "assumed",
        f"The screen has {screen[0]}x{screen[1]} pixels, {basis}. If not, give {argument('Reading.screen')}.",
    )
    return measured


def _screen_from_saccades(table: VendorTable) -> tuple[int, int] | None:
    """SACCADE_MAG is the distance between two fixations in pixels, so Pythagoras gives both sides."""
    points = table.measurements(["fpogx", "fpogy", "step"])
    if points.shape[1] < 3:
        return None
    points = points[points["step"] > 0]
    squares = np.square(points[["fpogx", "fpogy"]].diff().assign(step=points["step"]).dropna().to_numpy())
    if len(squares) < _FEWEST_STEPS or not np.isfinite(squares).all():
        return None
    sides = np.linalg.lstsq(squares[:, :2], squares[:, 2])[0]
    fits = (sides > 0).all() and np.allclose(np.sqrt(squares[:, :2] @ sides), np.sqrt(squares[:, 2]), atol=1)
    return screen_size(*np.sqrt(sides)) if fits else None
