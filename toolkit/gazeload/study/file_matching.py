"""Joining tasks.csv and fragments.csv to the fixations: lists of lines, and which file a line is in."""

import re

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload_base.errors import InputError
from gazeload_base.wording import some
from gazeload_features.core.recording import EXECUTION_INPUT
from gazeload_features.syntax.structure import CodeStructure

# An entry is a line or a range, and may name its file: `2`, `5-7` or `Main.java:12`.
_ENTRY = re.compile(r"(?:(?P<file>.+):)?(?P<first>\d{1,7})(?:-(?P<last>\d{1,7})|\.0)?")
_SEPARATORS = r"[\s,;>\N{RIGHTWARDS ARROW}]+"
_TWO_LINES = r"\d\W+(?:\S+:)?\d"
_LONGEST_RANGE = 100_000
# The entry "none" becomes this line. No line has that number, but the task then has lines of its own, so that
# none are derived from its code.
_NO_LINE = 0


def code_structure(fixations: pd.DataFrame, **tables: pd.DataFrame | None) -> CodeStructure:
    """Match some tables to the fixations' files, and make them the fields of their names."""
    matched = {name: in_same_files(table, fixations) for name, table in tables.items() if table is not None}
    return CodeStructure(**matched)


def ignored_lines(tasks: pd.DataFrame | None) -> pd.DataFrame | None:
    """Read the column `ignore_lines` of tasks.csv, as a table of task, file and line."""
    if tasks is None or "ignore_lines" not in tasks:
        return None
    return _listed_lines(tasks, "ignore_lines")


def executed_lines(tasks: pd.DataFrame | None) -> pd.DataFrame | None:
    """Read the order of execution from tasks.csv, as a table of task, file and line.

    A column of that name in which no cell lists lines is a condition of the user's own.
    """
    if tasks is None:
        return None
    for name in tasks.select_dtypes("str"):
        if normal_name(name) == EXECUTION_INPUT and tasks[name].str.contains(_TWO_LINES).any():
            lines = _listed_lines(tasks, name)
            return lines[lines["line"] != _NO_LINE]
    return None


def in_same_files(table: pd.DataFrame, fixations: pd.DataFrame) -> pd.DataFrame:
    """Keep a table's rows of the fixated tasks, with a `file` column exactly if the fixations have one.

    Either side may leave the file unnamed for a task that has only one.
    """
    table_name = table.attrs.get("name", "the model's stored code structure")
    table = table[table["task"].isin(fixations["task"].unique())]
    files = table["file"] if "file" in table else pd.Series(None, table.index, dtype="str")
    if "file" in fixations or files.notna().any():
        files = _matched_files(table, files, _fixated_files(fixations), table_name)
    if "file" in fixations:
        return table.assign(file=files)
    return table.drop(columns="file", errors="ignore")


def _matched_files(
    table: pd.DataFrame, files: pd.Series, fixated_files: dict[str, list[str]], table_name: str
) -> pd.Series:
    """Name each row's file as the fixations do, and refuse a task in which that is ambiguous."""
    for task, task_files in files.groupby(table["task"]):
        fixated = fixated_files.get(task, [""])
        is_in_task = table["task"] == task
        if fixated == [""]:
            if task_files.nunique() > 1:
                raise InputError(
                    f"{table_name} names several files for task {task}, but its fixations name none. "
                    "Add a `file` column to the fixations."
                )
            files = files.mask(is_in_task, "")
        elif len(fixated) == 1:
            files = files.mask(is_in_task & files.isna(), fixated[0])
        else:
            lacks_file = task_files.isna()
            if "line" in table:
                lacks_file &= table.loc[task_files.index, "line"] != _NO_LINE
            if lacks_file.any():
                raise InputError(
                    f"Task {task} spans several files ({some(fixated)}), but {table_name} does not say which "
                    "one its lines are in. Name the file: in a `file` column, or in a list as `Main.java:12`."
                )
    return files


def _fixated_files(fixations: pd.DataFrame) -> dict[str, list[str]]:
    """List the files in which each task has fixations on a line."""
    if "file" not in fixations or "line" not in fixations:
        return {}
    places = fixations.loc[fixations["line"].notna(), ["task", "file"]].drop_duplicates()
    return places.groupby("task")["file"].agg(sorted).to_dict()


def _listed_lines(tasks: pd.DataFrame, column: str) -> pd.DataFrame:
    """Expand cells such as `2 5-7 Main.java:12` into a row for each task, file (where named) and line."""
    rows = []
    for row_number, task, cell in tasks[["task", column]].dropna().itertuples():
        entries = re.split(_SEPARATORS, cell.replace("->", " "))
        for entry in filter(None, entries):
            file, lines = _parse_entry(entry)
            if not 0 < len(lines) <= _LONGEST_RANGE:
                raise InputError(
                    f"{tasks.attrs['name']}, row {row_number}, column '{column}': '{entry}' is not a line, "
                    f"or a range of up to {_LONGEST_RANGE:,}. Write entries such as `2 5-7 Main.java:12`."
                )
            rows += [(task, file, line) for line in lines]
    table = pd.DataFrame(rows, columns=["task", "file", "line"])
    table = table.astype({"task": "str", "file": "str", "line": "int64"})
    table.attrs["name"] = f"{column} in {tasks.attrs['name']}"
    return table


def _parse_entry(entry: str) -> tuple[str | None, range]:
    """Split an entry into its file and its lines. One that can't be read has no lines."""
    if entry.casefold() == "none":
        return None, range(_NO_LINE, _NO_LINE + 1)
    match = _ENTRY.fullmatch(entry)
    if match is None:
        return None, range(0)
    first = int(match["first"])
    last = int(match["last"] or first)
    return match["file"], range(first, last + 1)
