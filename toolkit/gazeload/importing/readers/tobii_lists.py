"""Tobii's other tables: the gaze data that programs save from the Pro SDK, and Studio's fixation list."""

import re
from collections.abc import Iterator

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, MS_PER_UNIT
from gazeload.importing.readers.sample_rows import messages_of, recordings, screen_size, showings
from gazeload.importing.readers.vendor_table import VendorTable, has_header, per_eye, read_vendor_table
from gazeload_base.arguments import argument

_POINT = "EYEgazepointondisplayarea"
_SDK = {
    "participant": "participant",
    "task": "task stimulus",
    "message": "message event",
    "time_ms": "systemtimestamp devicetimestamp",
    **per_eye({"point": _POINT, "x": f"{_POINT}(x|0)", "y": f"{_POINT}(y|1)", "pupil": "EYEpupildiameter"}),
    **per_eye({"validity": "EYEgazepointvalidity", "pupil_validity": "EYEpupilvalidity"}),
}
_LIST = {
    "task": "stimuliname medianame",
    "onset_ms": "timestamp",
    "duration_ms": "fixationduration",
    **{axis: f"fixationpoint{axis} mappedfixationpoint{axis}" for axis in "xy"},
}
_USUAL_SCREEN = (1920, 1080)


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
    rows["time_ms"] = table.times() * MS_PER_UNIT[file.options.time_unit or "us"]
    if not file.options.screen:
        file.note("assumed", f"The screen is 1920x1080. {argument('Reading.screen')} gives another.")
    for participant, part in recordings(table, rows):
        trial, trials = showings(table.text("task")[part.index])
        yield Export(
            participant=participant,
            samples=part.assign(trial=trial),
            trials=trials,
            messages=messages_of(part["time_ms"], table.text("message")),
            screen=_USUAL_SCREEN,
            gaze_unit="fraction",
            pupil_unit="mm",
        )


def _eye(table: VendorTable, eye: str) -> pd.DataFrame:
    """A point is two columns, or one with a pair such as (0.2, 0.3)."""
    pair = table.text(f"point_{eye}").str.extract(r"^[(\[]?\s*([^,;\s]+)[,;\s]+([^,;\s)\]]+)")
    is_lost = {
        name: table.text(f"{name}_{eye}").str.casefold().isin(["0", "0.0", "false"])
        for name in ("validity", "pupil_validity")
    }
    signals = {
        axis: table.numbers(f"{axis}_{eye}")
        .fillna(pd.to_numeric(pair[at], errors="coerce"))
        .mask(is_lost["validity"])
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
