"""The commands that use registered models: predict, explain, serve, ui and those under models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gazeload
from gazeload.cli.console import print_table, say
from gazeload.cli.flags import DespiteErrorsOption, PortOption, ReferenceArgument, StoreOption, with_options
from gazeload.cli.import_flags import import_options
from gazeload_base.errors import InputError
from gazeload_base.wording import label_text, metric_title, number

if TYPE_CHECKING:
    import pandas as pd

    from gazeload.model.scoring import ScoredRows

_SHOWN_LINES = 4
_SHOWN_CHARACTERS = 90
_SHOWN_WORDS = 15


@with_options(importing=import_options)
def predict(
    reference: ReferenceArgument,
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="STUDY|TABLE|EXPORT...", help="A study, fixations, a feature table, or exports."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The scores to write: .csv, .parquet, .json, .html or .sarif."),
    ] = None,
    top: Annotated[
        int, typer.Option(min=0, help="How many of the highest lines or fragments to print.")
    ] = 10,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="Add each feature group's part in each score.")
    ] = False,
    shap: Annotated[
        bool, typer.Option("--shap", help="Add each feature's SHAP value for each score.")
    ] = False,
    despite_errors: DespiteErrorsOption = False,
    whole_trials: Annotated[
        bool,
        typer.Option("--whole-trials", help="Vouch that a table has all the rows of its trials."),
    ] = False,
    repository: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For SARIF, the repository that holds the code.")
    ] = None,
    store: StoreOption = None,
    *,
    importing: dict[str, Any],
) -> None:
    """Score new data with a registered model."""
    from gazeload.api.predict import score
    from gazeload.model.scoring import ScoringOptions

    options = ScoringOptions(
        contributions=contributions, shap=shap, despite_errors=despite_errors, whole_trials=whole_trials
    )
    scored = score(reference, data, store, options, out, importing, repository)
    if top and len(scored.with_scores):
        _print_scores(scored, top)
    if out is not None:
        say(f"Wrote {len(scored.with_scores):,} scores to {out}.")
    unscored = len(scored.table) - len(scored.with_scores)
    if unscored:
        say(f"{unscored:,} of {len(scored.table):,} rows get no score. The warnings say why.")


def _print_scores(scored: "ScoredRows", top: int) -> None:
    """Print the score of every trial or participant, or of the `top` lines or fragments with their code."""
    table = scored.with_scores
    level = scored.model.level
    target = scored.model.target.name
    if level in ("trial", "participant"):
        title = f"'{target}' in each {level}"
        has_code = False
    else:
        title = f"The {level}s that score highest for '{target}'"
        table = table.nlargest(top, "score")
        has_code = len(scored.lines) > 0

    keys = list(table.columns[: table.columns.get_loc("score")])
    contributions = list(table.filter(like="contribution__"))
    groups = [name.removeprefix("contribution__") for name in contributions]
    headers = [*keys, "score", "predicted", *groups]
    if has_code:
        headers.append("source")
    rows = []
    for row in table.to_dict("records"):
        cells = [str(row[key]) for key in keys]
        cells.append(number(row["score"], 2))
        cells.append(label_text(row["predicted"], scored.kind.marks_rows))
        cells.extend(f"{row[name]:+.2f}" for name in contributions)
        if has_code:
            cells.append(_source_text(row, scored))
        rows.append(cells)
    print_table(title, headers, rows)


def _source_text(row: dict[str, Any], scored: "ScoredRows") -> str:
    """Give the first lines of a row's code, shortened for the terminal."""
    from gazeload.study.code import lines_of_row

    lines = lines_of_row(row, scored.lines, scored.model.level)["text"]
    shown = []
    for line in lines.head(_SHOWN_LINES):
        text = line.strip().expandtabs(1)[:_SHOWN_CHARACTERS]
        # A control character in the code could steer the terminal.
        shown.append("".join(letter if letter.isprintable() else " " for letter in text))
    if len(lines) > _SHOWN_LINES:
        shown.append("...")
    return "\n".join(shown)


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

    destination = None
    if out:
        destination = Destination.of_file(out, (*TABLE_SUFFIXES, ".html"), study_files(data))
    words = gazeload.load_model(reference, store=store).explain(data, participant=participant, task=task)
    _print_words(words)
    if out and destination:
        with destination.replaced() as folder:
            if out.suffix.lower() == ".html":
                trial = " on ".join(filter(None, [participant, task]))
                page = words_page(words, reference, trial, data)
                (folder / out.name).write_text(page, encoding="utf-8")
            else:
                write_table(words, folder / out.name)
        say(f"Wrote {len(words):,} words to {out}.")


