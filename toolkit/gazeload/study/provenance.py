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
from gazeload.study.schema import read_typed
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import some
from gazeload_features.syntax.words import with_unix_line_ends

# An import that changes a task's code lists here the labels that still have their earlier lines.
STALE_FILE = "stale_lines.csv"
STALE_COLUMNS = ["labels", "task", "lines"]
# The lines and ranges, such as "3" and "6-9", under a kind of label and a task.
LabelledLines = dict[tuple[str, str], set[str]]


def shown_lines(text: str) -> list[str]:
    """The lines as a reader sees them, which other line ends and trailing spaces do not change."""
    return [line.rstrip() for line in with_unix_line_ends(text).rstrip().split("\n")]


def code_checksum(text: str) -> str:
    return hashlib.sha256("\n".join(shown_lines(text)).encode()).hexdigest()[:16]


def changed_code(folder: Path, config: StudyConfig) -> Iterator[Finding]:
    """Find code that has changed since the import, and labels whose lines were counted on earlier code."""
    yield from _changed_files(folder, config)
    if stale := stale_lines(folder, config):
        yield stale_finding(folder, stale)


def stale_finding(folder: Path, stale: LabelledLines) -> Finding:
    names = some((f"the {labels} of {task}" for labels, task in stale), 12)
    return Finding(
        "error",
        "changed_code",
        f"The code has changed, but these labels still have the lines of the earlier code: {names}.",
        "Correct their lines in the study, or import them with the right lines. If they fit the new code as "
        f"they are, confirm that by deleting {folder / STALE_FILE}.",
    )


def stale_lines(folder: Path, config: StudyConfig) -> LabelledLines:
    """Read the labels that an import has listed as stale, less those that have other lines by now."""
    if not (folder / STALE_FILE).is_file():
        return {}
    raw = read_table(folder / STALE_FILE, STALE_COLUMNS)
    raw.require(STALE_COLUMNS, "Delete it if the lines of all labels fit the code.")
    rows = zip(*(raw.text(column).fillna("") for column in STALE_COLUMNS), strict=True)
    listed = {(labels, task): set(lines.split()) for labels, task, lines in rows}
    return still_there(listed, labelled_lines(folder, config))


def still_there(earlier: LabelledLines, now: LabelledLines) -> LabelledLines:
    """Keep the labels that have all their earlier lines. To add further ones does not correct those."""
    return {key: lines for key, lines in earlier.items() if key in now and lines <= now[key]}


def labelled_lines(folder: Path, config: StudyConfig) -> LabelledLines:
    """Collect the lines that the tables in a folder name. One that can't be read is told of elsewhere."""
    found: LabelledLines = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".csv", ".tsv", ".parquet"):
            with suppress(InputError), listening(quiet=True):
                for labels, table in _tables_of_lines(path, config).items():
                    found |= _lines_by_task(labels, table)
    return found


def _tables_of_lines(path: Path, config: StudyConfig) -> dict[str, pd.DataFrame | None]:
    name = path.stem.lower()
    if name in ("highlights", "areas", "fragments"):
        return {name: read_typed(name, path, config.columns)}
    if name == "tasks":
        tasks = read_typed(name, path, config.columns)
        return {"ignore_lines": ignored_lines(tasks), "execution_order": executed_lines(tasks)}
    return {}


def _lines_by_task(labels: str, table: pd.DataFrame | None) -> LabelledLines:
    if table is None:
        return {}
    if "first_line" in table:
        lines = table["first_line"].astype("str") + "-" + table["last_line"].astype("str")
    else:
        # Line 0 stands for "none".
        lines = table.loc[table["line"] > 0, "line"].astype("str")
    return {(labels, task): set(own) for task, own in lines.groupby(table["task"])}


def _changed_files(folder: Path, config: StudyConfig) -> Iterator[Finding]:
    changed = {}
    for name, stated in config.code_checksums.items():
        # Code that can't be read is told where it is needed.
        with suppress(OSError, InputError):
            path = folder / name
            if path.is_file() and (found := code_checksum(decode(path.read_bytes(), name))) != stated:
                changed[name] = found
    if changed:
        yield Finding(
            "error",
            "changed_code",
            f"This code has changed since the import, so the lines of the fixations and labels may no "
            f"longer fit it: {some(changed)}.",
            "Restore the code that was shown, or import again and correct the labels' lines. If no line or "
            f"word has moved, change its entry in {CONFIG_FILE} to:",
            toml=tomlkit.dumps({"code_checksums": changed}).strip(),
        )
