"""The tables of a study: their columns, and what makes a row wrong. `SCHEMAS`, at the end, lists them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gazeload.io.raw_table import RawTable
from gazeload.io.table_reading import PathArg, read_long_csv, read_table
from gazeload.study.label_values import sheet_column
from gazeload_base.errors import InputError
from gazeload_base.findings import warn
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS, level_of
from gazeload_features.core.trial_runs import rows_by_trial

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
# The task of all that was recorded between the trials.
OUTSIDE_TRIALS = "no-trial"
LAST_LINE = 10_000_000
# Outside these typical values, times can't be in milliseconds.
SHORTEST_TYPICAL_FIXATION_MS = 5
LONGEST_TYPICAL_FIXATION_MS = 30_000
_SHORTEST_SAMPLE_INTERVAL_MS = 0.2
_ROWS_FOR_TIME_UNIT = 100_000

# All other columns of the schemas hold numbers.
_TEXT_COLUMNS = {
    "participant",
    "task",
    "file",
    "word",
    "label",
    "fragment",
    "area",
    "source",
    "image",
    "family",
    "ignore_lines",
    "text",
    "marked",
    "comment",
}
_LINE_COLUMNS = {"line", "first_line", "last_line"}
_OPTIONAL_TASK_COLUMNS = ("source", "family", "ignore_lines", "image")


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The columns and the rules of one of a study's tables.

    `unique` is the key, where there is one. `check` applies the table's own rules, and returns it mended.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    unique: tuple[str, ...] = ()
    check: Callable[[RawTable, pd.DataFrame], pd.DataFrame] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


def read_typed(name: str, source: PathArg | pd.DataFrame, aliases: Mapping[str, str]) -> pd.DataFrame:
    """Read and check the table that has this name in `SCHEMAS`. Its index holds the file's row numbers."""
    columns = SCHEMAS[name].columns
    raw = None
    # The quick reader of long files goes by our own names, which the user's must not have taken.
    keeps_our_names = set(aliases.values()).isdisjoint(columns)
    if name == "samples" and keeps_our_names and not isinstance(source, pd.DataFrame):
        raw = read_long_csv(Path(source), set(columns) & _TEXT_COLUMNS, set(columns) - _TEXT_COLUMNS)
    if raw is None:
        raw = read_table(source, columns, aliases, name)
    return typed_table(name, raw)


def typed_table(name: str, raw: RawTable) -> pd.DataFrame:
    """Type and check a raw table by the schema of this name. An optional column without values is dropped."""
    schema = SCHEMAS[name]
    raw.require(schema.required, "Add it, or give your own name for it under [columns] in study.toml.")
    columns = {}
    for column in schema.columns:
        if column in raw:
            cells = typed_column(raw, column)
            if column in schema.required or cells.notna().any():
                columns[column] = cells
    for column in schema.required:
        problem = "has no value, but every row needs one. Fill it in or remove the row."
        raw.reject(columns[column].isna(), column, problem)

    table = pd.DataFrame(columns, copy=False)
    if schema.check is not None:
        table = schema.check(raw, table)
    if schema.unique:
        raw.reject_duplicates(table[list(schema.unique)], "Remove one of them, or correct its key.")
    table.attrs.update(name=raw.name, separator=raw.separator)
    return table


def typed_column(raw: RawTable, column: str) -> pd.Series:
    """Read one of the schemas' columns as text, as finite numbers or as line numbers, as its name says."""
    if column in _TEXT_COLUMNS:
        # The indentation of code counts.
        return raw.text(column, strip=column != "text")
    values = raw.numbers(column)
    raw.reject(np.isinf(values), column, "is not finite. Correct it, or leave it empty.")
    if column in _LINE_COLUMNS:
        is_no_line = (values % 1 > 0) | (values.abs() > LAST_LINE)
        raw.reject(is_no_line, column, f"is not a line number. Use whole numbers up to {LAST_LINE:,}.")
    return values


