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
    recordings,
    screen_size,
    showings,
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
    # The rows that describe the channels repeat their names, so they could pass for the header.
    marker = re.search(r'(?im)^"?#DATA\b', file.head)
    skipped = len(file.head[: marker.end()].splitlines()) if marker else 0
    table = read_vendor_table(file, _SPELLINGS, skip_rows=skipped)
    if "time_ms" not in table:
        raise NoRecordingError(
            f"{file.name} lacks the column Timestamp, so it is no sensor data. Export those."
        )
    # Older exports repeat the tracker's last values in other sensors' rows, whose TimeSignal may be empty.
    sources = table.text("source")
    is_tracker = sources.str.contains(r"(?i)\bET\b|eye")
    is_other = is_tracker.any() & sources.str.contains("[A-Za-z]") & ~is_tracker
    is_timed = ~is_other | table.numbers("time_ms").notna()
    file.pass_over((~is_timed).sum(), "Rows of other sensors without a time")
    table = table.only(is_timed)
    signals = [name for name in (*SIGNALS, *EYE_SIGNALS) if name in table]
    if not signals and "fixation" not in table:
        raise InputError(f"{file.name} has no eye tracker's columns, such as ET_GazeLeftx. Export them too.")
    rows = without_marked_gaze(table.measurements(signals), _LOST).assign(time_ms=table.times())
    stated = table.measurements(["onset_ms", "duration_ms"])
    stated = stated.assign(x=table.numbers("fixation_x"), y=table.numbers("fixation_y"))
    ids = table.numbers("fixation").where(lambda ids: (ids >= 0) & ~is_other[ids.index])
    stimuli, (screen, density, distance) = _stimuli(table), _geometry(file)
    is_sample = pd.concat([table.text(name).notna() for name in signals or ["fixation"]], axis=1).any(axis=1)
    is_sample &= ~is_other[is_sample.index]
    file.pass_over((~is_sample).sum(), "Rows of events or other sensors")
    if "event_id" in table:
        rows["event_id"] = table.text("event_id")
    slides = (table.text("slide_event") + " " + stimuli.fillna("")).str.strip()
    for participant, part in recordings(table, rows):
        trial, trials = showings(stimuli[part.index])
        part = part.assign(trial=trial)
        samples = part[is_sample[part.index]]
        yield Export(
            participant=participant or _respondent(file),
            samples=samples if signals else None,
            fixations=_fixations(stated.loc[part.index].join(part[["time_ms", "trial"]]), ids),
            trials=trials,
            messages=messages_of(part["time_ms"], table.text("message").fillna(slides)),
            screen=screen,
            pixels_per_mm=density,
            distance_mm=positive_median(table.numbers("distance")[part.index]) or distance,
            pupil_unit="mm",
        )


def _respondent(file: ExportFile) -> str | None:
    found = re.search(r'(?im)^"?#Respondent Name"?[ :]*[,;\t] *(?:"([^"]*)"|([^,;\t\r\n]*))', file.head)
    return (found[1] or found[2] or "").strip() or None if found else None


def _stimuli(table: VendorTable) -> pd.Series:
    """Some exports name the stimulus only in the rows of its slide events."""
    names, events = table.text("task"), table.text("slide_event").str.casefold()
    after_its_end = events.where(names.notna()).shift().isin(["endslide"]) & names.isna()
    # The blank slide before a stimulus has that stimulus's name.
    slides = table.text("slide_type").where(names.notna()).ffill()
    return names.mask(after_its_end, "").ffill().mask(slides.str.contains("(?i)interslide"), "")


def _geometry(file: ExportFile) -> tuple[tuple[int, int] | None, float | None, float | None]:
    """The screen, its pixels a millimetre and its distance, from the settings of the fixation filter."""
    stated = dict(
        re.findall(
            r"\b(screenResolution\w+|screenDistance|monitorSize)=([1-9][0-9]*(?:\.[0-9]+)?)", file.head
        )
    )
    screen = screen_size(stated.get("screenResolutionWidth"), stated.get("screenResolutionHeight"))
    density = None
    if screen and "monitorSize" in stated:
        density = math.hypot(*screen) / (_MM_PER_INCH * float(stated["monitorSize"]))
        file.note("read", f"The screen is {screen[0]}x{screen[1]} and {screen[0] / density:.0f} mm wide.")
    return screen, density, 10 * float(stated["screenDistance"]) if "screenDistance" in stated else None


def _fixations(rows: pd.DataFrame, ids: pd.Series) -> pd.DataFrame | None:
    if ids[rows.index].isna().all():
        return None
    fixations = collapse_fixations(rows, ids[rows.index])
    first_rows = collapse_fixations(rows[["time_ms", "trial"]], ids[rows.index])["onset_ms"]
    # Older versions count a fixation's start from its stimulus, not from the recording.
    apart = (fixations["onset_ms"] - first_rows).abs().groupby(fixations["trial"]).transform("median")
    return fixations.assign(onset_ms=fixations["onset_ms"].where(apart <= _SAME_CLOCK_MS, first_rows))
