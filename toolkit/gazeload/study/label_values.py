"""What the cells of a label column mean: which are missing, and which may only stand for that."""

import re
import unicodedata
from collections.abc import Collection

import pandas as pd

from gazeload.files.raw_table import MISSING

YES_OR_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "1": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "0": 0.0}
# The codes that questionnaire tools and statistics packages use for "no answer".
_PLACEHOLDER = r"-?(9+[789]?|77+|88+|66+)|-[178]"


def class_key(value: object) -> str:
    """The spelling in which label values are compared."""
    if isinstance(value, float):
        return f"{value:.15g}"
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()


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


def placeholders_among(labels: pd.Series, target: str) -> str:
    """A sentence on any values like a -99 among ratings of 1 to 5. Without such values, it is empty."""
    if not pd.api.types.is_numeric_dtype(labels):
        return ""
    counts = labels.astype(float).value_counts().sort_index()
    others = [value for value in counts.index if not re.fullmatch(_PLACEHOLDER, class_key(value))]
    if len(others) < 2:
        return ""
    low, high = others[0], others[-1]
    values, reach = counts.index, max(high - low, 2)
    # A scale may go below 0, as from -2 to 2, but then it does not jump over 0.
    jumps_zero = (values < 0) & (low >= 1) & ((values < 0).sum() == 1)
    odd = counts[(values < low - reach) | (values >= high + reach) | jumps_zero]
    if odd.empty:
        return ""
    rest = counts.index.difference(odd.index)
    listed = " and ".join(
        f"{value:g} in {count:,} row{'s' * (count > 1)}" for value, count in odd.head(3).items()
    )
    return (
        f"The target '{target}' has {listed}, far from its other values of {rest[0]:g} to {rest[-1]:g}. "
        "That may be a code for a missing label."
    )
