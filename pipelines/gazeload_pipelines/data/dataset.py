"""The labelled rows that a model is fitted and scored on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.data.identities import FAMILY, NAME, PLACE, READER, TASK
from gazeload_pipelines.data.schemes import stratified
from gazeload_pipelines.targets.target_kind import TargetKind

# Rows of series and numbers side by side.
Cells = NDArray[Any]

# The fixated word twice, so that what it says can be taken away while its place stays, and the reverse.
FIXATED = "code__fixated_word__series"
POSITION = "position__word__series"
DURATION = "duration__ms__series"
LENGTH = "length__fixations__series"
WINDOW_FIXATIONS = "fixation__by_window__series"
WINDOW_SACCADES = "saccade__by_window__series"
WINDOW_PUPIL = "pupil__by_window__series"
WORD_DURATIONS = "fixation__by_word__series"
AREA_FIXATIONS = "fixation__by_area__series"
AREA_PATHS = "scanpath__by_area__series"


def embeddings_column(encoder: int) -> str:
    """The name of the series that holds a code encoder's word vectors.

    Its cells have a row per word of the trial's code. Trials on the same code share one array.
    """
    return f"code__encoder_{encoder}__series"


def reads_code(names: Iterable[str]) -> bool:
    return embeddings_column(0) in names


def stretched(series: NDArray[Any], length: int) -> NDArray[Any]:
    """The same course over another number of steps. Explanations mix the series of different trials."""
    return series if len(series) == length else series[np.arange(length) * len(series) // length]


def stacked(cells: Cells) -> tuple[Floats, Ints]:
    """Every trial's steps as rows of one matrix, and each row's trial."""
    parts = [np.hstack([stretched(series, len(row[0])) for series in row]) for row in cells]
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def as_cells(arrays: Sequence[NDArray[Any]]) -> Cells:
    """A column of these arrays. NumPy would otherwise join those of equal shape into one."""
    return np.fromiter(arrays, dtype=object, count=len(arrays))


# By their full names, such as "pupil.window_start_ms". Those that are absent stay as the study has them.
FeatureChoice = dict[str, Any]


@dataclass(frozen=True)
class FeatureSpace:
    """What may be tried for one group. `settings` makes a choice from a value of each range."""

    ranges: Mapping[str, range]
    openings: Sequence[Mapping[str, Any]] = ()
    settings: Callable[[FeatureChoice], FeatureChoice] = dict


class Remeasuring(ABC):
    """It never sees a label, and a row's values depend on its own trials alone. So it may hold all rows."""

    spaces: Mapping[str, FeatureSpace]

    @abstractmethod
    def columns(self, group: str) -> list[str]:
        """The features that this group's settings may change."""

    @abstractmethod
    def among(self, readers: Collection[str]) -> "Remeasuring":
        """The same for rows of whole participants, with what is usual on a task taken from these alone."""

    @abstractmethod
    def features(self, choice: FeatureChoice) -> pd.DataFrame:
        """Those that the choice may change, for all labelled rows."""


HISTORY_GROUP = "history"

# Text columns that name a row's code or reader. Models turn them into how those were labelled before.
HISTORY_COLUMNS = {unit: f"{HISTORY_GROUP}__{unit}" for unit in (PLACE, NAME, TASK, FAMILY, READER)}

PLACE_COLUMN, READER_COLUMN = HISTORY_COLUMNS[PLACE], HISTORY_COLUMNS[READER]

TIME_GROUP, CODE_GROUP, CODE_VECTORS_GROUP = "time", "code", "code vectors"

NO_GAZE_GROUPS = (CODE_GROUP, HISTORY_GROUP)


