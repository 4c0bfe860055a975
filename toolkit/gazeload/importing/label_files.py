"""The user's tables of labels, tasks and fragments, and the trial variables that join them."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gazeload.files.raw_table import RawTable, normal_name
from gazeload.files.table_reading import read_table
from gazeload.importing.readers.export import ExportFile
from gazeload.study.schema import SCHEMAS, has_whole_participants, typed
from gazeload_base.errors import InputError
from gazeload_features.core.levels import TRIAL_KEYS

_KINDS = ("trials", "participants", "highlights", "tasks", "fragments")


@dataclass
class Labels:
    """The user's tables by their kind, and the code files that a table of tasks names as `sources`."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    sources: dict[str, Path] = field(default_factory=dict)


def read_labels(files: list[ExportFile]) -> Labels:
    """Read the user's tables. A file's columns tell which of a study's tables it is."""
    labels, known = Labels(), {column for kind in _KINDS for column in SCHEMAS[kind].columns}
    for file in files:
        aliases = {ours: theirs for ours, theirs in file.options.columns.items() if ours in TRIAL_KEYS}
        raw = read_table(file.path, known, aliases)
        marks = {
            "fragments": "first_line" in raw,
            "highlights": "line" in raw,
            "participants": has_whole_participants(raw),
            "trials": "participant" in raw,
        }
        kind = next((kind for kind, is_marked in marks.items() if is_marked), "tasks")
        if kind == "tasks" and not any(column in raw for column in SCHEMAS[kind].optional):
            kind = "trials"
        raw.require(SCHEMAS[kind].required, f"A table of {kind} needs: {', '.join(SCHEMAS[kind].required)}.")
        table = typed(kind, raw)
        if "source" in table and kind == "tasks":
            paths = table.set_index("task")["source"].dropna().str.replace("\\", "/")
            labels.sources |= {task: file.path.parent / path for task, path in paths.items()}
        file.note("read", f"{len(table):,} rows of {kind}.")
        labels.tables[kind] = _combined(kind, labels.tables.get(kind), table)
    return labels


def with_trial_variables(
    labelled: pd.DataFrame | None, variables: pd.DataFrame
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """The table of trials, and the variables that it can't hold: those that mix numbers and words."""
    given = {normal_name(name) for name in ([] if labelled is None else labelled) if name not in TRIAL_KEYS}
    variables = variables.dropna(axis=1, how="all")
    unusable = [
        name
        for name in variables.columns.difference(TRIAL_KEYS)
        if normal_name(name) in given or not _is_typed(variables[[name]])
    ]
    others = variables[[*TRIAL_KEYS, *unusable]] if unusable else None
    usable = variables.drop(columns=unusable)
    if usable.shape[1] == len(TRIAL_KEYS):
        return labelled, others
    trials = usable if labelled is None else usable.merge(labelled, "outer", TRIAL_KEYS, sort=False)
    trials.attrs["name"] = "the trials" if labelled is None else labelled.attrs["name"]
    return trials, others


def _is_typed(column: pd.DataFrame) -> bool:
    try:
        RawTable.as_named(column, "").numbers_or_text(column.columns[0])
    except InputError:
        return False
    return True


def _combined(kind: str, before: pd.DataFrame | None, table: pd.DataFrame) -> pd.DataFrame:
    if before is None:
        return table
    name, keys = f"{before.attrs['name']} and {table.attrs['name']}", list(SCHEMAS[kind].unique)
    both = pd.concat([before, table], ignore_index=True)
    if keys:
        if (both.groupby(keys).nunique() > 1).any(axis=None):
            raise InputError(
                f"{name} give different values for one {' and '.join(keys)}. Correct one of them."
            )
        both = both.groupby(keys, as_index=False, sort=False).first()
    both.attrs["name"] = name
    return both
