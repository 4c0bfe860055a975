"""Tobii's exports: those of Pro Lab and Studio, and the gaze data that programs save from the Pro SDK."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, EYES, MS_PER_UNIT, SIGNALS, USUAL_SCREEN
from gazeload.importing.readers.sample_rows import (
    collapse_fixations,
    messages_of,
    pairs_in,
    positive_median,
    recordings,
    sampling_interval,
    screen_size,
    showings,
    trial_variables,
    with_variables,
    without_lost_eyes,
)
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    has_header,
    per_eye,
    read_vendor_table,
    squashed,
)
from gazeload_base.errors import argument

_SCREEN, _MM, _UNIT = "(dacspx|adcspx|rcspx|px)?", "(dacs|adcs|rcs)mm", "(ms|us)?"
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
    **{f"fixation_{axis}": f"fixationpoint{axis}{_SCREEN} fixationpoint{axis}mcspx" for axis in "xy"},
    **per_eye({axis: f"gazepoint(EYE{axis}|{axis}EYE){_SCREEN}" for axis in "xy"}),
    **per_eye({"pupil": "pupil(diameter|size)?EYE(mm)?", "validity": "validityEYE"}),
    "pygaze_mark": "pupilvalidity(left|right)",
    "x_mm": f"gazepointleftx{_MM}",
    "distance": f"distanceleft eyepos(ition)?leftz{_MM}",
    "width": "recordingresolutionwidth(px)?",
    "height": "recordingresolutionheight(px)?",
    "resolution": "recordingresolution",
}
# The slowest tracker takes 33 ms a sample, and the fastest 833 microseconds.
_SHORTEST_INTERVAL_US = 250
_WORST_USABLE_VALIDITY = 1


def _is_tobii(file: ExportFile) -> bool:
    return has_header(file, f"recordingtimestamp{_UNIT}") or has_header(
        file, "gazepointx(left|right)", "validity(left|right)"
    )


@reader("tobii", recognises=_is_tobii)
def read_tobii(file: ExportFile) -> Iterator[Export]:
    table = read_vendor_table(file, _SPELLINGS, _participant_variables)
    table.require("time_ms", "the column 'Recording timestamp'", "Export it again with that column.")
    # Without pixels, there may be fractions of the stimulus, which is then taken to fill the screen.
    is_fractional = {"fraction_x", "fraction_y"} <= table.headers.keys() and not any(
        name in table for name in ("x", "x_left", "x_right", "fixation_x")
    )
    if is_fractional:
        table = replace(
            table, headers=table.headers | {axis: table.headers[f"fraction_{axis}"] for axis in "xy"}
        )
    rows = table.measurements([*SIGNALS, *EYE_SIGNALS]).assign(time_ms=table.times())
    rows = without_lost_eyes(rows, {eye: _is_lost(table, eye) for eye in EYES})
    events = (table.text("event") + " " + table.text("event_value").fillna("")).str.strip()
    events = events.fillna(table.text("external_event"))
    is_sample = _is_sample(table, rows, events)
    file.pass_over((~is_sample).sum(), "Rows of events or other sensors")
    rows["time_ms"] *= _ms_per_unit(file, table, rows.loc[is_sample, "time_ms"])
    stimuli, stated = table.text("task"), _stated_fixations(table)
    screens, scale = _screens(table), table.numbers("x_mm")
    for participant, part in recordings(table, rows):
        samples = part[is_sample[part.index]]
        trial, trials = showings(stimuli[samples.index])
        samples = samples.assign(trial=trial)
        yield Export(
            participant=participant or _in_preamble(file),
            samples=samples,
            fixations=_fixations(file, samples, stated.loc[samples.index]),
            trials=with_variables(trials, trial_variables(table, trial)),
            messages=messages_of(part["time_ms"], events),
            screen=screen_size(*screens.loc[part.index[0]]),
            pixels_per_mm=_slope(scale[samples.index], samples.get("x_left")),
            distance_mm=positive_median(table.numbers("distance")[samples.index]),
            pupil_unit="mm",
            gaze_unit="fraction" if is_fractional else None,
        )


def _participant_variables(headers: list[str]) -> list[str]:
    """Both programs put them between the participant's name and the recording's."""
    names = [squashed(header) for header in headers]
    if not {"participantname", "recordingname"} <= set(names):
        return []
    return headers[names.index("participantname") + 1 : names.index("recordingname")]


def _in_preamble(file: ExportFile) -> str | None:
    found = re.search(r"(?im)^Participant:[ \t;,]*([^\t;,\r\n]+)", file.head)
    return found[1].strip() if found else None


def _is_lost(table: VendorTable, eye: str) -> pd.Series:
    """Pro Lab writes words. Studio writes codes from 0, which is certain, to 4. PyGaze writes 1 for valid."""
    validity = table.text(f"validity_{eye}")
    codes = pd.to_numeric(validity, errors="coerce")
    if "pygaze_mark" in table:
        return codes < 1
    return (validity.str.casefold() == "invalid") | (codes > _WORST_USABLE_VALIDITY)


def _is_sample(table: VendorTable, rows: pd.DataFrame, events: pd.Series) -> pd.Series:
    has_gaze = rows.drop(columns="time_ms").notna().any(axis=1)
    if "sensor" in table:
        return has_gaze | (table.text("sensor").str.casefold() == "eye tracker")
    judged = table.text("validity_left").notna() | table.text("validity_right").notna()
    return has_gaze | (judged if judged.any() else events.isna())


def _ms_per_unit(file: ExportFile, table: VendorTable, times: pd.Series) -> float:
    stated = re.search("(ms|us)$", squashed(table.headers["time_ms"]))
    if unit := file.options.time_unit or (stated and stated[1]):
        return MS_PER_UNIT[unit]
    if sampling_interval(times) < _SHORTEST_INTERVAL_US:
        return 1
    file.note("assumed", "By their spacing, the timestamps are microseconds.")
    return MS_PER_UNIT["us"]


def _stated_fixations(table: VendorTable) -> pd.DataFrame:
    is_fixation = table.text("movement").str.casefold() == "fixation" if "movement" in table else True
    ids = table.numbers("fixation") if "fixation" in table else _runs(table)
    stated = table.measurements(["duration_ms"]).assign(id=ids.where(ids.notna() & is_fixation))
    # Studio gives fixation points within the stimulus alone. The samples tell where on the screen they are.
    in_media = [squashed(table.headers.get(name, "mcspx")).endswith("mcspx") for name in ("fixation_x", "x")]
    if "fixation_x" in table and in_media != [True, False]:
        stated = stated.assign(x=table.numbers("fixation_x"), y=table.numbers("fixation_y"))
    return stated


def _runs(table: VendorTable) -> pd.Series:
    """Stands in for the index column, which can be left out of an export."""
    marks = table.text("movement") + table.text("duration_ms").fillna("")
    return (marks != marks.shift()).cumsum().where(marks.notna())


def _fixations(file: ExportFile, samples: pd.DataFrame, stated: pd.DataFrame) -> pd.DataFrame | None:
    if stated["id"].isna().all():
        return None
    fixations = collapse_fixations(
        stated.drop(columns="id").join(samples[["time_ms", "trial"]]), stated["id"]
    )
    interval = sampling_interval(samples["time_ms"])
    if interval and (fixations["duration_ms"] / fixations["spanned_ms"]).median() > _SHORTEST_INTERVAL_US:
        fixations["duration_ms"] *= MS_PER_UNIT["us"]
    if (fixations["samples"] == 1).mean() > 0.9 and fixations["duration_ms"].median() <= 1.5 * interval:
        file.count("dropped", "Fixations that are single samples, as the filter was Raw", len(fixations))
        return None
    # An export can begin in the middle of a fixation.
    early = fixations["duration_ms"].iloc[0] - fixations["spanned_ms"].iloc[0]
    if len(fixations) > 1 and pd.notna(stated["id"].iloc[0]) and early > 2 * interval:
        fixations.loc[fixations.index[0], "onset_ms"] -= early
    return fixations


def _screens(table: VendorTable) -> pd.DataFrame:
    if "resolution" in table:
        return table.text("resolution").str.extract(r"(\d+)\D+(\d+)")
    return pd.concat([table.numbers("width"), table.numbers("height")], axis=1)


def _slope(millimetres: pd.Series, pixels: pd.Series | None) -> float | None:
    both = pd.DataFrame({"mm": millimetres, "px": np.nan if pixels is None else pixels}).dropna()
    return (
        float(both["px"].std() / both["mm"].std()) if both["mm"].std() > 1 and both["px"].std() > 1 else None
    )


_POINT = "EYEgazepointondisplayarea"

_SDK = {
    "participant": "participant",
    "task": "task stimulus",
    "message": "message msg event",
    "time_ms": "systemtimestamp devicetimestamp",
    **per_eye({"point": _POINT, "x": f"{_POINT}(x|0)", "y": f"{_POINT}(y|1)", "pupil": "EYEpupildiameter"}),
    **per_eye({"validity": "EYEgazepointvalid(ity)?", "pupil_validity": "EYEpupilvalid(ity)?"}),
}

_LIST = {
    "task": "stimuliname medianame",
    "onset_ms": "timestamp",
    "duration_ms": "fixationduration",
    **{axis: f"fixationpoint{axis} mappedfixationpoint{axis}" for axis in "xy"},
}


@reader(
    "tobii-sdk",
    recognises=lambda file: has_header(
        file, "(system|device)timestamp", "(left|right)gazepointondisplayarea[x0]?"
    ),
)
def read_sdk_table(file: ExportFile) -> Iterator[Export]:
    table = read_vendor_table(file, _SDK)
    table.require("time_ms", "the column system_time_stamp", "Save it with the gaze.")
    rows = pd.concat([_eye(table, eye) for eye in EYES], axis=1).dropna(axis=1, how="all")
    rows["time_ms"], beside = _times(file, table), _messages_beside(file)
    if not file.options.screen:
        file.note("assumed", f"The screen is 1920x1080. {argument('Reading.screen')} gives another.")
    for participant, part in recordings(table, rows):
        trial, trials = showings(table.text("task")[part.index])
        yield Export(
            participant=participant,
            samples=part.assign(trial=trial),
            trials=trials,
            messages=pd.concat([messages_of(part["time_ms"], table.text("message")), *beside]),
            usual_screen=USUAL_SCREEN,
            gaze_unit="fraction",
            pupil_unit="mm",
        )


def _times(file: ExportFile, table: VendorTable) -> pd.Series:
    return table.times() * MS_PER_UNIT[file.options.time_unit or "us"]


def _messages_beside(file: ExportFile) -> list[pd.DataFrame]:
    """Titta saves its messages in a file of their own, named as that of the gaze."""
    names = {re.sub(r"(?i)gaze(?!.*gaze)", word, file.path.name) for word in ("msg", "messages")}
    found = []
    for path in sorted(file.path.with_name(name) for name in names - {file.path.name}):
        if path.is_file() and has_header(other := ExportFile(path), "systemtimestamp", "msg|message"):
            table = read_vendor_table(other, _SDK)
            found.append(messages_of(_times(file, table), table.text("message")))
            file.companions.add(path)
    return found


def _eye(table: VendorTable, eye: str) -> pd.DataFrame:
    """A point is two columns, or one with a pair such as (0.2, 0.3)."""
    pair = pairs_in(table.text(f"point_{eye}"))
    is_lost = {
        name: table.text(f"{name}_{eye}").str.casefold().isin(["0", "0.0", "false"])
        for name in ("validity", "pupil_validity")
    }
    signals = {
        axis: table.numbers(f"{axis}_{eye}").fillna(pair[at]).mask(is_lost["validity"])
        for at, axis in enumerate("xy")
    }
    return pd.DataFrame(
        signals | {"pupil": table.numbers(f"pupil_{eye}").mask(is_lost["pupil_validity"])}
    ).add_suffix(f"_{eye}")


def _is_list(file: ExportFile) -> bool:
    is_of_samples = has_header(file, "timestamp", "(gazepoint|validity).*")
    return (
        has_header(file, "fixationindex", "timestamp", "fixationduration", "mappedfixationpointx")
        and not is_of_samples
    )


@reader("tobii-fixations", recognises=_is_list)
def read_fixation_list(file: ExportFile) -> Iterator[Export]:
    table = read_vendor_table(file, _LIST)
    trial, trials = showings(table.text("task"))
    subject = re.search(r"(?im)^(?:Subject|Participant):[ \t;,]*([^\t;,\n]+)", file.head)
    screen = re.search(r"(?im)^(?:Screen|Recording) resolution:\W*(\d+)\D+(\d+)", file.head)
    yield Export(
        participant=subject[1].strip() if subject else None,
        fixations=table.measurements(["onset_ms", "duration_ms", "x", "y"]).assign(trial=trial),
        trials=trials,
        screen=screen_size(*screen.groups()) if screen else None,
        gaze_unit="fraction" if re.search(r"(?im)^Coordinate unit:\W*Normali", file.head) else None,
    )
