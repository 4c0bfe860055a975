"""The commands that make studies and feature tables: import, simulate, datasets get and features."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gazeload
from gazeload.cli.console import command_line, print_table, progress_bars, say
from gazeload.cli.flags import (
    DespiteErrorsOption,
    SchedulerOption,
    SeedOption,
    SettingsOption,
    SourceOption,
    parse_settings,
    with_options,
)
from gazeload.cli.import_flags import import_options
from gazeload_base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_NOTES = 15
NewFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]
# For each public study: its targets, and the options of a first `tune`.
_TARGETS = {
    "icpc2022": ("initial and revised", ["revised"]),
    "fse2024": ("comprehension, difficulty (1 is hard) and rating", ["comprehension", "--folds", "4"]),
}


@with_options(importing=import_options)
def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Exports, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The study folder to write.")],
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A table, workbook or folder of labels, tasks, fragments or areas."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a study; its old files are kept aside.")
    ] = False,
    *,
    importing: dict[str, Any],
) -> None:
    """Make a study from a tracker's exports, code and labels."""
    with progress_bars() as progress:
        result = gazeload.import_study(
            files, out, labels=labels or (), overwrite=overwrite, progress=progress, **importing
        )
    _print_notes(result.notes)
    _print_counts(result.trials)
    say(f"\nWrote {len(result.trials):,} trials to {result.folder}. Next:")
    say(f"  {command_line('check', result.folder)}")


def _print_notes(notes: "pd.DataFrame") -> None:
    """Print what an import read, assumed and dropped, with each note once for all its files."""
    for kind in ("read", "assumed", "dropped"):
        files_by_note = notes[notes["kind"] == kind].groupby("note", sort=False)["file"].agg(list)
        if len(files_by_note):
            say(f"\n{kind.capitalize()}", "bold")
        for note, files in files_by_note.head(_SHOWN_NOTES).items():
            where = files[0]
            if len(files) > 1:
                where += f" and {len(files) - 1} more"
            say(f"  {where}: {note}" if where else f"  {note}")
        if len(files_by_note) > _SHOWN_NOTES:
            say(f"  ... and {len(files_by_note) - _SHOWN_NOTES:,} more, in import_notes.csv")


def _print_counts(trials: "pd.DataFrame") -> None:
    """Print each participant's number of trials, samples and fixations."""
    rows = []
    for participant, own_trials in trials.groupby("participant", sort=False):
        totals = own_trials.drop(columns=["participant", "task"]).sum()
        rows.append([participant, *(f"{count:,}" for count in (len(own_trials), *totals))])
    print_table("Imported", ["participant", "trials", "samples", "fixations", "on a line"], rows)


def simulate(
    folder: NewFolder,
    participants: Annotated[int, typer.Option(help="How many readers.")] = 12,
    tasks: Annotated[int, typer.Option(help="How many programs each of them reads.")] = 6,
    seed: SeedOption = 0,
    signal: Annotated[
        str,
        typer.Option(
            help="The group that shows demand: fixation, saccade, pupil, scanpath, cluster or none."
        ),
    ] = "fixation",
    raw: Annotated[
        bool, typer.Option("--raw", help="Write a tracker's exports, code and labels, to import.")
    ] = False,
) -> None:
    """Write a simulated study, with a planted effect or none."""
    from gazeload.datasets.simulated_reading import CHARACTER_PX, LINE_PX, MARGIN_PX

    gazeload.simulate(folder, participants=participants, tasks=tasks, seed=seed, signal=signal, raw=raw)
    if raw:
        editor = f"{MARGIN_PX},{MARGIN_PX},{CHARACTER_PX},{LINE_PX}"
        say(f"Wrote simulated exports, code and labels to {folder}. Next:")
        options = ["--task", "snippet", "--editor", editor, "--out", f"{folder}-study"]
        say(f"  {command_line('import', folder, *options)}")
        return
    say(f"Wrote a simulated study to {folder}: {participants} participants, {tasks} tasks, signal {signal}.")
    say("Targets: demanding (lines, fragments) and understood (trials). Next:")
    say(f"  {command_line('tune', folder, '--target', 'demanding')}")


def get(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The data set: icpc2022 or fse2024.")],
    folder: NewFolder,
    source: SourceOption = None,
) -> None:
    """Make a study from a paper's replication package."""
    with progress_bars() as progress:
        gazeload.get_dataset(name, folder, source=source, progress=progress)
    say(f"Wrote the {name} study to {folder}. Its study.toml credits the authors; cite them when you use it.")
    targets, first_options = _TARGETS[name]
    say(f"Targets: {targets}. Next:\n  {command_line('tune', folder, '--target', *first_options)}")


def features(
    study: Annotated[Path | None, typer.Argument(metavar="STUDY", help="A study folder.")] = None,
    level: Annotated[str, typer.Option(help="fixation, line, fragment, trial or participant.")] = "line",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The table to write: .csv or .parquet.")
    ] = None,
    relative: Annotated[
        bool, typer.Option("--relative", help="Add each feature's share, z-score and rank within its trial.")
    ] = False,
    settings: SettingsOption = None,
    despite_errors: DespiteErrorsOption = False,
    list_only: Annotated[
        bool, typer.Option("--list", help="Print the registered measures and stop.")
    ] = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Compute a study's feature table, or list the measures."""
    from gazeload.io.destination import Destination
    from gazeload.io.writing import TABLE_SUFFIXES, write_table
    from gazeload.study.folder import study_files
    from gazeload.tables.given_tables import SETTINGS

    if list_only:
        _print_measures()
        return
    if study is None or out is None:
        raise InputError("Give a study and --out FILE, or --list to see the measures.")
    destination = Destination.of_file(out, TABLE_SUFFIXES, study_files(study))
    table = gazeload.extract_features(
        study,
        level,
        settings=parse_settings(settings),
        relative=relative,
        scheduler=scheduler,
        despite_errors=despite_errors,
    )
    with destination.replaced({SETTINGS: table.attrs[SETTINGS]}) as folder:
        write_table(table, folder / out.name)
    feature_count = sum("__" in name for name in table)
    say(f"Wrote {len(table):,} {level} rows with {feature_count} features to {out}.")


def _print_measures() -> None:
    """Print a table of the registered measures for each group."""
    for group, measures in gazeload.list_features().groupby("group", sort=False):
        rows = []
        for measure in measures.itertuples():
            definition = measure.description
            if measure.source:
                definition += f" ({measure.source})"
            rows.append([measure.measure, measure.unit, measure.levels, measure.inputs, definition])
        print_table(f"Group: {group}", ["measure", "unit", "levels", "inputs", "definition (source)"], rows)
    say("\nColumns are named <group>__<measure>__<statistic>.")
