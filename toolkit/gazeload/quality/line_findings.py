"""Findings about lines that a study's tables name, and that its code does not have."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from gazeload.study.file_matching import executed_lines, ignored_lines, in_same_files
from gazeload.study.folder import Study
from gazeload.study.sources import Place, known_sources
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import some


def structure_findings(study: Study) -> Iterator[Finding]:
    """Name the fragments, the ignored lines and the executed lines that lie beyond their code."""
    tables = {
        "fragments": study.fragments,
        "ignored lines": ignored_lines(study.tasks),
        "lines of the execution order": executed_lines(study.tasks),
    }
    return _beyond_the_code(study, tables)


def marking_findings(study: Study) -> Iterator[Finding]:
    """Name the areas and the highlights that lie beyond their code."""
    return _beyond_the_code(study, {"areas": study.areas, "highlighted lines": study.highlights})


def _beyond_the_code(study: Study, tables: dict[str, pd.DataFrame | None]) -> Iterator[Finding]:
    given = {title: table for title, table in tables.items() if table is not None}
    if not given or study.fixations is None or "line" not in study.fixations:
        return
    last_lines = _last_lines(study, study.fixations)
    for title, table in given.items():
        # A table that does not say which file it means is refused where it is used.
        with suppress(InputError):
            rows = in_same_files(table, study.fixations)
            rows = rows if "file" in rows else rows.assign(file="")
            for (task, file), own in rows.groupby(["task", "file"]):
                if (task, file) in last_lines:
                    yield from _of_file(title, own, (task, file), last_lines[task, file])


def _of_file(title: str, rows: pd.DataFrame, place: Place, last_line: int) -> Iterator[Finding]:
    task, file = place
    if "line" in rows:
        beyond = sorted(set(rows.loc[rows["line"] > last_line, "line"]))
    else:
        ranges = rows.loc[rows["last_line"] > last_line]
        names = ranges["area" if "area" in rows else "fragment"]
        limits = zip(names, ranges["first_line"], ranges["last_line"], strict=True)
        beyond = [f"'{name}' ({first} to {last})" for name, first, last in limits]
    if beyond:
        yield Finding(
            "warning",
            "beyond_code",
            f"{file or 'Its code'} ends at line {last_line}, but these {title} go further: {some(beyond)}.",
            f"Check that the {title} count the lines of the code that was shown, from 1.",
            task=task,
        )


def _last_lines(study: Study, fixations: pd.DataFrame) -> dict[Place, int]:
    """Find the last line of each task's code, by its text or else by its boxes."""
    # Code that can't be used is told of where it is needed.
    with listening(quiet=True):
        sources = known_sources(study)
    last_lines = {place: source.text.removesuffix("\n").count("\n") + 1 for place, source in sources.items()}
    if study.boxes is None or "file" in fixations:
        return last_lines
    # Boxes may cover only a part of the code, where an editor has told the lines.
    shown = (
        pd.concat([study.boxes[["task", "line"]], fixations[["task", "line"]]]).groupby("task")["line"].max()
    )
    return {(task, ""): int(shown[task]) for task in study.boxes["task"].unique()} | last_lines
