"""Commands that use stored runs and models, and `reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

import gazeload
from gazeload.cli.console import progress_bars, say
from gazeload.cli.flags import (
    EncoderOption,
    JobsOption,
    ReferenceArgument,
    SchedulerOption,
    SeedOption,
    SourceOption,
    SpaceOption,
    StoreOption,
)
from gazeload.cli.reproductions import print_fse2024, print_icpc2022
from gazeload.cli.results import print_comparison, print_words

PortOption = Annotated[int, typer.Option("--port", help="The port; 0 takes a free one.")]
FolderOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Also write the results to this folder.")
]


def importance(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="The run ids that `tune` printed, or their starts.")
    ],
    out: FolderOption = None,
    jobs: JobsOption = None,
    store: StoreOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Compare feature groups within and across runs."""
    with progress_bars() as progress:
        comparison = gazeload.importance(
            *runs, out=out, store=store, jobs=jobs, progress=progress, scheduler=scheduler
        )
    _say_where("importance.html, the tables and the plot", comparison.run_id, out)
    print_comparison(comparison)


def report(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run id that `tune` printed, or its start.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR|FILE", help="A folder, or for the page alone a name that ends in .html."),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write a run's report, with its figures and tables."""
    say(f"Wrote {gazeload.report(run, out, store=store)}")


def explain(
    reference: ReferenceArgument,
    data: Annotated[Path, typer.Argument(metavar="STUDY|TABLE", help="A study, or fixations.")],
    participant: Annotated[
        str | None, typer.Option(help="The trial's participant, if there are several.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="The trial's task, if there are several.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write every word: .csv or .parquet, or .html for a listing."),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Show what each word adds to a sequence model's score for one trial."""
    from gazeload.io.destination import Destination
    from gazeload.io.writing import TABLE_SUFFIXES, write_table
    from gazeload.reports.score_files import words_page
    from gazeload.study.folder import study_files

    destination = out and Destination.of_file(out, (*TABLE_SUFFIXES, ".html"), study_files(data))
    words = gazeload.load_model(reference, store=store).explain(data, participant=participant, task=task)
    print_words(words)
    if out and destination:
        with destination.replaced() as folder:
            if out.suffix.lower() == ".html":
                trial = " on ".join(filter(None, [participant, task]))
                (folder / out.name).write_text(words_page(words, reference, trial, data), encoding="utf-8")
            else:
                write_table(words, folder / out.name)
        say(f"Wrote {len(words):,} words to {out}.")


def serve(
    reference: ReferenceArgument,
    port: PortOption = 5001,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    workers: Annotated[
        int | None, typer.Option(help="The processes that score. Default: one a core, from 2 to 4.")
    ] = None,
    token: Annotated[
        str | None, typer.Option(help="The bearer token that requests must bring. Default: $GAZELOAD_TOKEN.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Serve a registered model over HTTP."""

    def announce(address: str) -> None:
        say(f"Serving {reference} at {address}/invocations (Ctrl-C stops it).")

    gazeload.serve(
        reference, store=store, host=host, port=port, workers=workers, token=token, on_ready=announce
    )


def ui(
    port: PortOption = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
    store: StoreOption = None,
) -> None:
    """Open MLflow's UI on the store."""
    from gazeload.serving.mlflow_ui import runs_page

    def announce(address: str) -> None:
        say(f"MLflow's UI is at {address}{runs_page(store)}")

    gazeload.ui(store=store, port=port, browser=browser, on_ready=announce)


def reproduce(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The paper: icpc2022 or fse2024.")],
    source: SourceOption = None,
    seed: SeedOption = 0,
    encoder: EncoderOption = None,
    space: SpaceOption = "compact",
    trials: Annotated[
        int | None, typer.Option(help="fse2024: a network's trials in each fold. Default: 1.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(help="fse2024: groupings to average over. Default: 3.")
    ] = None,
    jobs: JobsOption = None,
    out: FolderOption = None,
    store: StoreOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Rerun a paper, and print our figures beside its own."""
    with progress_bars() as progress:
        reproduction = gazeload.reproduce(
            name,
            source=source,
            seed=seed,
            encoders=encoder or (),
            space=space,
            trials=trials,
            repeats=repeats,
            out=out,
            store=store,
            jobs=jobs,
            progress=progress,
            scheduler=scheduler,
        )
    (print_icpc2022 if name == "icpc2022" else print_fse2024)(reproduction)
    _say_where("the tables", reproduction.run_id, out)


def _say_where(what: str, run_id: str, out: Path | None) -> None:
    say(f"\nLogged {what} as run {run_id}." + (f" They are also in {out}." if out else ""))
