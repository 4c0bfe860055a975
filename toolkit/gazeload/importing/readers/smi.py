"""SMI's samples and events, as BeGaze and the IDF Converter write them."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.plain_table import of_one_eye, table_exports
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, MS_PER_UNIT, SIGNALS
from gazeload.importing.readers.sample_rows import (
    SHOWN_MEDIA,
    messages_of,
    positive_median,
    screen_size,
    showings,
    spans_between,
    trial_at,
    without_marked_gaze,
    without_picture_suffix,
)
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    has_header,
    match_headers,
    parse_vendor_table,
    per_eye,
    read_vendor_table,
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


_SMI_SPELLINGS = {
    "time_ms": "time",
    "type": "type",
    "distance": "[lr]eposz",
    "task": "stimulus trial",
    **{axis: f"bpor{axis}px" for axis in "xy"},
    **per_eye({axis: f"EYEpor{axis}px" for axis in "xy"}, "l", "r"),
    **per_eye({"pupil": "EYE(mapped|pupil)diametermm EYEdiax?px"}, "l", "r"),
}


@reader("smi", recognises=lambda file: has_header(file, "time", "type", "[lrb]porxpx"))
def read_smi(file: ExportFile) -> Iterator[Export]:
    # A message stands in the column after Trial, whatever that holds in samples.
    preamble = len(re.findall(r"(?m)^\"?##", file.head))
    table = read_vendor_table(file, _SMI_SPELLINGS, lambda headers: headers[3:4], preamble)
    for name, header in (("time_ms", "Time"), ("type", "Type")):
        table.require(name, f"the column {header}", "Export it again with that column.")
    times, kinds = table.times() * MS_PER_UNIT["us"], table.text("type").str.upper()
    file.drop(kinds.index[~kinds.isin(["SMP", "MSG"])], "Rows that are neither SMP nor MSG")
    fourth = table.raw.text(table.all_headers[3]) if len(table.all_headers) > 3 else kinds
    messages = messages_of(times[kinds == "MSG"], fourth.str.replace(r"^#\s*Message:\s*", "", regex=True))
    file.pass_over((kinds == "MSG").sum(), "Messages")
    table = table.only(kinds == "SMP")
    samples = without_marked_gaze(table.measurements([*SIGNALS, *EYE_SIGNALS]), 0).assign(time_ms=times)
    samples["trial"], trials = _trials(file, table, samples, messages)
    pixels, millimetres = _stated(file, "Calibration Area"), _stated(file, r"Stimulus Dimension \[mm\]")
    subject = re.search(r"(?im)^## Subject:[ \t,;]*([^\t\r\n,;]*\w[^\t\r\n,;]*)", file.head)
    yield Export(
        participant=subject[1].strip() if subject else None,
        samples=samples,
        trials=trials,
        messages=messages,
        screen=screen_size(*pixels[:2]) if len(pixels) > 1 else None,
        pixels_per_mm=pixels[0] / millimetres[0] if pixels and millimetres else None,
        distance_mm=positive_median(table.numbers("distance"))
        or next(iter(_stated(file, r"Head Distance \[mm\]")), None),
        pupil_unit="mm" if any("mm" in table.headers.get(name, "") for name in EYE_SIGNALS) else "px",
    )


def _trials(
    file: ExportFile, table: VendorTable, samples: pd.DataFrame, messages: pd.DataFrame
) -> tuple[pd.Series, pd.DataFrame]:
    spans = spans_between(messages, SHOWN_MEDIA, None)
    if spans.empty or "task" in file.options.columns:
        return showings(table.text("task"))
    return pd.Series(trial_at(spans, samples["time_ms"]), samples.index), spans[["task"]]


def _stated(file: ExportFile, name: str) -> list[float]:
    row = re.search(rf"(?im)^## {name}:(.*)", file.head)
    return [float(number) for number in re.findall(r"\b[1-9]\d{0,5}\b", row[1])] if row else []
