"""Tobii's exports: those of Pro Lab and Studio, and the gaze data that programs save from the Pro SDK."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, time_column
from gazeload.importing.readers.hdf5_files import is_hdf5, opened_hdf5, pandas_frame
from gazeload.importing.readers.message_variables import trials_of_messages
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, EYES, MS_PER_UNIT, SIGNALS, USUAL_SCREEN
from gazeload.importing.readers.sample_rows import (
    collapse_fixations,
    messages_of,
    number_runs,
    positive_median,
    sampling_interval,
    screen_in_head,
    screen_size,
    spans_between,
    split_points,
    split_recordings,
    text_in_head,
    trial_at,
    trial_variables,
    trials_by_stimulus,
    with_variables,
    without_lost_eyes,
)
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    frame_as_vendor_table,
    has_header,
    per_eye,
    read_vendor_table,
    squashed,
)
from gazeload.io.raw_table import RawTable
from gazeload_features.core.levels import TRIAL_KEYS

_SCREEN = "(dacspx|adcspx|rcspx|px)?"
_MM = "(dacs|adcs|rcs)mm"
_UNIT = "(ms|us)?"
# A fixation's place within the stimulus, and the stimulus's corner on the screen.
_MEDIA_SPELLINGS = {
    **{f"mapped_{axis}": f"fixationpoint{axis}mcspx mappedfixationpoint{axis}" for axis in "xy"},
    **{f"corner_{axis}": f"(presented)?mediapos(ition)?{axis}{_SCREEN}" for axis in "xy"},
}
_SPELLINGS = {
    "participant": "participantname",
    "recording": "recordingname",
    "task": "presentedstimulusname presentedmedianame medianame stimuliname",
    "time_ms": f"recordingtimestamp{_UNIT} timestamp",
    "sensor": "sensor",
    "event": "event studioevent",
    "event_value": "eventvalue studioeventdata descriptor",
    "external_event": "externalevent",
    "movement": "eyemovementtype gazeeventtype",
    "fixation": "eyemovementtypeindex fixationindex",
    "duration_ms": f"gazeeventduration{_UNIT} eyemovementeventduration{_UNIT} fixationduration",
    **{axis: f"gazepoint{axis}{_SCREEN} gazepoint{axis}mcspx" for axis in "xy"},
    **{f"fraction_{axis}": f"gazepoint{axis}mcsnorm fixationpoint{axis}mcsnorm" for axis in "xy"},
    **{f"fixation_{axis}": f"fixationpoint{axis}{_SCREEN}" for axis in "xy"},
    **_MEDIA_SPELLINGS,
    **{f"mapped_gaze_{axis}": f"gazepoint{axis}mcspx mappedgazedatapoint{axis}" for axis in "xy"},
    **per_eye({axis: f"gazepoint(EYE{axis}|{axis}EYE){_SCREEN}" for axis in "xy"}),
    **per_eye({"pupil": "pupil(diameter|size)?EYE(mm)?", "validity": "validityEYE"}),
    "pygaze_mark": "pupilvalidity(left|right)",
    "x_mm": f"gazepointleftx{_MM}",
    "distance": f"distanceleft eyepos(ition)?leftz{_MM}",
    "width": "recordingresolutionwidth(px)?",
    "height": "recordingresolutionheight(px)?",
    "resolution": "recordingresolution",
}

_SDK_POINT = "EYEgazepointondisplayarea"
_SDK_SPELLINGS = {
    "participant": "participant",
    "task": "task stimulus",
    "message": "message msg event",
    "time_ms": "systemtimestamp devicetimestamp",
    **per_eye(
        {
            "point": _SDK_POINT,
            "x": f"{_SDK_POINT}(x|0)",
            "y": f"{_SDK_POINT}(y|1)",
            "pupil": "EYEpupildiameter",
        }
    ),
    **per_eye({"validity": "EYEgazepointvalid(ity)?", "pupil_validity": "EYEpupilvalid(ity)?"}),
}

_LIST_SPELLINGS = {
    "task": "stimuliname medianame",
    "onset_ms": "timestamp",
    "duration_ms": "fixationduration",
    **{f"fixation_{axis}": f"fixationpoint{axis}" for axis in "xy"},
    **_MEDIA_SPELLINGS,
}

# The slowest tracker takes 33 ms a sample, and the fastest 833 microseconds.
_SHORTEST_INTERVAL_US = 250
_WORST_USABLE_VALIDITY = 1
# Fixations that typically lie further from their samples were mapped onto an enlarged or scrolled stimulus.
_FURTHEST_FIXATION_PIXELS = 30
_PYGAZE_TRIAL_START = re.compile("^start_trial")
_PYGAZE_TRIAL_END = re.compile("^stop_trial")


def _is_tobii(file: ExportFile) -> bool:
    if has_header(file, f"recordingtimestamp{_UNIT}"):
        return True
    return has_header(file, "gazepointx(left|right)", "validity(left|right)")


@reader("tobii", recognises=_is_tobii)
def read_tobii(file: ExportFile) -> Iterator[Export]:
    """Read an export of Pro Lab or Studio, which has a row for each sample and for each event."""
    is_pygaze = has_header(file, _SPELLINGS["pygaze_mark"]) or re.search(r"(?m)^pygaze \w+ report", file.head)
    table = (
        _open_pygaze_log(file) if is_pygaze else read_vendor_table(file, _SPELLINGS, _participant_variables)
    )
    table.require("time_ms", "the column 'Recording timestamp'", "Export it again with that column.")
    # Without pixels, there may be fractions of the stimulus, which is then taken to fill the screen.
    has_pixels = any(name in table for name in ("x", "x_left", "x_right", "fixation_x", "mapped_x"))
    is_fractional = not has_pixels and "fraction_x" in table and "fraction_y" in table
    if is_fractional:
        fractions = {axis: table.headers[f"fraction_{axis}"] for axis in "xy"}
        table = replace(table, headers=table.headers | fractions)

    rows = table.measurements([*SIGNALS, *EYE_SIGNALS]).assign(time_ms=table.times())
    rows = without_lost_eyes(rows, {eye: _is_lost(table, eye) for eye in EYES})
    events = table.text("event") + " " + table.text("event_value").fillna("")
    events = events.str.strip().fillna(table.text("external_event"))
    is_sample = _is_sample(table, rows, events)
    file.pass_over((~is_sample).sum(), "Rows of events or other sensors")
    rows["time_ms"] *= _ms_per_unit(file, table, rows.loc[is_sample, "time_ms"])

    stimuli = table.text("task")
    stated = _stated_fixations(table, rows)
    screens = _screens(table)
    x_mm = table.numbers("x_mm")
    for participant, part in split_recordings(table, rows):
        samples = part[is_sample[part.index]]
        trial, trials = trials_by_stimulus(stimuli[samples.index])
        samples = samples.assign(trial=trial)
        export = Export(
            participant=participant or text_in_head(file, r"(?im)^Participant:[ \t;,]*([^\t;,\r\n]+)"),
            samples=samples,
            fixations=_fixations(file, samples, stated.loc[samples.index]),
            trials=with_variables(trials, trial_variables(table, trial)),
            messages=messages_of(part["time_ms"], events),
            screen=screen_size(*screens.loc[part.index[0]]),
            pixels_per_mm=_pixels_per_mm(x_mm[samples.index], samples.get("x_left")),
            distance_mm=positive_median(table.numbers("distance")[samples.index]),
            pupil_unit="mm",
            gaze_unit="fraction" if is_fractional else None,
        )
        yield _with_pygaze_messages(file, export) if is_pygaze else export


def _open_pygaze_log(file: ExportFile) -> VendorTable:
    """Parse PyGaze's log, in which the participant and the task are variables, and reports have no time."""
    columns = {ours: theirs for ours, theirs in file.options.columns.items() if ours not in TRIAL_KEYS}
    table = read_vendor_table(replace(file, options=replace(file.options, columns=columns)), _SPELLINGS)
    is_report = table.text("time_ms").str.match("[A-Za-z]")
    file.pass_over(is_report.sum(), "Rows of PyGaze's reports")
    return table.only(~is_report)


