"""How a message names an option: as an argument in Python, and however else a front end asks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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
