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
from gazeload_base.arrays import Bools, Floats, Ints
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding
from gazeload_base.wording import counted, some
from gazeload_features.core.levels import TRIAL_KEYS

YES_OR_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "1": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "0": 0.0}
TICKS = ("x", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}", "\N{BALLOT BOX WITH CHECK}")
_STRENGTHS = {str(step): float(step) for step in range(11)}
_FLAG_VALUES = _STRENGTHS | YES_OR_NO | dict.fromkeys(TICKS, 1.0)

# Questionnaire tools and statistics packages write these for "no answer", and also -1 to -9, 8 and 9.
_LONG_CODE = re.compile(r"-?(9+[6-9](\.9+)?|55+5|66+|77+|88+)|-9\.9+|-55")
# Codes from -1 to -6 look most like the lower half of a scale.
_LOWEST_STEP = -6
# The scales of one digit for which it is usual to write 8 and 9 for no answer.
_SHORT_SCALES = ([0, 1], [0, 1, 2, 3, 4], [1, 2, 3, 4, 5])


# Spellings


def class_key(value: object) -> str:
    """Spell a label's value in the way in which values are compared."""
    if isinstance(value, float):
        return f"{value:.15g}"
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    # A whole number gains a ".0" wherever its column has a gap.
    if re.fullmatch(r"-?\d+\.0", text):
        return text.removesuffix(".0")
    return text


def in_one_spelling(cells: pd.Series) -> pd.Series:
    """Give each value its commonest spelling. A tie does not depend on the order of the rows."""
    counts = cells.value_counts().sort_index()
    rarest_first = counts.sort_values(kind="stable").index
    commonest = {class_key(spelling): spelling for spelling in rarest_first}
    replacements = {spelling: commonest[class_key(spelling)] for spelling in rarest_first}
    return cells.map(replacements).astype("str")


def known_labels(cells: pd.Series, named: Collection[str] = ()) -> pd.Series:
    """Empty the cells that spell "missing" in any way, but for the values that the user has `named`."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    words = cells.map(class_key, na_action="ignore")
    missing_words = set(MISSING) - set(map(class_key, named))
    # Beside "low" and "high", "none" is a level. Beside "yes" and "no", it is what Python writes for a gap.
    other_words = words[~words.isin(missing_words)].dropna()
    if not other_words.isin(YES_OR_NO).all():
        missing_words.discard("none")
    return cells.mask(words.isin(missing_words))


def as_flags(cells: pd.Series) -> pd.Series | None:
    """Read yes and no, ticks, or strengths from 0 to 10 as numbers. An empty cell is 0.

    A column that holds anything else, or nothing at all, gives None.
    """
    flags = cells.map(class_key, na_action="ignore").map(_FLAG_VALUES).astype(float)
    if flags.count() == 0 or flags.count() < cells.count():
        return None
    return flags.fillna(0)


def as_numbers(cells: pd.Series) -> pd.Series:
    """Read a column as floats, in which a word is NaN."""
    if not pd.api.types.is_numeric_dtype(cells):
        cells = pd.to_numeric(cells.astype("str"), errors="coerce")
    return cells.astype(float)


# Reading a column


def label_column(raw: RawTable, column: str) -> pd.Series:
    """Read a column as numbers, or else as text. A column of numbers with a stray word raises."""
    if raw.separator != ";" and not pd.api.types.is_numeric_dtype(raw.frame[column]):
        # Where commas separate the columns, "1,2" is more likely two choices of a survey than a number.
        cells = raw.text(column)
        with_commas = cells[cells.str.contains(",")].unique()
        if len(with_commas) and all(_lists_choices(cell) for cell in with_commas):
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
    distinct_count = quantities.known.nunique()
    values_recur = distinct_count <= len(quantities.known) / 2
    if values_recur and (distinct_count <= 2 or quantities.are_dates):
        return raw.text(column)
    return quantities.to_numbers(as_written=quantities.is_in_one_unit)


def _lists_choices(cell: str) -> bool:
    """Tell whether a cell lists small numbers in rising order, as survey tools write several choices."""
    if not re.fullmatch(r"[1-9]\d?(, ?[1-9]\d?)+", cell):
        return False
    choices = [int(choice) for choice in cell.split(",")]
    return all(first < second for first, second in pairwise(choices))


# Placeholders: numbers, such as -99, that stand for no answer


def without_values(cells: pd.Series, missing: Collection[float]) -> pd.Series:
    """Empty the cells that hold these numbers, as numbers or as text."""
    if not missing:
        return cells
    missing_keys = [class_key(float(value)) for value in missing]
    keys = cells.map(class_key, na_action="ignore")
    return cells.mask(keys.isin(missing_keys))


def without_missing_labels(table: pd.DataFrame, config: StudyConfig) -> pd.DataFrame:
    """Empty a sheet's cells whose values study.toml calls missing."""
    columns = {}
    for name in table:
        missing = config.values_of(name).missing
        if missing and name not in TRIAL_KEYS:
            columns[name] = without_values(table[name], missing)
    return table.assign(**columns)


