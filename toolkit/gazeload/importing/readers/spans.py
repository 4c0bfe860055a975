"""Trials as spans of time, cut by messages. Time decides, as trackers write messages out of order."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazeload.importing.readers.export import NO_TRIAL
from gazeload_base.arrays import Ints


def spans_between(
    messages: pd.DataFrame, start: re.Pattern[str], end: re.Pattern[str] | None
) -> pd.DataFrame:
    """Each trial's `start_ms` and `end_ms`. Its `task` is the first group of `start`, if that has one."""
    spans: list[list[object]] = []
    for time, text in messages.sort_values("time_ms", kind="stable")[["time_ms", "text"]].to_numpy():
        if opening := start.search(text):
            spans.append([time, np.inf, (opening[1] or "").strip() or None if start.groups else None])
        elif end and spans and spans[-1][1] == np.inf and end.search(text):
            spans[-1][1] = time
    table = pd.DataFrame(spans, columns=["start_ms", "end_ms", "task"])
    return table.astype({"start_ms": float, "end_ms": float, "task": "str"})


def trial_at(spans: pd.DataFrame, times: ArrayLike) -> Ints:
    """A span lasts to its end, or to the start of the next."""
    times = np.asarray(times, dtype=float)
    latest = spans["start_ms"].to_numpy().searchsorted(times, "right") - 1
    ends = np.append(spans["end_ms"].to_numpy(), -np.inf)
    return np.where(times <= ends[latest], latest, NO_TRIAL)
