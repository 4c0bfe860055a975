"""A recording's gaze as pixels from the screen's top left, whatever unit and origin it came in."""

import math

import numpy as np
import pandas as pd

from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.reading_options import EYE_SUFFIXES
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload_base.errors import InputError, argument
from gazeload_features.signals.detection import Detection

_WIDEST_FRACTION, _WIDEST_DEGREES, _MOST_NEGATIVE, _FEWEST_TO_JUDGE = 2, 45, 0.3, 20


def to_pixels(recording: ReadRecording, detection: Detection) -> None:
    export, options, name = recording.export, recording.file.options, recording.file.name
    is_told = recording.format in (PLAIN_TABLE, "bids")
    unit, origin = (
        (is_told and options.gaze_unit) or export.gaze_unit,
        (is_told and options.origin) or export.origin,
    )
    pairs = [
        (table, [f"x{end}", f"y{end}"])
        for table in export.tables()
        for end in EYE_SUFFIXES
        if f"x{end}" in table and f"y{end}" in table
    ]
    if not pairs:
        return
    if recording.format == PLAIN_TABLE and len(points := _known_points(pairs)):
        unit = unit or _unit_of(points, name)
        if origin is None and unit != "deg" and (points < 0).mean().max() > _MOST_NEGATIVE:
            raise InputError(
                f"{name}: many gaze positions are negative, so their origin seems to be the screen's centre. "
                f"Give {argument('Reading.origin', 'centre')} if y rises upward, centre-down if it does not, "
                f"or else top-left, and {argument('Reading.screen')}."
            )
    unit, origin = unit or "px", origin or ("centre" if unit == "deg" else "top-left")
    if (unit, origin) == ("px", "top-left"):
        return
    said = {"px": "pixels", "fraction": "fractions of the screen", "deg": "degrees"}[unit]
    if (screen := options.screen or export.screen or export.usual_screen) is None:
        raise InputError(
            f"{name}: the gaze positions are {said}, with the origin {origin}. "
            f"Give {argument('Reading.screen')}."
        )
    start = np.multiply(screen, {"top-left": (0, 0), "bottom-left": (0, 1)}.get(origin, (0.5, 0.5)))
    directions = [1, -1 if origin in ("bottom-left", "centre") else 1]
    scale = (
        screen
        if unit == "fraction"
        else _distance_in_pixels(recording, detection, screen[0])
        if unit == "deg"
        else 1
    )
    for table, names in pairs:
        places = np.tan(np.radians(table[names].to_numpy())) if unit == "deg" else table[names].to_numpy()
        table[names] = start + places * scale * directions
    recording.file.note(
        "assumed", f"Its places are {said} with the origin {origin}, on a screen of {screen[0]}x{screen[1]}."
    )


def _known_points(pairs: list[tuple[pd.DataFrame, list[str]]]) -> pd.DataFrame:
    return pd.DataFrame(np.vstack([table[names].to_numpy() for table, names in pairs])).dropna()


def _unit_of(points: pd.DataFrame, name: str) -> str:
    reach = points.abs().quantile(0.95).max()
    if reach <= _WIDEST_FRACTION and (points % 1 > 0).any(axis=None):
        return "fraction"
    is_fine = len(points) >= _FEWEST_TO_JUDGE and (points % 1 > 0).any(axis=None)
    if reach <= _WIDEST_DEGREES and (is_fine or (points < 0).mean().max() > _MOST_NEGATIVE):
        raise InputError(
            f"{name}: the gaze positions reach only {reach:g}, so their unit seems to be degrees. Give "
            f"{argument('Reading.gaze_unit', 'deg')} and the screen's size and distance, or else "
            f"{argument('Reading.gaze_unit', 'px')}."
        )
    return "px"


def _distance_in_pixels(recording: ReadRecording, detection: Detection, width: int) -> float:
    density = width / detection.screen_mm if detection.screen_mm else recording.export.pixels_per_mm
    distance = detection.distance_mm or recording.export.distance_mm
    if not (density and distance and math.isfinite(density * distance)):
        raise InputError(
            f"{recording.file.name}: to turn degrees into pixels, give {argument('Detection.screen_mm')} and "
            f"{argument('Detection.distance_mm')}."
        )
    return density * distance
