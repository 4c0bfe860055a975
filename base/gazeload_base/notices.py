"""Notices tell what was left out or assumed. They are warnings of the logger `gazeload`."""

import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Hears what is being done, how many of its jobs are finished, and how many there are.
Progress = Callable[[str, int, int], None]
notice = logging.getLogger("gazeload").warning


def some(names: Iterable[object], shown: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    rest = len(listed) - shown
    return ", ".join(listed[:shown]) + (f" and {rest} more" if rest > 0 else "")


def some_trials(rows: "pd.DataFrame") -> str:
    trials = rows[["participant", "task"]].drop_duplicates()
    return some(f"{participant}/{task}" for participant, task in trials.itertuples(index=False))