def _with_pygaze_messages(file: ExportFile, export: Export) -> Export:
    """Add the trials and the variables that PyGaze's messages give, and the screen in its reports."""
    assert export.messages is not None
    spans = spans_between(export.messages, _PYGAZE_TRIAL_START, _PYGAZE_TRIAL_END)
    if spans.empty:
        spans = pd.DataFrame({"start_ms": [-math.inf], "end_ms": math.inf, "task": None})
    participant, trials = trials_of_messages(file, export.messages, spans)
    for table in export.tables():
        table["trial"] = trial_at(spans, table[time_column(table)])
    screen = screen_in_head(file, r"display resolution: *(\d+)x(\d+)")
    width_cm = float(text_in_head(file, r"display size in cm: *(\d+\.?\d*)") or 0)
    distance_cm = float(text_in_head(file, r"participant and display: *(\d+\.?\d*)") or 0)
    return replace(
        export,
        participant=participant,
        trials=trials,
        screen=screen,
        pixels_per_mm=screen[0] / (10 * width_cm) if screen and width_cm else None,
        distance_mm=10 * distance_cm or None,
    )


def _participant_variables(headers: list[str]) -> list[str]:
    """Pick the headers between the participant's name and the recording's, where both programs put them."""
    names = [squashed(header) for header in headers]
    if "participantname" not in names or "recordingname" not in names:
        return []
    return headers[names.index("participantname") + 1 : names.index("recordingname")]


