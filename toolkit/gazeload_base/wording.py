"""How numbers, lists and metrics are written, in messages, on pages and in the terminal alike."""

import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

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


_METRIC_TITLES = {
    "f1": "F1",
    "auc": "AUC",
    "r2": "R2",
    "mae": "MAE",
    "rmse": "RMSE",
    "brier": "Brier score",
    "spearman": "Spearman correlation",
}


def metric_title(name: str) -> str:
    return " ".join(_METRIC_TITLES.get(word, word) for word in name.split("_"))


NO_VALUE, YES, NOT_SHOWN = "-", "yes", "not shown"

SIGNIFICANCE_LEVEL = 0.05

_ROUNDING = 1e-8


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def p_number(p: float) -> str:
    """With enough digits that one above the level never reads as the level itself."""
    if p < 0.001:
        return "< 0.001"
    return f"{p:.4f}" if SIGNIFICANCE_LEVEL < p < 0.0505 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_text(p: float) -> str:
    return f"p {'= ' * (p >= 0.001)}{p_number(p)}"


def number(value: float | None, digits: int = 3) -> str:
    return NO_VALUE if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def label_text(label: Any, is_binary: bool) -> str:
    return (
        ("no", "yes")[int(label)] if is_binary else f"{label:.3g}" if isinstance(label, float) else str(label)
    )


def end_text(value: float, digits: int = 3, sign: str = "") -> str:
    """An end of an interval, with as many digits as show on which side of zero it lies."""
    is_hidden = 0 < abs(value) < 0.5 * 10**-digits and abs(value) >= _ROUNDING
    return f"{value:{sign}z.{-math.floor(math.log10(abs(value))) if is_hidden else digits}f}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    is_known = low is not None and high is not None and not math.isnan(low)
    return number(value) + (f" [{end_text(low or 0)}, {end_text(high or 0)}]" if is_known else "")


def figure_text(value: float) -> str:
    """About three digits, whatever the size."""
    if math.isnan(value):
        return NO_VALUE
    if abs(value) >= 100:
        return f"{value:z,.0f}" if abs(value) < 1e9 else f"{value:.1e}"
    return end_text(value, 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 3)


def counted(count: float, thing: str) -> str:
    return f"{count:,.0f} {thing}{'s' * (int(count) != 1)}"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>$~&|#@]", r"\\\g<0>", " ".join(text.split()))
