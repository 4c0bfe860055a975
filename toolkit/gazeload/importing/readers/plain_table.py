"""Any table of samples or fixations, under our column names or through a mapping."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.reader_registry import PLAIN_TABLE, reader
from gazeload.importing.readers.reading_options import COLUMNS, EYE_SIGNALS, SIGNALS
from gazeload.importing.readers.sample_rows import (
    collapse_fixations,
    messages_of,
    pairs_in,
    trial_variables,
    with_variables,
)
from gazeload.importing.readers.table_rows import (
    eye_of_rows,
    is_fixation,
    of_one_eye,
    with_both_eyes,
    without_lost_marks,
)
from gazeload.importing.readers.table_times import TIMES, clock_times, in_milliseconds
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    has_header,
    match_headers,
    parse_vendor_table,
    squashed,
)
from gazeload.io.raw_table import RawTable
from gazeload.io.table_reading import read_table
from gazeload_base.errors import InputError, argument

_SPELLINGS = {name: squashed(name) for name in COLUMNS}
_NUMBERS = (*TIMES, *SIGNALS, *EYE_SIGNALS, "line", "column")
_PEEK = 1000
_FIXATION_TIMES = ["onset_ms", "duration_ms"]


def _is_table(file: ExportFile) -> bool:
    times = [re.escape(squashed(file.options.columns.get(name, name))) for name in TIMES]
    if file.first_bytes.startswith(b"PAR1"):
        return True
    return any(has_header(file, pattern) for pattern in times[:2])


@reader(PLAIN_TABLE, recognises=_is_table)
def read_plain_table(file: ExportFile) -> Iterator[Export]:
    return table_exports(file)


def table_exports(file: ExportFile, showing: str | None = None) -> Iterator[Export]:
    """`showing` is the header of a column that tells a task's repeats apart."""
    table = _open(file)
    of_fixations = is_fixation(file, table)
    table = table if "time_ms" in table else table.only(of_fixations)
    rows, eyes = _typed(file, table), eye_of_rows(table)
    # Pupil Labs' software names its fractions so, and counts them from the bottom.
    is_pupil_labs = squashed(table.headers.get("x", "")) == "normposx"
    for name in ("participant", "task"):
        if name in table:
            table.reject(
                table.text(name).isna(), name, f"is empty, but every row needs a {name}. Fill it in."
            )
    tasks, participants = table.text("task").fillna(""), table.text("participant").fillna("")
    used = set(table.variables)
    for participant, part in rows.groupby(participants, sort=False):
        keys = [tasks, *([table.raw.text(showing).fillna("")] if showing else [])]
        part = part.assign(trial=part.groupby([one[part.index] for one in keys], sort=False).ngroup())
        names = tasks[part.index].groupby(part["trial"]).first().rename_axis(None)
        variables = trial_variables(table, part["trial"])
        used &= set(variables)
        trials = with_variables(pd.DataFrame({"task": names.where(names != "")}), variables)
        samples, fixations = _samples_and_fixations(table, part, of_fixations)
        if eyes is not None and samples is not None:
            own = eyes[part.index]
            one_eye = part[own == (file.options.eye or own.mode()[0])]
            samples = with_both_eyes(samples, eyes)
            file.pass_over(len(part) - len(samples), "Rows of the second eye, which join those of the first")
            fixations = _samples_and_fixations(table, one_eye, of_fixations)[1]
        elif eyes is not None and fixations is not None:
            fixations = of_one_eye(file, fixations, eyes)
        yield Export(
            participant=participant or None,
            samples=samples,
            fixations=fixations,
            trials=trials,
            messages=messages_of(part["time_ms"], table.text("message")) if "time_ms" in part else None,
            origin="bottom-left" if is_pupil_labs else None,
        )
    if unused := [name for name in table.variables if name not in used]:
        file.note("dropped", f"Columns that are empty, or change within a trial: {', '.join(unused)}.")


