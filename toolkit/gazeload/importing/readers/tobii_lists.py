"""Tobii's other tables: the gaze data that programs save from the Pro SDK, and Studio's fixation list."""

import re
from collections.abc import Iterator

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, MS_PER_UNIT, USUAL_SCREEN
from gazeload.importing.readers.sample_rows import messages_of, pairs_in, recordings, screen_size, showings
from gazeload.importing.readers.vendor_table import VendorTable, has_header, per_eye, read_vendor_table
from gazeload_base.errors import argument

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
