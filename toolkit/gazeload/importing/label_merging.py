"""Merging newly imported labels into those that the study has, and finding those counted on other code."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gazeload.importing.labels import with_decimal_points
from gazeload.importing.notes import note
from gazeload.io.raw_table import normal_name
from gazeload.io.table_reading import decode, read_table
from gazeload.io.writing import checksum, write_table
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
from gazeload_base.wording import natural_key, some

# The import names its own copies of the code and the screenshots in these columns of tasks.csv.
_PATH_COLUMNS = ("source", "image")

# For each task, the checksum of each of its files. The only file of a task has the name "".
_Checksums = dict[str, dict[str, str]]


def read_cells(kind: str, path: Path, aliases: Mapping[str, str]) -> pd.DataFrame:
    """Read one of a study's tables with every cell as it is written, so that 1.10 does not become 1.1."""
    schema = SCHEMAS[kind]
    raw = read_table(path, schema.columns, aliases)
    raw.require(schema.required, "Add it, or move the file out of the study.")
    cells = pd.DataFrame({name: raw.text(name, strip=name in schema.columns) for name in raw.frame})
    if schema.unique:
        raw.reject_duplicates(cells[list(schema.unique)], "Remove one of them, or correct its key.")
    if raw.separator == ";":
        # The table is written back with commas between its columns.
        for name in cells.columns.difference(schema.columns):
            cells[name] = with_decimal_points(cells[name])
    return cells


def merge_table(
    kind: str, earlier_path: Path, new_path: Path, aliases: Mapping[str, str], gone: pd.DataFrame
) -> None:
    """Give the new file the rows and columns that only the earlier one has.

    `gone` has the keys of what the earlier study had recorded and the new one has not. If the import brings
    no change, the earlier file itself takes the new one's place.
    """
    earlier = read_cells(kind, earlier_path, aliases)
    imported = read_cells(kind, new_path, {})
    spellings = {normal_name(name): name for name in earlier}
    imported = imported.rename(columns=lambda name: spellings.get(normal_name(name), name))
    if SCHEMAS[kind].unique:
        merged = _merge_by_key(kind, earlier, imported, gone)
    else:
        merged = _merge_lists(kind, earlier, imported)
    if merged.equals(earlier.reset_index(drop=True)):
        new_path.unlink()
        shutil.copy2(earlier_path, new_path.with_name(earlier_path.name))
    else:
        write_table(merged, new_path)


