"""How numbers, lists and metrics are written, in messages, on pages and in the terminal alike."""

import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

NO_VALUE = "-"
YES = "yes"
NOT_SHOWN = "not shown"
SIGNIFICANCE_LEVEL = 0.05

_SMALLEST_SHOWN_P = 0.001
# Anything smaller is the noise of floating-point arithmetic, and is written as zero.
_ROUNDING_ERROR = 1e-8
_METRIC_TITLES = {
    "f1": "F1",
    "auc": "AUC",
    "r2": "R2",
    "mae": "MAE",
    "rmse": "RMSE",
    "brier": "Brier score",
    "spearman": "Spearman correlation",
}


def some(names: Iterable[object], shown: int = 5) -> str:
    """List the first few names, and say how many more there are."""
    texts = [str(name) for name in names]
    text = ", ".join(texts[:shown])
    if len(texts) > shown:
        text += f" and {len(texts) - shown} more"
    return text


def listed(words: Iterable[str]) -> str:
    """Join words as in "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: float, thing: str) -> str:
    """Write a count with its noun, as in "1 task" and "1,200 tasks"."""
    noun = thing if int(count) == 1 else f"{thing}s"
    return f"{count:,.0f} {noun}"


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Make the key that sorts ids as people do, with P2 before P10."""
    # Text and digits alternate, beginning with text that may be empty.
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    key = [int(part) if position % 2 else part for position, part in enumerate(parts)]
    return key, name


def in_natural_order(table: "pd.DataFrame", column: str) -> "pd.DataFrame":
    """Sort a table by a column of ids, with P2 before P10."""
    keys = [natural_key(name) for name in table[column]]
    order = sorted(range(len(keys)), key=lambda position: keys[position])
    return table.iloc[order].reset_index(drop=True)


def trials_in(rows: "pd.DataFrame") -> list[tuple[str, str]]:
    """List each distinct pair of a participant and a task."""
    trials = rows[["participant", "task"]].drop_duplicates()
    return list(trials.itertuples(index=False, name=None))


def some_trials(rows: "pd.DataFrame") -> str:
    """List the first few trials of these rows, as in "P01/T02"."""
    return some("/".join(trial) for trial in trials_in(rows))


def metric_title(name: str) -> str:
    """Turn a metric's name, such as `balanced_f1`, into words."""
    return " ".join(_METRIC_TITLES.get(word, word) for word in name.split("_"))


def label_text(label: Any, is_binary: bool) -> str:
    """Write a label: a binary one as "no" or "yes", and a number with three digits."""
    if is_binary:
        return ("no", "yes")[int(label)]
    if isinstance(label, float):
        return f"{label:.3g}"
    return str(label)


def number(value: float | None, digits: int = 3) -> str:
    """Write a number with so many decimals, or a dash if it is unknown."""
    if value is None or math.isnan(value):
        return NO_VALUE
    return f"{value:z.{digits}f}"


def figure_text(value: float) -> str:
    """Write a number with about three digits, whatever its size."""
    if math.isnan(value):
        return NO_VALUE
    size = abs(value)
    if size >= 1e9:
        return f"{value:.1e}"
    if size >= 100:
        return f"{value:z,.0f}"
    if size >= 10:
        return end_text(value, 1)
    if size >= 0.1:
        return end_text(value, 2)
    return end_text(value, 3)


def end_text(value: float, digits: int = 3, sign: str = "") -> str:
    """Write an end of an interval, with as many decimals as show on which side of zero it lies."""
    size = abs(value)
    if _ROUNDING_ERROR <= size < 0.5 * 10**-digits:
        digits = -math.floor(math.log10(size))
    return f"{value:{sign}z.{digits}f}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    """Write a number as in "0.512 [0.401, 0.620]", or alone if its interval is unknown."""
    if low is None or high is None or math.isnan(low):
        return number(value)
    if value is None or math.isnan(value):
        return f"{NO_VALUE} [{end_text(low)}, {end_text(high)}]"
    # Rounded more coarsely than an end, the value would seem to lie outside its interval.
    digits = max(len(end_text(end).partition(".")[2]) for end in (low, high))
    is_within = float(end_text(low)) <= float(number(value)) <= float(end_text(high))
    return f"{number(value, 3 if is_within else digits)} [{end_text(low)}, {end_text(high)}]"


def p_number(p: float) -> str:
    """Write a p-value, with enough digits that one above the level never reads as the level itself."""
    if p < _SMALLEST_SHOWN_P:
        return f"< {_SMALLEST_SHOWN_P}"
    if SIGNIFICANCE_LEVEL < p < 0.0505:
        return f"{p:.4f}"
    if p < 0.1:
        return f"{p:.3f}"
    return f"{p:.2f}"


def p_text(p: float) -> str:
    """Write a p-value as in "p = 0.031" and "p < 0.001"."""
    if p >= _SMALLEST_SHOWN_P:
        return f"p = {p_number(p)}"
    return f"p {p_number(p)}"


def markdown_text(text: str) -> str:
    """Put text on one line, and escape all that Markdown would interpret."""
    line = " ".join(text.split())
    return re.sub(r"[\\`*_\[\]<>$~&|#@]", r"\\\g<0>", line)
