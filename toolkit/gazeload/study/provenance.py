"""Whether the code is still that on which the lines of the fixations and of the labels were counted."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd
import tomlkit

from gazeload.io.table_reading import decode, read_table
from gazeload.study.config import CONFIG_FILE, StudyConfig
from gazeload.study.file_matching import executed_lines, ignored_lines
from gazeload.study.schema import TABLE_SUFFIXES, read_typed
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import some
from gazeload_features.syntax.words import with_unix_line_ends

# An import that changes a task's code lists here the labels that still have their earlier lines.
STALE_FILE = "stale_lines.csv"
STALE_COLUMNS = ["labels", "task", "lines"]
# The lines and ranges, such as "3" and "6-9", under a kind of label and a task.
LabelledLines = dict[tuple[str, str], set[str]]


def changed_code_findings(folder: Path, config: StudyConfig) -> Iterator[Finding]:
    """Find code that has changed since the import, and labels whose lines were counted on earlier code."""
    new_checksums = _changed_checksums(folder, config)
    if new_checksums:
        yield Finding(
            "error",
            "changed_code",
            "This code has changed since the import, so the lines of the fixations and labels may no "
            f"longer fit it: {some(new_checksums)}.",
            "Restore the code that was shown, or import again and correct the labels' lines. If no line or "
            f"word has moved, change its entry in {CONFIG_FILE} to:",
            toml=tomlkit.dumps({"code_checksums": new_checksums}).strip(),
        )
    stale = stale_lines(folder, config)
    if stale:
        yield stale_finding(folder, stale)


def code_checksum(text: str) -> str:
    return hashlib.sha256("\n".join(shown_lines(text)).encode()).hexdigest()[:16]


def shown_lines(text: str) -> list[str]:
    """Split code into the lines that a reader sees, which line ends and trailing spaces do not change."""
    lines = with_unix_line_ends(text).rstrip().split("\n")
    return [line.rstrip() for line in lines]


def stale_lines(folder: Path, config: StudyConfig) -> LabelledLines:
    """Read the labels that an import has listed as stale, less those that have other lines by now."""
    path = folder / STALE_FILE
    if not path.is_file():
        return {}
    raw = read_table(path, STALE_COLUMNS)
    raw.require(STALE_COLUMNS, "Delete it if the lines of all labels fit the code.")
    columns = [raw.text(column).fillna("") for column in STALE_COLUMNS]
    listed = {(labels, task): set(lines.split()) for labels, task, lines in zip(*columns, strict=True)}

    # Labels that still have all their earlier lines are stale. To add further ones does not correct those.
    current = labelled_lines(folder, config)
    return {key: lines for key, lines in listed.items() if key in current and lines <= current[key]}


def stale_finding(folder: Path, stale: LabelledLines) -> Finding:
    """Make the error that names these stale labels."""
    names = some((f"the {labels} of {task}" for labels, task in stale), 12)
    return Finding(
        "error",
        "changed_code",
        f"The code has changed, but these labels still have the lines of the earlier code: {names}.",
        "Correct their lines in the study, or import them with the right lines. If they fit the new code as "
        f"they are, confirm that by deleting {folder / STALE_FILE}.",
    )


def labelled_lines(folder: Path, config: StudyConfig) -> LabelledLines:
    """Collect the lines that the tables in a folder name."""
    lines: LabelledLines = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() not in TABLE_SUFFIXES:
            continue
        # A table that can't be read is told of where it is needed.
        with suppress(InputError), listening(quiet=True):
            for labels, table in _tables_of_lines(path, config).items():
                if table is not None:
                    lines.update(_lines_by_task(labels, table))
    return lines


def _tables_of_lines(path: Path, config: StudyConfig) -> dict[str, pd.DataFrame | None]:
    """Read the labels in one file that name lines, under the name of their kind."""
    name = path.stem.lower()
    if name in ("highlights", "areas", "fragments"):
        return {name: read_typed(name, path, config.columns)}
    if name == "tasks":
        tasks = read_typed(name, path, config.columns)
        return {"ignore_lines": ignored_lines(tasks), "execution_order": executed_lines(tasks)}
    return {}


def _lines_by_task(labels: str, table: pd.DataFrame) -> LabelledLines:
    if "first_line" in table:
        lines = table["first_line"].astype("str") + "-" + table["last_line"].astype("str")
    else:
        # Line 0 stands for "none".
        lines = table.loc[table["line"] > 0, "line"].astype("str")
    return {(labels, task): set(task_lines) for task, task_lines in lines.groupby(table["task"])}


def _changed_checksums(folder: Path, config: StudyConfig) -> dict[str, str]:
    """Map each source file whose checksum is not the one in study.toml to its new checksum."""
    changed = {}
    for name, stated_checksum in config.code_checksums.items():
        path = folder / name
        # Code that can't be read is told of where it is needed.
        with suppress(OSError, InputError):
            if not path.is_file():
                continue
            checksum = code_checksum(decode(path.read_bytes(), name))
            if checksum != stated_checksum:
                changed[name] = checksum
    return changed
