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
    "area_means": "Areas, with means over their trials",
}
_MOST_ANSWERS = 12


def describe(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder.")],
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Compare by this column of participants, trials or tasks; repeat for more. A number gets a "
            "test of its trend.",
        ),
    ] = None,
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Hold this constant; repeat for more.")
    ] = None,
    interaction: Annotated[
        bool, typer.Option("--interaction", help="Also test whether the first --by depends on the second.")
    ] = False,
    within: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Repeat the comparison for each of its values.")
    ] = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Compare only this measure, such as dwell_ms_in_loop; repeat for more."
        ),
    ] = None,
    order: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[COLUMN=]VALUES", help="Test the trend of a factor's values, as in size=low,medium,high."
        ),
    ] = None,
    nominal: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Its numbers only name groups.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder for the page and the tables. Default: STUDY-describe, here."
        ),
    ] = None,
    despite_errors: DespiteErrorsOption = False,
) -> None:
    """Describe a study's tasks, labels, reading and areas, and compare conditions."""
    from gazeload.analysis.describe.answers import leading, overall_answer, shown_answers
    from gazeload.analysis.describe.shown_tables import description_tables
    from gazeload.reports.describe_page import PAGE_FILE

    out = out or Path(f"{study.resolve().name}-describe")
    orders = [one.partition("=")[::2] if "=" in one else ((by or [""])[0], one) for one in order or ()]
    described = gazeload.describe(
        study,
        by=by,
        covariates=covariate or (),
        interaction=interaction,
        within=within,
        measures=measure or (),
        order={name: values.split(",") for name, values in orders},
        nominal=nominal or (),
        out=out,
        despite_errors=despite_errors,
    )
    tables = description_tables(vars(described))
    for name, title in ({"groups": "Groups, as mean ± standard deviation"} if by else _TITLES).items():
        if name in tables:
            print_cells(title, tables[name].cells)
    if by:
        tests = described.differences
        say(f"\n{overall_answer(tests)}", "bold")
        answers = shown_answers(tests)
        answers += [one for one in leading(tests)["answer"] if one not in answers] if measure else []
        for answer in answers[:_MOST_ANSWERS]:
            say(f"- {answer}")
    say(f"\nThe page with all answers, tables and drawings is {out / PAGE_FILE}")