def _is_lost(table: VendorTable, eye: str) -> pd.Series:
    """Tell in which rows an eye is lost.

    Pro Lab writes words. Studio writes codes from 0, which is certain, to 4. PyGaze writes 1 for valid.
    """
    validity = table.text(f"validity_{eye}")
    codes = pd.to_numeric(validity, errors="coerce")
    if "pygaze_mark" in table:
        return codes < 1
    return (validity.str.casefold() == "invalid") | (codes > _WORST_USABLE_VALIDITY)


def _is_sample(table: VendorTable, rows: pd.DataFrame, events: pd.Series) -> pd.Series:
    """Tell the tracker's rows, also those with lost gaze, from those of events and other sensors."""
    has_gaze = rows.drop(columns="time_ms").notna().any(axis=1)
    if "sensor" in table:
        return has_gaze | (table.text("sensor").str.casefold() == "eye tracker")
    has_validity = table.text("validity_left").notna() | table.text("validity_right").notna()
    if has_validity.any():
        return has_gaze | has_validity
    return has_gaze | events.isna()


def _ms_per_unit(file: ExportFile, table: VendorTable, times: pd.Series) -> float:
    """Find the unit of the timestamps: the user's, or else the header's, or else by their spacing."""
    if file.options.time_unit:
        return MS_PER_UNIT[file.options.time_unit]
    header_unit = squashed(table.headers["time_ms"])[-2:]
    if header_unit in ("ms", "us"):
        return MS_PER_UNIT[header_unit]
    if sampling_interval(times) < _SHORTEST_INTERVAL_US:
        return 1
    file.note("assumed", "By their spacing, the timestamps are microseconds.")
    return MS_PER_UNIT["us"]


def _stated_fixations(table: VendorTable, samples: pd.DataFrame) -> pd.DataFrame:
    """Read what each row states of its fixation: the `id`, and any of `duration_ms`, `x` and `y`."""
    ids = table.numbers("fixation")
    if "fixation" not in table:
        # The index column can be left out of an export.
        ids = number_runs(table.text("movement") + table.text("duration_ms").fillna(""))
    if "movement" in table:
        ids = ids.where(table.text("movement").str.casefold() == "fixation")
    stated = table.measurements(["duration_ms"]).assign(id=ids)
    # Gaze that is within the stimulus too is not on the screen, and the fixations stay with it.
    is_gaze_mapped = "x" in table and table.headers["x"] == table.headers.get("mapped_gaze_x")
    places = pd.DataFrame({axis: _fixation_places(table, axis, is_gaze_mapped) for axis in "xy"})
    if "fixation_x" not in table and not is_gaze_mapped:
        for axis in "xy":
            gaze = samples.filter(regex=f"^{axis}").mean(axis=1)
            if (places[axis] - gaze)[ids.notna()].abs().median() > _FURTHEST_FIXATION_PIXELS:
                return stated
    return stated.join(places)