@dataclass(frozen=True)
class Dataset:
    """The labelled rows that a model is fitted and scored on.

    `keys` has participant, task, optionally family, and the level's key. `features` holds floats or text, and
    arrays in its `series`. `groups` gives each feature's group; one that only a baseline reads has none.
    `relative` are the features derived within trials, `dwell` those that tell reading time alone, `counts`
    those that count fixations or lines, and `about_code` those that tell of the code alone. No claim about
    gaze may rest on those in `not_gaze`. Binary labels are 0 and 1. A table that `is_plain` has
    no trials and no gaze.

    `origins` has the measure's own group for each feature that is shown under `time`. Models go by that, and
    so does the ICPC paper. Only baselines see the `covariates`. Where a row is a whole
    participant, `pooling` gives the features as they are when some participants alone set the tasks' norms.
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
    counts: tuple[str, ...] = ()
    not_gaze: tuple[str, ...] = ()
    remeasuring: Remeasuring | None = None
    origins: Mapping[str, str] = field(default_factory=dict)
    covariates: pd.DataFrame | None = None
    pooling: Callable[[Collection[str]], pd.DataFrame] | None = None
    is_plain: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def group_names(self) -> list[str]:
        return list(dict.fromkeys(self.groups[column] for column in self.features if column in self.groups))

    @property
    def paper_groups(self) -> dict[str, str]:
        """Each feature's group as the ICPC paper has it, which leaves the totals with their measures."""
        return {**self.groups, **self.origins}

    @property
    def stratified_keys(self) -> pd.DataFrame:
        return stratified(self.keys, np.column_stack([part.labels for part in self.parts().values()]))

    @property
    def table_columns(self) -> tuple[str, ...]:
        """The features that are plain numbers or text."""
        others = {*self.series, *HISTORY_COLUMNS.values()}
        return tuple(name for name in self.features.columns.tolist() if name not in others)

    @property
    def history_columns(self) -> tuple[str, ...]:
        return tuple(name for name in HISTORY_COLUMNS.values() if name in self.features)

    @property
    def time_columns(self) -> list[str]:
        """The features that tell how long and how much was read."""
        return [name for name in (*self.dwell, *self.counts) if name in self.features]

    @property
    def code_columns(self) -> list[str]:
        about_code = {*self.columns_in([CODE_GROUP]), *self.about_code}
        return [name for name in self.table_columns if name in about_code]

    @property
    def context_columns(self) -> list[str]:
        return list(
            dict.fromkeys([*self.time_columns, *self.code_columns, *self.columns_in([CODE_VECTORS_GROUP])])
        )

    @property
    def code_series(self) -> list[str]:
        return [name for name in self.columns_in([CODE_GROUP]) if name in self.series and name != FIXATED]

    def code_vectors(self) -> pd.DataFrame:
        """The words' mean vectors, for baselines. A model that reads the code can learn which is hard."""
        index = self.features.index
        means = [
            pd.DataFrame([words.mean(axis=0) for words in self.features[name]], index).add_prefix(name)
            for name in self.code_series
        ]
        return pd.concat([pd.DataFrame(index=index), *means], axis=1)

    def columns_in(self, groups: Iterable[str]) -> list[str]:
        wanted = set(groups)
        return [column for column in self.features if self.groups.get(column) in wanted]

    def parts(self) -> dict[str | None, Self]:
        """The same rows once for each model that the target needs, by the class that it stands for."""
        parts = self.kind.parts(self.labels)
        return {name: replace(self, kind=kind, labels=labels) for name, (kind, labels) in parts.items()}

    def take(self, rows: Ints) -> Self:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(
            self, keys=self.keys.iloc[rows], features=self.features.iloc[rows], labels=self.labels[rows]
        )

    def normed_on(self, rows: Ints) -> Self:
        """All rows, with nothing in their features that was learned from other rows than these."""
        if self.pooling is None:
            return self
        readers = set(self.keys[READER].iloc[rows])
        again = self.remeasuring and self.remeasuring.among(readers)
        return replace(self.with_values(self.pooling(readers)), remeasuring=again)

    def remeasured(self, choice: FeatureChoice) -> Self:
        return self.with_values(self.remeasuring.features(choice)) if choice and self.remeasuring else self

    def with_values(self, table: pd.DataFrame) -> Self:
        """Some features take their values from a table with the index of the whole study's."""
        own = table.filter(self.features.columns)
        if own.empty:
            return self
        features = self.features.drop(columns=own.columns).join(own)
        return replace(self, features=features[self.features.columns].copy())

    def select(self, columns: Iterable[str]) -> Self:
        return replace(self, features=self.features[list(dict.fromkeys(columns))])
