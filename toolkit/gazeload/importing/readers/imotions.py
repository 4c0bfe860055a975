"""The sensor data export of iMotions."""

import math
import re
from collections.abc import Iterator

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, SIGNALS
from gazeload.importing.readers.sample_rows import (
    collapse_fixations,
    messages_of,
    positive_median,
    screen_size,
    split_recordings,
    trials_by_stimulus,
    with_onsets_and_durations,
    without_marked_gaze,
)
from gazeload.importing.readers.vendor_table import VendorTable, has_header, per_eye, read_vendor_table
from gazeload_base.errors import InputError

# Before version 8 the names lack `ET_`, and Timestamp is the time of day.
_SPELLINGS = {
    "participant": "respondent(name)? name",
    "task": "sourcestimuliname stimulusname",
    "time_ms": "timesignal timestamp",
    "slide_event": "slideevent",
    "slide_type": "slidetype stimtype",
    "source": "eventsource",
    "message": "markername postmarker livemarker",
    "event_id": "(itrace)?event(id|time)",
    "fixation": "fixationindex fixationseq",
    "onset_ms": "fixationstart",
    "end_ms": "fixationend",
    "duration_ms": "fixationduration",
    "distance": "(et)?distanceleft",
    **{axis: f"gaze{axis}" for axis in "xy"},
    **{f"fixation_{axis}": f"fixation{axis}" for axis in "xy"},
    **per_eye({"x": "(et)?gazeEYEx", "y": "(et)?gazeEYEy", "pupil": "(et)?pupilEYE"}),
}
_LOST = -1
_MM_PER_INCH = 25.4
_SAME_CLOCK_MS = 250


def _is_imotions(file: ExportFile) -> object:
    return (
        re.search(r'(?im)^"?#(DATA|Respondent Name)\b', file.head)
        or has_header(file, "timestamp", "et(gaze|pupil)(left|right)x?")
        or has_header(file, "timestamp", "gazeleftx", "(fixationseq|stimulusname)")
    )


@reader("imotions", recognises=_is_imotions)
def read_imotions(file: ExportFile) -> Iterator[Export]:
    """Read the eye tracker's rows from among those of all sensors."""
    table = _open(file)
    is_other_sensor = _is_other_sensor(table)
    is_timed = ~is_other_sensor | table.numbers("time_ms").notna()
    file.pass_over((~is_timed).sum(), "Rows of other sensors without a time")
    table = table.only(is_timed)
    is_other_sensor = is_other_sensor[is_timed]

    signals = [name for name in (*SIGNALS, *EYE_SIGNALS) if name in table]
    if not signals and "fixation" not in table:
        raise InputError(f"{file.name} has no eye tracker's columns, such as ET_GazeLeftx. Export them too.")
    rows = without_marked_gaze(table.measurements(signals), _LOST).assign(time_ms=table.times())
    if "event_id" in table:
        rows["event_id"] = table.text("event_id")
    stated = with_onsets_and_durations(table.measurements(["onset_ms", "duration_ms", "end_ms"]))
    stated = stated.assign(x=table.numbers("fixation_x"), y=table.numbers("fixation_y"))
    ids = table.numbers("fixation" if "fixation" in table else "onset_ms")
    ids = ids.where((ids >= 0) & ~is_other_sensor)
    stimuli = _stimuli(table)
    screen, pixels_per_mm, distance_mm = _geometry(file)

    is_filled = pd.concat([table.text(name).notna() for name in signals or ["fixation"]], axis=1)
    is_sample = is_filled.any(axis=1) & ~is_other_sensor
    file.pass_over((~is_sample).sum(), "Rows of events or other sensors")
    slide_events = (table.text("slide_event") + " " + stimuli.fillna("")).str.strip()
    for participant, part in split_recordings(table, rows):
        trial, trials = trials_by_stimulus(stimuli[part.index])
        part = part.assign(trial=trial)
        fixation_rows = stated.loc[part.index].join(part[["time_ms", "trial"]])
        yield Export(
            participant=participant or _respondent(file),
            samples=part[is_sample[part.index]] if signals else None,
            fixations=_fixations(fixation_rows, ids[part.index]),
            trials=trials,
            messages=messages_of(part["time_ms"], table.text("message").fillna(slide_events)),
            screen=screen,
            pixels_per_mm=pixels_per_mm,
            distance_mm=positive_median(table.numbers("distance")[part.index]) or distance_mm,
            pupil_unit="mm",
        )


