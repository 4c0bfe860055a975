"""The tables of a study: their columns, and what makes a row wrong."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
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

# The task of all that was recorded between the trials.
OUTSIDE_TRIALS = "no-trial"
LAST_LINE = 10_000_000
_TEXT = {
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
_TASK_COLUMNS = ("task", "source", "family", "ignore_lines", "image")
_LINES = {"line", "first_line", "last_line"}
SHORTEST_TYPICAL_FIXATION_MS = 5
LONGEST_TYPICAL_FIXATION_MS = 30_000


@dataclass(frozen=True)
class Schema:
    """The columns and the rules of one of a study's tables.

    `unique` is the key, where there is one. `check` adds the table's own rules, and may mend it.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    unique: tuple[str, ...] = ()
    check: Callable[[RawTable, pd.DataFrame], pd.DataFrame] = field(default=lambda raw, table: table)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


def read_typed(name: str, source: PathArg | pd.DataFrame, aliases: Mapping[str, str]) -> pd.DataFrame:
    """One of the tables in SCHEMAS, indexed by row number. Optional columns with no value are dropped."""
    columns, raw = SCHEMAS[name].columns, None
    if (
        name == "samples"
        and not isinstance(source, pd.DataFrame)
        and not set(aliases.values()) & set(columns)
    ):
        raw = read_long_csv(Path(source), _TEXT.intersection(columns), set(columns) - _TEXT)
    return typed(name, raw or read_table(source, columns, aliases, name))


def typed(name: str, raw: RawTable) -> pd.DataFrame:
    schema = SCHEMAS[name]
    raw.require(schema.required, "Add it, or give your own name for it under [columns] in study.toml.")
    columns = {column: typed_column(raw, column) for column in schema.columns if column in raw}
    for column in schema.required:
        raw.reject(
            columns[column].isna(),
            column,
            "has no value, but every row needs one. Fill it in or remove the row.",
        )
    table = pd.DataFrame(
        {
            column: cells
            for column, cells in columns.items()
            if column in schema.required or cells.notna().any()
        },
        copy=False,
    )
    table = schema.check(raw, table)
    if schema.unique:
        raw.reject_duplicates(table[list(schema.unique)], "Remove one of them, or correct its key.")
    table.attrs |= {"name": raw.name, "separator": raw.separator}
    return table


def typed_column(raw: RawTable, column: str) -> pd.Series:
    if column in _TEXT:
        return raw.text(column, strip=column != "text")
    values = raw.numbers(column)
    raw.reject(np.isinf(values), column, "is not finite. Correct it, or leave it empty.")
    if column in _LINES:
        wrong = (values % 1 > 0) | (values.abs() > LAST_LINE)
        raw.reject(wrong, column, f"is not a line number. Use whole numbers up to {LAST_LINE:,}.")
    return values


def has_whole_participants(raw: RawTable) -> bool:
    """Whether a table names no task, and has one row for each participant."""
    is_coarse = "task" not in raw and level_of(raw.frame.columns) == "trial"
    return is_coarse and PARTICIPANT in raw and raw.text(PARTICIPANT).is_unique


