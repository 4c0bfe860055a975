"""Naming things in a message, without making it long."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def some(names: Iterable[object], shown: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    rest = len(listed) - shown
    return ", ".join(listed[:shown]) + (f" and {rest} more" if rest > 0 else "")


def natural(name: str) -> tuple[list[str | int], str]:
    """The key that sorts ids as people do, with P2 before P10."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def in_natural_order(table: "pd.DataFrame", column: str) -> "pd.DataFrame":
    names = table[column].tolist()
    return table.iloc[sorted(range(len(names)), key=lambda at: natural(names[at]))].reset_index(drop=True)


def trials_in(rows: "pd.DataFrame") -> list[tuple[str, str]]:
    return list(rows[["participant", "task"]].drop_duplicates().itertuples(index=False, name=None))


def some_trials(rows: "pd.DataFrame") -> str:
    return some(map("/".join, trials_in(rows)))
