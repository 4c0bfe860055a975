"""Any table of samples or fixations, under our column names or through a mapping."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError, time_column
from gazeload.importing.readers.reader_registry import PLAIN_TABLE, reader
from gazeload.importing.readers.reading_options import COLUMNS, EYE_SIGNALS, EYES, MS_PER_UNIT, SIGNALS
from gazeload.importing.readers.sample_rows import (
    collapse_fixations,
    fixations_of_one_eye,
    messages_of,
    split_points,
    trial_variables,
    with_variables,
    without_lost_marks,
)
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    has_header,
    header_pattern,
    match_headers,
    parse_vendor_table,
    squashed,
)
from gazeload.io.table_reading import read_table
from gazeload_base.errors import InputError, argument

_SPELLINGS = {name: squashed(name) for name in COLUMNS}
_TIMES = ("time_ms", "onset_ms", "duration_ms", "end_ms")
_FIXATION_TIMES = ["onset_ms", "duration_ms"]
_GAZE = (*SIGNALS, *EYE_SIGNALS)
_NUMBERS = (*_TIMES, *_GAZE, "line", "column")
_PARQUET_SIGNATURE = b"PAR1"
_ROWS_TO_FIND_POINTS = 1000

_FIXATION_EVENT = r"(e?fix|fixation|visual intake)s?([ _-]?(l|r|left|right))?"
_OTHER_EVENT = r"e?(sacc|saccade|blink)s?([ _-]?\w+)?"
_EYE_WORDS = {"l": "left", "left": "left", "r": "right", "right": "right"}
_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|milliseconds?",
    "us": "[u\N{GREEK SMALL LETTER MU}]s|usecs?|microseconds?",
    "ns": "ns|nanoseconds?",
}

_TYPICAL_DURATIONS_MS = (20, 5000)
# The time from one onset to the next, as a multiple of a fixation's duration.
_TYPICAL_STEPS = (0.2, 100)


def _is_table(file: ExportFile) -> bool:
    if file.first_bytes.startswith(_PARQUET_SIGNATURE):
        return True
    headers = [file.options.columns.get(name, name) for name in ("time_ms", "onset_ms")]
    return any(has_header(file, header_pattern(header)) for header in headers)


@reader(PLAIN_TABLE, recognises=_is_table)
def read_plain_table(file: ExportFile) -> Iterator[Export]:
    return table_exports(file)


def table_exports(file: ExportFile, showing: str | None = None) -> Iterator[Export]:
    """Read a recording for each participant. `showing` is a header that tells a task's repeats apart."""
    table = _open(file)
    is_fixation = _fixation_rows(file, table)
    if "time_ms" not in table:
        table = table.only(is_fixation)
    rows = _typed_rows(file, table)
    eyes = _eye_of_rows(table)
    for name in ("participant", "task"):
        if name in table:
            problem = f"is empty, but every row needs a {name}. Fill it in."
            table.reject(table.text(name).isna(), name, problem)

    # Pupil Labs' software names its fractions so, and counts them from the bottom.
    is_pupil_labs = squashed(table.headers.get("x", "")) == "normposx"
    tasks = table.text("task").fillna("")
    trial_keys = [tasks]
    if showing:
        trial_keys.append(table.raw.text(showing).fillna(""))
    used_variables = set(table.variables)
    for participant, part in rows.groupby(table.text("participant").fillna(""), sort=False):
        trial = part.groupby([key[part.index] for key in trial_keys], sort=False).ngroup()
        part = part.assign(trial=trial)
        names = tasks[part.index].groupby(part["trial"]).first().rename_axis(None)
        variables = trial_variables(table, part["trial"])
        used_variables &= set(variables)
        samples, fixations = _samples_and_fixations(file, table, part, is_fixation, eyes)
        yield Export(
            participant=participant or None,
            samples=samples,
            fixations=fixations,
            trials=with_variables(pd.DataFrame({"task": names.where(names != "")}), variables),
            messages=messages_of(part["time_ms"], table.text("message")) if "time_ms" in part else None,
            origin="bottom-left" if is_pupil_labs else None,
        )
    unused = [name for name in table.variables if name not in used_variables]
    if unused:
        file.note("dropped", f"Columns that are empty, or change within a trial: {', '.join(unused)}.")


