"""Numbers that are written with their unit: durations, times of day, dates, percentages and measurements.

Every type is read through its text, and each cell by itself. So a timedelta is the same number in a
DataFrame, in Parquet, in CSV and in JSON, whichever rows come with it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload.io.raw_table import MISSING, RawTable, are_most
from gazeload_base.findings import notice

# The units that cells are converted to, as messages name them.
SECONDS = "seconds"
_DATES = "seconds since 1970"
_MINUTES_AND_SECONDS = "seconds, from minutes:seconds"
_SHARES = "shares of 1"
_MILLIMETRES = "millimetres"
_UNCLEAR_DATES = "unclear dates"
_PLAIN = ""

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
_SHORT_DURATION = r"\d+:[0-5]\d([.,]\d+)?"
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
        """Find the unit and the number of each cell of a column."""
        cells = raw.text(column).dropna()
        known = cells[~cells.str.lower().isin([*MISSING, "nat"])]
        spelled = known.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        parts = _split_measurements(spelled)
        for unit, seconds in _parse_times(spelled):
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
        return self.unit in (_DATES, _UNCLEAR_DATES)

    @property
    def fill_the_column(self) -> bool:
        """Whether the column is one of quantities, and not of words among which some begin with a number."""
        if self.unit == _PLAIN:
            return False
        is_quantity = self.parts["unit"].notna()
        is_unknown_unit = self.unit.startswith("'")
        if is_unknown_unit:
            # "1 easy" and "2 hard" are labels. An unknown unit has to stand behind most of the numbers.
            is_quantity = self._has_common_unit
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

    def to_numbers(self, as_written: bool = False) -> pd.Series:
        """Give every row's number, in `unit` unless `as_written`, and tell the user how it was read.

        A cell that is no such number raises.
        """
        self._reject_misfits()
        raw = self.raw
        # The table's other columns may have to settle what a comma means.
        without_units = raw.frame.assign(**{self.column: self.parts["number"].astype("str")})
        numbers = RawTable.as_named(without_units, raw.name, raw.separator).numbers(self.column)
        numbers = numbers.reindex(raw.frame.index).fillna(self.parts["seconds"])
        if not as_written:
            numbers = numbers * self.parts["factor"].reindex(numbers.index)

        row = self._has_common_unit.idxmax()
        example = f"'{self.known[row]}' is {numbers[row]:.12g}"
        is_time = self.parts["seconds"].notna().any()
        if is_time or not as_written:
            example += f", in {self.unit}"
        notice(f"{raw.name}, column '{self.column}' is read as numbers: {example}.")
        return numbers

    def _reject_misfits(self) -> None:
        """Raise for a date that is unclear, and for a cell that is not in the column's unit."""
        self.raw.reject(
            self.parts["unit"] == _UNCLEAR_DATES,
            self.column,
            "is a date whose day and month can't be told apart. Write dates as 2024-12-31, or leave the "
            "column out.",
        )
        fits = self._has_common_unit
        self.raw.reject(
            ~fits & ~self._is_plain_zero,
            self.column,
            f"is not a number like '{self.known[fits].iloc[0]}'. Write all cells of the column in one way, "
            "and leave unknown ones empty.",
        )

    @property
    def _has_common_unit(self) -> pd.Series:
        return self.parts["unit"] == self.unit

    @property
    def _is_plain_zero(self) -> pd.Series:
        return self.known.str.fullmatch(r"0([.,]0*)?")


def _split_measurements(cells: pd.Series) -> pd.DataFrame:
    """Split each cell that is a number with a unit, or a plain one, into the columns of `parts`."""
    pieces = cells.astype(object).str.extract(_MEASUREMENT).astype("str")
    written_units = pieces["currency"].fillna("") + pieces["unit"].str.strip()

    unit_of = {written: unit for written, (unit, _) in _UNITS.items()}
    unit_of[""] = _PLAIN
    units = written_units.map(unit_of).astype(object)
    factor_of = {written: factor for written, (_, factor) in _UNITS.items()}
    factors = written_units.map(factor_of).astype(float).fillna(1)

    # "12 words" and "1.5x" are measurements, but "2a" and "3rd" are names.
    stands_apart = pieces["unit"].str.startswith(" ") | pieces["number"].str.contains(r"[.,]\d")
    is_unknown = units.isna() & stands_apart & written_units.str.match(r"\pL|\x{b0}")
    # An unknown unit is named by its singular, in quotes.
    singulars = written_units[is_unknown].str.replace(r"^(\pL{3,})s$", r"\1", regex=True)
    units[is_unknown] = "'" + singulars + "'"

    return pd.DataFrame(
        {"unit": units, "factor": factors, "number": pieces["number"].astype(object), "seconds": np.nan}
    )


def _parse_times(cells: pd.Series) -> list[tuple[str, pd.Series]]:
    """Give the unit and the seconds of the cells that are written as a time, for each way of doing so."""

    def matching(pattern: str) -> pd.Series:
        return cells[cells.str.fullmatch(pattern)]

    def in_seconds(spans: pd.Series) -> pd.Series:
        return (spans / pd.Timedelta(seconds=1)).dropna()

    duration_texts = matching(_DURATION).str.replace(r",(\d)", r".\1", regex=True)
    durations = pd.to_timedelta(duration_texts, errors="coerce")

    times_of_day = pd.to_datetime(matching(_TIME_OF_DAY), format="mixed", errors="coerce")
    since_midnight = times_of_day - times_of_day.dt.normalize()

    dates = pd.to_datetime(matching(_DATE), format="ISO8601", utc=True, errors="coerce")
    since_1970 = dates - pd.Timestamp("1970-01-01", tz="UTC")

    short_durations = matching(_SHORT_DURATION).str.replace(",", ".")
    minutes = short_durations.str.replace(":.*", "", regex=True).astype(float)
    seconds = short_durations.str.replace(".*:", "", regex=True).astype(float)

    return [
        (SECONDS, in_seconds(durations)),
        (SECONDS, in_seconds(since_midnight)),
        (_DATES, in_seconds(since_1970)),
        (_MINUTES_AND_SECONDS, 60 * minutes + seconds),
    ]