def has_whole_participants(raw: RawTable) -> bool:
    """Tell whether a table names no task, and has one row for each participant."""
    has_no_finer_key = "task" not in raw and level_of(raw.frame.columns) == "trial"
    return has_no_finer_key and PARTICIPANT in raw and raw.text(PARTICIPANT).is_unique


# The rules of each table


def _check_fixations(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    """Check the durations and the unit of time, and empty the lines and columns that are off the code."""
    if table.empty:
        raise InputError(f"{raw.name} has a header but no rows. Add the fixations.")
    raw.reject(table["duration_ms"] < 0, "duration_ms", "is a negative duration. Correct or remove the row.")
    median_duration = table["duration_ms"].median()
    if not SHORTEST_TYPICAL_FIXATION_MS <= median_duration <= LONGEST_TYPICAL_FIXATION_MS:
        raise InputError(
            f"{raw.name}, column 'duration_ms': the median is {median_duration:g}, so the unit is not "
            "milliseconds. Convert durations and onsets to ms."
        )
    _check_time_unit(raw, table, "onset_ms", SHORTEST_TYPICAL_FIXATION_MS)

    if "line" in table:
        zero_count = int((table["line"] == 0).sum())
        if zero_count:
            message = f"{raw.name}: {zero_count:,} fixations have line 0 and count as off the code."
            warn("line_zero", message, "Lines count from 1. If yours count from 0, add 1 to each.")
        table["line"] = table["line"].where(table["line"] >= 1)
        _check_files_named(raw, table, needs_file=table["line"].notna())
    if "column" in table:
        table["column"] = table["column"].where(table["column"] >= 0)
    return table


def _check_samples(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    """Check the unit of time. Without a `pupil`, take the mean of the eyes that were seen."""
    _check_time_unit(raw, table, "time_ms", _SHORTEST_SAMPLE_INTERVAL_MS)
    eyes = table.filter(["pupil_left", "pupil_right"])
    if "pupil" in table or eyes.empty:
        return table
    return table.assign(pupil=eyes.where(eyes > 0).mean(axis=1))


def _check_boxes(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    _check_counts_from_one(raw, table, "line")
    for first, last in (("left", "right"), ("top", "bottom")):
        raw.reject(table[last] < table[first], last, f"is less than {first}. Swap them.")
    return table


def _check_tasks(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    return _with_other_columns(raw, table, never=_OPTIONAL_TASK_COLUMNS)


def _check_highlights(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    _check_counts_from_one(raw, table, "line")
    table["label"] = _in_first_spelling(table["label"])
    table = _with_other_columns(raw, table.astype({"line": "int64"}), never=("file", "marked"))
    _check_files_named(raw, table)
    return table


def _check_fragments(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    """Check the ranges, and that no two of them share a line."""
    table = _check_ranges(raw, table)
    ordered = table.sort_values("first_line", kind="stable")
    file_keys = ["task", "file"] if "file" in table else ["task"]
    previous_ends = ordered.groupby(file_keys)["last_line"].shift()
    overlaps = ordered["first_line"] <= previous_ends
    problem = "overlaps or duplicates another fragment of its task. Give each line at most one fragment."
    raw.reject(overlaps.sort_index(), "fragment", problem)
    return table


def _check_areas(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    table = _check_ranges(raw, table)
    table["area"] = _in_first_spelling(table["area"])
    if {"first_column", "last_column"} <= set(table):
        is_one_line = table["first_line"] == table["last_line"]
        is_reversed = is_one_line & (table["last_column"] < table["first_column"])
        raw.reject(is_reversed, "last_column", "lies before first_column. Swap them.")
    return table


def _check_sources(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    raw.reject_duplicates(table.drop(columns="text"), "Give each task, or each of its files, one text.")
    return table


# The rules that several tables share


def _with_other_columns(raw: RawTable, table: pd.DataFrame, never: Collection[str] = ()) -> pd.DataFrame:
    """Add the user's own columns. Many are never used, so one with a stray word is only refused in use.

    `never` are optional columns of the schema, which must not come back where they were dropped as empty.
    """
    names = raw.frame.columns.drop([*table, *never], errors="ignore")
    return table.assign(**{name: sheet_column(raw, name) for name in names})


def _check_ranges(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    _check_counts_from_one(raw, table, "first_line")
    raw.reject(table["last_line"] < table["first_line"], "last_line", "lies before first_line. Swap them.")
    _check_files_named(raw, table)
    return table.astype({"first_line": "int64", "last_line": "int64"})


def _check_counts_from_one(raw: RawTable, table: pd.DataFrame, column: str) -> None:
    raw.reject(table[column] < 1, column, "is not a line. Lines count from 1.")


def _check_files_named(raw: RawTable, table: pd.DataFrame, needs_file: pd.Series | bool = True) -> None:
    """Check that a task which names files does so in every row. A task of one file need not name it."""
    if "file" not in table:
        return
    task_names_files = table["file"].notna().groupby(table["task"]).transform("any")
    lacks_file = table["file"].isna() & task_names_files & needs_file
    raw.reject(lacks_file, "file", "is empty, but other rows of this task name a file. Fill it in.")


def _check_time_unit(raw: RawTable, table: pd.DataFrame, column: str, shortest_step: float) -> None:
    """Refuse times whose typical step within a trial is too short for milliseconds."""
    head = table.head(_ROWS_FOR_TIME_UNIT)
    times = head[column].to_numpy()
    steps_by_trial = [np.diff(np.sort(times[rows])) for rows in rows_by_trial(head).values()]
    # The empty list is for a table without rows.
    steps = np.concatenate([[], *steps_by_trial])
    if not steps.any():
        return
    typical_step = np.median(steps[steps > 0])
    if typical_step < shortest_step:
        raise InputError(
            f"{raw.name}, column '{column}': rows are typically {typical_step:g} apart, so the unit is not "
            "milliseconds. If these are seconds, multiply them by 1000."
        )


def _in_first_spelling(names: pd.Series) -> pd.Series:
    """Give the names that differ only in letter case or encoding the spelling of the first of them."""
    folded = names.str.normalize("NFKC").str.casefold()
    return names.groupby(folded).transform("first")


SCHEMAS = {
    "fixations": Schema(
        required=(*TRIAL_KEYS, "onset_ms", "duration_ms"),
        optional=("line", "column", "file", "word", "x", "y", "pupil"),
        unique=(*TRIAL_KEYS, "onset_ms"),
        check=_check_fixations,
    ),
    "samples": Schema(
        required=(*TRIAL_KEYS, "time_ms"),
        optional=("pupil", "x", "y", "line", "column", "file", "pupil_left", "pupil_right"),
        unique=(*TRIAL_KEYS, "time_ms"),
        check=_check_samples,
    ),
    "trials": Schema(required=tuple(TRIAL_KEYS), unique=tuple(TRIAL_KEYS), check=_with_other_columns),
    "participants": Schema(required=(PARTICIPANT,), unique=(PARTICIPANT,), check=_with_other_columns),
    "trial_order": Schema(required=(*TRIAL_KEYS, "order"), unique=tuple(TRIAL_KEYS)),
    "highlights": Schema(
        required=(*TRIAL_KEYS, "line", "label"),
        optional=("file", "marked", "comment"),
        check=_check_highlights,
    ),
    "tasks": Schema(
        required=("task",),
        optional=_OPTIONAL_TASK_COLUMNS,
        unique=("task",),
        check=_check_tasks,
    ),
    "sources": Schema(required=("task", "text"), optional=("file",), check=_check_sources),
    "fragments": Schema(
        required=("task", "fragment", "first_line", "last_line"),
        optional=("file",),
        check=_check_fragments,
    ),
    "areas": Schema(
        required=("task", "area", "first_line", "last_line"),
        optional=("file", "first_column", "last_column"),
        check=_check_areas,
    ),
    "drift_correction": Schema(
        required=(*TRIAL_KEYS, "onset_ms", "shift_y"),
        optional=("y", "certainty"),
        unique=(*TRIAL_KEYS, "onset_ms"),
    ),
    "boxes": Schema(
        required=("task", "line", "left", "top", "right", "bottom"),
        optional=("column", "text", "is_word"),
        check=_check_boxes,
    ),
}
