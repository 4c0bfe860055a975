"""Which columns a model takes, and what it derives from them. Training and prediction share this."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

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
    """What a model reads, and how its features are made from a table. Models and runs store these fields.

    Attributes:
        level: What one row stands for.
        extra_keys: The user's own columns that tell the rows of a trial apart.
        aliases: The user's names for the columns `participant`, `task` and `family`.
        groups: Every feature that is read from the table, with its group.
        text: The features that are not numbers.
        dwell: The feature that holds reading time, if any does.
        relative: Whether features relative to the trial are derived from the numbers.
        history: Whether the model knows how the units in `history_of` were labelled in training.
        series: The columns of arrays that are made from the fixations and the code.
        encoders: The fingerprint of each code encoder that the series need, by its name.
        tabular: False if the model reads only series. Then `groups` has just what the baselines read.
        absolute_groups: The groups from which nothing relative to the trial is derived.
        counts: The features that count fixations or lines.
        history_of: The units, such as a place in the code, whose earlier labels may be recalled.
        as_time: The features that are shown as the group `time`.
        not_gaze: The features that may help a model, but that nobody has called gaze.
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
        """List the columns that identify a row of this table."""
        keys = key_columns(self.level, table.columns)
        if self.level == PARTICIPANT:
            return keys
        return list(dict.fromkeys([*keys, *self.extra_keys]))

    def result_keys(self, results: pd.DataFrame) -> list[str]:
        """List the columns that identify a row of the results, where a plain table has row numbers."""
        return [ROW] if self.level == ROW else self.keys(results)

    def narrowed(self, features: Collection[str]) -> "Inputs":
        """Keep only these of the table's features."""

        def kept(names: Sequence[str]) -> list[str]:
            return [name for name in names if name in features]

        narrowed = replace(
            self,
            groups={name: group for name, group in self.groups.items() if name in features},
            text=kept(self.text),
            dwell=self.dwell if self.dwell in features else None,
            counts=kept(self.counts),
            as_time=kept(self.as_time),
            not_gaze=kept(self.not_gaze),
        )
        # Neither text nor the code has forms relative to the trial.
        return replace(narrowed, relative=bool(narrowed.derived))

    def derived_from(self, column: str) -> list[str]:
        """List the features relative to the trial that are derived from this column."""
        is_absolute = column in self.text or self.groups.get(column) in self.absolute_groups
        if is_absolute or not self.relative:
            return []
        return modelled_names(column)

    @property
    def derived(self) -> list[str]:
        """All features that are relative to their trial."""
        return [name for column in self.groups for name in self.derived_from(column)]

    def with_derived(self, columns: Sequence[str]) -> tuple[str, ...]:
        """List these columns, each followed by the features that are derived from it."""
        return tuple(name for column in columns for name in (column, *self.derived_from(column)))

    def all_groups(self) -> dict[str, str]:
        """Map every feature that the model gets to the group under which it is shown."""
        groups = dict(self.groups)
        for column, group in self.groups.items():
            for name in self.derived_from(column):
                groups[name] = group
        time_columns = [column for column in self.as_time if column in self.groups]
        for name in self.with_derived(time_columns):
            groups[name] = TIME_GROUP
        for name in self.series:
            groups[name] = name.partition("__")[0]
        if self.history:
            for unit in self.history_of:
                groups[HISTORY_COLUMNS[unit]] = HISTORY_GROUP
        return groups

    def read(self, raw: RawTable) -> pd.DataFrame:
        """Read a new table's features as they were typed in training, and what it says of its trials."""
        raw.require(self.groups, "The model was trained on it, so add it.")
        names = [*self.groups, *self.about_trials(raw.frame)]
        columns = {name: feature_column(raw, name, numeric=name not in self.text) for name in names}
        return pd.DataFrame(columns)

    def about_trials(self, table: pd.DataFrame) -> list[str]:
        """List the table's columns that bring a row's trial along: its size, and the derived features."""
        if not self.relative:
            return []
        return [name for name in (TRIAL_ROWS, *self.derived) if name in table]

    def carries_derived(self, table: pd.DataFrame) -> Bools:
        """Flag the rows that hold all their derived features, and so need no other row."""
        derived = self.derived
        if not set(derived) <= set(table):
            return np.zeros(len(table), dtype=bool)
        origins = [column for column in self.groups for _ in self.derived_from(column)]
        is_present = table[derived].notna().to_numpy()
        has_no_origin = table[origins].isna().to_numpy()
        return (is_present | has_no_origin).all(axis=1)

    def features(self, table: pd.DataFrame) -> pd.DataFrame:
        """Make the model's features from a typed table, in the order of `all_groups`."""
        numeric = [column for column in self.groups if column not in self.text]
        parts = [table[numeric].astype(float), table[[*self.text, *self.series]]]
        if self.relative:
            parts.append(self._derived_features(table, numeric))
        if self.history:
            units = identities(table[self.keys(table)])[list(self.history_of)]
            parts.append(units.rename(columns=HISTORY_COLUMNS))
        features = pd.concat(parts, axis=1)[list(self.all_groups())]
        # The copy joins the columns into one block, which makes taking rows many times faster.
        return features.copy()

    def _derived_features(self, table: pd.DataFrame, numeric: list[str]) -> pd.DataFrame:
        """Derive the features relative to the trial. A row that carries its own keeps those."""
        keys = self.keys(table)
        rows = table[[*keys, *numeric]]
        # The distinct rows are sorted, so that rounding does not depend on the order of the table.
        identity = list(rows) if rows.duplicated(keys).any() else keys
        sorted_positions = rows.groupby(identity, dropna=False).ngroup().to_numpy()
        _, first_occurrences = np.unique(sorted_positions, return_index=True)
        derived = relative_features(rows.iloc[first_occurrences], numeric, set(self.derived))
        derived = derived.iloc[sorted_positions].set_axis(table.index)

        is_carried = self.carries_derived(table)
        if is_carried.any():
            derived.loc[is_carried] = table.loc[is_carried, derived.columns].to_numpy(dtype=float)
        return derived
