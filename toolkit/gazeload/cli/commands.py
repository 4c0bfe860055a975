"""The list of commands, and the options that come before any of them."""

from pathlib import Path
from typing import Annotated

import typer

import gazeload
from gazeload.cli import (
    analysis_commands,
    data_commands,
    experiment_commands,
    model_commands,
    reproductions,
    tune_commands,
)
from gazeload.cli.console import show_findings
from gazeload.cli.flags import as_flag
from gazeload.io.plugins import load_plugin
from gazeload_base.errors import arguments_spelled
from gazeload_base.findings import listening

app = typer.Typer(
    help="From programmers' eye movements to honestly scored, servable models. Start with `gazeload demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
datasets = typer.Typer(help="Make a study from public data.", no_args_is_help=True)
datasets.command("get")(data_commands.get)
app.add_typer(datasets, name="datasets")
models = typer.Typer(
    help="Register and list models, move their aliases, and export them.", no_args_is_help=True
)
models.command("list")(model_commands.list_versions)
models.command()(experiment_commands.register)
models.command()(model_commands.promote)
models.command()(model_commands.export)
app.add_typer(models, name="models")
app.command()(tune_commands.demo)
app.command("import")(data_commands.import_files)
for command in (
    analysis_commands.check,
    analysis_commands.describe,
    data_commands.simulate,
    data_commands.features,
    analysis_commands.evidence,
    tune_commands.tune,
    experiment_commands.run,
    tune_commands.importance,
    tune_commands.report,
    model_commands.predict,
    model_commands.explain,
    model_commands.serve,
    model_commands.ui,
    reproductions.reproduce,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gazeload {gazeload.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    plugin: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A Python file that registers your own measures, models, schemes or readers."
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Set up the messages, and load the plugins."""
    show_findings()
    # Several steps of one command may find the same thing, and a listener has it told once.
    context.with_resource(listening())
    context.with_resource(arguments_spelled(as_flag))
    for path in plugin or []:
        load_plugin(path)
