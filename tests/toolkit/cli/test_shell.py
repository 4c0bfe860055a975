"""Command lines mean the same in every shell."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import pytest
import typer

import gazeload
from gazeload.cli import app
from gazeload.cli.shell import quote, run_command


def commands_under(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_under(command, (*words, name))
        else:
            yield (*words, name), command


def test_every_command_refuses_a_value_that_is_given_twice(run):
    refused = set()
    for words, command in commands_under(typer.main.get_command(app)):
        options = [option for option in command.params if option.param_type_name == "option"]
        flags = [option.opts[0] for option in options if not option.is_flag and not option.multiple]
        for flag in flags[:1]:
            status, output, errors = run(*words, flag, "1", f"{flag}=2")
            assert (status, output) == (1, "")
            assert f"{flag} takes one value, and is given 2 times" in errors
            refused.add(" ".join(words))
    assert {"tune", "import", "serve", "models promote", "datasets get"} <= refused
    assert list(Path().iterdir()) == []


def received(*words, on_windows=True):
    """Give the values that a command gets for these words."""
    values = {}
    echo = typer.Typer()

    @echo.command()
    def keep(
        files: Annotated[list[Path] | None, typer.Argument()] = None,
        code: list[Path] | None = None,
        skip: list[str] | None = None,
        start: str | None = None,
        strict: bool = False,
    ):
        values.update(files=files, code=code, skip=skip, start=start, strict=strict)

    with pytest.raises(SystemExit) as exit:
        run_command(echo, list(words), on_windows)
    assert exit.value.code == 0
    return {name: value for name, value in values.items() if value}


def test_lists_switches_and_values_that_look_like_options_may_recur():
    words = ["--skip", "a", "--skip", "b", "--strict", "--strict", "--start", "--start"]
    assert received(*words) == {"skip": ["a", "b"], "strict": True, "start": "--start"}


def test_only_paths_are_expanded():
    folder = Path("lab [2024]")
    folder.mkdir()
    for path in [Path("T03.png"), folder / "b.asc", folder / "a.asc", folder / "~$a.asc", folder / "a.edf"]:
        path.touch()
    words = [f"{folder}/*.asc", "--code", "T0?.png", "--skip", "T03*", "--start", "$PATH %PATH% *"]
    assert received(*words) == {
        "files": [folder / "a.asc", folder / "b.asc"],
        "code": [Path("T03.png")],
        "skip": ["T03*"],
        "start": "$PATH %PATH% *",
    }
    assert received("~/a.asc") == {"files": [Path.home() / "a.asc"]}
    with pytest.raises(gazeload.InputError, match=r"No file matches \*\.tsv"):
        received("*.tsv")


def test_single_quotes_are_refused_where_the_shell_keeps_them():
    for words in (["--skip", "'cross*'"], ["--start", "'show", "(.+)'"]):
        with pytest.raises(gazeload.InputError, match="Use double quotes"):
            received(*words)
    assert received("--start='(.+)'") == {"start": "'(.+)'"}
    assert received("--start", "'(.+)'", on_windows=False) == {"start": "'(.+)'"}


def test_import_finds_its_exports_by_a_pattern(run, lab):
    status, _, errors = run("import", lab / "exports/P0?.*", "--task", "snippet", "--out", "study")
    assert status == 0, errors
    assert pd.read_csv("study/fixations.csv")["participant"].nunique() == 3


@pytest.mark.parametrize(
    ("word", "written"),
    [
        (r"C:\Jörg\study", r"C:\Jörg\study"),
        ("demand@2", "demand@2"),
        ("@home", '"@home"'),
        ("80,60,9.6,22", '"80,60,9.6,22"'),
        ("R&D(1)", '"R&D(1)"'),
        ("my study\\", r'"my study\\"'),
        ('a "b"', '"a ""b"""'),
        ("", '""'),
    ],
)
def test_a_printed_word_survives_both_shells_of_windows(word, written):
    assert quote(word, on_windows=True) == written
