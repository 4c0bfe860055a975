"""A recording's samples in pixels, in order, on distinct times, and with its eyes combined."""

import math

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.reading_options import EYE_SUFFIXES, EYES, SIGNALS
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload_base.arrays import Floats, mean_of_known, starts_run
from gazeload_base.errors import InputError, argument
from gazeload_features.signals.detection import LONGEST_INTERVAL_MS, Detection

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


_SHORTEST_INTERVAL_MS = 0.2

_FEWEST_TO_JUDGE_SLOW = 20

_MOST_AT_ONE_TIME = 4


def tidy_samples(samples: pd.DataFrame, file: ExportFile) -> pd.DataFrame:
    file.drop(samples.index[samples["time_ms"].isna()], "Samples without a time")
    samples = samples.dropna(subset="time_ms").drop(columns="event_id", errors="ignore")
    order = np.lexsort([samples["time_ms"], samples["trial"]])
    samples = samples if (np.diff(order) == 1).all() else samples.iloc[order]
    _check_unit(samples, file)
    samples = _with_one_gaze(samples.assign(time_ms=_distinct_times(samples, file)), file)
    return samples.loc[:, samples.notna().any()]


def gaze_point(samples: pd.DataFrame) -> Floats:
    """A row of x and one of y."""
    return np.array([_combined(samples, axis) for axis in "xy"])


def each_eye(samples: pd.DataFrame) -> list[Floats]:
    """The gaze point of each eye, where the two are known apart."""
    both = [[f"{axis}_{eye}" for axis in "xy"] for eye in EYES]
    if all(name in samples for names in both for name in names):
        return [samples[names].to_numpy().T for names in both]
    return [gaze_point(samples)]


def _combined(samples: pd.DataFrame, signal: str) -> Floats:
    eyes = [samples[f"{signal}_{eye}"].to_numpy() for eye in EYES if f"{signal}_{eye}" in samples]
    of_eyes = eyes[0] if len(eyes) == 1 else mean_of_known(eyes) if eyes else np.full(len(samples), np.nan)
    return (
        samples[signal].fillna(pd.Series(of_eyes, samples.index)).to_numpy() if signal in samples else of_eyes
    )


def _with_one_gaze(samples: pd.DataFrame, file: ExportFile) -> pd.DataFrame:
    samples = samples.reset_index(drop=True)
    pupils = samples.filter(like="pupil")
    samples[pupils.columns] = pupils.where(pupils > 0)
    if eye := file.options.eye:
        own = [signal for signal in SIGNALS if f"{signal}_{eye}" in samples]
        others = samples.filter(regex=f"_{EYES[EYES.index(eye) - 1]}$").columns
        if len(others) and not own:
            raise InputError(
                f"{file.name} has no samples of the {eye} eye. Leave out {argument('Reading.eye')}."
            )
        samples = samples.drop(columns=[*others, *own], errors="ignore")
    combined = {signal: _combined(samples, signal) for signal in SIGNALS}
    lone = [
        f"{signal}_{eye}"
        for signal in SIGNALS
        for eye in EYES
        if not all(f"{signal}_{one}" in samples for one in EYES)
    ]
    return samples.drop(columns=lone, errors="ignore").assign(**combined)


def _check_unit(samples: pd.DataFrame, file: ExportFile) -> None:
    steps = np.diff(samples["time_ms"])[np.diff(samples["trial"]) == 0]
    if not (steps > 0).any():
        return
    usual = float(np.median(steps[steps > 0]))
    if usual < _SHORTEST_INTERVAL_MS or (usual > LONGEST_INTERVAL_MS and len(steps) >= _FEWEST_TO_JUDGE_SLOW):
        raise InputError(
            f"{file.name}: samples are typically {usual:g} ms apart, so the unit of its times is wrong. "
            f"Give it, as in {argument('Reading.time_unit', 's' if usual < 1 else 'us')}."
        )


def _distinct_times(samples: pd.DataFrame, file: ExportFile) -> Floats:
    """Above 1000 Hz, timestamps in whole milliseconds repeat."""
    times = samples["time_ms"].to_numpy().round(4)
    is_first = starts_run(times) | starts_run(samples["trial"].to_numpy())
    if is_first.all():
        return times
    starts, run = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    counts = np.diff(starts, append=len(times))
    if np.median(counts) > _MOST_AT_ONE_TIME:
        raise InputError(
            f"{file.name}: typically {np.median(counts):.0f} samples share one time. If they are of several "
            "trials, name the columns with "
            f"{argument('Reading.columns', {'participant': 'NAME', 'task': 'NAME'})}. Else export the times "
            "with all their digits."
        )
    ahead = np.diff(times[starts], append=np.inf)
    room = np.where(ahead > 0, ahead, 1).clip(max=1)
    what = "Samples that repeat a timestamp, and are spread evenly over its millisecond"
    file.count("assumed", what, int((~is_first).sum()))
    return times + (np.arange(len(times)) - starts[run]) * (room / counts)[run]
