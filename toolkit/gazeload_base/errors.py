"""The errors that users get, and how their messages name an option."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class GazeloadError(Exception):
    """The root of all errors that gazeload raises on purpose. Its message names the cause and the remedy."""


class InputError(GazeloadError, ValueError):
    """A file, table, setting or argument can't be used as it is. This is also a `ValueError`."""


class StoreError(GazeloadError):
    """A store can't be reached, or it lacks the run or the model that was asked for."""


# Takes a parameter's name and its value or None, and writes them as the user would.
Spelling = Callable[[str, object], str]


def _in_python(name: str, value: object) -> str:
    """Spell a parameter as in `jobs`, `jobs=1` or `Validation(folds=...)`."""
    owner, _, parameter = name.rpartition(".")
    spelled_value = "..." if value is None else repr(value)
    if owner:
        return f"`{owner}({parameter}={spelled_value})`"
    if value is None:
        return f"`{parameter}`"
    return f"`{parameter}={spelled_value}`"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_in_python)


def argument(name: str, value: object = None) -> str:
    """Spell an option as its user would. `name` is a parameter, such as `jobs` or `Validation.folds`."""
    return _spelling.get()(name, value)


@contextmanager
def arguments_spelled(spelling: Spelling) -> Iterator[None]:
    """Make the messages within this block name options in another way, such as by their flags."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
