"""The commands that examine a study without a model: check, describe and evidence."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gazeload
from gazeload.cli.console import print_cells, print_table, say
from gazeload.cli.flags import (
    CovariateOption,
    DataArgument,
    DespiteErrorsOption,
    LevelOption,
    SettingsOption,
    column_options,
    parse_settings,
    target_options,
    with_options,
)

if TYPE_CHECKING:
    import pandas as pd


_SHOWN_OF_A_KIND = 5
_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}
_MOST_ROWS = 12
_SHOWN_MEASURES = 5


def check(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder.")],
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="Check only this target's labels.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder for the page and the tables. Default: STUDY-check, here."
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="End with status 1 if there is an error.")] = False,
    correct_drift: Annotated[
        bool, typer.Option("--correct-drift", help="Estimate the drift first, and keep it in the study.")
    ] = False,
    exclude_errors: Annotated[
        bool, typer.Option("--exclude-errors", help="Exclude each trial with an error, in study.toml.")
    ] = False,
) -> None:
    """Check a study's quality, and draw its fixations over the code."""
    from gazeload.api.check import CHECK_PAGE
    from gazeload.reports.check_page import quality_cells

    out = out or Path(f"{study.resolve().name}-check")
    result = gazeload.check(
        study, target=target, out=out, correct_drift=correct_drift, exclude_errors=exclude_errors
    )
    if len(result.participants):
        worst_first = result.participants.sort_values(["errors", "warnings"], ascending=False, kind="stable")
        _print_first_rows("Participants", quality_cells(worst_first))
    if len(result.balance):
        _print_balance(result.balance)
    _print_findings(result.findings)
    severities = result.findings["severity"]
    counts = severities.value_counts()
    say("\n" + " ".join(f"{name.capitalize()}s: {counts.get(name, 0):,}." for name in _STYLES))
    say(f"All findings, the lines to paste into study.toml, and the drawings are in {out / CHECK_PAGE}")
    if strict and (severities == "error").any():
        raise typer.Exit(1)


def _print_balance(balance: "pd.DataFrame") -> None:
    """Print how many rows each value of each target has."""
    rows = []
    for (target, level), of_target in balance.groupby(["target", "level"]):
        counts = of_target.groupby("value")["rows"].sum()
        cell = ", ".join(f"{value[:20]}: {count:,}" for value, count in counts.items())
        rows.append([target, level, cell])
    print_table("Class balance", ["target", "level", "rows of each value"], rows)


def _print_findings(findings: "pd.DataFrame") -> None:
    """Print the first findings of each kind, with their remedy."""
    for (severity, code, remedy), of_kind in findings.groupby(["severity", "code", "remedy"], sort=False):
        say(f"\n{severity.capitalize()}: {code.replace('_', ' ')}", _STYLES[severity])
        for finding in of_kind.head(_SHOWN_OF_A_KIND).fillna("").itertuples():
            who = "/".join(filter(None, [finding.participant, finding.task]))
            say(f"  {who or 'The study'}: {finding.message}")
        if len(of_kind) > _SHOWN_OF_A_KIND:
            say(f"  ... and {len(of_kind) - _SHOWN_OF_A_KIND:,} more")
        say(f"  Remedy: {remedy}")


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
    from gazeload.analysis.describe.shown_tables import description_tables
    from gazeload.reports.describe_page import PAGE_FILE

    out = out or Path(f"{study.resolve().name}-describe")
    described = gazeload.describe(
        study,
        by=by,
        covariates=covariate or (),
        interaction=interaction,
        within=within,
        measures=measure or (),
        order=_parse_orders(order or [], by or []),
        nominal=nominal or (),
        out=out,
        despite_errors=despite_errors,
    )
    if by:
        _print_comparison(described)
    else:
        tables = description_tables(vars(described))
        print_cells("The study", tables["summary"].cells)
        _print_first_rows("Tasks, with means over their readers", tables["tasks"].cells)
    say(f"\nThe page with all tables and drawings is {out / PAGE_FILE}")


def _print_first_rows(title: str, cells: "pd.DataFrame") -> None:
    more = len(cells) - _MOST_ROWS
    print_cells(title, cells.head(_MOST_ROWS), f"The page has {more:,} more." if more > 0 else "")


def _parse_orders(assignments: list[str], factors: list[str]) -> dict[str, list[str]]:
    """Read each --order. One that names no column is for the first factor."""
    first_factor = factors[0] if factors else ""
    orders = {}
    for assignment in assignments:
        if "=" in assignment:
            column, _, values = assignment.partition("=")
        else:
            column, values = first_factor, assignment
        orders[column] = values.split(",")
    return orders


def _print_comparison(described: "gazeload.Description") -> None:
    """Print the leading tests, and the answer of all."""
    from gazeload.analysis.describe.answers import overall_answer
    from gazeload.analysis.describe.shown_tables import leading_table, leading_tests

    tests = described.differences
    leading = leading_tests(tests, described.areas)
    title = "The tests" if len(leading) == len(tests) else f"The first {len(leading)} of {len(tests):,} tests"
    print_cells(f"{title}, with 95% intervals", leading_table(leading).cells)
    say(f"\n{overall_answer(tests, leading)}", "bold")


@with_options(target=target_options, columns=column_options)
def evidence(
    data: DataArgument,
    target: "gazeload.Target",
    covariate: CovariateOption = None,
    level: LevelOption = None,
    *,
    columns: "gazeload.Columns",
    settings: SettingsOption = None,
    despite_errors: DespiteErrorsOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write evidence.json to this folder.")
    ] = None,
) -> None:
    """Test whether the gaze tells anything beyond time, the code and the reader. It takes seconds."""
    result = gazeload.evidence(
        data,
        target,
        covariate or (),
        level=level,
        columns=columns,
        settings=parse_settings(settings),
        out=out,
        despite_errors=despite_errors,
    )
    _print_evidence(result)
    if out:
        say(f"\nWrote evidence.json and evidence_measures.csv to {out}.")


def _print_evidence(result: "gazeload.Evidence") -> None:
    """Print the test's answer for each group, for the leading measures, and as a whole."""
    from gazeload.analysis.evidence_wording import TEST_NOTE, telling_groups, telling_measures

    if result.groups:
        groups = telling_groups(result.groups, result.directions)
        print_cells("The groups that tell, by the test", groups, TEST_NOTE)
    if len(result.measures):
        measures = telling_measures(result.measures).head(_SHOWN_MEASURES)
        print_cells("The measures that come nearest", measures)
    opening = "Simulated data. " if result.simulated else ""
    say(f"\n{opening}{result.sentence}", "bold")
