"""The labelled rows that a model is fitted and scored on, and the names of their special columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazeload_base.arrays import Cells, Floats, Ints
from gazeload_pipelines.data.identities import FAMILY, NAME, PLACE, READER, TASK
from gazeload_pipelines.data.schemes import with_labels_to_balance
from gazeload_pipelines.targets.target_kind import TargetKind

# Feature settings by their full names, such as "pupil.window_start_ms". Others stay as the study has them.
FeatureChoice = dict[str, Any]
TIME_GROUP = "time"
CODE_GROUP = "code"
CODE_VECTORS_GROUP = "code vectors"
HISTORY_GROUP = "history"
NO_GAZE_GROUPS = (CODE_GROUP, HISTORY_GROUP)
# Text columns that name a row's code or reader. Models turn them into how those were labelled before.
HISTORY_COLUMNS = {unit: f"{HISTORY_GROUP}__{unit}" for unit in (PLACE, NAME, TASK, FAMILY, READER)}
PLACE_COLUMN = HISTORY_COLUMNS[PLACE]
READER_COLUMN = HISTORY_COLUMNS[READER]
# The series that the network reads. The fixated word comes twice, so that an explanation can take away
# what it says while its position stays, and the reverse.
FIXATED_WORD = "code__fixated_word__series"
POSITION = "position__word__series"
DURATION = "duration__ms__series"
LENGTH = "length__fixations__series"
# The series that the reference methods read.
WINDOW_FIXATIONS = "fixation__by_window__series"
WINDOW_SACCADES = "saccade__by_window__series"
WINDOW_PUPIL = "pupil__by_window__series"
WORD_DURATIONS = "fixation__by_word__series"
AREA_FIXATIONS = "fixation__by_area__series"
AREA_PATHS = "scanpath__by_area__series"


@dataclass(frozen=True)
class Dataset:
    """The labelled rows that a model is fitted and scored on.

    Attributes:
        keys: Each row's participant, task, optionally family, and the level's key.
        features: Numbers or text, and arrays in the columns that are `series`.
        labels: One for each row. Those of a binary target are 0 and 1.
        kind: The kind of target.
        groups: Each feature's group. A feature that only a baseline reads has none.
        relative: The features that are derived within trials.
        dwell: The features that tell reading time alone.
        series: The features whose cells are arrays.
        about_code: The features that tell of the code alone.
        counts: The features that count fixations or lines.
        not_gaze: The features on which no claim about gaze may rest.
        remeasuring: Measures the features again with other settings, if those are tuned.
        origins: The measure's own group, for each feature that is shown under "time". Models go by that
            group, and so does the ICPC paper.
        covariates: Columns that only baselines see.
        pooling: Where a row is a whole participant, it gives the features as they are when the given
            participants alone set the tasks' norms.
        is_plain: Whether the table has no trials and no gaze.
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
    remeasuring: "Remeasuring | None" = None
    origins: Mapping[str, str] = field(default_factory=dict)
    covariates: pd.DataFrame | None = None
    pooling: Callable[[Collection[str]], pd.DataFrame] | None = None
    is_plain: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> Self:
        """Keep the rows at these positions."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(
            self, keys=self.keys.iloc[rows], features=self.features.iloc[rows], labels=self.labels[rows]
        )

    def select(self, columns: Iterable[str]) -> Self:
        """Keep these features, each of them once."""
        return replace(self, features=self.features[list(dict.fromkeys(columns))])

    def parts(self) -> dict[str | None, Self]:
        """Split a nominal target into a binary one for each class. Any other is one part, named None."""
        parts = self.kind.parts(self.labels)
        return {name: replace(self, kind=kind, labels=labels) for name, (kind, labels) in parts.items()}

    def normed_on(self, rows: Ints) -> Self:
        """Measure all rows again, with the tasks' norms taken from the participants of `rows` alone.

        Only rows of whole participants depend on such norms.
        """
        if self.pooling is None:
            return self
        readers = set(self.keys[READER].iloc[rows])
        remeasuring = self.remeasuring.among(readers) if self.remeasuring else None
        return replace(self.with_values(self.pooling(readers)), remeasuring=remeasuring)

    def remeasured(self, choice: FeatureChoice) -> Self:
        """Measure the features again with these settings."""
        if not choice or self.remeasuring is None:
            return self
        return self.with_values(self.remeasuring.features(choice))

    def with_values(self, table: pd.DataFrame) -> Self:
        """Replace the features that `table` has too. Its index is that of the whole study's rows."""
        new_values = table.filter(self.features.columns)
        if new_values.empty:
            return self
        features = self.features.drop(columns=new_values.columns).join(new_values)
        return replace(self, features=features[self.features.columns].copy())

    @property
    def stratified_keys(self) -> pd.DataFrame:
        """The keys, as `groups` for which a scheme makes folds with like labels."""
        labels = np.column_stack([part.labels for part in self.parts().values()])
        return with_labels_to_balance(self.keys, labels)

    @property
    def group_names(self) -> list[str]:
        """The feature groups, in the order of their first features."""
        groups = [self.groups[column] for column in self.features if column in self.groups]
        return list(dict.fromkeys(groups))

    @property
    def paper_groups(self) -> dict[str, str]:
        """Each feature's group as the ICPC paper has it, which leaves the totals with their measures."""
        return {**self.groups, **self.origins}

    def columns_in(self, groups: Iterable[str]) -> list[str]:
        """List the features of these groups."""
        wanted = set(groups)
        return [column for column in self.features if self.groups.get(column) in wanted]

    @property
    def table_columns(self) -> tuple[str, ...]:
        """The features that are plain numbers or text."""
        others = {*self.series, *HISTORY_COLUMNS.values()}
        return tuple(name for name in self.features.columns.tolist() if name not in others)

    @property
    def history_columns(self) -> tuple[str, ...]:
        """The features that name a row's code or reader."""
        return tuple(name for name in HISTORY_COLUMNS.values() if name in self.features)

    @property
    def time_columns(self) -> list[str]:
        """The features that tell how long and how much was read."""
        return [name for name in (*self.dwell, *self.counts) if name in self.features]

    @property
    def code_columns(self) -> list[str]:
        """The plain features that tell of the code alone."""
        about_code = {*self.columns_in([CODE_GROUP]), *self.about_code}
        return [name for name in self.table_columns if name in about_code]

    @property
    def context_columns(self) -> list[str]:
        """The features of reading time and of the code, to which gaze has to add."""
        columns = self.time_columns + self.code_columns + self.columns_in([CODE_VECTORS_GROUP])
        return list(dict.fromkeys(columns))

    @property
    def code_series(self) -> list[str]:
        """The series of the code's word vectors, which do not depend on where the reader looked."""
        return [
            name for name in self.columns_in([CODE_GROUP]) if name in self.series and name != FIXATED_WORD
        ]

    def code_vectors(self) -> pd.DataFrame:
        """Average each row's word vectors, so that a baseline too can learn which code is hard."""
        index = self.features.index
        tables = [pd.DataFrame(index=index)]
        for name in self.code_series:
            means = [words.mean(axis=0) for words in self.features[name]]
            tables.append(pd.DataFrame(means, index).add_prefix(name))
        return pd.concat(tables, axis=1)


