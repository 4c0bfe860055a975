"""A recording's samples: with lost gaze missing, in pixels, in order, and with the eyes combined."""

import math

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.reading_options import EYES, SIGNALS
from gazeload.importing.readers.sample_rows import gaze_suffixes, positive_median, without_lost_marks
from gazeload.importing.recordings.read_recordings import ReadRecording, replace_tables
from gazeload_base.arrays import Floats, Ints, mean_of_known, starts_run
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some
from gazeload_features.signals.detection import LONGEST_INTERVAL_MS, Detection

_SMALLEST_PUPIL_MM = 1
_LARGEST_PUPIL_MM = 10
_UNIT_NAMES = {
    "px": "pixels",
    "fraction": "fractions of the screen",
    "deg": "degrees",
    "height": "fractions of the screen's height",
    "norm": "fractions of half the screen",
}
_CENTRED_UNITS = ("deg", "height", "norm")
# Where an origin lies, in fractions of the screen from its top left. Any other is the centre.
_CORNERS = {"top-left": (0, 0), "bottom-left": (0, 1)}
_WIDEST_FRACTION = 2
_WIDEST_DEGREES = 45
_MOST_NEGATIVE_SHARE = 0.3
_FEWEST_TO_JUDGE = 20
_SHORTEST_INTERVAL_MS = 0.2
_MOST_AT_ONE_TIME = 4
# One gaze seldom moves this far from a sample to the next.
_FURTHEST_STEP_PIXELS = 50
_FEWEST_CLASHES = 10


def clean_signals(recording: ReadRecording) -> None:
    """Blank any marks for lost gaze, and warn of a pupil that is missing or can't be in its stated unit."""
    export = recording.export
    file = recording.file
    # The reader of plain tables has done so already.
    if recording.format != PLAIN_TABLE:
        replace_tables(export, lambda table: without_lost_marks(file, table, export.origin))
    usual_pupil = _usual_pupil(export)
    if usual_pupil is None:
        unused = [] if export.trials is None else list(export.trials.filter(regex="(?i)pupil"))
        if unused:
            file.warn("pupil", f"Its gaze has no pupil size, although it has the column {some(unused)}.")
    elif export.pupil_unit == "mm" and not _SMALLEST_PUPIL_MM <= usual_pupil <= _LARGEST_PUPIL_MM:
        file.warn(
            "pupil",
            f"Its pupil is typically {usual_pupil:.3g}, which is not in mm. Its unit counts as unknown.",
        )
        export.pupil_unit = "unknown"


def _usual_pupil(export: Export) -> float | None:
    """Take the median of the first column that has any pupil size."""
    for table in export.tables():
        for _, sizes in table.filter(like="pupil").items():
            median = positive_median(sizes)
            if median is not None:
                return median
    return None


def to_pixels(recording: ReadRecording, detection: Detection) -> None:
    """Convert the recording's gaze, in place, to pixels from the screen's top left."""
    export = recording.export
    file = recording.file
    point_columns = [
        (table, [f"x{suffix}", f"y{suffix}"]) for table in export.tables() for suffix in gaze_suffixes(table)
    ]
    if not point_columns:
        return
    unit, origin = _unit_and_origin(recording, point_columns)
    if unit == "px" and origin == "top-left":
        return
    screen = recording.screen or export.usual_screen
    if screen is None:
        raise InputError(
            f"{file.name}: the gaze positions are {_UNIT_NAMES[unit]}, with the origin {origin}. "
            f"Give {argument('Reading.screen')}."
        )
    width, height = screen
    origin_in_pixels = np.multiply(screen, _CORNERS.get(origin, (0.5, 0.5)))
    directions = [1, -1] if origin in ("bottom-left", "centre") else [1, 1]
    for table, columns in point_columns:
        offsets = table[columns].to_numpy()
        if unit == "fraction":
            offsets = offsets * screen
        elif unit == "norm":
            offsets = offsets * screen / 2
        elif unit == "height":
            offsets = offsets * height
        elif unit == "deg":
            offsets = np.tan(np.radians(offsets)) * _distance_in_pixels(recording, detection, width)
        table[columns] = origin_in_pixels + offsets * directions
    text = f"Its places are {_UNIT_NAMES[unit]} with the origin {origin}, on a screen of {width}x{height}."
    if recording.is_on_usual_screen:
        text += f" That is the most common size. If it was another, give {argument('Reading.screen')}."
    file.note("assumed", text)


