"""The exports of SMI's BeGaze: its text file of events, its event statistics, and its raw data."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.plain_table import table_exports
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import MS_PER_UNIT
from gazeload.importing.readers.sample_rows import SHOWN_MEDIA, screen_size, without_picture_suffix
from gazeload.importing.readers.spans import spans_between, trial_at
from gazeload.importing.readers.table_rows import of_one_eye
from gazeload.importing.readers.vendor_table import (
    has_header,
    match_headers,
    parse_vendor_table,
    per_eye,
    squashed,
)
from gazeload.io.table_reading import find_header

_SPELLINGS = {
    "type": "eventtype",
    "trial": "trial",
    "onset_ms": "start",
    "duration_ms": "duration",
    "pupil": "avgpupilsizex",
    **{axis: f"location{axis}" for axis in "xy"},
}
# Newer versions call a fixation a visual intake.
_EVENT = "(fixation|visualintake)"
_STATISTICS = {
    "onset_ms": "eventstarttrialtimems",
    "end_ms": "eventendtrialtimems",
    "pupil": f"{_EVENT}averagepupildiametermm",
    **{axis: f"{_EVENT}position{axis}px" for axis in "xy"},
}
_RAW = {
    "time_ms": "recordingtimems",
    "fixation": "indexbinocular index(right|left)",
    **{axis: f"pointofregardbinocular{axis}px" for axis in "xy"},
    **per_eye({"pupil": "pupildiameterEYEmm", **{axis: f"pointofregardEYE{axis}px" for axis in "xy"}}),
}
_KEYS = {"participant": "participant", "task": "stimulus", "showing": "trial"}
_HEADER = re.compile(r"(?im)^Table Header for Fixations:.*\n(.*)")


def _table_spellings(file: ExportFile) -> dict[str, str] | None:
    if has_header(
        file, "participant", "stimulus", *(_STATISTICS[one] for one in ("onset_ms", "end_ms", "x"))
    ):
        return _STATISTICS
    return _RAW if has_header(file, "stimulus", _RAW["time_ms"], r"pointofregard\w+xpx") else None


def _read_table(file: ExportFile, spellings: dict[str, str]) -> Iterator[Export]:
    cells = find_header(file.head, lambda cells: sum(squashed(one) == "stimulus" for one in cells)).cells
    columns = match_headers([cell.strip() for cell in cells], _KEYS | spellings, {}, file.name)
    showing = columns.pop("showing", None)
    options = replace(file.options, columns=columns | dict(file.options.columns))
    for export in table_exports(replace(file, options=options), showing):
        assert export.trials is not None
        tasks = export.trials["task"].map(without_picture_suffix, "ignore")
        yield replace(export, trials=export.trials.assign(task=tasks), pupil_unit="mm")


@reader("begaze", recognises=lambda file: _HEADER.search(file.head) or _table_spellings(file))
def read_begaze(file: ExportFile) -> Iterator[Export]:
    if not (header := _HEADER.search(file.head)):
        yield from _read_table(file, _table_spellings(file) or _STATISTICS)
        return
    text = file.text()
    rows = re.findall(r"(?m)^Fixation [LRB]\b[^\r\n]*", text)
    if not rows:
        raise NoRecordingError(f"{file.name} has no fixation. Export it again.")
    file.pass_over(len(re.findall(r"(?m)^(Saccade|Blink) [LRB]\b", text)), "Saccades and blinks")
    table = parse_vendor_table("\n".join([header[1], *rows]), file.name, _SPELLINGS, {})
    fixations = table.measurements(["onset_ms", "duration_ms", "x", "y", "pupil"])
    fixations[fixations.columns.intersection(["onset_ms", "duration_ms"])] *= MS_PER_UNIT["us"]
    sent = re.findall(
        r"(?m)^UserEvent(?:[,;\t][^,;\t]*){2}[,;\t](\d+)[,;\t](?:#\s*Message:)?\s*([^\r\n]*?)[\s,;]*$", text
    )
    messages = pd.DataFrame(
        [(int(time) * MS_PER_UNIT["us"], said) for time, said in sent], columns=["time_ms", "text"]
    )
    spans = spans_between(messages, SHOWN_MEDIA, None)
    numbers, names = pd.factorize(table.text("trial").fillna("1"))
    fixations["trial"] = (
        numbers if spans.empty else trial_at(spans, table.numbers("onset_ms") * MS_PER_UNIT["us"])
    )
    subject = re.search(r"(?im)^Subject:[ \t,;]*([^\t\n,;]+)", file.head)
    area = re.search(r"(?im)^Calibration Area:\W*(\d+)\W+(\d+)", file.head)
    yield Export(
        participant=subject[1].strip() if subject else None,
        fixations=of_one_eye(file, fixations, table.text("type").str[-1].map({"L": "left", "R": "right"})),
        trials=pd.DataFrame({"task": names}) if spans.empty else spans[["task"]],
        messages=messages,
        screen=screen_size(*area.groups()) if area else None,
        pupil_unit="px",
    )