def _open(file: ExportFile) -> VendorTable:
    """Parse the table. A text file that has none of the columns that the user named is no recording."""
    try:
        return _parse(file)
    except InputError as error:
        # A response log may lie among the exports, and share their column of times.
        columns = file.options.columns
        gaze_headers = [theirs for ours, theirs in columns.items() if ours in _GAZE]
        time_headers = [theirs for ours, theirs in columns.items() if ours in _TIMES]
        headers = gaze_headers or time_headers
        if file.head and headers and not any(has_header(file, header_pattern(name)) for name in headers):
            raise NoRecordingError(str(error)) from None
        raise


def _parse(file: ExportFile) -> VendorTable:
    """Parse text or Parquet. Each column that we have no name for may be a trial variable."""
    columns = file.options.columns
    if not file.first_bytes.startswith(_PARQUET_SIGNATURE):
        return parse_vendor_table(file.text(), file.name, _SPELLINGS, columns, list, unescaped_quotes=False)
    raw = read_table(file.path, ())
    all_headers = list(raw.frame)
    headers = match_headers(all_headers, _SPELLINGS, columns, file.name)
    variables = [header for header in all_headers if header not in headers.values()]
    return VendorTable(raw, headers, variables, all_headers)


def _fixation_rows(file: ExportFile, table: VendorTable) -> pd.Series:
    """Tell which rows belong to fixations, where some column tells them from saccades and blinks."""
    for header in table.variables:
        words = table.raw.text(header).str.casefold()
        kinds = pd.Series(words.dropna().unique(), dtype="str")
        if kinds.str.fullmatch(_FIXATION_EVENT).any() and kinds.str.fullmatch(_OTHER_EVENT).any():
            is_fixation = words.str.fullmatch(_FIXATION_EVENT)
            file.pass_over((~is_fixation).sum(), f"Rows that by the column '{header}' are not of fixations")
            return is_fixation
    return pd.Series(True, table.raw.frame.index)


def _eye_of_rows(table: VendorTable) -> pd.Series | None:
    """Find each row's eye, where a column names both. It may do so as in "Fixation L"."""
    for header in table.variables:
        words = table.raw.text(header).str.casefold()
        if "eye" not in header.casefold():
            events = words.where(words.str.fullmatch(_FIXATION_EVENT))
            words = events.str.extract(r"[ _-](\w+)$")[0]
        eyes = words.map(_EYE_WORDS)
        if eyes.nunique() == len(EYES):
            return eyes
    return None


def _typed_rows(file: ExportFile, table: VendorTable) -> pd.DataFrame:
    """Read our columns, with times in ms and with lost gaze missing."""
    rows = _in_milliseconds(file, table, _numeric_columns(table))
    if "onset_ms" in rows and "end_ms" in rows and "duration_ms" not in rows:
        rows["duration_ms"] = rows["end_ms"] - rows["onset_ms"]
    if "time_ms" not in rows and not set(_FIXATION_TIMES) <= set(rows):
        raise InputError(
            f"{file.name} needs time_ms for samples, or onset_ms and duration_ms for fixations. It has: "
            f"{', '.join(table.all_headers)}. Name yours, as in "
            f"{argument('Reading.columns', {'time_ms': 'Time'})}."
        )
    time = time_column(rows)
    problem = "is not a time, but every row needs one. Correct or remove the row."
    table.reject(rows[time].isna(), time, problem)

    signals = rows.columns.intersection(_GAZE)
    is_marked = rows[signals].isin(file.options.missing)
    rows[signals] = rows[signals].mask(is_marked)
    marked_rows = int(is_marked.any(axis=1).sum())
    if marked_rows:
        file.has_marked_rows = True
        file.note("read", f"{argument('Reading.missing')} marks lost gaze in {marked_rows:,} rows.")
    rows = without_lost_marks(file, rows)
    texts = {name: table.text(name) for name in ("file", "word", "event_id") if name in table}
    return rows.assign(**texts)