def _unit_and_origin(
    recording: ReadRecording, point_columns: list[tuple[pd.DataFrame, list[str]]]
) -> tuple[str, str]:
    """Take what the user or the reader states of the places. A plain table's are judged by their range."""
    file = recording.file
    unit = recording.export.gaze_unit
    origin = recording.export.origin
    if recording.format in (PLAIN_TABLE, "bids", "iohub"):
        unit = file.options.gaze_unit or unit
        origin = file.options.origin or origin
    if recording.format == PLAIN_TABLE:
        points = pd.DataFrame(np.vstack([table[columns].to_numpy() for table, columns in point_columns]))
        points = points.dropna()
        if len(points):
            unit = unit or _infer_unit(points, file.name)
        if origin is None and unit not in _CENTRED_UNITS and _are_often_negative(points):
            raise InputError(
                f"{file.name}: many gaze positions are negative, so their origin seems to be the screen's "
                f"centre. Give {argument('Reading.origin', 'centre')} if y rises upward, centre-down if it "
                f"does not, or else top-left, and {argument('Reading.screen')}."
            )
    default_origin = "centre" if unit in _CENTRED_UNITS else "top-left"
    return unit or "px", origin or default_origin


def _infer_unit(points: pd.DataFrame, name: str) -> str:
    """Tell fractions from pixels by how far the points reach, and refuse what seems to be degrees."""
    reach = points.abs().quantile(0.95).max()
    has_decimals = (points % 1 > 0).any(axis=None)
    if reach <= _WIDEST_FRACTION and has_decimals:
        return "fraction"
    are_fine = has_decimals and len(points) >= _FEWEST_TO_JUDGE
    if reach <= _WIDEST_DEGREES and (are_fine or _are_often_negative(points)):
        raise InputError(
            f"{name}: the gaze positions reach only {reach:g}, so their unit seems to be degrees. Give "
            f"{argument('Reading.gaze_unit', 'deg')} and the screen's size and distance, or else "
            f"{argument('Reading.gaze_unit', 'px')}."
        )
    return "px"


def _are_often_negative(points: pd.DataFrame) -> bool:
    return bool((points < 0).mean().max() > _MOST_NEGATIVE_SHARE)


def screen_geometry(export: Export, detection: Detection, width: int) -> tuple[float | None, float | None]:
    """Find the pixels per mm and the distance in mm of a screen of this width. The user's come first."""
    pixels_per_mm = width / detection.screen_mm if detection.screen_mm else export.pixels_per_mm
    return pixels_per_mm, detection.distance_mm or export.distance_mm


def _distance_in_pixels(recording: ReadRecording, detection: Detection, width: int) -> float:
    pixels_per_mm, distance_mm = screen_geometry(recording.export, detection, width)
    if not (pixels_per_mm and distance_mm and math.isfinite(pixels_per_mm * distance_mm)):
        raise InputError(
            f"{recording.file.name}: to turn degrees into pixels, give {argument('Detection.screen_mm')} and "
            f"{argument('Detection.distance_mm')}."
        )
    return pixels_per_mm * distance_mm


def tidy_samples(samples: pd.DataFrame, file: ExportFile) -> pd.DataFrame:
    """Sort the samples by trial and time, make their times distinct, and combine the eyes."""
    file.drop(samples.index[samples["time_ms"].isna()], "Samples without a time")
    samples = samples.dropna(subset="time_ms").drop(columns="event_id", errors="ignore")
    order = np.lexsort([samples["time_ms"], samples["trial"]])
    # Most recordings are in order, which spares a copy.
    if not (np.diff(order) == 1).all():
        samples = samples.iloc[order]
    _check_one_gaze(samples, order, file)
    _check_time_unit(samples, file)
    samples = samples.assign(time_ms=_distinct_times(samples, file))
    samples = _combine_eyes(samples, file)
    return samples.loc[:, samples.notna().any()]


def _check_one_gaze(samples: pd.DataFrame, order: Ints, file: ExportFile) -> None:
    """Refuse a trial in which two recordings share a clock. Sorted by time, its gaze leaps back and forth.

    `order` has the position that each of the sorted samples had in the file.
    """
    trials = samples["trial"].to_numpy()
    is_within_trial = (np.diff(trials) == 0) & (trials[1:] != NO_TRIAL)
    is_same_time = np.diff(samples["time_ms"]) == 0
    were_apart = np.abs(np.diff(order)) != 1
    is_suspect = is_within_trial & (is_same_time | were_apart)
    if is_suspect.sum() < _FEWEST_CLASHES:
        return
    steps = np.hypot(*np.diff(gaze_point(samples)))
    if np.isnan(steps).all():
        is_clash = is_same_time & were_apart
    else:
        is_suspect &= ~np.isnan(steps)
        is_clash = steps > _FURTHEST_STEP_PIXELS
    clashes = np.flatnonzero(is_suspect & is_clash)
    if len(clashes) >= max(_FEWEST_CLASHES, is_suspect.sum() / 2):
        raise InputError(
            f"{file.name}: at {samples['time_ms'].iloc[clashes[0]]:g} ms and {len(clashes) - 1:,} more "
            "times, one trial has two gazes, so several recordings share its clock. Name the columns that "
            f"tell them apart, with {argument('Reading.columns', {'participant': 'NAME', 'task': 'NAME'})}, "
            "or import each as a file of its own."
        )


