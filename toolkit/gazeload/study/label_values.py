"""What the cells of a label column mean: their type, which are missing, and which may be codes for that."""

import re
import unicodedata
from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd
import tomlkit

from gazeload.io.quantities import Quantities
from gazeload.io.raw_table import MISSING, RawTable
from gazeload.study.config import CONFIG_FILE, StudyConfig
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS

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


# Questionnaire tools and statistics packages write these for "no answer", and also -1 to -9, 8 and 9.
_LONG_CODE = r"-?(9+[6-9](\.9+)?|55+5|66+|77+|88+)|-9\.9+|-55"

# Codes from -1 to -6 look most like the lower half of a scale.
_DEEPEST_STEP = 6

# The scales of one digit for which it is usual to write 8 and 9 for no answer.
_SHORT_SCALES = ([0, 1], [0, 1, 2, 3, 4], [1, 2, 3, 4, 5])


def without_values(cells: pd.Series, missing: Collection[float]) -> pd.Series:
    if not missing:
        return cells
    keys = cells.map(class_key, na_action="ignore")
    return cells.mask(keys.isin([class_key(float(value)) for value in missing]))


def without_missing_labels(table: pd.DataFrame, config: StudyConfig) -> pd.DataFrame:
    """The table without the values that study.toml calls missing."""
    stated = {name: config.values_of(name).missing for name in table if name not in TRIAL_KEYS}
    return table.assign(**{name: without_values(table[name], own) for name, own in stated.items() if own})


def placeholders_among(cells: pd.Series) -> list[float]:
    """List the values that are usual codes for no answer, and stand apart from the column's others."""
    numbers = _numbers(cells)
    counts = numbers.value_counts().sort_index()
    values = counts.index.to_numpy(dtype=float)
    is_long = np.array([bool(re.fullmatch(_LONG_CODE, class_key(value))) for value in values], dtype=bool)
    is_negative = (values < 0) & (is_long | np.isin(values, range(-9, 0)))
    if numbers.count() < cells.count() and (is_long | is_negative).all():
        # Beside words, such as "yes" and "no", there is no scale that these could belong to.
        return values.tolist()
    ordinary = values[~is_long & ~is_negative]
    if not len(ordinary):
        return []
    if _reaches_below_zero(values[~is_long], ordinary):
        ordinary = values[~is_long & ~np.isin(values, range(-9, -_DEEPEST_STEP))]
        is_code = _stand_apart(values, counts.to_numpy(), ordinary)
    else:
        is_code = is_negative | _stand_apart(values, counts.to_numpy(), ordinary)
    return sorted([*values[is_code].tolist(), *_codes_of_one_digit(counts[~is_code])])


def _numbers(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float)
    return pd.to_numeric(cells.astype("str"), errors="coerce").astype(float)


def _reaches_below_zero(values: Floats, ordinary: Floats) -> bool:
    """Tell whether the small negative values are steps of the scale, as in one from -3 to 3."""
    if ordinary.min() < 0:
        return True
    steps, top = values[(values < 0) & (values >= -_DEEPEST_STEP)], ordinary.max()
    if not len(steps):
        return False
    is_symmetric = -steps.min() >= top
    if 0 not in values:
        return bool(is_symmetric and (len(steps) > 1 or -steps.min() == top == ordinary.min()))
    # A sample need not reach a scale's lower end, but a few steps below 0 do not suit a scale up to 100.
    return bool(is_symmetric or (len(steps) > 1 and -steps.min() >= top / 3))


def _stand_apart(values: Floats, counts: np.ndarray, ordinary: Floats) -> np.ndarray:
    """Flag the values that lie far outside the ordinary ones. For one that recurs, a clear gap is enough."""
    width = max(np.ptp(ordinary), 2)
    distance = np.maximum(ordinary.min() - values, values - ordinary.max())
    clear_gap = max(width / 4, 2 * np.diff(ordinary).max(initial=1))
    is_apart = (distance >= width) | ((counts > 1) & (distance > clear_gap))
    # A true 66 beside values up to 60 brings a 77 nearer.
    near = values[~is_apart & (distance > 0) & (np.abs(values) > 9)]
    if len(near):
        return _stand_apart(values, counts, np.union1d(ordinary, near))
    return is_apart


def _codes_of_one_digit(counts: pd.Series) -> list[float]:
    """List an 8 and a 9 beside a whole short scale. Beside a count, which thins out, they are its tail."""
    is_high = counts.index.isin([8, 9])
    steps = counts[~is_high]
    if list(steps.index) not in _SHORT_SCALES or 9 not in counts.index:
        return []
    thins_out = len(steps) > 2 and steps.iloc[:2].sum() > 3 * steps.iloc[-2:].sum()
    return [] if thins_out else counts.index[is_high].tolist()


def placeholders_in_words(cells: pd.Series, name: str, codes: Collection[float]) -> str:
    """Name these codes with their numbers of rows, and the range of the column's other values."""
    numbers = _numbers(cells)
    counts, rest = numbers.value_counts(), numbers[~numbers.isin(codes)].dropna()
    listed = some((f"{code:g} in {counts[code]:,} row{'s' * int(counts[code] > 1)}" for code in codes), 9)
    others = f"far from its other values of {rest.min():g} to {rest.max():g}" if len(rest) else "among words"
    return f"'{name}' has {listed}, {others}. That may be a code for no answer."


def as_written(codes: Collection[float]) -> list[float]:
    """Give whole codes without a decimal point, for an option or for study.toml."""
    return [int(code) if code % 1 == 0 else code for code in codes]


def placeholder_findings(
    cells: pd.Series, name: str, valid: Collection[float], flags: str = "", has_config: bool = True
) -> list[Finding]:
    """Give an error if the column has such a code. `flags` tells how a command's own options settle it."""
    codes = [value for value in placeholders_among(cells) if value not in valid]
    if not codes:
        return []
    message = placeholders_in_words(cells, name, codes)
    if not has_config:
        return [Finding("error", "odd_labels", message, flags)]
    lead = f"{flags} Or add" if flags else "Add"
    remedy = f"{lead} these lines to {CONFIG_FILE}, with `valid` in place of `missing` if it is a true value:"
    toml = tomlkit.dumps({"labels": {name: {"missing": as_written(codes)}}}).strip()
    return [Finding("error", "odd_labels", message, remedy, toml=toml)]
