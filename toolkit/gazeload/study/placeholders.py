"""Values like a -99 among ratings of 1 to 5, which may stand for no answer or be true ones."""

import re
from collections.abc import Collection

import pandas as pd
import tomlkit

from gazeload.study.config import CONFIG_FILE, StudyConfig
from gazeload.study.label_values import class_key
from gazeload_base.findings import Finding
from gazeload_features.core.levels import TRIAL_KEYS

# The codes that questionnaire tools and statistics packages use for "no answer".
_PLACEHOLDER = r"-?(9+[789]?|77+|88+|66+)|-[178]"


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
    if not pd.api.types.is_numeric_dtype(cells):
        return []
    values = pd.Index(cells.astype(float).dropna().unique()).sort_values()
    others = [value for value in values if not re.fullmatch(_PLACEHOLDER, class_key(value))]
    if len(others) < 2:
        return []
    low, high = others[0], others[-1]
    reach = max(high - low, 2)
    # A scale may go below 0, but then it does so as far as above, as from -1 to 1, and does not jump over 0.
    is_lone = (
        (values < 0) & ((values < 0).sum() == 1) & (low >= 0) & ((low >= 1) | (high > 1) | (values < -1))
    )
    return list(values[(values < low - reach) | (values >= high + reach) | is_lone])


def placeholder_findings(
    cells: pd.Series, name: str, valid: Collection[float], flags: str = "", has_config: bool = True
) -> list[Finding]:
    """`flags` tells how a command's own options settle it, with `{value}` for the value."""
    if not (odd := [value for value in placeholders_among(cells) if value not in valid]):
        return []
    counts, rest = cells.value_counts(), cells[~cells.isin(odd)]
    listed = " and ".join(f"{one:g} in {counts[one]:,} row{'s' * int(counts[one] > 1)}" for one in odd[:3])
    message = (
        f"'{name}' has {listed}, far from its other values of {rest.min():g} to {rest.max():g}. That may be "
        "a code for no answer."
    )
    in_config = f"Add these lines to {CONFIG_FILE}, with `valid` in place of `missing` if it is a true value:"
    remedy = " ".join([*[flags] * bool(flags), *[in_config] * has_config]).replace(". Add", ". Or add")
    toml = tomlkit.dumps({"labels": {name: {"missing": list(map(int, odd))}}}).strip()
    return [Finding("error", "odd_labels", message, remedy, toml=toml * has_config)]
