"""The notes of an import: what was read, assumed and dropped, and what may have gone wrong."""

from collections.abc import Iterable

import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload_base.findings import Finding, by_cause, handle_findings, in_words
from gazeload_base.wording import some

NOTES_FILE = "import_notes.csv"
WARNING = "warning"


def note(kind: str, text: str) -> None:
    """Like `ExportFile.note`, for what concerns no single file."""
    handle_findings([Finding("note", kind, text)])


def notes_table(files: Iterable[ExportFile], general: Iterable[Finding]) -> pd.DataFrame:
    groups = [(file.name, [one]) for file in files for one in file.notes]
    groups += [("", group) for group in by_cause(general)]
    rows = [
        (name, group[0].code if group[0].severity == "note" else WARNING, in_words(group))
        for name, group in groups
    ]
    return pd.DataFrame(rows, columns=["file", "kind", "note"], dtype="str")


def warnings_of(files: Iterable[ExportFile]) -> list[Finding]:
    """One for all files that have the same."""
    names: dict[Finding, list[str]] = {}
    for file in files:
        for one in (one for one in file.notes if one.severity != "note"):
            names.setdefault(one, []).append(file.name)
    return [Finding(one.severity, one.code, f"{some(own, 2)}: {one.message}") for one, own in names.items()]
