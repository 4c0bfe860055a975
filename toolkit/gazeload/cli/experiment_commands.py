"""The commands that run a whole experiment, and register a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gazeload
from gazeload.cli.console import command_line, print_cells, progress_bars, say
from gazeload.cli.flags import (
    FolderOption,
    JobsOption,
    SchedulerOption,
    StorageOption,
    StoreOption,
    store_words,
)
from gazeload.cli.tune_commands import say_registered, start_workers
from gazeload_base.errors import GazeloadError
from gazeload_base.wording import counted

if TYPE_CHECKING:
    from gazeload import Experiment

_MOST_PRINTED_PAIRS = 10


def run(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE.toml", help="The options of `tune`, where a list is an axis.")
    ],
    out: FolderOption = None,
    register: Annotated[
        str | None, typer.Option(metavar="NAME", help="Register the best cell's model under this name.")
    ] = None,
    jobs: JobsOption = None,
    store: StoreOption = None,
    scheduler: SchedulerOption = None,
    storage: StorageOption = None,
) -> None:
    """Tune a grid of studies, rank them, and test their differences. After an interruption, it carries on."""
    start_workers(context, 1 if scheduler else jobs)
    with progress_bars() as progress:
        experiment = gazeload.run(
            file,
            out=out,
            register=register,
            store=store,
            jobs=jobs,
            progress=progress,
            scheduler=scheduler,
            storage=storage,
        )
    _print_next_steps(experiment, out, store)
    _print_results(experiment)

    failed = experiment.leaderboard.dropna(subset="error")
    if len(failed):
        lines = [f"  {name}: {error}" for name, error in zip(failed["cell"], failed["error"], strict=True)]
        raise GazeloadError(
            "\n".join([f"{counted(len(failed), 'cell')} failed, and the others are done.", *lines])
        )


def register(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN", help="The id of a finished run, or of an experiment for its best cell."
        ),
    ],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name to register its model under.")],
    store: StoreOption = None,
) -> None:
    """Register the model of a finished run, or of an experiment's best cell."""
    say_registered(gazeload.register_run(run, name, store=store))
    say(f"\nNext:\n  {command_line('models', 'list', *store_words(store))}")


def _print_next_steps(experiment: "Experiment", out: Path | None, store: str | None) -> None:
    """Say where the results are, and print the commands that can follow."""
    from gazeload.tracking.store import Store

    logged = f"\nLogged as run {experiment.run_id}, with a run for each cell."
    if out:
        logged += f" Results are in {out}; open experiment.html."
    say(logged)
    if experiment.reference:
        say_registered(experiment.reference)

    steps: list[list[object]] = []
    if experiment.best_run_id:
        if not experiment.reference:
            steps.append(["models", "register", experiment.run_id[:8], "NAME"])
        steps.append(["report", experiment.best_run_id[:8]])
    steps.append(["ui"])
    # The file may have named the store.
    is_default_store = store is None and Store.at(experiment.store).uri == Store.at(None).uri
    words = [] if is_default_store else store_words(store or experiment.store)
    say("\nNext:", "bold")
    for step in steps:
        say(f"  {command_line(*step, *words)}")


def _print_results(experiment: "Experiment") -> None:
    """Print the leaderboard, the clearest real differences, and the answer."""
    from gazeload.analysis.leaderboard import FLATTERY_NOTE, comparison_cells, leaderboard_cells

    print_cells("Leaderboard", leaderboard_cells(experiment))
    real = comparison_cells(experiment.comparisons[experiment.comparisons["is_real"]])
    if len(real):
        caption = f"comparisons.csv has all {counted(len(experiment.comparisons), 'pair')}."
        print_cells("Real differences", real.drop(columns="real").head(_MOST_PRINTED_PAIRS), caption)
    say(f"\n{experiment.answer}", "bold")
    say(FLATTERY_NOTE)