def _fixation_places(table: VendorTable, axis: str, within_stimulus: bool = False) -> pd.Series:
    """Read one coordinate of the vendor's fixations. One that is within the stimulus is put on the screen."""
    if f"fixation_{axis}" in table:
        return table.numbers(f"fixation_{axis}")
    mapped = table.numbers(f"mapped_{axis}")
    if within_stimulus:
        return mapped
    if axis in table and f"mapped_gaze_{axis}" in table:
        return mapped + table.numbers(axis) - table.numbers(f"mapped_gaze_{axis}")
    return mapped + table.numbers(f"corner_{axis}").fillna(0)


def _fixations(file: ExportFile, samples: pd.DataFrame, stated: pd.DataFrame) -> pd.DataFrame | None:
    """Collect the vendor's fixations. There are none if its filter was Raw."""
    ids = stated["id"]
    if ids.isna().all():
        return None
    rows = stated.drop(columns="id").join(samples[["time_ms", "trial"]])
    fixations = collapse_fixations(rows, ids)
    interval = sampling_interval(samples["time_ms"])
    units_per_ms = (fixations["duration_ms"] / fixations["spanned_ms"]).median()
    if interval and units_per_ms > _SHORTEST_INTERVAL_US:
        fixations["duration_ms"] *= MS_PER_UNIT["us"]
    share_of_single_samples = (fixations["samples"] == 1).mean()
    if share_of_single_samples > 0.9 and fixations["duration_ms"].median() <= 1.5 * interval:
        file.count("dropped", "Fixations that are single samples, as the filter was Raw", len(fixations))
        return None
    # An export can begin in the middle of a fixation.
    unseen_ms = fixations["duration_ms"].iloc[0] - fixations["spanned_ms"].iloc[0]
    if len(fixations) > 1 and pd.notna(ids.iloc[0]) and unseen_ms > 2 * interval:
        fixations.loc[fixations.index[0], "onset_ms"] -= unseen_ms
    return fixations


def _screens(table: VendorTable) -> pd.DataFrame:
    """Read the width and the height of the screen in each row."""
    if "resolution" in table:
        return table.text("resolution").str.extract(r"(\d+)\D+(\d+)")
    return pd.concat([table.numbers("width"), table.numbers("height")], axis=1)


def _pixels_per_mm(millimetres: pd.Series, pixels: pd.Series | None) -> float | None:
    """Estimate the screen's density from the spread of the same gaze in both units."""
    if pixels is None:
        return None
    both = pd.DataFrame({"mm": millimetres, "px": pixels}).dropna()
    spread_mm = both["mm"].std()
    spread_px = both["px"].std()
    return float(spread_px / spread_mm) if spread_mm > 1 and spread_px > 1 else None


def _is_sdk_table(file: ExportFile) -> bool:
    if is_hdf5(file):
        return b"gaze_point_on_display_area" in file.first_bytes
    return has_header(file, "(system|device)timestamp", "(left|right)gazepointondisplayarea[x0]?")


@reader("tobii-sdk", recognises=_is_sdk_table)
def read_sdk_table(file: ExportFile) -> Iterator[Export]:
    """Read the gaze data of the Pro SDK, whose places are fractions of the screen."""
    table, message_tables = _open_titta_file(file) if is_hdf5(file) else _open_sdk_text(file)
    table.require("time_ms", "the column system_time_stamp", "Save it with the gaze.")
    rows = pd.concat([_sdk_signals(table, eye) for eye in EYES], axis=1).dropna(axis=1, how="all")
    rows["time_ms"] = _sdk_times(file, table)
    other_messages = [messages_of(_sdk_times(file, other), other.text("message")) for other in message_tables]
    for participant, part in split_recordings(table, rows):
        trial, trials = trials_by_stimulus(table.text("task")[part.index])
        messages = messages_of(part["time_ms"], table.text("message"))
        yield Export(
            participant=participant,
            samples=part.assign(trial=trial),
            trials=trials,
            messages=pd.concat([messages, *other_messages], ignore_index=True),
            usual_screen=USUAL_SCREEN,
            gaze_unit="fraction",
            pupil_unit="mm",
        )


