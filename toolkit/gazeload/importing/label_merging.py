"""Merging newly imported labels into those that the study has, and finding those counted on other code."""

import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gazeload.importing.labels import with_decimal_points
from gazeload.importing.notes import note
from gazeload.io.destination import checksum
from gazeload.io.raw_table import normal_name
from gazeload.io.table_reading import decode, read_table
from gazeload.io.writing import write_table
from gazeload.study.config import StudyConfig
from gazeload.study.folder import find_tables
from gazeload.study.provenance import (
    STALE_COLUMNS,
    STALE_FILE,
    code_checksum,
    labelled_lines,
    stale_finding,
    stale_lines,
)
from gazeload.study.schema import SCHEMAS
from gazeload_base.errors import InputError
from gazeload_base.findings import handle_findings, warn
from gazeload_base.wording import natural, some

# The import names its own copies of the code and the screenshots in these columns of tasks.csv.
_PATHS = ("source", "image")


def read_cells(kind: str, path: Path, aliases: Mapping[str, str]) -> pd.DataFrame:
    """Read one of a study's tables with every cell as it is written, so that 1.10 does not become 1.1."""
    schema = SCHEMAS[kind]
    raw = read_table(path, schema.columns, aliases)
    raw.require(schema.required, "Add it, or move the file out of the study.")
    cells = pd.DataFrame({name: raw.text(name, strip=name in schema.columns) for name in raw.frame})
    if schema.unique:
        raw.reject_duplicates(cells[list(schema.unique)], "Remove one of them, or correct its key.")
    if raw.separator == ";":
        # The table is written with commas between its columns.
        others = cells.columns.difference(schema.columns)
        cells = cells.assign(**{name: with_decimal_points(cells[name]) for name in others})
    return cells


def merge_table(kind: str, earlier: Path, new: Path, aliases: Mapping[str, str], gone: pd.DataFrame) -> None:
    """Give the `new` file the rows and columns that only the `earlier` one has.

    `gone` has the keys of what the earlier study had recorded and the new one has not. If the import brings
    no change, the earlier file itself takes the new one's place.
    """
    before, brought = read_cells(kind, earlier, aliases), read_cells(kind, new, {})
    spellings = {normal_name(name): name for name in before}
    brought = brought.rename(columns=lambda name: spellings.get(normal_name(name), name))
    if SCHEMAS[kind].unique:
        merged = _merged_by_key(kind, before, brought, gone)
    else:
        merged = _merged_lists(kind, before, brought)
    if merged.equals(before.reset_index(drop=True)):
        new.unlink()
        shutil.copy2(earlier, new.with_name(earlier.name))
    else:
        write_table(merged, new)


def _merged_by_key(
    kind: str, before: pd.DataFrame, brought: pd.DataFrame, gone: pd.DataFrame
) -> pd.DataFrame:
    """Merge tables of trials, participants or tasks. Where both have a cell, the import's value counts."""
    keys = list(SCHEMAS[kind].unique)
    columns = before.columns.union(brought.columns, sort=False)
    is_gone = _is_among(before, gone, keys) & ~_is_among(before, brought, keys)
    if is_gone.any():
        rows = some(_names(before.loc[is_gone, keys]))
        note("dropped", f"Rows of the earlier {kind} table whose recordings are gone: {rows}.")
        emptied = [name for name in before if before[name].count() and not before.loc[~is_gone, name].count()]
        columns = columns.drop([name for name in emptied if name not in brought])
        before = before[~is_gone]
    if own_columns := [name for name in columns if name not in brought]:
        note("assumed", f"These columns of the earlier {kind} table are kept: {some(own_columns, 12)}.")
    if own_rows := _names(before.loc[~_is_among(before, brought, keys), keys]):
        note("assumed", f"These rows of the earlier {kind} table are kept: {some(own_rows)}.")

    added = brought[~_is_among(brought, before, keys)]
    merged = pd.concat([before, added], ignore_index=True).reindex(columns=columns).astype("str")
    given = merged[keys].merge(brought, "left", keys)
    is_given = _is_among(merged, brought, keys)
    names, changes = pd.Series(_names(merged[keys])), []
    for name in brought.columns.drop(keys):
        old, new = merged[name], given[name]
        differs = is_given & ~_is_same(old, new)
        if not (kind == "tasks" and name in _PATHS):
            for row in merged.index[differs & old.notna()]:
                value = "empty" if pd.isna(new[row]) else new[row]
                changes.append(f"'{name}' of {names[row]} was {old[row]} and is {value}")
        merged[name] = old.mask(differs, new)
    if changes:
        warn("replaced", f"The import has other values than the earlier {kind} table: {some(changes)}.")
    return merged


