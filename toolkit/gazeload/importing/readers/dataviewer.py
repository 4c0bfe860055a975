"""The fixation and sample reports of EyeLink Data Viewer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, SIGNALS
from gazeload.importing.readers.sample_rows import messages_of, trial_variables, with_variables
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    has_header,
    parse_vendor_table,
    per_eye,
    squashed,
    tell_of_unused_columns,
)
from gazeload.io.table_reading import decode
from gazeload_base.errors import argument

_SPELLINGS = {
    "participant": "recordingsessionlabel sessionname",
    "trial": "trialindex triallabel",
    "order": "currentfixindex",
    "label": "currentfixlabel",
    "onset_ms": "currentfixstart",
    "end_ms": "currentfixend",
    "duration_ms": "currentfixduration",
    "saccade_ms": "nextsacduration",
    **{axis: f"currentfix{axis} averagegaze{axis}" for axis in "xy"},
    "pupil": "currentfixpupil averagepupilsize",
    # The nearest area comes first, as it also serves fixations between boxes.
    "area": "currentfixnearestinterestarea currentfixinterestareaid",
    "nearest_word": "currentfixnearestinterestarealabel",
    "word": "currentfixinterestarealabel",
    "time_ms": "timestamp",
    "trial_start": "trialstarttime",
    "message": "samplemessage",
    **per_eye({"x": "EYEgazex", "y": "EYEgazey", "pupil": "EYEpupilsize"}),
}
_OWN_VARIABLES = re.compile(
    r"(CURRENT|NEXT|PREVIOUS|LEFT|RIGHT|AVERAGE|SAMPLE|TRIAL|IP|IA|VIDEO|RESOLUTION)_|EYE_", re.I
)
_REMEDY = "Export a fixation report from Data Viewer with that variable."


def _is_report(file: ExportFile) -> bool:
    return has_header(file, "currentfix(duration|start)") or has_header(
        file, "timestamp", "(left|right|average)(gazex|pupilsize)"
    )


@reader("dataviewer", recognises=_is_report)
def read_report(file: ExportFile) -> Iterator[Export]:
    table = _parse(file.text(), file.name, file.options.columns)
    tell_of_unused_columns(file, table)
    is_samples = "time_ms" in table and "duration_ms" not in table
    rows = _samples(table) if is_samples else _fixations(table)
    if not is_samples and "onset_ms" not in rows:
        rows["onset_ms"] = _rebuilt_onsets(file, table, rows)
    tasks = _value(table, "task").fillna(rows["trial"])
    for participant, part in rows.groupby("participant", sort=False):
        # A report may have been sorted, and its trials' numbers still tell their order.
        numbers = pd.to_numeric(part["trial"], errors="coerce")
        is_numbered = (
            "trial" in table and numbers.nunique() == part["trial"].nunique() and numbers.notna().all()
        )
        part = part.assign(trial=pd.factorize(numbers if is_numbered else part["trial"], sort=is_numbered)[0])
        trials = tasks[part.index].groupby(part["trial"]).first().to_frame("task")
        yield Export(
            participant=participant or None,
            samples=part if is_samples else None,
            fixations=None if is_samples else part,
            trials=with_variables(trials, trial_variables(table, part["trial"])),
            messages=_messages(part, table) if is_samples else None,
        )


def _messages(samples: pd.DataFrame, table: VendorTable) -> pd.DataFrame:
    """Those that were sent during one sample share its cell."""
    cells = messages_of(samples["time_ms"], _value(table, "message"))
    return cells.assign(text=cells["text"].str.split(r"\s*;\s*")).explode("text").astype({"text": "str"})


def read_fixation_report(content: bytes, name: str, variables: Sequence[str] = ()) -> pd.DataFrame:
    """One row per fixation, in the order of each trial.

    It has participant, trial, duration_ms and the trial `variables` as text, and where the report has them
    onset_ms, x, y, pupil, area and word.
    """
    table = _parse(decode(content, name), name, {variable: variable for variable in variables})
    return _fixations(table).assign(**{variable: _value(table, variable) for variable in variables})


def onsets_from_durations(report: pd.DataFrame, saccades: pd.Series | float = 0) -> pd.Series:
    """Each fixation starts where the one before it ends, or the saccade after that one."""
    steps = report["duration_ms"] + saccades
    return steps.groupby([report["participant"], report["trial"]]).cumsum() - steps


def _parse(text: str, name: str, own: Mapping[str, str]) -> VendorTable:
    return parse_vendor_table(
        text, name, _SPELLINGS, own, lambda headers: [one for one in headers if not _OWN_VARIABLES.match(one)]
    )


def _value(table: VendorTable, name: str) -> pd.Series:
    cells = table.text(name)
    return cells.where(cells != ".")


def _keys(table: VendorTable) -> pd.DataFrame:
    if "trial" not in table and "task" in table:
        table = replace(table, headers=table.headers | {"trial": table.headers["task"]})
    remedy = (
        f"{_REMEDY} Or name the variable that tells the task, "
        f"with {argument('Reading.columns', {'task': 'NAME'})}."
    )
    table.require("trial", "the column 'TRIAL_INDEX'", remedy)
    keys = pd.DataFrame({name: _value(table, name) for name in ("participant", "trial")})
    for name in keys.columns.intersection(list(table.headers)):
        table.reject(keys[name].isna(), name, "has no value, but every row needs one. Remove the row.")
    return keys.fillna({"participant": ""})


def _samples(table: VendorTable) -> pd.DataFrame:
    """Timed from the start of their trial, as a fixation report is."""
    keys, times = _keys(table), table.times()
    starts = table.numbers("trial_start").fillna(
        times.groupby([keys["participant"], keys["trial"]]).transform("min")
    )
    return keys.join(table.measurements([*SIGNALS, *EYE_SIGNALS])).assign(time_ms=times - starts)


def _fixations(table: VendorTable) -> pd.DataFrame:
    table.require("duration_ms", "the column 'CURRENT_FIX_DURATION'", _REMEDY)
    keys = _keys(table)
    rows = keys.join(table.measurements(["onset_ms", "duration_ms", *SIGNALS, "area"]))
    table.reject(
        ~(rows["duration_ms"] > 0), "duration_ms", "is not a duration above 0. Correct or remove the row."
    )
    if "area" in table:
        label = "nearest_word" if "nearest" in squashed(table.headers["area"]) else "word"
        # A full stop is a word as well as the mark of a missing value, and only the id tells which.
        rows = rows.assign(word=table.text(label).where(rows["area"].notna())) if label in table else rows
    if "order" not in table:
        return rows
    order = table.numbers("order")
    table.raw.reject_duplicates(keys.assign(fixation=order), "Export each recording once.")
    trial = keys.groupby(list(keys), sort=False).ngroup()
    return rows.loc[pd.DataFrame({"trial": trial, "order": order}).sort_values(["trial", "order"]).index]


def _rebuilt_onsets(file: ExportFile, table: VendorTable, rows: pd.DataFrame) -> pd.Series:
    if "end_ms" in table:
        return table.times("end_ms") - rows["duration_ms"]
    labelled = table.text("label").str.extract(r"(?i)^Fixation: *(\d+) *ms$")[0]
    if labelled.notna().all():
        file.note(
            "read", "The report has no CURRENT_FIX_START, so the onsets are those in CURRENT_FIX_LABEL."
        )
        return labelled.astype(float)
    between = (
        "with the saccades' durations between them" if "saccade_ms" in table else "so saccades take no time"
    )
    file.note("assumed", f"The report has no onsets. They are rebuilt from the durations, {between}.")
    return onsets_from_durations(rows, table.numbers("saccade_ms").fillna(0)[rows.index])