def _numeric_columns(table: VendorTable) -> pd.DataFrame:
    """Read the columns of numbers. A column of points that is named as an x gives its y too."""
    columns = {name: _numbers(table, name) for name in _NUMBERS if name in table}
    for name in list(columns):
        y_name = f"y{name[1:]}"
        if name.startswith("x") and y_name not in table and _holds_points(table, name):
            columns[y_name] = split_points(table.text(name))[1]
    return pd.DataFrame(columns, table.raw.frame.index).replace([np.inf, -np.inf], np.nan)


def _numbers(table: VendorTable, name: str) -> pd.Series:
    """Read a column, in which a place may be half of a point, and a time may be a time of day."""
    axis = name[0]
    if axis in "xy" and _holds_points(table, name):
        return split_points(table.text(name))["xy".index(axis)]
    if name in _TIMES and _holds_clock_times(table, name):
        return _clock_times(table, name)
    # People type and save such tables, so their numbers get the full scrutiny.
    return table.raw.numbers(table.headers[name])


def _holds_points(table: VendorTable, name: str) -> bool:
    first_cells = table.raw.frame[table.headers[name]].head(_ROWS_TO_FIND_POINTS).astype("str")
    return bool(first_cells.str.match(r"\s*[(\[]").any())


def _holds_clock_times(table: VendorTable, name: str) -> bool:
    first_cells = table.raw.frame[table.headers[name]].head(5).astype("str")
    return bool(first_cells.str.match(r"\s*(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d").any())