def _merged_lists(kind: str, before: pd.DataFrame, brought: pd.DataFrame) -> pd.DataFrame:
    """Merge highlights, areas or fragments. Their rows are the import's, and keep the user's columns."""
    schema = SCHEMAS[kind]
    keys = [name for name in (*schema.required, "file") if name in before and name in brought]
    if lost := _names(before.loc[~_is_among(before, brought, keys), keys]):
        warn("replaced", f"The imported {kind} lack {len(lost):,} of the earlier rows: {some(lost)}.")
    # The schema's other columns change what a row means, so they do not pass to another table's rows.
    own = [
        name for name in before if name not in brought and (name not in schema.columns or name == "comment")
    ]
    merged = brought.merge(before[[*keys, *own]].drop_duplicates(keys), "left", keys)
    return merged[before.columns.union(merged.columns, sort=False).intersection(merged.columns, sort=False)]


def _is_among(rows: pd.DataFrame, others: pd.DataFrame, keys: Collection[str]) -> pd.Series:
    own, theirs = (pd.MultiIndex.from_frame(table[list(keys)]) for table in (rows, others))
    return pd.Series(own.isin(theirs), rows.index)


def _is_same(old: pd.Series, new: pd.Series) -> pd.Series:
    """Tell which cells have the same value, which 3 and 3.0 have."""
    is_same_number = pd.to_numeric(old, errors="coerce") == pd.to_numeric(new, errors="coerce")
    return (old.fillna("") == new.fillna("")) | is_same_number


def _names(keys: pd.DataFrame) -> list[str]:
    return ["/".join(row) for row in keys.fillna("").to_numpy()]


# For each task, the checksum of each of its files. The only file of a task has the name "".
_Checksums = dict[str, dict[str, str]]


def list_stale_labels(earlier: Path, new: Path, config: StudyConfig) -> None:
    """Write into the `new` study which labels keep their lines although their code has changed."""
    changed = _changed_tasks(earlier, new, config)
    stale = stale_lines(earlier, config)
    if changed:
        stale |= {key: lines for key, lines in labelled_lines(earlier, config).items() if key[1] in changed}
    if stale:
        imported = labelled_lines(new, config)
        stale = {key: lines for key, lines in stale.items() if lines <= imported.get(key, lines)}
    if stale:
        rows = [
            (labels, task, " ".join(sorted(lines, key=natural))) for (labels, task), lines in stale.items()
        ]
        write_table(pd.DataFrame(rows, columns=STALE_COLUMNS), new / STALE_FILE)
        finding = stale_finding(earlier, stale)
        handle_findings(
            [replace(finding, severity="warning", message=f"{finding.message} Other commands stop at that.")]
        )


def _changed_tasks(earlier: Path, new: Path, config: StudyConfig) -> set[str]:
    """Find the tasks with other code than before or, where none was known, with another screenshot."""
    before = _code_checksums(earlier, config, config.code_checksums) | _table_checksums(earlier, config)
    after = _code_checksums(new, config, {})
    changed = {task for task in before if task in after and _differ(before[task], after[task])}
    pictures_before, pictures_after = (_paths(folder, "image", config) for folder in (earlier, new))
    for task in (pictures_before.keys() & pictures_after.keys()) - before.keys():
        with suppress(OSError):
            if checksum(earlier / pictures_before[task]) != checksum(new / pictures_after[task]):
                changed.add(task)
    return changed


def _differ(before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    if len(before) == len(after) == 1:
        return list(before.values()) != list(after.values())
    return any(before[name] != after[name] for name in before.keys() & after.keys())


def _code_checksums(folder: Path, config: StudyConfig, stated: Mapping[str, str]) -> _Checksums:
    """Take the `stated` checksum of a file where there is one, as the file may have been edited since."""
    found: _Checksums = {}
    for task, source in _paths(folder, "source", config).items():
        own = {}
        with suppress(OSError):
            for path in [folder / source, *(folder / source).rglob("*")]:
                name = "/".join(path.relative_to(folder / source).parts)
                with suppress(OSError, InputError):
                    own[name] = code_checksum(decode(path.read_bytes(), source))
        for name, value in stated.items():
            if f"{name}/".startswith(f"{source}/"):
                own[name.removeprefix(source).removeprefix("/")] = value
        if own:
            found[task] = own
    return found


def _table_checksums(folder: Path, config: StudyConfig) -> _Checksums:
    found: _Checksums = {}
    if path := find_tables(folder).get("sources"):
        rows = read_cells("sources", path, config.columns).reindex(columns=["task", "file", "text"])
        for task, file, text in rows.astype("str").fillna("").to_numpy():
            found.setdefault(task, {})[file] = code_checksum(text)
    return found


def _paths(folder: Path, column: str, config: StudyConfig) -> dict[str, str]:
    """Read each task's `source` or `image` from a study's table of tasks."""
    path = find_tables(folder).get("tasks")
    if path is None or column not in (tasks := read_cells("tasks", path, config.columns)):
        return {}
    return tasks.set_index("task")[column].dropna().str.replace("\\", "/").to_dict()
