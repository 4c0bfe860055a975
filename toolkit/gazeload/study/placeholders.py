"""Values like a -99 among ratings of 1 to 5, which may stand for no answer or be true ones."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import tomlkit

from gazeload.study.config import CONFIG_FILE, StudyConfig
from gazeload.study.label_values import class_key
from gazeload_base.arrays import Floats
from gazeload_base.findings import Finding
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS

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
