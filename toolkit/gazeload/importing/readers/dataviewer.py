"""The fixation and sample reports of EyeLink Data Viewer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, SIGNALS
from gazeload.importing.readers.sample_rows import (
    messages_of,
    trial_variables,
    with_onsets_and_durations,
    with_variables,
)
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    has_header,
    parse_vendor_table,
    per_eye,
    read_vendor_table,
    squashed,
)
from gazeload.io.table_reading import decode
from gazeload_base.arrays import Ints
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
_VENDOR_HEADER = re.compile(
    r"(CURRENT|NEXT|PREVIOUS|LEFT|RIGHT|AVERAGE|SAMPLE|TRIAL|IP|IA|VIDEO|RESOLUTION)_|EYE_", re.I
)
_REMEDY = "Export a fixation report from Data Viewer with that variable."


def _is_report(file: ExportFile) -> bool:
    if has_header(file, "currentfix(duration|start|end)"):
        return True
    return has_header(file, "timestamp", "(left|right|average)(gazex|pupilsize)")


@reader("dataviewer", recognises=_is_report)
def read_report(file: ExportFile) -> Iterator[Export]:
    """Read a recording for each participant in a report of samples or of fixations."""
    table = read_vendor_table(file, _SPELLINGS, _experiment_variables)
    is_sample_report = "time_ms" in table and "duration_ms" not in table and "end_ms" not in table
    if is_sample_report:
        rows = _samples(table)
    else:
        rows = _fixations(table)
        if "onset_ms" not in rows:
            rows["onset_ms"] = _rebuilt_onsets(file, table, rows)
    tasks = _text(table, "task").fillna(rows["trial"])
    for participant, part in rows.groupby("participant", sort=False):
        part = part.assign(trial=_number_trials(table, part["trial"]))
        trials = tasks[part.index].groupby(part["trial"]).first().to_frame("task")
        trials = with_variables(trials, trial_variables(table, part["trial"]))
        if is_sample_report:
            messages = _messages(part, table)
            yield Export(participant=participant or None, samples=part, trials=trials, messages=messages)
        else:
            yield Export(participant=participant or None, fixations=part, trials=trials)


def read_fixation_report(content: bytes, name: str, variables: Sequence[str] = ()) -> pd.DataFrame:
    """Read one row per fixation, in the order of each trial.

    It has participant, trial, duration_ms and the trial `variables` as text, and where the report has them
    onset_ms, x, y, pupil, area and word.
    """
    columns = {variable: variable for variable in variables}
    table = parse_vendor_table(decode(content, name), name, _SPELLINGS, columns, _experiment_variables)
    return _fixations(table).assign(**{variable: _text(table, variable) for variable in variables})


def onsets_from_durations(report: pd.DataFrame, saccades: pd.Series | float = 0) -> pd.Series:
    """Start each fixation where the one before it ends, or the saccade after that one."""
    steps = report["duration_ms"] + saccades
    return steps.groupby([report["participant"], report["trial"]]).cumsum() - steps


def _experiment_variables(headers: list[str]) -> list[str]:
    return [header for header in headers if not _VENDOR_HEADER.match(header)]


def _text(table: VendorTable, name: str) -> pd.Series:
    """Read a column in which a full stop marks a missing value."""
    cells = table.text(name)
    return cells.where(cells != ".")


def _number_trials(table: VendorTable, labels: pd.Series) -> Ints:
    """Number the trials from 0. A report may have been sorted, so its own numbers give the order."""
    numbers = pd.to_numeric(labels, errors="coerce")
    if "trial" in table and numbers.notna().all() and numbers.nunique() == labels.nunique():
        return pd.factorize(numbers, sort=True)[0]
    return pd.factorize(labels)[0]


def _trial_keys(table: VendorTable) -> pd.DataFrame:
    """Read each row's participant and trial. Without a column of trials, the task tells them apart."""
    if "trial" not in table and "task" in table:
        table = replace(table, headers=table.headers | {"trial": table.headers["task"]})
    remedy = (
        f"{_REMEDY} Or name the variable that tells the task, "
        f"with {argument('Reading.columns', {'task': 'NAME'})}."
    )
    table.require("trial", "the column 'TRIAL_INDEX'", remedy)
    keys = pd.DataFrame({name: _text(table, name) for name in ("participant", "trial")})
    for name in keys:
        if name in table:
            table.reject(keys[name].isna(), name, "has no value, but every row needs one. Remove the row.")
    return keys.fillna({"participant": ""})


def _samples(table: VendorTable) -> pd.DataFrame:
    """Read the samples, timed from the start of their trial as a fixation report is."""
    keys = _trial_keys(table)
    times = table.times()
    first_times = times.groupby([keys["participant"], keys["trial"]]).transform("min")
    starts = table.numbers("trial_start").fillna(first_times)
    return keys.join(table.measurements([*SIGNALS, *EYE_SIGNALS])).assign(time_ms=times - starts)


def _messages(samples: pd.DataFrame, table: VendorTable) -> pd.DataFrame:
    """Read the messages. Those that were sent during one sample share its cell."""
    messages = messages_of(samples["time_ms"], _text(table, "message"))
    messages = messages.assign(text=messages["text"].str.split(r"\s*;\s*"))
    return messages.explode("text").astype({"text": "str"})


def _fixations(table: VendorTable) -> pd.DataFrame:
    """Read the fixations, in the order of their index within each trial."""
    if "onset_ms" not in table or "end_ms" not in table:
        table.require("duration_ms", "the column 'CURRENT_FIX_DURATION'", _REMEDY)
    keys = _trial_keys(table)
    rows = keys.join(table.measurements(["onset_ms", "duration_ms", "end_ms", *SIGNALS, "area"]))
    rows = with_onsets_and_durations(rows).drop(columns="end_ms", errors="ignore")
    column = "duration_ms" if "duration_ms" in table else "end_ms"
    problem = (
        "is not a duration above 0." if column == "duration_ms" else "is not after the fixation's start."
    )
    table.reject(~(rows["duration_ms"] > 0), column, f"{problem} Correct or remove the row.")
    if "area" in table:
        label = "nearest_word" if "nearest" in squashed(table.headers["area"]) else "word"
        if label in table:
            # A full stop is a word as well as the mark of a missing value, and only the id tells which.
            rows["word"] = table.text(label).where(rows["area"].notna())
    if "order" not in table:
        return rows
    order = table.numbers("order")
    table.raw.reject_duplicates(keys.assign(fixation=order), "Export each recording once.")
    trial = keys.groupby(list(keys), sort=False).ngroup()
    positions = pd.DataFrame({"trial": trial, "order": order}).sort_values(["trial", "order"])
    return rows.loc[positions.index]


def _rebuilt_onsets(file: ExportFile, table: VendorTable, rows: pd.DataFrame) -> pd.Series:
    """Work out the onsets of a report that has none: from the labels or the durations."""
    label_times = table.text("label").str.extract(r"(?i)^Fixation: *(\d+) *ms$")[0]
    if label_times.notna().all():
        file.note(
            "read", "The report has no CURRENT_FIX_START, so the onsets are those in CURRENT_FIX_LABEL."
        )
        return label_times.astype(float)
    how = "so saccades take no time"
    if "saccade_ms" in table:
        how = "with the saccades' durations between them"
    file.note("assumed", f"The report has no onsets. They are rebuilt from the durations, {how}.")
    return onsets_from_durations(rows, table.numbers("saccade_ms").fillna(0)[rows.index])