def _sdk_times(file: ExportFile, table: VendorTable) -> pd.Series:
    return table.times() * MS_PER_UNIT[file.options.time_unit or "us"]


def _sdk_signals(table: VendorTable, eye: str) -> pd.DataFrame:
    """Read one eye's gaze and pupil. A point is two columns, or one with a pair such as (0.2, 0.3)."""
    points = split_points(table.text(f"point_{eye}"))
    is_gaze_lost = _is_false(table.text(f"validity_{eye}"))
    is_pupil_lost = _is_false(table.text(f"pupil_validity_{eye}"))
    signals = {}
    for position, name in enumerate([f"x_{eye}", f"y_{eye}"]):
        signals[name] = table.numbers(name).fillna(points[position]).mask(is_gaze_lost)
    signals[f"pupil_{eye}"] = table.numbers(f"pupil_{eye}").mask(is_pupil_lost)
    return pd.DataFrame(signals)


def _is_false(cells: pd.Series) -> pd.Series:
    return cells.str.casefold().isin(["0", "0.0", "false"])


def _open_sdk_text(file: ExportFile) -> tuple[VendorTable, list[VendorTable]]:
    """Parse the gaze, and any messages in a file of their own that is named as that of the gaze."""
    names = {re.sub(r"(?i)gaze(?!.*gaze)", word, file.path.name) for word in ("msg", "messages")}
    message_tables = []
    for path in sorted(file.path.with_name(name) for name in names - {file.path.name}):
        companion = ExportFile(path)
        if path.is_file() and has_header(companion, "systemtimestamp", "msg|message"):
            message_tables.append(read_vendor_table(companion, _SDK_SPELLINGS))
            file.companions.add(path)
    return read_vendor_table(file, _SDK_SPELLINGS), message_tables


def _open_titta_file(file: ExportFile) -> tuple[VendorTable, list[VendorTable]]:
    """Read the gaze and the messages from the HDF5 file that Titta saves."""
    with opened_hdf5(file) as store:
        gaze = RawTable.as_named(pandas_frame(store["gaze"]), file.name)
        messages = RawTable.as_named(pandas_frame(store.get("msg")), file.name)
    message_table = frame_as_vendor_table(ExportFile(file.path), messages, _SDK_SPELLINGS)
    return frame_as_vendor_table(file, gaze, _SDK_SPELLINGS), [message_table] if len(messages.frame) else []


def _is_fixation_list(file: ExportFile) -> bool:
    has_fixations = has_header(file, "fixationindex", "timestamp", "fixationduration", "mappedfixationpointx")
    return has_fixations and not has_header(file, "timestamp", "(gazepoint|validity).*")


@reader("tobii-fixations", recognises=_is_fixation_list)
def read_fixation_list(file: ExportFile) -> Iterator[Export]:
    """Read the list of fixations that Studio's early versions export."""
    table = read_vendor_table(file, _LIST_SPELLINGS)
    trial, trials = trials_by_stimulus(table.text("task"))
    is_fractional = re.search(r"(?im)^Coordinate unit:\W*Normali", file.head)
    places = {axis: _fixation_places(table, axis, within_stimulus=bool(is_fractional)) for axis in "xy"}
    yield Export(
        participant=text_in_head(file, r"(?im)^(?:Subject|Participant):[ \t;,]*([^\t;,\n]+)"),
        fixations=table.measurements(["onset_ms", "duration_ms"]).assign(trial=trial, **places),
        trials=trials,
        screen=screen_in_head(file, r"(?im)^(?:Screen|Recording) resolution:\W*(\d+)\D+(\d+)"),
        gaze_unit="fraction" if is_fractional else None,
    )
