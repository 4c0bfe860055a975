"""SMI's samples as the IDF Converter and BeGaze write them, and as the EMIP data set has them."""

import re
from collections.abc import Iterator

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, MS_PER_UNIT, SIGNALS
from gazeload.importing.readers.sample_rows import (
    SHOWN_MEDIA,
    messages_of,
    positive_median,
    screen_size,
    showings,
    without_marked_gaze,
)
from gazeload.importing.readers.spans import spans_between, trial_at
from gazeload.importing.readers.vendor_table import VendorTable, has_header, per_eye, read_vendor_table

_SPELLINGS = {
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
    table = read_vendor_table(file, _SPELLINGS, lambda headers: headers[3:4], preamble)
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
