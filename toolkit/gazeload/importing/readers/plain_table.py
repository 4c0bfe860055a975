"""Any table of samples or fixations, under our column names or through a mapping."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile, NoRecordingError, time_column
from gazeload.importing.readers.reader_registry import PLAIN_TABLE, reader
from gazeload.importing.readers.reading_options import COLUMNS, EYE_SIGNALS, MS_PER_UNIT, SIGNALS
from gazeload.importing.readers.sample_rows import (
    collapse_fixations,
    fixations_of_one_eye,
    messages_of,
    number_runs,
    split_points,
    trial_variables,
    with_onsets_and_durations,
    with_variables,
    without_lost_marks,
)
from gazeload.importing.readers.telling_columns import (
    counts_from_bottom,
    event_rows,
    eye_of_rows,
    fixation_rows,
    showing_header,
    with_unnamed_keys,
    without_doubtful_samples,
)
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    frame_as_vendor_table,
    has_header,
    header_pattern,
    note_joints,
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

_TIME_HEADER = r"time|stamp|clock|^ts?$|ms$"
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
    names = ["time_ms", "onset_ms", "end_ms"]
    if file.options.sample_rate:
        names += _GAZE
    return any(has_header(file, header_pattern(file.options.columns.get(name, name))) for name in names)


@reader(PLAIN_TABLE, recognises=_is_table)
def read_plain_table(file: ExportFile) -> Iterator[Export]:
    return table_exports(file)


def table_exports(file: ExportFile, showing: str | None = None) -> Iterator[Export]:
    """Read a recording for each participant. `showing` is a header that tells a task's repeats apart."""
    table = _open(file)
    named_keys = [name for name in ("participant", "task") if name in table]
    table = with_unnamed_keys(file, table)
    note_joints(file, table)
    table, is_fixation = fixation_rows(file, table)
    if is_fixation is not None and not _has_samples(file, table):
        table = table.only(is_fixation)
    eyes = eye_of_rows(table)
    rows = _typed_rows(file, table, eyes)
    is_event = event_rows(table, rows) if "time_ms" in rows else pd.Series(False, rows.index)
    file.pass_over(is_event.sum(), "Rows of events among the samples")
    for name in ("participant", "task"):
        if name in named_keys or (name == "participant" and name in table):
            problem = f"is empty, but every row needs a {name}. Fill it in."
            table.reject(table.text(name).isna(), name, problem)

    showing = showing or showing_header(table)
    tasks = table.text("task").fillna("")
    trial_keys = [tasks]
    if showing:
        trial_keys.append(table.raw.text(showing).fillna(""))
    used_variables = set(table.variables)
    for participant, part in rows.groupby(table.text("participant").fillna(""), sort=False):
        trial = part.groupby([key[part.index] for key in trial_keys], sort=False).ngroup()
        is_between_trials = (tasks[part.index] == "") & (tasks[part.index] != "").any()
        part = part.assign(trial=trial.mask(is_between_trials, NO_TRIAL), is_event=is_event)
        names = tasks[part.index].groupby(part["trial"]).first().rename_axis(None)
        names = names.drop(NO_TRIAL, errors="ignore")
        variables = trial_variables(table, part["trial"])
        used_variables &= set(variables)
        samples, fixations = _samples_and_fixations(file, table, part, is_fixation, eyes)
        yield Export(
            participant=participant or None,
            samples=samples,
            fixations=fixations,
            trials=with_variables(pd.DataFrame({"task": names.where(names != "")}), variables),
            messages=messages_of(part["time_ms"], table.text("message")) if "time_ms" in part else None,
            origin="bottom-left" if counts_from_bottom(table) else None,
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
    return frame_as_vendor_table(file, read_table(file.path, ()), _SPELLINGS)


def _has_samples(file: ExportFile, table: VendorTable) -> bool:
    has_fixation_times = "onset_ms" in table or "end_ms" in table
    return "time_ms" in table or (bool(file.options.sample_rate) and not has_fixation_times)


def _typed_rows(file: ExportFile, table: VendorTable, eyes: pd.Series | None) -> pd.DataFrame:
    """Read our columns, with times in ms and with lost gaze missing."""
    numbers = _numeric_columns(table)
    rows = with_onsets_and_durations(_in_milliseconds(file, table, numbers))
    if _has_samples(file, table):
        counts = _sample_counts(file, table, numbers, eyes)
        if counts is not None and file.options.sample_rate:
            rows["time_ms"] = counts * 1000 / file.options.sample_rate
            file.note(
                "assumed", f"Its samples are timed by their rate, {file.options.sample_rate:g} a second."
            )
        elif file.options.sample_rate:
            file.warn(
                "idle_option", f"{argument('Reading.sample_rate')} had no effect, as it has its own times."
            )
    if "time_ms" not in rows and not set(_FIXATION_TIMES) <= set(rows):
        raise InputError(
            f"{file.name} needs time_ms for samples, or onset_ms and duration_ms for fixations. It has: "
            f"{', '.join(table.all_headers)}. Name yours, as in "
            f"{argument('Reading.columns', {'time_ms': 'Time'})}. Samples without times need "
            f"{argument('Reading.sample_rate')}."
        )
    time = time_column(rows)
    problem = "is not a time, but every row needs one. Correct or remove the row."
    if rows[time].isna().any():
        table.reject(rows[time].isna(), time if time in table else "end_ms", problem)

    signals = rows.columns.intersection(_GAZE)
    is_marked = rows[signals].isin(file.options.missing)
    rows[signals] = rows[signals].mask(is_marked)
    marked_rows = int(is_marked.any(axis=1).sum())
    if marked_rows:
        file.has_marked_rows = True
        file.note("read", f"{argument('Reading.missing')} marks lost gaze in {marked_rows:,} rows.")
    rows = without_lost_marks(file, rows)
    if "time_ms" in rows:
        rows = without_doubtful_samples(file, table, rows)
    texts = {name: table.text(name) for name in ("file", "word", "event_id") if name in table}
    return rows.assign(**texts)


def _sample_counts(
    file: ExportFile, table: VendorTable, numbers: pd.DataFrame, eyes: pd.Series | None
) -> pd.Series | None:
    """Number the samples if they have no clock, or only a counter. Such a counter needs the user's rate."""
    if "time_ms" not in table:
        participants = table.text("participant").fillna("")
        # A blank row is a lost sample, which took its time too.
        row_numbers = numbers.index.to_series()
        steps = row_numbers.diff().fillna(0).groupby(participants).cumsum()
        return steps if eyes is None else steps.groupby([participants, eyes]).cumcount()
    counts = numbers["time_ms"]
    steps = counts.diff() if eyes is None else counts.groupby(eyes).diff()
    if steps.median() != 1:
        return None
    header = table.headers["time_ms"]
    is_stated = file.options.sample_rate or file.options.time_unit or _stated_unit(table, "time_ms")
    if not is_stated and not re.search(_TIME_HEADER, squashed(header)):
        raise InputError(
            f"{file.name}: the column '{header}' rises by 1 in each row, so it seems to count the samples. "
            f"Give their rate, as in {argument('Reading.sample_rate', 250)}, or else "
            f"{argument('Reading.time_unit', 'ms')}."
        )
    return counts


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
    file: ExportFile,
    table: VendorTable,
    rows: pd.DataFrame,
    is_fixation: pd.Series | None,
    eyes: pd.Series | None,
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """Split one participant's rows. `eyes` has each row's eye, if the table has rows for both."""
    if "time_ms" not in rows:
        return None, rows if eyes is None else fixations_of_one_eye(file, rows, eyes)
    samples = rows[~rows["is_event"]].drop(columns=_FIXATION_TIMES, errors="ignore")
    if eyes is not None and eyes[samples.index].notna().any():
        count = len(samples)
        samples = _eyes_side_by_side(samples, eyes)
        file.pass_over(count - len(samples), "Rows of the second eye, which join those of the first")
    if eyes is not None:
        eyes = eyes[rows.index]
        rows = rows[eyes == (file.options.eye or eyes.mode()[0])]
    return samples, _fixations_among_samples(table, rows, is_fixation)


def _fixations_among_samples(
    table: VendorTable, rows: pd.DataFrame, is_fixation: pd.Series | None
) -> pd.DataFrame | None:
    """Collect the fixations: those in rows of their own, or those that samples name by id, onset or kind."""
    rows = rows.sort_values(["trial", "time_ms"])
    if is_fixation is not None and "duration_ms" in rows:
        own_rows = rows[rows["is_event"] & is_fixation[rows.index]]
        if len(own_rows):
            onsets = own_rows.get("onset_ms", own_rows["time_ms"])
            return own_rows.assign(onset_ms=onsets).drop(columns="time_ms")
    rows = rows[~rows["is_event"]]
    if "fixation" in table:
        ids = table.text("fixation")[rows.index]
    elif "onset_ms" in rows:
        ids = rows["onset_ms"].astype("str")
    elif is_fixation is not None:
        ids = number_runs(is_fixation[rows.index]).astype("str")
    else:
        return None
    ids = ids.mask(ids.str.fullmatch(r"(?i)-1(\.0)?|na|nan|\.|-"))
    if is_fixation is not None:
        ids = ids.where(is_fixation[ids.index])
    ids_with_trial = ids + "/" + rows["trial"].astype("str")
    return collapse_fixations(rows.filter(["time_ms", "trial", *_FIXATION_TIMES]), ids_with_trial)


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
