"""SMI's samples and events, as the IDF Converter and BeGaze write them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.plain_table import table_exports
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, MS_PER_UNIT, SIGNALS
from gazeload.importing.readers.sample_rows import (
    SHOWN_MEDIA,
    fixations_of_one_eye,
    messages_of,
    positive_median,
    screen_in_head,
    screen_size,
    spans_between,
    text_in_head,
    trial_at,
    trials_by_stimulus,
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

_SAMPLE_SPELLINGS = {
    "time_ms": "time",
    "type": "type",
    "distance": "[lr]eposz",
    "task": "stimulus trial",
    **{axis: f"bpor{axis}px" for axis in "xy"},
    **per_eye({axis: f"EYEpor{axis}px" for axis in "xy"}, "l", "r"),
    **per_eye({"pupil": "EYE(mapped|pupil)diametermm EYEdiax?px"}, "l", "r"),
}

_EVENT_SPELLINGS = {
    "type": "eventtype",
    "trial": "trial",
    "onset_ms": "start",
    "duration_ms": "duration",
    "pupil": "avgpupilsizex",
    **{axis: f"location{axis}" for axis in "xy"},
}
_FIXATIONS_HEADER = re.compile(r"(?im)^Table Header for Fixations:.*\n(.*)")
_USER_EVENT = re.compile(
    r"(?m)^UserEvent(?:[,;\t][^,;\t]*){2}[,;\t](\d+)[,;\t](?:#\s*Message:)?\s*([^\r\n]*?)[\s,;]*$"
)

# Newer versions call a fixation a visual intake.
_FIXATION = "(fixation|visualintake)"
_STATISTICS_SPELLINGS = {
    "onset_ms": "eventstarttrialtimems",
    "end_ms": "eventendtrialtimems",
    "duration_ms": "eventdurationms",
    "pupil": f"{_FIXATION}averagepupildiametermm",
    **{axis: f"{_FIXATION}position{axis}px" for axis in "xy"},
}
_RAW_SPELLINGS = {
    "time_ms": "recordingtimems",
    "fixation": "indexbinocular index(right|left)",
    **{axis: f"pointofregardbinocular{axis}px" for axis in "xy"},
    **per_eye({"pupil": "pupildiameterEYEmm", **{axis: f"pointofregardEYE{axis}px" for axis in "xy"}}),
}
_KEY_SPELLINGS = {"participant": "participant", "task": "stimulus", "showing": "trial"}


@reader("smi", recognises=lambda file: has_header(file, "time", "type", "[lrb]porxpx"))
def read_smi(file: ExportFile) -> Iterator[Export]:
    """Read the samples and messages that the IDF Converter writes."""
    preamble_rows = len(re.findall(r"(?m)^\"?##", file.head))
    # A message stands in the column after Trial, whatever that holds in samples.
    table = read_vendor_table(file, _SAMPLE_SPELLINGS, lambda headers: headers[3:4], preamble_rows)
    table.require("time_ms", "the column Time", "Export it again with that column.")
    table.require("type", "the column Type", "Export it again with that column.")
    times = table.times() * MS_PER_UNIT["us"]
    kinds = table.text("type").str.upper()
    file.drop(kinds.index[~kinds.isin(["SMP", "MSG"])], "Rows that are neither SMP nor MSG")

    is_message = kinds == "MSG"
    texts = table.raw.text(table.all_headers[3]) if len(table.all_headers) > 3 else kinds
    messages = messages_of(times[is_message], texts.str.replace(r"^#\s*Message:\s*", "", regex=True))
    file.pass_over(is_message.sum(), "Messages")

    table = table.only(kinds == "SMP")
    samples = without_marked_gaze(table.measurements([*SIGNALS, *EYE_SIGNALS]), 0).assign(time_ms=times)
    samples["trial"], trials = _sample_trials(file, table, samples, messages)
    pixels = _preamble_numbers(file, "Calibration Area")
    millimetres = _preamble_numbers(file, r"Stimulus Dimension \[mm\]")
    head_distance = next(iter(_preamble_numbers(file, r"Head Distance \[mm\]")), None)
    is_pupil_in_mm = any("mm" in table.headers.get(name, "") for name in EYE_SIGNALS)
    yield Export(
        participant=text_in_head(file, r"(?im)^## Subject:[ \t,;]*([^\t\r\n,;]*\w[^\t\r\n,;]*)"),
        samples=samples,
        trials=trials,
        messages=messages,
        screen=screen_size(*pixels[:2]) if len(pixels) > 1 else None,
        pixels_per_mm=pixels[0] / millimetres[0] if pixels and millimetres else None,
        distance_mm=positive_median(table.numbers("distance")) or head_distance,
        pupil_unit="mm" if is_pupil_in_mm else "px",
    )


def _sample_trials(
    file: ExportFile, table: VendorTable, samples: pd.DataFrame, messages: pd.DataFrame
) -> tuple[pd.Series, pd.DataFrame]:
    """Find each sample's trial and the trials: by the messages that name a stimulus, or else by a column."""
    spans = spans_between(messages, SHOWN_MEDIA, None)
    if spans.empty or "task" in file.options.columns:
        return trials_by_stimulus(table.text("task"))
    return pd.Series(trial_at(spans, samples["time_ms"]), samples.index), spans[["task"]]


