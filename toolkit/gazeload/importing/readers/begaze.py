"""The event exports of SMI's BeGaze: its text file of events, and its table of event statistics."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.plain_table import read_plain_table
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import MS_PER_UNIT
from gazeload.importing.readers.sample_rows import SHOWN_PICTURE, screen_size
from gazeload.importing.readers.spans import spans_between, trial_at
from gazeload.importing.readers.table_rows import of_one_eye
from gazeload.importing.readers.vendor_table import has_header, parse_vendor_table

_SPELLINGS = {
    "type": "eventtype",
    "trial": "trial",
    "onset_ms": "start",
    "duration_ms": "duration",
    "pupil": "avgpupilsizex",
    **{axis: f"location{axis}" for axis in "xy"},
}
_STATISTICS = {
    "participant": "Participant",
    "task": "Stimulus",
    "onset_ms": "Event Start Trial Time [ms]",
    "end_ms": "Event End Trial Time [ms]",
    **{axis: f"Fixation Position {axis.upper()} [px]" for axis in "xy"},
}
_HEADER = re.compile(r"(?im)^Table Header for Fixations:.*\n(.*)")


def _is_statistics(file: ExportFile) -> bool:
    return has_header(
        file, "participant", "stimulus", "eventstarttrialtimems", "eventendtrialtimems", "fixationpositionxpx"
    )


@reader("begaze", recognises=lambda file: _HEADER.search(file.head) or _is_statistics(file))
def read_begaze(file: ExportFile) -> Iterator[Export]:
    if not (header := _HEADER.search(file.head)):
        options = replace(file.options, columns={**_STATISTICS, **file.options.columns})
        yield from read_plain_table(replace(file, options=options))
        return
    text = file.text()
    rows = re.findall(r"(?m)^Fixation [LRB]\b[^\r\n]*", text)
    if not rows:
        raise NoRecordingError(f"{file.name} has no fixation. Export it again.")
    table = parse_vendor_table("\n".join([header[1], *rows]), file.name, _SPELLINGS, {})
    fixations = table.measurements(["onset_ms", "duration_ms", "x", "y", "pupil"])
    fixations[fixations.columns.intersection(["onset_ms", "duration_ms"])] *= MS_PER_UNIT["us"]
    sent = re.findall(
        r"(?m)^UserEvent(?:[,;\t][^,;\t]*){2}[,;\t](\d+)[,;\t](?:#\s*Message:)?\s*([^\r\n]*?)[\s,;]*$", text
    )
    messages = pd.DataFrame(
        [(int(time) * MS_PER_UNIT["us"], said) for time, said in sent], columns=["time_ms", "text"]
    )
    spans = spans_between(messages, SHOWN_PICTURE, None)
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