def _check_time_unit(samples: pd.DataFrame, file: ExportFile) -> None:
    """Refuse samples that follow each other faster or slower than any tracker's."""
    is_within_trial = np.diff(samples["trial"]) == 0
    steps = np.diff(samples["time_ms"])[is_within_trial]
    if not (steps > 0).any():
        return
    interval = float(np.median(steps[steps > 0]))
    is_too_slow = interval > LONGEST_INTERVAL_MS and len(steps) >= _FEWEST_TO_JUDGE
    if interval < _SHORTEST_INTERVAL_MS or is_too_slow:
        likely_unit = "s" if interval < 1 else "us"
        raise InputError(
            f"{file.name}: samples are typically {interval:g} ms apart, so the unit of its times is wrong. "
            f"Give it, as in {argument('Reading.time_unit', likely_unit)}."
        )


def _distinct_times(samples: pd.DataFrame, file: ExportFile) -> Floats:
    """Spread the samples that share a timestamp over its millisecond, as trackers above 1000 Hz need."""
    times = samples["time_ms"].to_numpy().round(4)
    is_first = starts_run(times) | starts_run(samples["trial"].to_numpy())
    if is_first.all():
        return times
    run_starts = np.flatnonzero(is_first)
    run_lengths = np.diff(run_starts, append=len(times))
    usual_length = np.median(run_lengths)
    if usual_length > _MOST_AT_ONE_TIME:
        raise InputError(
            f"{file.name}: typically {usual_length:.0f} samples share one time. If they are of several "
            "trials, name the columns with "
            f"{argument('Reading.columns', {'participant': 'NAME', 'task': 'NAME'})}. Else export the times "
            "with all their digits."
        )
    what = "Samples that repeat a timestamp, and are spread evenly over its millisecond"
    file.count("assumed", what, int((~is_first).sum()))
    time_to_next_run = np.diff(times[run_starts], append=np.inf)
    room = np.where(time_to_next_run > 0, time_to_next_run, 1).clip(max=1)
    run = np.cumsum(is_first) - 1
    position_in_run = np.arange(len(times)) - run_starts[run]
    return times + position_in_run * (room / run_lengths)[run]


def _combine_eyes(samples: pd.DataFrame, file: ExportFile) -> pd.DataFrame:
    """Add an x, a y and a pupil of both eyes. An eye keeps its own column only if the other has one too."""
    samples = samples.reset_index(drop=True)
    pupils = samples.filter(like="pupil")
    samples[pupils.columns] = pupils.where(pupils > 0)
    if file.options.eye:
        samples = _keep_one_eye(samples, file, file.options.eye)
    combined = {signal: _combined_signal(samples, signal) for signal in SIGNALS}
    unpaired = []
    for signal in SIGNALS:
        columns = [f"{signal}_{eye}" for eye in EYES]
        if not all(column in samples for column in columns):
            unpaired += columns
    return samples.drop(columns=unpaired, errors="ignore").assign(**combined)


def _keep_one_eye(samples: pd.DataFrame, file: ExportFile, eye: str) -> pd.DataFrame:
    """Drop the other eye's columns, and the tracker's means of each signal that this eye has itself."""
    other_eye = "right" if eye == "left" else "left"
    other_columns = samples.filter(regex=f"_{other_eye}$").columns
    signals = [signal for signal in SIGNALS if f"{signal}_{eye}" in samples]
    if len(other_columns) and not signals:
        raise InputError(f"{file.name} has no samples of the {eye} eye. Leave out {argument('Reading.eye')}.")
    return samples.drop(columns=[*other_columns, *signals], errors="ignore")


def _combined_signal(samples: pd.DataFrame, signal: str) -> Floats:
    """Take the tracker's own value for both eyes, or else the mean of the eyes that have one."""
    eyes = [samples[f"{signal}_{eye}"].to_numpy() for eye in EYES if f"{signal}_{eye}" in samples]
    if not eyes:
        mean = np.full(len(samples), np.nan)
    elif len(eyes) == 1:
        mean = eyes[0]
    else:
        mean = mean_of_known(eyes)
    if signal not in samples:
        return mean
    return samples[signal].fillna(pd.Series(mean, samples.index)).to_numpy()


def gaze_point(samples: pd.DataFrame) -> Floats:
    """Combine the eyes into one gaze, with the shape (2, samples) for x and y."""
    return np.array([_combined_signal(samples, axis) for axis in "xy"])


def gaze_of_each_eye(samples: pd.DataFrame) -> list[Floats]:
    """List each eye's gaze where the two are known apart, or else the one gaze, shaped (2, samples)."""
    if all(f"_{eye}" in gaze_suffixes(samples) for eye in EYES):
        return [samples[[f"x_{eye}", f"y_{eye}"]].to_numpy().T for eye in EYES]
    return [gaze_point(samples)]
