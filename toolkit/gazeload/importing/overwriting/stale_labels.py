"""The labels whose lines were counted on code that an import replaces."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gazeload.importing.overwriting.own_cells import read_cells
from gazeload.io.destination import checksum
from gazeload.io.table_reading import decode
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
from gazeload_base.errors import InputError
from gazeload_base.findings import heed
from gazeload_base.wording import natural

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
        heed(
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
