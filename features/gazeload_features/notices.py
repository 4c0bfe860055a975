"""Notices tell what was left out or assumed. They are log records, so a caller decides where they go."""

import logging
from collections.abc import Iterable

import pandas as pd

logger = logging.getLogger("gazeload.features")
notice = logger.warning


def some(names: Iterable[object], shown: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    rest = len(listed) - shown
    return ", ".join(listed[:shown]) + (f" and {rest} more" if rest > 0 else "")


def some_trials(rows: pd.DataFrame) -> str:
    trials = rows[["participant", "task"]].drop_duplicates()
    return some(f"{participant}/{task}" for participant, task in trials.itertuples(index=False))