def is_among(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Tell for each row whether one of the others has its keys."""
    row_keys = pd.MultiIndex.from_frame(rows[keys])
    other_keys = pd.MultiIndex.from_frame(others[keys])
    return pd.Series(row_keys.isin(other_keys), rows.index)


def _merge_by_key(
    kind: str, earlier: pd.DataFrame, imported: pd.DataFrame, gone: pd.DataFrame
) -> pd.DataFrame:
    """Merge tables of trials, participants or tasks. Where both have a cell, the import's value counts."""
    keys = list(SCHEMAS[kind].unique)
    columns = earlier.columns.union(imported.columns, sort=False)
    is_gone = is_among(earlier, gone, keys) & ~is_among(earlier, imported, keys)
    if is_gone.any():
        gone_rows = some(_row_names(earlier.loc[is_gone, keys]))
        note("dropped", f"Rows of the earlier {kind} table whose recordings are gone: {gone_rows}.")
        remaining = earlier[~is_gone]
        emptied = [name for name in earlier if earlier[name].count() and not remaining[name].count()]
        columns = columns.drop([name for name in emptied if name not in imported])
        earlier = remaining

    kept_columns = [name for name in columns if name not in imported]
    if kept_columns:
        note("assumed", f"These columns of the earlier {kind} table are kept: {some(kept_columns, 12)}.")
    kept_rows = _row_names(earlier.loc[~is_among(earlier, imported, keys), keys])
    if kept_rows:
        note("assumed", f"These rows of the earlier {kind} table are kept: {some(kept_rows)}.")

    new_rows = imported[~is_among(imported, earlier, keys)]
    merged = pd.concat([earlier, new_rows], ignore_index=True).reindex(columns=columns).astype("str")
    _overwrite_cells(kind, merged, imported, keys)
    return merged


def _overwrite_cells(kind: str, merged: pd.DataFrame, imported: pd.DataFrame, keys: list[str]) -> None:
    """Put the imported cells into `merged`, and warn of each value that they replace."""
    imported_cells = merged[keys].merge(imported, "left", keys)
    is_imported = is_among(merged, imported, keys)
    row_names = _row_names(merged[keys])
    changes = []
    for name in imported.columns.drop(keys):
        old = merged[name]
        new = imported_cells[name]
        differs = is_imported & ~_is_same_value(old, new)
        if not (kind == "tasks" and name in _PATH_COLUMNS):
            for row in merged.index[differs & old.notna()]:
                value = "empty" if pd.isna(new[row]) else new[row]
                changes.append(f"'{name}' of {row_names[row]} was {old[row]} and is {value}")
        merged[name] = old.mask(differs, new)
    if changes:
        warn("replaced", f"The import has other values than the earlier {kind} table: {some(changes)}.")


def _merge_lists(kind: str, earlier: pd.DataFrame, imported: pd.DataFrame) -> pd.DataFrame:
    """Merge highlights, areas or fragments. Their rows are the import's, and keep the user's columns."""
    schema = SCHEMAS[kind]
    keys = [name for name in (*schema.required, "file") if name in earlier and name in imported]
    lost = _row_names(earlier.loc[~is_among(earlier, imported, keys), keys])
    if lost:
        warn("replaced", f"The imported {kind} lack {len(lost):,} of the earlier rows: {some(lost)}.")
    # The schema's other columns change what a row means, so they do not pass to another table's rows.
    user_columns = [name for name in earlier if name not in schema.columns or name == "comment"]
    kept_columns = [name for name in user_columns if name not in imported]
    merged = imported.merge(earlier[[*keys, *kept_columns]].drop_duplicates(keys), "left", keys)
    earlier_order = earlier.columns.union(merged.columns, sort=False)
    return merged[[name for name in earlier_order if name in merged]]


def _is_same_value(old: pd.Series, new: pd.Series) -> pd.Series:
    """Tell which cells have the same value, which 3 and 3.0 have."""
    is_same_number = pd.to_numeric(old, errors="coerce") == pd.to_numeric(new, errors="coerce")
    return (old.fillna("") == new.fillna("")) | is_same_number


def _row_names(keys: pd.DataFrame) -> list[str]:
    return ["/".join(row) for row in keys.fillna("").to_numpy()]


def write_stale_labels(earlier: Path, new: Path, config: StudyConfig) -> None:
    """Write into the `new` study which labels keep their lines although their code has changed."""
    changed_tasks = _changed_tasks(earlier, new, config)
    stale = stale_lines(earlier, config)
    if changed_tasks:
        for (labels, task), lines in labelled_lines(earlier, config).items():
            if task in changed_tasks:
                stale[labels, task] = lines
    if not stale:
        return
    # Labels that the import brings with other lines have been corrected.
    imported = labelled_lines(new, config)
    stale = {key: lines for key, lines in stale.items() if key not in imported or lines <= imported[key]}
    if not stale:
        return
    rows = [
        (labels, task, " ".join(sorted(lines, key=natural_key))) for (labels, task), lines in stale.items()
    ]
    write_table(pd.DataFrame(rows, columns=STALE_COLUMNS), new / STALE_FILE)
    finding = stale_finding(earlier, stale)
    message = f"{finding.message} Other commands stop at that."
    handle_findings([replace(finding, severity="warning", message=message)])


def _changed_tasks(earlier: Path, new: Path, config: StudyConfig) -> set[str]:
    """Find the tasks with other code than before or, where none was known, with another screenshot."""
    before = _file_checksums(earlier, config, config.code_checksums)
    before.update(_table_checksums(earlier, config))
    after = _file_checksums(new, config, {})
    changed = {task for task in before if task in after and _code_differs(before[task], after[task])}
    earlier_pictures = _task_paths(earlier, "image", config)
    new_pictures = _task_paths(new, "image", config)
    for task, path in earlier_pictures.items():
        if task in new_pictures and task not in before:
            with suppress(OSError):
                if checksum(earlier / path) != checksum(new / new_pictures[task]):
                    changed.add(task)
    return changed


def _code_differs(before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """Compare the checksums of the files that a task has both times. A lone file may have been renamed."""
    if len(before) == len(after) == 1:
        return list(before.values()) != list(after.values())
    return any(before[name] != after[name] for name in before.keys() & after.keys())


def _file_checksums(folder: Path, config: StudyConfig, stated: Mapping[str, str]) -> _Checksums:
    """Find the checksums of each task's files. A `stated` one counts, as its file may have been edited."""
    checksums: _Checksums = {}
    for task, source in _task_paths(folder, "source", config).items():
        root = folder / source
        task_checksums = {}
        with suppress(OSError):
            for path in [root, *root.rglob("*")]:
                name = "/".join(path.relative_to(root).parts)
                # Folders and binary files have none.
                with suppress(OSError, InputError):
                    task_checksums[name] = code_checksum(decode(path.read_bytes(), source))
        for stated_path, value in stated.items():
            if f"{stated_path}/".startswith(f"{source}/"):
                task_checksums[stated_path.removeprefix(source).removeprefix("/")] = value
        if task_checksums:
            checksums[task] = task_checksums
    return checksums


def _table_checksums(folder: Path, config: StudyConfig) -> _Checksums:
    """Find the checksums of the code that a study keeps in its table of sources."""
    checksums: _Checksums = {}
    path = find_tables(folder).get("sources")
    if path:
        rows = read_cells("sources", path, config.columns).reindex(columns=["task", "file", "text"])
        for task, file, text in rows.astype("str").fillna("").to_numpy():
            checksums.setdefault(task, {})[file] = code_checksum(text)
    return checksums


def _task_paths(folder: Path, column: str, config: StudyConfig) -> dict[str, str]:
    """Read each task's `source` or `image` from a study's table of tasks."""
    path = find_tables(folder).get("tasks")
    if path is None:
        return {}
    tasks = read_cells("tasks", path, config.columns).set_index("task")
    if column not in tasks:
        return {}
    return tasks[column].dropna().str.replace("\\", "/").to_dict()
