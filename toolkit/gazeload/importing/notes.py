"""The notes of an import: what was read, assumed and dropped, and what may have gone wrong."""

from collections.abc import Iterable

import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload_base.findings import Finding, by_cause, handle_findings, in_words
from gazeload_base.wording import some

NOTES_FILE = "import_notes.csv"


def note(kind: str, text: str) -> None:
    """Add a note as `ExportFile.note` does, for what concerns no single file."""
    handle_findings([Finding("note", kind, text)])


def notes_table(files: Iterable[ExportFile], general_findings: Iterable[Finding]) -> pd.DataFrame:
    """Tabulate the notes of each file, and then those that concern no single file, one row for each cause."""
    groups = [(file.name, [finding]) for file in files for finding in file.notes]
    groups += [("", findings) for findings in by_cause(general_findings)]
    rows = []
    for file_name, findings in groups:
        kind = findings[0].code if findings[0].severity == "note" else "warning"
        rows.append((file_name, kind, in_words(findings)))
    return pd.DataFrame(rows, columns=["file", "kind", "note"], dtype="str")


def warnings_among(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity != "note"]


def file_warnings(files: Iterable[ExportFile]) -> list[Finding]:
    """Collect the files' warnings. Files that have the same one are named together."""
    names_by_warning: dict[Finding, list[str]] = {}
    for file in files:
        for warning in warnings_among(file.notes):
            names_by_warning.setdefault(warning, []).append(file.name)
    return [
        Finding(warning.severity, warning.code, f"{some(names, 2)}: {warning.message}")
        for warning, names in names_by_warning.items()
    ]
