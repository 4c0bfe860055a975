"""The command `describe`."""

from pathlib import Path
from typing import Annotated

import typer

import gazeload
from gazeload.cli.console import print_cells, say
from gazeload.cli.flags import DespiteErrorsOption

_TITLES = {
    "summary": "The study",
    "tasks": "Tasks, with means over their readers",
    "correlations": "How the labels correlate",
    "agreement": "Agreement between kinds of highlight",
    "groups": "Groups, as mean ± standard deviation",
}


def describe(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder.")],
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Compare the groups in this column of participants, trials or tasks."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder for the page and the tables. Default: STUDY-describe, here."
        ),
    ] = None,
    despite_errors: DespiteErrorsOption = False,
) -> None:
    """Describe a study's tasks, labels and reading, and compare groups."""
    from gazeload.describing.describer import PAGE_FILE
    from gazeload.describing.description_page import description_tables

    out = out or Path(f"{study.resolve().name}-describe")
    described = gazeload.describe(study, by=by, out=out, despite_errors=despite_errors)
    tables = description_tables(vars(described))
    for name, title in _TITLES.items():
        if name in tables:
            print_cells(title, tables[name].cells)
    if by is not None:
        tests = described.differences
        if tests["differs"].any():
            print_cells("What differs, with 95% intervals", tables["differences"].cells[tests["differs"]])
        say(
            f"\n{tests['differs'].sum()} of {tests['p'].count()} tests show a difference, after Holm's "
            f"correction."
        )
    say(f"\nThe page with all tables and drawings is {out / PAGE_FILE}")