def _clock_times(table: VendorTable, name: str) -> pd.Series:
    """Turn times of day, with or without their date, into milliseconds."""
    cells = table.text(name).str.replace(",", ".")
    dated = cells.where(cells.str.match(r"\d{4}-"), "1970-01-01 " + cells)
    times = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
    table.reject(times.isna() & cells.notna(), name, "is not a time such as 2024-03-01 10:00:00.020.")
    return (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(1, "ms")


def _in_milliseconds(file: ExportFile, table: VendorTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Convert the times to ms. A header's unit counts first, and then the user's."""
    units = {}
    for name in _TIMES:
        if name in rows:
            units[name] = _stated_unit(table, name) or file.options.time_unit or "ms"
    if "onset_ms" in rows and "duration_ms" in rows:
        _correct_fixation_units(file, table, rows, units)
    return rows.assign(**{name: rows[name] * MS_PER_UNIT[unit] for name, unit in units.items()})


def _correct_fixation_units(
    file: ExportFile, table: VendorTable, rows: pd.DataFrame, units: dict[str, str]
) -> None:
    """Change those `units` that no header states, until durations are plausible and onsets fit them."""
    duration = rows["duration_ms"].median()
    is_plausible = _is_within(duration, units["duration_ms"], _TYPICAL_DURATIONS_MS)
    is_plausible_in_ms = _is_within(duration, "ms", _TYPICAL_DURATIONS_MS)
    if is_plausible_in_ms and not is_plausible and not _stated_unit(table, "duration_ms"):
        units["duration_ms"] = "ms"
        file.note("assumed", f"By their size, the durations in '{table.headers['duration_ms']}' are in ms.")

    onset_header = table.headers["onset_ms"]
    if _stated_unit(table, "onset_ms") or squashed(onset_header) == "onsetms":
        return
    steps = rows["onset_ms"].diff()
    duration_ms = duration * MS_PER_UNIT[units["duration_ms"]]
    relative_step = steps[steps > 0].median() / (duration_ms or 1)
    fitting = [unit for unit in MS_PER_UNIT if _is_within(relative_step, unit, _TYPICAL_STEPS)]
    if fitting and units["onset_ms"] not in fitting:
        units["onset_ms"] = fitting[0]
        if "end_ms" in units:
            units["end_ms"] = fitting[0]
        file.note("assumed", f"To fit the durations, the onsets in '{onset_header}' are in {fitting[0]}.")


def _stated_unit(table: VendorTable, name: str) -> str | None:
    """Read the unit of a column of times from the end of its header."""
    if _holds_clock_times(table, name):
        return "ms"
    header = table.headers[name]
    # Our own names end in "ms" whatever the user has put there.
    if squashed(header) == squashed(name):
        return None
    for unit, words in _UNIT_WORDS.items():
        if re.search(rf"[\s_(\[.]({words})[)\]]?$", header.casefold()):
            return unit
    return None


def _is_within(value: float, unit: str, limits: tuple[float, float]) -> bool:
    return bool(limits[0] <= value * MS_PER_UNIT[unit] <= limits[1])


def _samples_and_fixations(
    file: ExportFile, table: VendorTable, rows: pd.DataFrame, is_fixation: pd.Series, eyes: pd.Series | None
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """Split one participant's rows. `eyes` has each row's eye, if the table has rows for both."""
    if "time_ms" not in rows:
        return None, rows if eyes is None else fixations_of_one_eye(file, rows, eyes)
    samples = rows.drop(columns=_FIXATION_TIMES, errors="ignore")
    if eyes is not None:
        samples = _eyes_side_by_side(samples, eyes)
        file.pass_over(len(rows) - len(samples), "Rows of the second eye, which join those of the first")
        eyes = eyes[rows.index]
        rows = rows[eyes == (file.options.eye or eyes.mode()[0])]
    return samples, _fixations_among_samples(table, rows, is_fixation)


def _fixations_among_samples(
    table: VendorTable, rows: pd.DataFrame, is_fixation: pd.Series
) -> pd.DataFrame | None:
    """Collect the fixations, if the samples name theirs by an id or by its onset."""
    if "fixation" in table:
        ids = table.text("fixation")[rows.index]
    elif "onset_ms" in rows:
        ids = rows["onset_ms"].astype("str")
    else:
        return None
    is_missing = ids.str.fullmatch(r"(?i)-1(\.0)?|na|nan|\.")
    ids = ids.where(~is_missing & is_fixation[ids.index])
    rows = rows.sort_values(["trial", "time_ms"])
    ids_with_trial = ids + "/" + rows["trial"].astype("str")
    stated = rows.filter(["time_ms", "trial", *_FIXATION_TIMES])
    return collapse_fixations(stated, ids_with_trial[rows.index])


def _eyes_side_by_side(samples: pd.DataFrame, eyes: pd.Series) -> pd.DataFrame:
    """Turn rows for each eye into columns for each. The right eye takes the left's time, if that is near."""
    eyes = eyes[samples.index]
    signals = list(samples.columns.intersection(SIGNALS))

    def rows_of(eye: str) -> pd.DataFrame:
        names = {name: f"{name}_{eye}" for name in signals}
        return samples[eyes == eye].rename(columns=names).sort_values("time_ms")

    left = rows_of("left")
    right = rows_of("right")
    is_paired = left["trial"].isin(right["trial"])
    interval = left["time_ms"].groupby(left["trial"]).diff().median()
    paired = pd.merge_asof(
        left[is_paired],
        right[["time_ms", "trial", *(f"{name}_right" for name in signals)]],
        on="time_ms",
        by="trial",
        direction="nearest",
        tolerance=interval / 2 if interval > 0 else None,
    ).set_axis(left.index[is_paired])
    right_alone = right[~right["trial"].isin(left["trial"])]
    return pd.concat([paired, left[~is_paired], right_alone]).sort_index()
