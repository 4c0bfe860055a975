"""Naming things in a message, without making it long."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def some(names: Iterable[object], shown: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    rest = len(listed) - shown
    return ", ".join(listed[:shown]) + (f" and {rest} more" if rest > 0 else "")


def trials_in(rows: "pd.DataFrame") -> list[tuple[str, str]]:
    return list(rows[["participant", "task"]].drop_duplicates().itertuples(index=False, name=None))


def some_trials(rows: "pd.DataFrame") -> str:
    return some(map("/".join, trials_in(rows)))
