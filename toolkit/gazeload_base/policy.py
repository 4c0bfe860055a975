"""Notices tell what was left out or assumed. They are warnings of the logger `gazeload`."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class Caution(str):
    """A notice which means that scores may be off. `trials` has the participants and tasks concerned."""

    trials: Collection[tuple[str, str]] = ()


def caution(message: str, trials: Collection[tuple[str, str]] = ()) -> None:
    """Without `trials`, it is about all of them."""
    told = Caution(message)
    told.trials = trials
    notice(told)


def notice(message: str) -> None:
    if (messages := _collected.get()) is None:
        logging.getLogger("gazeload").warning(str(message))
    else:
        messages.append(message)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Within this block, notices go into the list and not to the log, unless the block fails."""
    token = _collected.set(messages := list[str]())
    try:
        yield messages
        messages = []
    finally:
        _collected.reset(token)
        for message in messages:
            notice(message)