def placeholder_findings(
    cells: pd.Series, name: str, valid: Collection[float], option_remedy: str = "", has_config: bool = True
) -> list[Finding]:
    """Give an error if the column has a placeholder that is not called `valid`.

    `option_remedy` says how a command's own options settle it. A study can also do so in its study.toml.
    """
    codes = [value for value in placeholders_among(cells) if value not in valid]
    if not codes:
        return []
    message = placeholders_in_words(cells, name, codes)
    if not has_config:
        return [Finding("error", "odd_labels", message, option_remedy)]
    lead = f"{option_remedy} Or add" if option_remedy else "Add"
    remedy = f"{lead} these lines to {CONFIG_FILE}, with `valid` in place of `missing` if it is a true value:"
    toml = tomlkit.dumps({"labels": {name: {"missing": as_written(codes)}}}).strip()
    return [Finding("error", "odd_labels", message, remedy, toml=toml)]


def placeholders_among(cells: pd.Series) -> list[float]:
    """List the values that are usual codes for no answer, and stand apart from the column's others."""
    numbers = as_numbers(cells)
    counts = numbers.value_counts().sort_index()
    values = counts.index.to_numpy(dtype=float)
    is_long_code = np.array([_is_long_code(value) for value in values], dtype=bool)
    is_negative_code = (values < 0) & (is_long_code | np.isin(values, range(-9, 0)))
    may_be_code = is_long_code | is_negative_code

    has_words = numbers.count() < cells.count()
    if has_words and may_be_code.all():
        # Beside words, such as "yes" and "no", there is no scale that these could belong to.
        return values.tolist()
    ordinary = values[~may_be_code]
    if not len(ordinary):
        return []

    if _reaches_below_zero(values[~is_long_code], ordinary):
        is_below_steps = np.isin(values, range(-9, _LOWEST_STEP))
        ordinary = values[~is_long_code & ~is_below_steps]
        is_code = _stand_apart(values, counts.to_numpy(), ordinary)
    else:
        is_code = is_negative_code | _stand_apart(values, counts.to_numpy(), ordinary)
    return sorted(values[is_code].tolist() + _codes_of_one_digit(counts[~is_code]))


def placeholders_in_words(cells: pd.Series, name: str, codes: Collection[float]) -> str:
    """Name these codes with their numbers of rows, and the range of the column's other values."""
    numbers = as_numbers(cells)
    counts = numbers.value_counts()
    occurrences = [f"{code:g} in {counted(counts[code], 'row')}" for code in codes]
    others = numbers[~numbers.isin(codes)].dropna()
    context = "among words"
    if len(others):
        context = f"far from its other values of {others.min():g} to {others.max():g}"
    return f"'{name}' has {some(occurrences, 9)}, {context}. That may be a code for no answer."


def as_written(codes: Collection[float]) -> list[float]:
    """Give whole codes without a decimal point, for an option or for study.toml."""
    return [int(code) if code % 1 == 0 else code for code in codes]


def _is_long_code(value: float) -> bool:
    return _LONG_CODE.fullmatch(class_key(value)) is not None


def _reaches_below_zero(values: Floats, ordinary: Floats) -> bool:
    """Tell whether the small negative values are steps of the scale, as in one from -3 to 3."""
    if ordinary.min() < 0:
        return True
    negative_steps = values[(values < 0) & (values >= _LOWEST_STEP)]
    if not len(negative_steps):
        return False
    depth = -negative_steps.min()
    top = ordinary.max()
    has_several_steps = len(negative_steps) > 1
    is_symmetric = depth >= top
    if 0 not in values:
        is_plus_or_minus = depth == top == ordinary.min()
        return bool(is_symmetric and (has_several_steps or is_plus_or_minus))
    # A sample need not reach a scale's lower end, but a few steps below 0 do not suit a scale up to 100.
    return bool(is_symmetric or (has_several_steps and depth >= top / 3))


def _stand_apart(values: Floats, counts: Ints, ordinary: Floats) -> Bools:
    """Flag the values that lie far outside the ordinary ones. For one that recurs, a clear gap is enough."""
    width = max(np.ptp(ordinary), 2)
    widest_step = np.diff(ordinary).max(initial=1)
    clear_gap = max(width / 4, 2 * widest_step)
    distance = np.maximum(ordinary.min() - values, values - ordinary.max())
    is_apart = (distance >= width) | ((counts > 1) & (distance > clear_gap))
    # A true 66 beside values up to 60 brings a 77 nearer.
    nearby = values[~is_apart & (distance > 0) & (np.abs(values) > 9)]
    if len(nearby):
        return _stand_apart(values, counts, np.union1d(ordinary, nearby))
    return is_apart


def _codes_of_one_digit(counts: pd.Series) -> list[float]:
    """List an 8 and a 9 beside a whole short scale. Beside a count, which thins out, they are its tail."""
    is_high = counts.index.isin([8, 9])
    steps = counts[~is_high]
    if list(steps.index) not in _SHORT_SCALES or 9 not in counts.index:
        return []
    low_rows = steps.iloc[:2].sum()
    high_rows = steps.iloc[-2:].sum()
    if len(steps) > 2 and low_rows > 3 * high_rows:
        return []
    return counts.index[is_high].tolist()
