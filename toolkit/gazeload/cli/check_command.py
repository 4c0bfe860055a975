"""The command `check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gazeload
from gazeload.cli.console import print_cells, print_table, say

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_OF_A_KIND = 8
_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}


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
