"""What the cells of a label column mean: their type, and which are missing."""

import re
import unicodedata
from collections.abc import Collection
from itertools import pairwise

import pandas as pd

from gazeload.io.quantities import Quantities
from gazeload.io.raw_table import MISSING, RawTable
from gazeload_base.errors import InputError

YES_OR_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "1": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "0": 0.0}
TICKS = ("x", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}", "\N{BALLOT BOX WITH CHECK}")
_STEPS = range(11)


def class_key(value: object) -> str:
    """The spelling in which label values are compared."""
    if isinstance(value, float):
        return f"{value:.15g}"
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    # A whole number gains a ".0" wherever its column has a gap.
    return text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text


def in_one_spelling(cells: pd.Series) -> pd.Series:
    """Give each value its commonest spelling. A tie does not depend on the order of the rows."""
    by_frequency = cells.value_counts().sort_index().sort_values(kind="stable").index
    commonest = {class_key(spelling): spelling for spelling in by_frequency}
    return cells.map({spelling: commonest[class_key(spelling)] for spelling in by_frequency}).astype("str")


def known_labels(cells: pd.Series, named: Collection[str] = ()) -> pd.Series:
    """The column with every spelling of "missing" as NaN, but for the values that the user has `named`."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    words = cells.map(class_key, na_action="ignore")
    missing = set(MISSING) - set(map(class_key, named))
    # Beside "low" and "high", "none" is a level. Beside "yes" and "no", it is what Python writes for a gap.
    if not words[~words.isin(missing)].dropna().isin(YES_OR_NO).all():
        missing -= {"none"}
    return cells.mask(words.isin(missing))


def label_column(raw: RawTable, column: str) -> pd.Series:
    """Numbers, or else text. A column of numbers with a stray word raises.

    Survey tools write several choices as "1,2", in rising order, and where commas separate the columns too.
    """
    if raw.separator != ";" and not pd.api.types.is_numeric_dtype(raw.frame[column]):
        cells = raw.text(column)
        with_commas = cells[cells.str.contains(",")].unique()
        if len(with_commas) and all(map(_lists_choices, with_commas)):
            return cells
    return raw.numbers_or_text(column)


def sheet_column(raw: RawTable, column: str) -> pd.Series:
    """Read a column that may never be used: as plain numbers, as its categories, or else as it is written."""
    if raw.has_categories(column):
        return raw.frame[column]
    try:
        return label_column(raw, column)
    except InputError:
        return raw.text(column)


def label_in_use(raw: RawTable, column: str, read_dates: bool = True) -> pd.Series:
    """Read a target, a covariate or a factor, in which a stray word among numbers raises.

    Numbers with a unit stay in that unit, so that 47% is 47. Times are given in seconds, and so are
    dates if they are to be read.
    """
    if pd.api.types.is_numeric_dtype(raw.frame[column]):
        return raw.numbers(column)
    if raw.has_categories(column):
        return raw.text(column)
    quantities = Quantities.of(raw, column)
    if not quantities.fill_the_column:
        return label_column(raw, column)
    if quantities.are_dates and not read_dates:
        return raw.text(column)
    # Two conditions, such as "250 ms" and "500 ms", and the days of a study are names of groups.
    values, rows = quantities.known.nunique(), len(quantities.known)
    if (values <= 2 or quantities.are_dates) and values <= rows / 2:
        return raw.text(column)
    return quantities.told_numbers(as_written=quantities.is_in_one_unit)


def _lists_choices(cell: str) -> bool:
    if not re.fullmatch(r"[1-9]\d?(, ?[1-9]\d?)+", cell):
        return False
    return all(first < second for first, second in pairwise(map(int, cell.split(","))))


def as_flags(cells: pd.Series) -> pd.Series | None:
    """A column of yes and no, of ticks or of strengths from 0 as numbers, in which an empty cell is 0."""
    meanings = {str(step): float(step) for step in _STEPS} | YES_OR_NO | dict.fromkeys(TICKS, 1.0)
    flags = cells.map(class_key, na_action="ignore").map(meanings).astype(float)
    return flags.fillna(0) if 0 < flags.count() == cells.count() else None
