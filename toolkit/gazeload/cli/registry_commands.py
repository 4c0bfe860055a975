"""The commands under `models`."""

from pathlib import Path
from typing import Annotated

import typer

import gazeload
from gazeload.cli.console import print_table, say
from gazeload.cli.flags import ReferenceArgument, StoreOption
from gazeload_base.errors import InputError
from gazeload_base.wording import NOT_SHOWN, YES, metric_title, number


def list_versions(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One model. Default: all.")] = None,
    store: StoreOption = None,
) -> None:
    """Show each version's target, held-out score, inputs and aliases."""
    models = gazeload.list_models(name, store=store)
    if models.empty:
        say("No model is registered. `gazeload tune --register NAME` adds one.")
    for model, versions in models.groupby("name"):
        rows = [
            [
                str(one.version),
                one.aliases,
                f"{one.target} ({one.level}{', simulated' * one.simulated})",
                f"{metric_title(one.metric)} {number(one.score)}",
                YES if one.beats_baselines else NOT_SHOWN,
                f"new {one.scheme}, {one.folds_fingerprint[:6]}",
                one.inputs or "-",
            ]
            for one in versions.itertuples()
        ]
        headers = ["version", "aliases", "target", "held-out score", "beats baselines", "folds", "needs"]
        print_table(f"Model: {model}", headers, rows)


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
    if bool(suffix) + (version is not None) + best + rollback > 1:
        raise InputError("Give only one of a version, --best and --rollback.")
    moved = gazeload.promote(
        name, int(suffix) if suffix else version, alias=alias, rollback=rollback, store=store
    )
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