def _preamble_numbers(file: ExportFile, name: str) -> list[float]:
    entry = text_in_head(file, rf"(?im)^## {name}:(.*)") or ""
    return [float(number) for number in re.findall(r"\b[1-9]\d{0,5}\b", entry)]


@reader("begaze", recognises=lambda file: _FIXATIONS_HEADER.search(file.head) or _table_spellings(file))
def read_begaze(file: ExportFile) -> Iterator[Export]:
    """Read BeGaze's list of events, or its table of event statistics or of raw data."""
    header = _FIXATIONS_HEADER.search(file.head)
    if header:
        yield _read_events(file, header[1])
    else:
        yield from _read_table(file, _table_spellings(file) or _STATISTICS_SPELLINGS)


def _read_events(file: ExportFile, header: str) -> Export:
    """Read a list in which each kind of event has its own columns. `header` is that of the fixations."""
    text = file.text()
    rows = re.findall(r"(?m)^Fixation [LRB]\b[^\r\n]*", text)
    if not rows:
        raise NoRecordingError(f"{file.name} has no fixation. Export it again.")
    file.pass_over(len(re.findall(r"(?m)^(Saccade|Blink) [LRB]\b", text)), "Saccades and blinks")
    table = parse_vendor_table("\n".join([header, *rows]), file.name, _EVENT_SPELLINGS, {})
    fixations = table.measurements(["onset_ms", "duration_ms", "x", "y", "pupil"])
    fixations[fixations.columns.intersection(["onset_ms", "duration_ms"])] *= MS_PER_UNIT["us"]

    user_events = [(int(time) * MS_PER_UNIT["us"], message) for time, message in _USER_EVENT.findall(text)]
    messages = pd.DataFrame(user_events, columns=["time_ms", "text"])
    spans = spans_between(messages, SHOWN_MEDIA, None)
    if spans.empty:
        fixations["trial"], tasks = pd.factorize(table.text("trial").fillna("1"))
        trials = pd.DataFrame({"task": tasks})
    else:
        fixations["trial"] = trial_at(spans, table.numbers("onset_ms") * MS_PER_UNIT["us"])
        trials = spans[["task"]]
    eyes = table.text("type").str[-1].map({"L": "left", "R": "right"})
    return Export(
        participant=text_in_head(file, r"(?im)^Subject:[ \t,;]*([^\t\n,;]+)"),
        fixations=fixations_of_one_eye(file, fixations, eyes),
        trials=trials,
        messages=messages,
        screen=screen_in_head(file, r"(?im)^Calibration Area:\W*(\d+)\W+(\d+)"),
        pupil_unit="px",
    )


def _table_spellings(file: ExportFile) -> dict[str, str] | None:
    """Tell which of BeGaze's two tables this is, if any."""
    for times in combinations(("onset_ms", "end_ms", "duration_ms"), 2):
        needed = [_STATISTICS_SPELLINGS[name] for name in (*times, "x")]
        if has_header(file, "participant", "stimulus", *needed):
            return _STATISTICS_SPELLINGS
    if has_header(file, "stimulus", _RAW_SPELLINGS["time_ms"], r"pointofregard\w+xpx"):
        return _RAW_SPELLINGS
    return None


def _read_table(file: ExportFile, spellings: dict[str, str]) -> Iterator[Export]:
    """Read one of BeGaze's tables as a plain table whose columns are named for the user."""
    header = find_header(file.head, lambda cells: sum(squashed(cell) == "stimulus" for cell in cells))
    cells = [cell.strip() for cell in header.cells]
    columns = match_headers(cells, _KEY_SPELLINGS | spellings, {}, file.name)
    showing = columns.pop("showing", None)
    options = replace(file.options, columns=columns | dict(file.options.columns))
    for export in table_exports(replace(file, options=options), showing):
        assert export.trials is not None
        tasks = export.trials["task"].map(without_picture_suffix, "ignore")
        yield replace(export, trials=export.trials.assign(task=tasks), pupil_unit="mm")
