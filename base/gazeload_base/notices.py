"""Notices tell what was left out or assumed. They are warnings of the logger `gazeload`."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Hears what is being done, how many of its jobs are finished, and how many there are.
Progress = Callable[[str, int, int], None]
_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notice(message: str) -> None:
    if (messages := _collected.get()) is None:
        logging.getLogger("gazeload").warning(message)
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
    trials = rows[["participant", "task"]].drop_duplicates()
    return some(f"{participant}/{task}" for participant, task in trials.itertuples(index=False))