def _print_words(words: "pd.DataFrame") -> None:
    """Print the words with the largest attributions of either sign."""
    strongest = words["attribution"].abs().nlargest(_SHOWN_WORDS).index
    columns = [name for name in ("file", "line", "column", "word", "fixations") if name in words]
    rows = []
    for word in words.loc[strongest].to_dict("records"):
        cells = [str(word[name]) for name in columns]
        rows.append([*cells, f"{word['attribution']:+z.4f}"])
    caption = "Attribution is the trial's score less its score without the fixations on that word."
    print_table("The words that move the score most", [*columns, "attribution"], rows, caption)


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


def list_versions(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One model. Default: all.")] = None,
    store: StoreOption = None,
) -> None:
    """Show each version's target, held-out score, inputs and aliases."""
    models = gazeload.list_models(name, store=store)
    if models.empty:
        say("No model is registered. `gazeload tune --register NAME` adds one.")
    answers = ["predicts", "beats reading time", "gaze tells"]
    headers = ["version", "aliases", "target", "held-out score", *answers, "folds", "needs"]
    for model_name, versions in models.groupby("name"):
        print_table(f"Model: {model_name}", headers, map(_version_cells, versions.itertuples()))


def _version_cells(version: Any) -> list[str]:
    """Write out one row of `list_models`."""
    level = f"{version.level}, simulated" if version.simulated else version.level
    return [
        str(version.version),
        version.aliases,
        f"{version.target} ({level})",
        f"{metric_title(version.metric)} {number(version.score)}",
        version.predicts or "-",
        version.beats_reading_time or "-",
        version.gaze_tells or "-",
        f"new {version.scheme}, {version.folds_fingerprint[:6]}",
        version.inputs or "-",
    ]


def promote(
    name: Annotated[str, typer.Argument(metavar="NAME[@VERSION]", help="A registered model.")],
    version: Annotated[
        int | None, typer.Argument(metavar="[VERSION]", help="The version to give the alias.")
    ] = None,
    best: Annotated[
        bool, typer.Option("--best", help="The best version on the same folds as the alias's. The default.")
    ] = False,
    rollback: Annotated[bool, typer.Option("--rollback", help="Undo the alias's last move.")] = False,
    alias: Annotated[str, typer.Option(help="The alias to move.")] = "champion",
    store: StoreOption = None,
) -> None:
    """Move an alias to another version, or back."""
    name, _, suffix = name.partition("@")
    if suffix and not suffix.isdecimal():
        raise InputError(f"'{suffix}' is not a version's number. To move that alias, give --alias {suffix}.")
    choices = [bool(suffix), version is not None, best, rollback]
    if sum(choices) > 1:
        raise InputError("Give only one of a version, --best and --rollback.")
    if suffix:
        version = int(suffix)
    moved = gazeload.promote(name, version, alias=alias, rollback=rollback, store=store)
    if moved.version == moved.previous:
        say(f"{name}@{alias} stays at version {moved.version}.")
    else:
        before = f" It was version {moved.previous}." if moved.previous else ""
        say(f"{name}@{alias} is now version {moved.version}.{before}")


def export(
    reference: ReferenceArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    store: StoreOption = None,
) -> None:
    """Write a model as a folder that stock MLflow serves without gazeload."""
    gazeload.export_model(reference, folder, store=store)
    say(f"Wrote {folder}. `mlflow models serve --env-manager uv -m` with that folder serves it.")
