"""iTrace's gazes and their places in the editor, which its XML logs and its database share."""

import numpy as np
import pandas as pd

from gazeload.files.raw_table import RawTable
from gazeload.importing.readers.reading_options import EYES
from gazeload.importing.readers.sample_rows import without_lost_eyes

TICKS_PER_MS = 10_000
_SIGNALS = {
    **{axis: axis for axis in "xy"},
    **{f"{axis}_{eye}": f"{eye}_{axis}" for axis in "xy" for eye in EYES},
    **{f"pupil_{eye}": f"{eye}_pupil_diameter" for eye in EYES},
}
_MOST_DRIFT_MS = 500


def ticks(raw: RawTable, column: str) -> pd.Series:
    """An event's id is its time in 100 ns, which is too large for a float."""
    cells = raw.text(column)
    raw.reject(~cells.str.fullmatch(r"[0-9]{1,18}"), column, "is not an event's id. Restore the file.")
    return cells.astype("int64")


def numbers(raw: RawTable, column: str) -> pd.Series:
    values = raw.ungrouped_numbers(column) if column in raw else pd.Series(np.nan, raw.frame.index)
    return values.where(np.isfinite(values))


def gazes(raw: RawTable, id_column: str) -> pd.DataFrame:
    """Each gaze's `event_id`, its signals, and its `time_ms` on the clock of the ids."""
    table = pd.DataFrame({ours: numbers(raw, theirs) for ours, theirs in _SIGNALS.items() if theirs in raw})
    table = without_lost_eyes(table.reindex(raw.frame.index), _lost_eyes(raw))
    ids = ticks(raw, id_column)
    return table.assign(event_id=ids, time_ms=_even_times(in_ms(ids), numbers(raw, "tracker_time")))


def places(raw: RawTable, id_column: str, target: str = "gaze_target") -> pd.DataFrame:
    """Each gaze's `event_id`, line, column and file. A gaze off the text has line -1, or none."""
    lines = numbers(raw, "source_file_line")
    files = pd.Series(None, raw.frame.index, dtype="str")
    for column in ("source_file_path", target):
        files = files.fillna(raw.text(column)) if column in raw else files
    table = pd.DataFrame({"line": lines, "column": numbers(raw, "source_file_col"), "file": files})
    return table.where(lines >= 1).assign(event_id=ticks(raw, id_column))


def in_ms(ids: pd.Series) -> pd.Series:
    return ids // TICKS_PER_MS + ids % TICKS_PER_MS / TICKS_PER_MS


def _lost_eyes(raw: RawTable) -> dict[str, pd.Series]:
    return {eye: numbers(raw, f"{eye}_validation") == 0 for eye in EYES}


def _even_times(arrivals: pd.Series, tracker: pd.Series) -> pd.Series:
    """Gazes arrive in bursts. The tracker's own clock is even, but its unit depends on the tracker."""
    if len(tracker) < 2 or not (tracker.diff().iloc[1:] > 0).all() or arrivals.iloc[-1] <= arrivals.iloc[0]:
        return arrivals
    rate = (arrivals.iloc[-1] - arrivals.iloc[0]) / (tracker.iloc[-1] - tracker.iloc[0])
    elapsed = (tracker - tracker.iloc[0]) * 10.0 ** round(np.log10(rate))
    delays = arrivals - elapsed
    return elapsed + delays.min() if (delays - delays.min()).quantile(0.95) < _MOST_DRIFT_MS else arrivals
