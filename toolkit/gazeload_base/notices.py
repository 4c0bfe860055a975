"""Notices tell what was left out or assumed. They are warnings of the logger `gazeload`."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Hears what is being done, how many of its jobs are finished, and how many there are.
Progress = Callable[[str, int, int], None]
_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class Caution(str):
    """A notice which means that scores may be off. `trials` has the participants and tasks concerned."""

    trials: Collection[tuple[str, str]] = ()


def caution(message: str, trials: Collection[tuple[str, str]] = ()) -> None:
    """Without `trials`, it is about all of them."""
    told = Caution(message)
    told.trials = trials
    notice(told)


def trials_in(rows: "pd.DataFrame") -> list[tuple[str, str]]:
    return list(rows[["participant", "task"]].drop_duplicates().itertuples(index=False, name=None))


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


def some(names: Iterable[object], shown: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    rest = len(listed) - shown
    return ", ".join(listed[:shown]) + (f" and {rest} more" if rest > 0 else "")


def some_trials(rows: "pd.DataFrame") -> str:
    return some(map("/".join, trials_in(rows)))
