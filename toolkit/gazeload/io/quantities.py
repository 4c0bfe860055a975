"""Numbers that are written with their unit: durations, times of day, dates, percentages and measurements.

Every type is read through its text, and each cell by itself. So a timedelta is the same number in a
DataFrame, in Parquet, in CSV and in JSON, whichever rows come with it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload.io.raw_table import MISSING, RawTable, are_most
from gazeload_base.findings import notice

SECONDS, DATES = "seconds", "seconds since 1970"
_SHARES, _MILLIMETRES, _MINUTES_AND_SECONDS = "shares of 1", "millimetres", "seconds, from minutes:seconds"
_UNCLEAR_DATES, _PLAIN = "unclear dates", ""
_DAY = 86_400
_SECONDS_IN = {
    "ns nanoseconds": 1e-9,
    "us \N{GREEK SMALL LETTER MU}s microsecond microseconds": 1e-6,
    "ms msec millisecond milliseconds": 1e-3,
    "s sec secs second seconds": 1,
    "min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
    "day days": _DAY,
    "week weeks": 7 * _DAY,
    "month months": 365.25 / 12 * _DAY,
    "yr yrs year years": 365.25 * _DAY,
}
# What each unit is converted to, and by which factor.
_UNITS: dict[str, tuple[str, float]] = {
    **{unit: (SECONDS, factor) for units, factor in _SECONDS_IN.items() for unit in units.split()},
    "%": (_SHARES, 0.01),
    "mm": (_MILLIMETRES, 1),
    "cm": (_MILLIMETRES, 10),
    **dict.fromkeys(["\N{DEGREE SIGN}", "deg", "degree", "degrees"], ("degrees", 1)),
    **{unit: (unit, 1) for unit in ("px", "Hz", "bpm", "$", "\N{EURO SIGN}", "\N{POUND SIGN}")},
}
_NUMBER = r"[+-]?(?:\d[\d.,']*|[.,]\d+)(?:[eE][+-]?\d+)?"
_MEASUREMENT = (
    rf"^(?P<currency>[$\N{{EURO SIGN}}\N{{POUND SIGN}}])?(?P<number>{_NUMBER})(?P<unit> *[^\d\s]*)$"
)
_CLOCK = r"\d+:[0-5]\d:[0-5]\d(?:[.,]\d+)?"
# As a stopwatch, pandas and Python write them, as ISO 8601 does, and as in "1min 30s".
_DURATION = (
    rf"-?{_CLOCK}|-?\d+ days?,? \+?{_CLOCK}"
    r"|-?P(?:-?\d+D)?T(?:[\d.]+[HMS])+|(?:[\d.]+ ?(?:h|min|ms|m|s) ?){2,}"
)
_TIME_OF_DAY = r"\d\d?:[0-5]\d(?::[0-5]\d)? ?[AaPp][Mm]"
_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.]*(?: ?(?:Z|[+-]\d\d:?\d\d))?)?"
_OTHER_DATE = r"(?:\d\d?/\d\d?/\d\d(?:\d\d)?|\d\d?[.-]\d\d?[.-]\d{4}|\d{4}/\d\d?/\d\d?)(?:,? \d\d?:.*)?"
# A scale has at most this many steps, as from 0 to 10.
_MOST_STEPS = 11


@dataclass(frozen=True)
class Quantities:
    """A column's cells, each with the `unit` that it converts to. A word and an empty cell have none.

    `known` has the text of the cells that are not missing. `parts` has a row for each of those: its `unit`,
    the `factor` to that, and either its `number` as text or its `seconds`.
    """

    raw: RawTable
    column: str
    known: pd.Series
    parts: pd.DataFrame

    @classmethod
    def of(cls, raw: RawTable, column: str) -> "Quantities":
        cells = raw.text(column).dropna()
        known = cells[~cells.str.lower().isin([*MISSING, "nat"])]
        spelled = known.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        parts = _measurements(spelled)
        for unit, seconds in _times(spelled):
            parts.loc[seconds.index, ["unit", "factor", "number"]] = [unit, 1.0, None]
            parts.loc[seconds.index, "seconds"] = seconds
        parts.loc[spelled.str.fullmatch(_OTHER_DATE), "unit"] = _UNCLEAR_DATES
        return cls(raw, column, known, parts)

    @property
    def unit(self) -> str:
        """The commonest unit. It is empty if no cell has one."""
        units = self.parts["unit"].dropna()
        # A zero is the same in any unit, so it is often written without.
        units = units[~self._is_plain_zero[units.index]]
        return str(units.mode().max()) if len(units) else _PLAIN

    @property
    def are_dates(self) -> bool:
        return self.unit in (DATES, _UNCLEAR_DATES)

    @property
    def fill_the_column(self) -> bool:
        """Whether the column is one of quantities, and not of words among which some begin with a number."""
        if self.unit == _PLAIN:
            return False
        is_quantity = self.parts["unit"].notna()
        if self.unit.startswith("'"):
            # "1 easy" and "2 hard" are labels. An unknown unit has to stand behind most of the numbers.
            is_quantity = self.parts["unit"] == self.unit
            if is_quantity[~self.known.duplicated()].mean() <= 0.5:
                return False
        # "More than 5 years" beside "2 years" is a step of a scale, and no stray word.
        words = self.known[~is_quantity].str.lower()
        has_ranges = words.str.contains(r"\d.*(?:[a-z]{2}|%)$").any() and self.known.nunique() <= _MOST_STEPS
        return are_most(is_quantity, self.known) and not has_ranges

    @property
    def is_in_one_unit(self) -> bool:
        """Whether all cells are written in the very same unit."""
        return self.parts.loc[~self._is_plain_zero, "factor"].nunique() == 1

    def told_numbers(self, as_written: bool = False) -> pd.Series:
        """Give every row's number, in `unit` unless `as_written`, and tell so. A cell that is none raises."""
        raw, column, parts = self.raw, self.column, self.parts
        raw.reject(
            parts["unit"] == _UNCLEAR_DATES,
            column,
            "is a date whose day and month can't be told apart. Write dates as 2024-12-31, or leave the "
            "column out.",
        )
        fits = parts["unit"] == self.unit
        raw.reject(
            ~fits & ~self._is_plain_zero,
            column,
            f"is not a number like '{self.known[fits].iloc[0]}'. Write all cells of the column in one way, "
            "and leave unknown ones empty.",
        )
        # The table's other columns may have to settle what a comma means.
        written = raw.frame.assign(**{column: parts["number"].astype("str")})
        numbers = RawTable.as_named(written, raw.name, raw.separator).numbers(column)
        numbers = numbers.reindex(raw.frame.index).fillna(parts["seconds"])
        if not as_written:
            numbers = numbers * parts["factor"].reindex(numbers.index)
        row = fits.idxmax()
        reading = (
            f"{raw.name}, column '{column}' is read as numbers: '{self.known[row]}' is {numbers[row]:.12g}"
        )
        is_time = parts["seconds"].notna().any()
        notice(f"{reading}, in {self.unit}." if is_time or not as_written else f"{reading}.")
        return numbers

    @property
    def _is_plain_zero(self) -> pd.Series:
        return self.known.str.fullmatch(r"0([.,]0*)?")


