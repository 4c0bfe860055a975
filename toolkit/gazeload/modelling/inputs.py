"""Which columns a model takes, and what it derives from them. Training and prediction share this."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

import pandas as pd

from gazeload.features.feature_tables import KEY_COLUMNS, Columns, feature_column, without_relative
from gazeload.files.raw_table import RawTable, normal_name
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import notice, some
from gazeload_features.core.levels import TRIAL_KEYS, key_columns, level_of
from gazeload_features.core.relative import modelled_names, relative_features
from gazeload_pipelines.data.dataset import HISTORY_GROUP, NO_GAZE_GROUPS, PLACE_COLUMN
from gazeload_pipelines.search.options import Search

_DWELL = "fixation__duration__sum"


@dataclass(frozen=True)
class Inputs:
    """`groups` has every feature that is read, with its group; those in `text` are not numbers.

    `series` are made from the fixations and the code, with the `encoders` (name and fingerprint). A model
    that is not `tabular` reads only those, and its `groups` hold just what the baselines read. Nothing
    relative to the trial is derived for the `absolute_groups`.
    """

    level: str
    extra_keys: list[str]
    aliases: dict[str, str]
    groups: dict[str, str]
    text: list[str]
    dwell: str | None
    relative: bool
    history: bool
    series: list[str] = field(default_factory=list)
    encoders: dict[str, str] = field(default_factory=dict)
    tabular: bool = True
    absolute_groups: list[str] = field(default_factory=list)

    def keys(self, table: pd.DataFrame) -> list[str]:
        return list(dict.fromkeys([*key_columns(self.level, table.columns), *self.extra_keys]))

    def derived_from(self, column: str) -> list[str]:
        is_absolute = column in self.text or self.groups.get(column) in self.absolute_groups
        return modelled_names(column) if self.relative and not is_absolute else []

    def all_groups(self) -> dict[str, str]:
        derived = {name: group for column, group in self.groups.items() for name in self.derived_from(column)}
        series = {name: name.partition("__")[0] for name in self.series}
        return self.groups | derived | series | ({PLACE_COLUMN: HISTORY_GROUP} if self.history else {})

    def read(self, raw: RawTable) -> pd.DataFrame:
        """The features of a new table, typed as they were in training."""
        raw.require(self.groups, "The model was trained on it, so add it.")
        return pd.DataFrame(
            {column: feature_column(raw, column, column not in self.text) for column in self.groups}
        )

    def features(self, table: pd.DataFrame) -> pd.DataFrame:
        numeric = [column for column in self.groups if column not in self.text]
        names, parts = self.all_groups(), [table[numeric].astype(float), table[[*self.text, *self.series]]]
        if self.relative:
            parts.append(relative_features(table, numeric, names))
        if self.history:
            code = table[[key for key in self.keys(table) if key != "participant"]].astype(str)
            parts.append(pd.DataFrame({PLACE_COLUMN: map(json.dumps, code.to_numpy().tolist())}, table.index))
        # The copy joins the columns into one block, which makes taking rows many times faster.
        return pd.concat(parts, axis=1)[list(names)].copy()


def choose_inputs(table: pd.DataFrame, target: str | None, columns: Columns, search: Search) -> Inputs:
    """Where columns are named `<group>__...`, the others may be targets, so they are not features unasked."""
    others = [name for name in table if name not in (*KEY_COLUMNS, *columns.keys, target)]
    excluded = _matching(others, columns.exclude, argument("Columns.exclude"))
    others = without_relative([name for name in others if name not in excluded])
    mapped: dict[str, str] = {}
    for group, patterns in columns.groups.items():
        for name in _matching(others, patterns, f"The group '{group}'"):
            if mapped.setdefault(name, group) != group:
                raise InputError(
                    f"The column '{name}' is in both groups '{mapped[name]}' and '{group}'. Keep it in one."
                )
    dwell = (
        _matching(others, [columns.dwell], argument("Columns.dwell"))[0]
        if columns.dwell
        else _DWELL
        if _DWELL in others
        else None
    )
    separator = "__" if any("__" in name for name in others) else "_"
    groups = {
        name: mapped.get(name) or name.strip("_").partition(separator)[0].casefold()
        for name in others
        if name in mapped or name == dwell or separator == "_" or "__" in name
    }
    if not groups:
        raise InputError("The table has no feature columns, only keys and the target. Add some.")
    if HISTORY_GROUP in groups.values() and search.history:
        raise InputError(
            f"{argument('Search.history')} adds the group '{HISTORY_GROUP}', which the table already has. "
            "Rename that one."
        )
    if unused := [name for name in others if name not in groups]:
        notice(
            f"Not used as features, as their names lack a `<group>__`: {some(unused)}. Add any with "
            f"{argument('Columns.groups')}."
        )
    text = [name for name in groups if not pd.api.types.is_numeric_dtype(table[name])]
    if dwell in text:
        raise InputError(
            f"The reading time column '{dwell}' holds text. Name a column of numbers with "
            f"{argument('Columns.dwell')}."
        )
    relative = search.relative and len(text) < len(groups) and bool(table.duplicated(TRIAL_KEYS).any())
    level = level_of(table.columns)
    inputs = Inputs(level, list(columns.keys), columns.aliases, groups, text, dwell, relative, search.history)
    # Relative to the rows of a trial, facts about the code would tell which lines were looked at.
    return replace(inputs, absolute_groups=list(NO_GAZE_GROUPS))


def _matching(names: Sequence[str], patterns: Sequence[str], option: str) -> list[str]:
    matched = []
    for pattern in patterns:
        wanted = normal_name(pattern)
        found = [
            name for name in names if normal_name(name) == wanted or fnmatchcase(normal_name(name), wanted)
        ]
        if not found:
            raise InputError(
                f"{option} names '{pattern}', which matches no feature column. They are: {some(names, 12)}."
            )
        matched += found
    return matched
