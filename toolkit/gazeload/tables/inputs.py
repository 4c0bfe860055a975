"""Which columns a model takes, and what it derives from them. Training and prediction share this."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gazeload.io.raw_table import RawTable
from gazeload.tables.given_tables import feature_column
from gazeload_base.arrays import Bools
from gazeload_features.core.levels import PARTICIPANT, ROW, key_columns
from gazeload_features.core.relative import TRIAL_ROWS, modelled_names, relative_features
from gazeload_pipelines.data.dataset import HISTORY_COLUMNS, HISTORY_GROUP, TIME_GROUP
from gazeload_pipelines.data.identities import PLACE, identities


@dataclass(frozen=True)
class Inputs:
    """What a model reads, and how its features are made from a table.

    `groups` has every feature that is read, with its group; those in `text` are not numbers. `series` are
    made from the fixations and the code, with the `encoders` (name and fingerprint). A model that is not
    `tabular` reads only those, and its `groups` hold just what the baselines read. Nothing relative to the
    trial is derived for the `absolute_groups`. `counts` are the features that count fixations or lines. With
    `history`, the model knows how the units in `history_of` were labelled. The features in `as_time` are
    shown as the group `time`. Those in `not_gaze` may help a model, but nobody has called them gaze.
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
    counts: Sequence[str] = ()
    history_of: Sequence[str] = (PLACE,)
    as_time: Sequence[str] = ()
    not_gaze: Sequence[str] = ()

    def keys(self, table: pd.DataFrame) -> list[str]:
        within_trial = [] if self.level == PARTICIPANT else self.extra_keys
        return list(dict.fromkeys([*key_columns(self.level, table.columns), *within_trial]))

    def result_keys(self, results: pd.DataFrame) -> list[str]:
        return [ROW] if self.level == ROW else self.keys(results)

    def derived_from(self, column: str) -> list[str]:
        is_absolute = column in self.text or self.groups.get(column) in self.absolute_groups
        return modelled_names(column) if self.relative and not is_absolute else []

    @property
    def derived(self) -> list[str]:
        """The features that are relative to their trial."""
        return [name for column in self.groups for name in self.derived_from(column)]

    def with_derived(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for column in columns for name in (column, *self.derived_from(column)))

    def all_groups(self) -> dict[str, str]:
        derived = {name: group for column, group in self.groups.items() for name in self.derived_from(column)}
        series = {name: name.partition("__")[0] for name in self.series}
        history = {HISTORY_COLUMNS[unit]: HISTORY_GROUP for unit in self.history_of if self.history}
        time = dict.fromkeys(
            self.with_derived([one for one in self.as_time if one in self.groups]), TIME_GROUP
        )
        return self.groups | derived | time | series | history

    def read(self, raw: RawTable) -> pd.DataFrame:
        """Read a new table's features as they were typed in training, and what it says of its trials."""
        raw.require(self.groups, "The model was trained on it, so add it.")
        columns = [*self.groups, *self.about_trials(raw.frame)]
        return pd.DataFrame(
            {column: feature_column(raw, column, column not in self.text) for column in columns}
        )

    def about_trials(self, table: pd.DataFrame) -> list[str]:
        """List the table's columns that bring a row's trial along: its size, and the derived features."""
        return [name for name in (TRIAL_ROWS, *self.derived) if self.relative and name in table]

    def carries_derived(self, table: pd.DataFrame) -> Bools:
        """Flag the rows that hold all their derived features, and so need no other row."""
        derived = self.derived
        if not set(derived) <= set(table):
            return np.zeros(len(table), dtype=bool)
        origins = [column for column in self.groups for _ in self.derived_from(column)]
        return (table[derived].notna().to_numpy() | table[origins].isna().to_numpy()).all(axis=1)

    def features(self, table: pd.DataFrame) -> pd.DataFrame:
        numeric = [column for column in self.groups if column not in self.text]
        names, parts = self.all_groups(), [table[numeric].astype(float), table[[*self.text, *self.series]]]
        if self.relative:
            parts.append(self._derived_features(table, numeric))
        if self.history:
            units = identities(table[self.keys(table)])[list(self.history_of)]
            parts.append(units.rename(columns=HISTORY_COLUMNS))
        # The copy joins the columns into one block, which makes taking rows many times faster.
        return pd.concat(parts, axis=1)[list(names)].copy()

    def _derived_features(self, table: pd.DataFrame, numeric: list[str]) -> pd.DataFrame:
        """Take them from the rows that carry them, and derive the others from the rows of their trial."""
        rows = table[[*self.keys(table), *numeric]]
        # Rounding must not depend on the order of the rows, and a repeated row counts once.
        identity = self.keys(table) if not rows.duplicated(self.keys(table)).any() else list(rows)
        position = rows.groupby(identity, dropna=False).ngroup().to_numpy()
        distinct = rows.iloc[np.unique(position, return_index=True)[1]]
        derived = relative_features(distinct, numeric, set(self.derived)).iloc[position].set_axis(table.index)
        is_carried = self.carries_derived(table)
        if is_carried.any():
            derived.loc[is_carried] = table.loc[is_carried, derived.columns].to_numpy(dtype=float)
        return derived
