"""How numbers and lists are written, on every page and in the terminal alike."""

import math
from collections.abc import Iterable
from typing import Any

NO_VALUE, YES, NOT_SHOWN = "-", "yes", "not shown"
LEVEL = 0.05


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def p_number(p: float) -> str:
    """With enough digits that one above the level never reads as the level itself."""
    if p < 0.001:
        return "< 0.001"
    return f"{p:.4f}" if LEVEL < p < 0.0505 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_text(p: float) -> str:
    return f"p {'= ' * (p >= 0.001)}{p_number(p)}"


def number(value: float | None, digits: int = 3) -> str:
    return NO_VALUE if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def label_text(label: Any, is_binary: bool) -> str:
    return (
        ("no", "yes")[int(label)] if is_binary else f"{label:.3g}" if isinstance(label, float) else str(label)
    )


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) + ("" if low is None or math.isnan(low) else f" [{low:z.3f}, {high:z.3f}]")
