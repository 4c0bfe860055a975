"""Reading and writing command lines alike in a POSIX shell, cmd.exe and PowerShell.

Windows' shells leave patterns to the program. Typer would then expand every word, so that `--skip-task T03*`
became a file's name. Here only the parameters that take several paths are expanded.
"""

import glob
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from gazeload_base.errors import InputError

_IS_WINDOWS = sys.platform == "win32"
# Neither cmd.exe nor PowerShell gives a meaning to such a word. To PowerShell, a leading @ names a variable.
_PLAIN_ON_WINDOWS = re.compile(r"(?!@)[\w@+=:./\\-]+")


def run_command(app: typer.Typer, words: list[str], on_windows: bool = _IS_WINDOWS) -> None:
    """Check the words of a command line, and run the command that they name."""
    if on_windows:
        _refuse_single_quotes(words)
        words = [_expand_home(word) for word in words]
    root = typer.main.get_command(app)
    for command, given in _named_commands(root, words):
        _refuse_repeated_options(given)
        for parameter in command.params:
            takes_several = parameter.multiple or parameter.nargs == -1
            if takes_several and parameter.callback is None:
                parameter.callback = _expand_patterns
    root.main(words, prog_name="gazeload")


def quote(word: object, on_windows: bool = _IS_WINDOWS) -> str:
    """Write one word of a command, so that this system's shells pass it on as it is."""
    text = str(word)
    if not on_windows:
        return shlex.quote(text)
    if _PLAIN_ON_WINDOWS.fullmatch(text):
        return text
    # A backslash before a quote would escape it, and so would one before the closing quote.
    text = re.sub(r'(\\+)(?="|$)', r"\1\1", text)
    text = text.replace('"', '""')
    return f'"{text}"'


def _named_commands(command: Any, words: list[str]) -> Iterator[tuple[Any, list[Any]]]:
    """Yield the root and each subcommand that the words name, with its parameters as often as they are given.

    Words that can't be parsed are left for Typer to explain.
    """
    context = typer.Context(command, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(words))
    yield command, given
    if isinstance(command, TyperGroup) and rest and rest[0] in command.commands:
        yield from _named_commands(command.commands[rest[0]], rest[1:])


def _refuse_repeated_options(given: list[Any]) -> None:
    """Refuse an option that takes one value and is given twice, as the last one would win in silence."""
    for parameter, times in Counter(given).items():
        if times == 1 or not isinstance(parameter, TyperOption):
            continue
        if not parameter.is_flag and not parameter.multiple:
            raise InputError(f"{parameter.opts[0]} takes one value, and is given {times} times. Keep one.")


def _refuse_single_quotes(words: list[str]) -> None:
    """Refuse a value in single quotes, as cmd.exe passes them on, and they would be taken as part of it."""
    for position, word in enumerate(words):
        if word.startswith("'") and any(later.endswith("'") for later in words[position:]):
            raise InputError(
                f"cmd.exe does not remove single quotes, as in {word}. Use double quotes. If the value does "
                "begin with a single quote, join it to its option with =."
            )


def _expand_home(word: str) -> str:
    """Replace a path's leading `~` with the user's folder, as a POSIX shell does."""
    if word.startswith(("~/", "~\\")):
        return str(Path.home() / word[2:])
    return word


def _expand_patterns(context: Any, parameter: Any, values: Any) -> Any:
    """Replace each path that is a pattern with its matches. Values that are no paths stay as they are."""
    if not values:
        return values
    expanded = []
    for value in values:
        is_pattern = isinstance(value, Path) and re.search("[*?]", str(value)) and not value.exists()
        if is_pattern:
            expanded.extend(_matches(value))
        else:
            expanded.append(value)
    return expanded


def _matches(pattern: Path) -> list[Path]:
    """List the paths that match a pattern with `*`, `**` or `?`, in order. Brackets are part of a name."""
    escaped = str(pattern).replace("[", "[[]")
    paths = map(Path, glob.iglob(escaped, recursive=True))  # noqa: PTH207 (`Path.glob` refuses a root)
    # Excel keeps a hidden file of this name beside each open workbook.
    matches = sorted(path for path in paths if not path.name.startswith("~$"))
    if not matches:
        raise InputError(f"No file matches {pattern}. Check the pattern.")
    return matches