@dataclass(frozen=True)
class FeatureSpace:
    """The settings that a search may try for one feature group.

    Attributes:
        ranges: The values of each searched parameter.
        fixed_trials: The parameters of the trials that come before any are sampled.
        settings: Turns a value of each parameter into feature settings.
    """

    ranges: Mapping[str, range]
    fixed_trials: Sequence[Mapping[str, Any]] = ()
    settings: Callable[[FeatureChoice], FeatureChoice] = dict


class Remeasuring(ABC):
    """Measures a study's features again with other settings.

    It may hold the test rows too, as it never sees a label, and a row's values depend on its own trials.
    """

    # What may be tried for each feature group.
    spaces: Mapping[str, FeatureSpace]

    @abstractmethod
    def columns(self, group: str) -> list[str]:
        """List the features that this group's settings may change."""

    @abstractmethod
    def among(self, readers: Collection[str]) -> "Remeasuring":
        """Make a copy for rows of whole participants, which takes the tasks' norms from these readers."""

    @abstractmethod
    def features(self, choice: FeatureChoice) -> pd.DataFrame:
        """Measure the features that these settings may change, for all labelled rows."""


def embeddings_column(encoder: int) -> str:
    """Name the series that holds a code encoder's word vectors.

    Its cells have a row per word of the trial's code. Trials on the same code share one array.
    """
    return f"code__encoder_{encoder}__series"


def reads_code(names: Iterable[str]) -> bool:
    """Tell whether the word vectors of the code are among these series."""
    return embeddings_column(0) in names


def resample_series(series: NDArray[Any], length: int) -> NDArray[Any]:
    """Resample a series to this many steps, by repeating or skipping some."""
    if len(series) == length:
        return series
    steps = np.arange(length) * len(series) // length
    return series[steps]


def stack_series(cells: Cells) -> tuple[Floats, Ints]:
    """Stack the series of all trials into one matrix, with a trial's series side by side.

    Returns:
        The matrix, of the shape (steps of all trials, values), and the trial of each of its rows.
    """
    matrices = []
    for row in cells:
        # Explanations mix the series of different trials, so their lengths may differ.
        length = len(row[0])
        matrices.append(np.hstack([resample_series(series, length) for series in row]))
    lengths = [len(matrix) for matrix in matrices]
    return np.vstack(matrices), np.repeat(np.arange(len(matrices)), lengths)