def _open(file: ExportFile) -> VendorTable:
    mapped = [theirs for ours, theirs in file.options.columns.items() if ours in (*SIGNALS, *EYE_SIGNALS)]
    mapped = mapped or [theirs for ours, theirs in file.options.columns.items() if ours in TIMES]
    try:
        return _parsed(file)
    except InputError as error:
        # A response log may lie among the exports, and share their column of times.
        if file.head and mapped and not any(has_header(file, re.escape(squashed(name))) for name in mapped):
            raise NoRecordingError(str(error)) from None
        raise


def _parsed(file: ExportFile) -> VendorTable:
    if not file.first_bytes.startswith(b"PAR1"):
        return parse_vendor_table(
            file.text(), file.name, _SPELLINGS, file.options.columns, list, unescaped_quotes=False
        )
    raw: RawTable = read_table(file.path, ())
    cells = list(raw.frame)
    headers = match_headers(cells, _SPELLINGS, file.options.columns, file.name)
    return VendorTable(raw, headers, [name for name in cells if name not in headers.values()], cells)


def _typed(file: ExportFile, table: VendorTable) -> pd.DataFrame:
    """People type and save such tables, so their numbers get the full scrutiny."""
    columns = {name: _numbers(table, name) for name in _NUMBERS if name in table}
    for name in (name for name in list(columns) if name[0] == "x" and f"y{name[1:]}" not in table):
        if (pairs := _pairs(table, name)) is not None:
            columns[f"y{name[1:]}"] = pairs[1]
    rows = pd.DataFrame(columns, table.raw.frame.index).replace([np.inf, -np.inf], np.nan)
    rows = in_milliseconds(file, table, rows)
    if "onset_ms" in rows and "end_ms" in rows and "duration_ms" not in rows:
        rows["duration_ms"] = rows["end_ms"] - rows["onset_ms"]
    if "time_ms" not in rows and not set(_FIXATION_TIMES) <= set(rows):
        raise InputError(
            f"{file.name} needs time_ms for samples, or onset_ms and duration_ms for fixations. It has: "
            f"{', '.join(table.all_headers)}. Name yours, as in "
            f"{argument('Reading.columns', {'time_ms': 'Time'})}."
        )
    time = "time_ms" if "time_ms" in rows else "onset_ms"
    table.reject(
        rows[time].isna(), time, "is not a time, but every row needs one. Correct or remove the row."
    )
    signals = rows.columns.intersection([*SIGNALS, *EYE_SIGNALS])
    is_marked = rows[signals].isin(file.options.missing)
    rows[signals] = rows[signals].mask(is_marked)
    if count := int(is_marked.any(axis=1).sum()):
        file.has_marked_rows = True
        file.note("read", f"{argument('Reading.missing')} marks lost gaze in {count:,} rows.")
    rows = without_lost_marks(file, rows)
    return rows.assign(**{name: table.text(name) for name in ("file", "word", "event_id") if name in table})


def _numbers(table: VendorTable, name: str) -> pd.Series:
    """A place may be the first of a pair, and a time may be a time of day."""
    if name[0] in "xy" and (pairs := _pairs(table, name)) is not None:
        return pairs[int(name[0] == "y")]
    if name in TIMES and (times := clock_times(table, name)) is not None:
        return times
    return table.raw.numbers(table.headers[name])


def _pairs(table: VendorTable, name: str) -> pd.DataFrame | None:
    cells = table.raw.frame[table.headers[name]]
    if not cells.head(_PEEK).astype("str").str.match(r"\s*[(\[]").any():
        return None
    return pairs_in(table.text(name))


def _samples_and_fixations(
    table: VendorTable, rows: pd.DataFrame, of_fixations: pd.Series
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    if "time_ms" not in rows:
        return None, rows
    samples = rows.drop(columns=_FIXATION_TIMES, errors="ignore")
    if "fixation" not in table and "onset_ms" not in rows:
        return samples, None
    ids = table.text("fixation")[rows.index] if "fixation" in table else rows["onset_ms"].astype("str")
    ids = ids.where(~ids.str.fullmatch(r"(?i)-1(\.0)?|na|nan|\.") & of_fixations[ids.index])
    rows = rows.sort_values(["trial", "time_ms"])
    stated = rows.filter(["time_ms", "trial", *_FIXATION_TIMES])
    return samples, collapse_fixations(stated, (ids + "/" + rows["trial"].astype("str"))[rows.index])
