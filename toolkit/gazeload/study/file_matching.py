"""Joining tasks.csv and fragments.csv to the fixations: lists of lines, and which file a line is in."""

import re

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload_base.errors import InputError
from gazeload_base.wording import some
from gazeload_features.core.recording import EXECUTION_INPUT
from gazeload_features.syntax.structure import CodeStructure

_ENTRY = re.compile(r"(?:(?P<file>.+):)?(?P<first>\d{1,7})(?:-(?P<last>\d{1,7})|\.0)?")
_SEPARATORS = r"[\s,;>\N{RIGHTWARDS ARROW}]+"
_LONGEST_RANGE = 100_000


def ignored_lines(tasks: pd.DataFrame | None) -> pd.DataFrame | None:
    return None if tasks is None or "ignore_lines" not in tasks else _listed_lines(tasks, "ignore_lines")


def executed_lines(tasks: pd.DataFrame | None) -> pd.DataFrame | None:
    """A column of this name in which no cell lists lines is a condition of the user's own."""
    if tasks is None:
        return None
    for name in tasks.select_dtypes("str"):
        if normal_name(name) == EXECUTION_INPUT and tasks[name].str.contains(r"\d\W+(?:\S+:)?\d").any():
            return _listed_lines(tasks, name).query("line > 0")
    return None


def _listed_lines(tasks: pd.DataFrame, column: str) -> pd.DataFrame:
    """One row per task, file (where named) and line, from entries such as `2 5-7 Main.java:12`."""
    rows = []
    for row, task, entries in tasks[["task", column]].dropna().itertuples():
        for entry in filter(None, re.split(_SEPARATORS, entries.replace("->", " "))):
            # No line has the number 0, but the task then has lines of its own, and none are derived.
            match = _ENTRY.fullmatch("0" if entry.casefold() == "none" else entry)
            lines = (
                range(int(match["first"]), int(match["last"] or match["first"]) + 1) if match else range(0)
            )
            if not match or not 0 < len(lines) <= _LONGEST_RANGE:
                raise InputError(
                    f"{tasks.attrs['name']}, row {row}, column '{column}': '{entry}' is not a line, or a "
                    f"range of up to {_LONGEST_RANGE:,}. Write entries such as `2 5-7 Main.java:12`."
                )
            rows += [(task, match["file"], line) for line in lines]
    table = pd.DataFrame(rows, columns=["task", "file", "line"])
    table = table.astype({"task": "str", "file": "str", "line": "int64"})
    table.attrs["name"] = f"{column} in {tasks.attrs['name']}"
    return table


def code_structure(fixations: pd.DataFrame, **tables: pd.DataFrame | None) -> CodeStructure:
    """The `tables` go by the names of its fields."""
    known = {name: in_same_files(table, fixations) for name, table in tables.items() if table is not None}
    return CodeStructure(**known)


def in_same_files(table: pd.DataFrame, fixations: pd.DataFrame) -> pd.DataFrame:
    """The table with a `file` column exactly if the fixations have one.

    Either side may leave the file unnamed for a task that has only one.
    """
    name = table.attrs.get("name", "the model's stored code structure")
    table = table[table["task"].isin(fixations["task"].unique())]
    if "file" not in fixations and not ("file" in table and table["file"].notna().any()):
        return table.drop(columns="file", errors="ignore")
    named = table["file"] if "file" in table else pd.Series(None, table.index, dtype="str")
    read = _files_read(fixations)
    for task, files in named.groupby(table["task"]):
        seen = read.get(task, [""])
        if seen == [""] and files.nunique() > 1:
            raise InputError(
                f"{name} names several files for task {task}, but its fixations name none. "
                "Add a `file` column to the fixations."
            )
        if len(seen) > 1 and (files.isna() & (table.loc[files.index].get("line", 1) != 0)).any():
            raise InputError(
                f"Task {task} spans several files ({some(seen)}), but {name} does not say which one "
                "its lines are in. Name the file: in a `file` column, or in a list as `Main.java:12`."
            )
        if len(seen) == 1:
            named = named.mask((table["task"] == task) & (named.isna() | (seen == [""])), seen[0])
    if "file" not in fixations:
        return table.drop(columns="file", errors="ignore")
    return table.assign(file=named)


def _files_read(fixations: pd.DataFrame) -> dict[str, list[str]]:
    if "file" not in fixations or "line" not in fixations:
        return {}
    pairs = fixations.loc[fixations["line"].notna(), ["task", "file"]].drop_duplicates()
    return pairs.groupby("task")["file"].agg(sorted).to_dict()