def _open(file: ExportFile) -> VendorTable:
    """Parse the table below #DATA. The rows above it repeat the channels' names, as a header would."""
    marker = re.search(r'(?im)^"?#DATA\b', file.head)
    preamble_rows = len(file.head[: marker.end()].splitlines()) if marker else 0
    table = read_vendor_table(file, _SPELLINGS, skip_rows=preamble_rows)
    if "time_ms" not in table:
        raise NoRecordingError(
            f"{file.name} lacks the column Timestamp, so it is no sensor data. Export those."
        )
    return table


def _is_other_sensor(table: VendorTable) -> pd.Series:
    """Tell the rows that name another sensor, in which older exports repeat the tracker's last values."""
    sources = table.text("source")
    is_tracker = sources.str.contains(r"(?i)\bET\b|eye")
    return is_tracker.any() & sources.str.contains("[A-Za-z]") & ~is_tracker


def _respondent(file: ExportFile) -> str | None:
    match = re.search(r'(?im)^"?#Respondent Name"?[ :]*[,;\t] *(?:"([^"]*)"|([^,;\t\r\n]*))', file.head)
    if not match:
        return None
    quoted, bare = match.groups()
    return (quoted or bare or "").strip() or None


def _stimuli(table: VendorTable) -> pd.Series:
    """Find each row's stimulus, which some exports name only in the rows of its slide events."""
    names = table.text("task")
    events = table.text("slide_event").str.casefold().where(names.notna())
    is_after_end = events.shift().isin(["endslide"]) & names.isna()
    # The blank slide before a stimulus has that stimulus's name.
    slide_types = table.text("slide_type").where(names.notna()).ffill()
    is_blank_slide = slide_types.str.contains("(?i)interslide")
    stimuli = names.mask(is_after_end, "").ffill().mask(is_blank_slide, "")

    # A slide begins before its picture has loaded, and may go on after it.
    slides = ((events == "startslide") | (stimuli != stimuli.shift())).cumsum()
    rows = stimuli.index.to_series()
    first_shown = rows.where(events == "startmedia").groupby(slides).transform("min")
    last_shown = rows.where(events == "endmedia").groupby(slides).transform("max")
    return stimuli.mask((rows < first_shown) | (rows > last_shown), "")


def _geometry(file: ExportFile) -> tuple[tuple[int, int] | None, float | None, float | None]:
    """Read the screen, its pixels per mm and its distance in mm from the settings of the fixation filter."""
    pattern = r"\b(screenResolution\w+|screenDistance|monitorSize)=([1-9][0-9]*(?:\.[0-9]+)?)"
    settings = dict(re.findall(pattern, file.head))
    screen = screen_size(settings.get("screenResolutionWidth"), settings.get("screenResolutionHeight"))
    pixels_per_mm = None
    if screen and "monitorSize" in settings:
        width, height = screen
        diagonal_mm = _MM_PER_INCH * float(settings["monitorSize"])
        pixels_per_mm = math.hypot(width, height) / diagonal_mm
        file.note("read", f"The screen is {width}x{height} and {width / pixels_per_mm:.0f} mm wide.")
    distance_mm = 10 * float(settings["screenDistance"]) if "screenDistance" in settings else None
    return screen, pixels_per_mm, distance_mm


def _fixations(rows: pd.DataFrame, ids: pd.Series) -> pd.DataFrame | None:
    """Collect the vendor's fixations, on the clock of the samples."""
    if ids.isna().all():
        return None
    fixations = collapse_fixations(rows, ids)
    stated_onsets = fixations["onset_ms"]
    first_samples = collapse_fixations(rows[["time_ms", "trial"]], ids)["onset_ms"]
    # Older versions count a fixation's start from its stimulus, not from the recording.
    usual_gap = (stated_onsets - first_samples).abs().groupby(fixations["trial"]).transform("median")
    return fixations.assign(onset_ms=stated_onsets.where(usual_gap <= _SAME_CLOCK_MS, first_samples))
