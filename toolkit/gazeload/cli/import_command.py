"""The command `import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gazeload
from gazeload.cli.console import command_line, print_table, progress_bars, say
from gazeload.cli.import_flags import with_import_options

if TYPE_CHECKING:
    from gazeload import ImportResult

_SHOWN_NOTES = 15


@with_import_options
def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Exports, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The study folder to write.")],
    importing: dict[str, Any],
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A table, workbook or folder of labels, tasks, fragments or areas."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a study; its old files are kept aside.")
    ] = False,
) -> None:
    """Make a study from a tracker's exports, code and labels."""
    with progress_bars() as progress:
        result = gazeload.import_study(
            files, out, labels=labels or (), overwrite=overwrite, progress=progress, **importing
        )
    _print_import(result)


def _print_import(result: "ImportResult") -> None:
    for kind in ("read", "assumed", "dropped"):
        notes = result.notes[result.notes["kind"] == kind].groupby("note", sort=False)["file"].agg(list)
        if len(notes):
            say(f"\n{kind.capitalize()}", "bold")
        for note, files in notes.head(_SHOWN_NOTES).items():
            where = files[0] + f" and {len(files) - 1} more" * (len(files) > 1)
            say(f"  {where}: {note}" if where else f"  {note}")
        if len(notes) > _SHOWN_NOTES:
            say(f"  ... and {len(notes) - _SHOWN_NOTES:,} more, in import_notes.csv")
    trials = result.trials
    totals = trials.groupby("participant", sort=False).agg(
        {"task": "size"} | dict.fromkeys(trials.columns[2:], "sum")
    )
    rows = [
        [participant, *(f"{count:,}" for count in counts)] for participant, *counts in totals.itertuples()
    ]
    print_table("Imported", ["participant", "trials", "samples", "fixations", "on a line"], rows)
    say(f"\nWrote {len(trials):,} trials to {result.folder}. Next:\n  {command_line('check', result.folder)}")
