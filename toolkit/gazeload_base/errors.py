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


Spelling = Callable[[str, object], str]


def _in_python(name: str, value: object) -> str:
    owner, _, parameter = name.rpartition(".")
    given = f"{parameter}={'...' if value is None else repr(value)}"
    return f"`{owner}({given})`" if owner else f"`{parameter if value is None else given}`"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_in_python)


def argument(name: str, value: object = None) -> str:
    """An option as its user would write it. `name` is a parameter, as in `jobs` or `Validation.folds`."""
    return _spelling.get()(name, value)


@contextmanager
def arguments_spelled(spelling: Spelling) -> Iterator[None]:
    """Within this block, messages name options in another way, such as by their flags."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