def _fixations(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise InputError(f"{raw.name} has a header but no rows. Add the fixations.")
    raw.reject(table["duration_ms"] < 0, "duration_ms", "is a negative duration. Correct or remove the row.")
    typical = table["duration_ms"].median()
    if not SHORTEST_TYPICAL_FIXATION_MS <= typical <= LONGEST_TYPICAL_FIXATION_MS:
        raise InputError(
            f"{raw.name}, column 'duration_ms': the median is {typical:g}, so the unit is not milliseconds. "
            "Convert durations and onsets to ms."
        )
    _check_time_unit(raw, table, "onset_ms", SHORTEST_TYPICAL_FIXATION_MS)
    if "line" in table:
        if zeros := int((table["line"] == 0).sum()):
            message = f"{raw.name}: {zeros:,} fixations have line 0 and count as off the code."
            warn("line_zero", message, "Lines count from 1. If yours count from 0, add 1 to each.")
        table["line"] = table["line"].where(table["line"] >= 1)
    if "column" in table:
        table["column"] = table["column"].where(table["column"] >= 0)
    return _with_files(raw, table, table["line"].notna() if "line" in table else False)


def _samples(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    _check_time_unit(raw, table, "time_ms", shortest_step=0.2)
    eyes = table.filter(["pupil_left", "pupil_right"])
    return table if "pupil" in table or eyes.empty else table.assign(pupil=eyes.where(eyes > 0).mean(axis=1))


def _boxes(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    raw.reject(table["line"] < 1, "line", "is not a line. Lines count from 1.")
    for first, last in (("left", "right"), ("top", "bottom")):
        raw.reject(table[last] < table[first], last, f"is less than {first}. Swap them.")
    return table


def _with_other_columns(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    """Such sheets hold much that is never used, so a column with a stray word is only refused in use."""
    columns = {}
    # An optional column that is empty has been dropped, and must not come back.
    own = _TASK_COLUMNS if PARTICIPANT not in table else ("file", "marked") if "line" in table else ()
    for column in raw.frame.columns.drop([*table, *own], errors="ignore"):
        columns[column] = sheet_column(raw, column)
    return table.assign(**columns)


def _highlights(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    raw.reject(table["line"] < 1, "line", "is not a line. Lines count from 1.")
    table["label"] = _in_one_spelling(table["label"])
    return _with_files(raw, _with_other_columns(raw, table.astype({"line": "int64"})), True)


def _ranges(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    raw.reject(table["first_line"] < 1, "first_line", "is not a line. Lines count from 1.")
    raw.reject(table["last_line"] < table["first_line"], "last_line", "lies before first_line. Swap them.")
    return _with_files(raw, table.astype({"first_line": "int64", "last_line": "int64"}), True)


def _areas(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    table = _ranges(raw, table).assign(area=_in_one_spelling(table["area"]))
    if {"first_column", "last_column"} <= set(table):
        is_reversed = table.eval("first_line == last_line and last_column < first_column")
        raw.reject(is_reversed, "last_column", "lies before first_column. Swap them.")
    return table


def _in_one_spelling(names: pd.Series) -> pd.Series:
    return names.groupby(names.str.normalize("NFKC").str.casefold()).transform("first")


def _fragments(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    table = _ranges(raw, table)
    ordered = table.sort_values("first_line", kind="stable")
    before = ordered.groupby(["task", "file"] if "file" in table else "task")["last_line"].shift()
    raw.reject(
        (ordered["first_line"] <= before).sort_index(),
        "fragment",
        "overlaps or duplicates another fragment of its task. Give each line at most one fragment.",
    )
    return table


def _sources(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    raw.reject_duplicates(table.drop(columns="text"), "Give each task, or each of its files, one text.")
    return table


def _with_files(raw: RawTable, table: pd.DataFrame, on_a_line: pd.Series | bool) -> pd.DataFrame:
    """A task of one file need not name it, but a task that names files must do so for every line."""
    if "file" in table:
        task_names_files = table["file"].notna().groupby(table["task"]).transform("any")
        raw.reject(
            table["file"].isna() & task_names_files & on_a_line,
            "file",
            "is empty, but other rows of this task name a file. Fill it in.",
        )
    return table


def _check_time_unit(raw: RawTable, table: pd.DataFrame, column: str, shortest_step: float) -> None:
    head = table.head(100_000)
    times = head[column].to_numpy()
    steps = np.concatenate([[], *(np.diff(np.sort(times[rows])) for rows in rows_by_trial(head).values())])
    if steps.any() and (typical := np.median(steps[steps > 0])) < shortest_step:
        raise InputError(
            f"{raw.name}, column '{column}': rows are typically {typical:g} apart, so the unit is not "
            "milliseconds. If these are seconds, multiply them by 1000."
        )


SCHEMAS = {
    "fixations": Schema(
        (*TRIAL_KEYS, "onset_ms", "duration_ms"),
        ("line", "column", "file", "word", "x", "y", "pupil"),
        (*TRIAL_KEYS, "onset_ms"),
        _fixations,
    ),
    "samples": Schema(
        (*TRIAL_KEYS, "time_ms"),
        ("pupil", "x", "y", "line", "column", "file", "pupil_left", "pupil_right"),
        (*TRIAL_KEYS, "time_ms"),
        _samples,
    ),
    "trials": Schema(tuple(TRIAL_KEYS), (), tuple(TRIAL_KEYS), _with_other_columns),
    "participants": Schema(("participant",), (), ("participant",), _with_other_columns),
    "trial_order": Schema((*TRIAL_KEYS, "order"), (), tuple(TRIAL_KEYS)),
    "highlights": Schema((*TRIAL_KEYS, "line", "label"), ("file", "marked", "comment"), (), _highlights),
    "tasks": Schema(("task",), _TASK_COLUMNS[1:], ("task",), _with_other_columns),
    "sources": Schema(("task", "text"), ("file",), (), _sources),
    "fragments": Schema(("task", "fragment", "first_line", "last_line"), ("file",), (), _fragments),
    "areas": Schema(
        ("task", "area", "first_line", "last_line"), ("file", "first_column", "last_column"), (), _areas
    ),
    "drift_correction": Schema(
        (*TRIAL_KEYS, "onset_ms", "shift_y"), ("y", "certainty"), (*TRIAL_KEYS, "onset_ms")
    ),
    "boxes": Schema(
        ("task", "line", "left", "top", "right", "bottom"), ("column", "text", "is_word"), (), _boxes
    ),
}
