"""The commands that examine a study without a model: check, describe and evidence."""

from collections.abc import Mapping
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


_SHOWN_OF_A_KIND = 8
_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}
_TITLES = {
    "summary": "The study",
    "tasks": "Tasks, with means over their readers",
    "correlations": "How the labels correlate",
    "agreement": "Agreement between kinds of highlight",
    "area_means": "Areas, with means over their trials",
}
_MOST_ANSWERS = 12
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
        print_cells("Participants", quality_cells(result.participants))
    if len(result.balance):
        counts = result.balance.groupby(["target", "level", "value"])["rows"].sum()
        rows = [
            [*key, ", ".join(f"{value[:20]}: {count:,}" for (*_, value), count in own.items())]
            for key, own in counts.groupby(["target", "level"])
        ]
        print_table("Class balance", ["target", "level", "rows of each value"], rows)
    _print_findings(result.findings)
    severities = result.findings["severity"]
    say("\n" + " ".join(f"{name.capitalize()}s: {(severities == name).sum():,}." for name in _STYLES))
    say(f"All findings, the lines to paste into study.toml, and the drawings are in {out / CHECK_PAGE}")
    if strict and (severities == "error").any():
        raise typer.Exit(1)


def _print_findings(findings: "pd.DataFrame") -> None:
    for (severity, code, remedy), rows in findings.groupby(["severity", "code", "remedy"], sort=False):
        say(f"\n{severity.capitalize()}: {code.replace('_', ' ')}", _STYLES[severity])
        for participant, task, message in (
            rows[["participant", "task", "message"]].fillna("").to_numpy()[:_SHOWN_OF_A_KIND]
        ):
            say(f"  {'/'.join(filter(None, [participant, task])) or 'The study'}: {message}")
        if len(rows) > _SHOWN_OF_A_KIND:
            say(f"  ... and {len(rows) - _SHOWN_OF_A_KIND:,} more")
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
    found = gazeload.evidence(
        data,
        target,
        covariate or (),
        level=level,
        columns=columns,
        settings=parse_settings(settings),
        out=out,
        despite_errors=despite_errors,
    )
    print_test(found.groups, found.directions, found.measures)
    say(f"\n{'Simulated data. ' * found.simulated}{found.sentence}", "bold")
    if out:
        say(f"\nWrote evidence.json and evidence_measures.csv to {out}.")


def print_test(
    groups: Mapping[str, float],
    directions: Mapping[str, Mapping[str, str]],
    measures: "pd.DataFrame | None" = None,
) -> None:
    from gazeload.analysis.evidence_wording import TEST_NOTE, telling_groups, telling_measures

    if groups:
        print_cells("The groups that tell, by the test", telling_groups(groups, directions), TEST_NOTE)
    if measures is not None and len(measures):
        print_cells("The measures that come nearest", telling_measures(measures).head(_SHOWN_MEASURES))
