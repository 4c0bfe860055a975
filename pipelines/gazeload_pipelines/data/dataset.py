"""The labelled rows that a model is fitted and scored on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.data.schemes import stratified
from gazeload_pipelines.targets.target_kind import TargetKind

HISTORY_GROUP = "history"
# A text column that names the code a row is about. Models turn it into how others labelled that code.
PLACE_COLUMN = "history__place"
CODE_GROUP = "code"
NO_GAZE_GROUPS = (CODE_GROUP, HISTORY_GROUP)


@dataclass(frozen=True)
class Dataset:
    """The labelled rows that a model is fitted and scored on.

    `keys` has participant, task, optionally family, and the level's key. `features` holds floats or text, and
    arrays in its `series`. `groups` gives each feature's group; one that only a baseline reads has none.
    `relative` are the features derived within trials, `dwell` those that tell reading time alone, and
    `about_code` those that tell of the code alone. Binary labels are 0 and 1.
    """

    keys: pd.DataFrame
    features: pd.DataFrame
    labels: Floats
    kind: TargetKind
    groups: Mapping[str, str]
    relative: frozenset[str] = frozenset()
    dwell: tuple[str, ...] = ()
    series: frozenset[str] = frozenset()
    about_code: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def group_names(self) -> list[str]:
        return list(dict.fromkeys(self.groups[column] for column in self.features if column in self.groups))

    @property
    def has_whole_trials(self) -> bool:
        """Whether each trial is one row.

        Rows are then few, and a choice between models is easily made by luck.
        """
        return not self.keys.duplicated(["participant", "task"]).any()

    @property
    def stratified_keys(self) -> pd.DataFrame:
        return stratified(self.keys, self.labels)

    @property
    def table_columns(self) -> tuple[str, ...]:
        """The features that are plain numbers or text."""
        others = {*self.series, PLACE_COLUMN}
        return tuple(name for name in self.features.columns.tolist() if name not in others)

    def columns_in(self, groups: Iterable[str]) -> list[str]:
        wanted = set(groups)
        return [column for column in self.features if self.groups.get(column) in wanted]

    def take(self, rows: Ints) -> Self:
        return replace(
            self, keys=self.keys.iloc[rows], features=self.features.iloc[rows], labels=self.labels[rows]
        )

    def select(self, columns: Iterable[str]) -> Self:
        return replace(self, features=self.features[list(dict.fromkeys(columns))])