def _measurements(cells: pd.Series) -> pd.DataFrame:
    """Split each cell that is a number with a unit, or a plain one, into the columns of `parts`."""
    found = cells.astype(object).str.extract(_MEASUREMENT).astype("str")
    written = found["currency"].fillna("") + found["unit"].str.strip()
    units = written.map({name: unit for name, (unit, _) in _UNITS.items()} | {"": _PLAIN}).astype(object)
    # "12 words" and "1.5x" are measurements, but "2a" and "3rd" are names.
    stands_apart = found["unit"].str.startswith(" ") | found["number"].str.contains(r"[.,]\d")
    is_unknown = units.isna() & stands_apart & written.str.match(r"\pL|\x{b0}")
    units[is_unknown] = "'" + written[is_unknown].str.replace(r"^(\pL{3,})s$", r"\1", regex=True) + "'"
    factors = written.map({name: factor for name, (_, factor) in _UNITS.items()}).astype(float).fillna(1)
    return pd.DataFrame(
        {"unit": units, "factor": factors, "number": found["number"].astype(object), "seconds": np.nan}
    )


def _times(cells: pd.Series) -> list[tuple[str, pd.Series]]:
    """Give the seconds of the cells that are written as a time, for each way of doing so."""
    durations = cells[cells.str.fullmatch(_DURATION)].str.replace(r",(\d)", r".\1", regex=True)
    short = cells[cells.str.fullmatch(r"\d+:[0-5]\d([.,]\d+)?")].str.replace(",", ".")
    of_day = pd.to_datetime(cells[cells.str.fullmatch(_TIME_OF_DAY)], format="mixed", errors="coerce")
    dates = pd.to_datetime(cells[cells.str.fullmatch(_DATE)], format="ISO8601", utc=True, errors="coerce")
    minutes = short.str.replace(":.*", "", regex=True).astype(float)
    spans = [
        (SECONDS, pd.to_timedelta(durations, errors="coerce")),
        (SECONDS, of_day - of_day.dt.normalize()),
        (DATES, dates - pd.Timestamp("1970-01-01", tz="UTC")),
    ]
    return [
        *((unit, (span / pd.Timedelta(seconds=1)).dropna()) for unit, span in spans),
        (_MINUTES_AND_SECONDS, 60 * minutes + short.str.replace(".*:", "", regex=True).astype(float)),
    ]
