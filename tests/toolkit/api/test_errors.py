"""Errors have one root, and name arguments in Python and flags on the command line."""

import ast
import inspect
import re

import pytest
import typer
from typer.testing import CliRunner

import gazeload
from gazeload.cli import app
from gazeload.cli.flags import as_flag
from support import source_trees


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: gazeload.Search(trials=0),
        lambda: gazeload.Validation(scheme="random"),
        lambda: gazeload.Detection(method="guess"),
        lambda: gazeload.Editor(0, 0, 0, 0),
        lambda: gazeload.Target("a", kind="vague"),
        lambda: gazeload.measure(group="No good")(len),
        lambda: gazeload.register_model("mine", object()),
        lambda: gazeload.register_scheme("task", gazeload.TaskSplit),
        lambda: list(gazeload.TaskSplit().split([[1]])),
        lambda: gazeload.UndersamplingEnsemble(voting="loud").fit([[0], [1]], [0, 1]),
    ],
)
def test_a_mistake_is_a_gazeload_error_and_a_value_error(mistake):
    with pytest.raises(gazeload.GazeloadError) as raised:
        mistake()
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize(
    ("words", "flags", "call", "arguments"),
    [
        (
            "tune s --jobs 1 --target t --repeats 2",
            "--folds with --repeats",
            lambda: gazeload.Validation(repeats=2),
            "`Validation(folds=...)` with `Validation(repeats=...)`",
        ),
        (
            "import a.csv --out s",
            "--column time_ms=Time --column x=GazeX",
            lambda: gazeload.import_study("a.csv", "s"),
            "`Reading(columns={'time_ms': 'Time', 'x': 'GazeX'",
        ),
    ],
)
def test_one_mistake_is_told_in_the_users_own_terms(tmp_path, words, flags, call, arguments):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    assert flags in str(CliRunner().invoke(app, words.split()).exception)
    with pytest.raises(gazeload.InputError, match=re.escape(arguments)):
        call()


def flags_of(command):
    flags = {flag for parameter in command.params for flag in parameter.opts}
    for subcommand in getattr(command, "commands", {}).values():
        flags |= flags_of(subcommand)
    return flags


def test_every_option_in_a_message_exists_in_both_spellings():
    named = {
        node.args[0].value
        for tree in source_trees().values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "argument"
        if isinstance(node.args[0], ast.Constant)
    }
    assert len(named) > 30
    assert {as_flag(name, None) for name in named} <= flags_of(typer.main.get_command(app))
    public = [getattr(gazeload, name) for name in gazeload.__all__]
    functions = [*filter(inspect.isfunction, public), gazeload.Model.explain]
    for name in named:
        owner, _, parameter = name.rpartition(".")
        takers = [getattr(gazeload, owner)] if owner else functions
        assert any(parameter in inspect.signature(taker).parameters for taker in takers), name


def test_only_the_command_line_spells_flags():
    flags = flags_of(typer.main.get_command(app))
    spelled = {
        (module, word)
        for module, tree in source_trees().items()
        for node in ast.walk(tree)
        if not module.startswith("gazeload.cli")
        and isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        for word in re.findall(r"--[a-z-]+", node.value)
        # A flag alone is a word of another program's command.
        if word in flags and word != node.value
    }
    assert not spelled
