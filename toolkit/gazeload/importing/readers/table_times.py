"""The unit of each time column of a plain table."""

import re

import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reading_options import MS_PER_UNIT
from gazeload.importing.readers.vendor_table import VendorTable, squashed

TIMES = ("time_ms", "onset_ms", "duration_ms", "end_ms")
_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|milliseconds?",
    "us": "[u\N{GREEK SMALL LETTER MU}]s|usecs?|microseconds?",
    "ns": "ns|nanoseconds?",
}
# A typical fixation's duration, and the time from one onset to the next as a multiple of it.
_DURATIONS_MS, _STEPS = (20, 5000), (0.2, 100)


def in_milliseconds(file: ExportFile, table: VendorTable, rows: pd.DataFrame) -> pd.DataFrame:
    """A header's unit counts first, and then the user's. Onsets and durations must also fit each other."""
    stated = {
        name: "ms" if _is_clock(table, name) else _unit_in(table.headers[name], name)
        for name in TIMES
        if name in rows
    }
    units = {name: unit or file.options.time_unit or "ms" for name, unit in stated.items()}
    if "onset_ms" in rows and "duration_ms" in rows:
        duration, steps = rows["duration_ms"].median(), rows["onset_ms"].diff()
        if (
            not stated["duration_ms"]
            and not _is_within(duration, units["duration_ms"], _DURATIONS_MS)
            and _is_within(duration, "ms", _DURATIONS_MS)
        ):
            units["duration_ms"] = "ms"
            file.note(
                "assumed", f"By their size, the durations in '{table.headers['duration_ms']}' are in ms."
            )
        step = steps[steps > 0].median() / (duration * MS_PER_UNIT[units["duration_ms"]] or 1)
        fitting = [unit for unit in MS_PER_UNIT if _is_within(step, unit, _STEPS)]
        is_own_name = squashed(table.headers["onset_ms"]) == "onsetms"
        if not (stated["onset_ms"] or is_own_name) and fitting and units["onset_ms"] not in fitting:
            units |= {name: fitting[0] for name in ("onset_ms", "end_ms") if name in units}
            file.note(
                "assumed",
                f"To fit the durations, the onsets in '{table.headers['onset_ms']}' are in {fitting[0]}.",
            )
    return rows.assign(**{name: rows[name] * MS_PER_UNIT[unit] for name, unit in units.items()})


def clock_times(table: VendorTable, name: str) -> pd.Series | None:
    """Milliseconds from times of day, with or without their date, if the column holds such."""
    if not _is_clock(table, name):
        return None
    cells = table.text(name).str.replace(",", ".")
    dated = cells.where(cells.str.match(r"\d{4}-"), "1970-01-01 " + cells)
    times = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
    table.reject(times.isna() & cells.notna(), name, "is not a time such as 2024-03-01 10:00:00.020.")
    return (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(1, "ms")


def _is_clock(table: VendorTable, name: str) -> bool:
    first = table.raw.frame[table.headers[name]].head(5).astype("str")
    return bool(first.str.match(r"\s*(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d").any())


def _unit_in(header: str, ours: str) -> str | None:
    """Our own names end in "ms" whatever the user has put there."""
    if squashed(header) == squashed(ours):
        return None
    found = (
        unit
        for unit, words in _UNIT_WORDS.items()
        if re.search(rf"[\s_(\[.]({words})[)\]]?$", header.casefold())
    )
    return next(found, None)


def _is_within(value: float, unit: str, limits: tuple[float, float]) -> bool:
    return bool(limits[0] <= value * MS_PER_UNIT[unit] <= limits[1])
