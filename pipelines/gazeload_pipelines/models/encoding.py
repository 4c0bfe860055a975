"""From feature columns to a matrix of numbers, by rules that are learned from the training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import PLACE_COLUMN, Dataset
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.models.history import History

_MOST_CATEGORIES = 30
# Trees work in 32-bit floats.
_LARGEST = 1e30


@dataclass(frozen=True)
class Encoder:
    """The matrix holds any `series` as they are, the filled numbers, a flag per `flagged` column, a flag per
    category, then history."""

    fills: dict[str, float]
    flagged: list[str]
    categories: dict[str, list[str]]
    history: History | None
    series: Sequence[str] = ()

    @classmethod
    def for_family(cls, data: Dataset, family: Family) -> "Encoder":
        plain = [name for name in data.features if name not in data.series]
        read = data.select(name for name in plain if family.tabular or name == PLACE_COLUMN)
        series = [name for name in family.series if name in data.features]
        return replace(cls.fit(read, family.published), series=series)

    @classmethod
    def fit(cls, data: Dataset, published: bool) -> "Encoder":
        """`published` is the paper's way: no features relative to the trial, and missing values become 0.

        Otherwise constant and repeated columns go, and a missing value becomes the median and sets a flag.
        """
        numbers = data.features.select_dtypes("number")
        text = [name for name in data.features if name not in numbers and name != PLACE_COLUMN]
        categories = {name: _common_values(data.features[name]) for name in text}
        history = History.fit(data) if PLACE_COLUMN in data.features else None
        if published:
            return cls({name: 0.0 for name in numbers if name not in data.relative}, [], categories, history)
        values = numbers.to_numpy(dtype=float)
        missing = np.isnan(values)
        medians = pd.DataFrame(values).median().fillna(0).to_numpy()
        kept = _informative(np.where(missing, medians, values))
        fills = {numbers.columns[index]: float(medians[index]) for index in kept}
        return cls(fills, list(numbers.columns[_informative(missing)]), categories, history)

    @property
    def sources(self) -> list[str]:
        """For each column of the matrix, the feature that it comes from."""
        categorical = [name for name, values in self.categories.items() for _ in values]
        history = [PLACE_COLUMN] if self.history else []
        return [*self.series, *self.fills, *self.flagged, *categorical, *history]

    def transform(self, features: pd.DataFrame) -> Floats:
        # By position, as pandas takes milliseconds to look up hundreds of names.
        position = {name: at for at, name in enumerate(features.columns.tolist())}
        read = features.take([position[name] for name in (*self.fills, *self.flagged)], axis=1)
        values, flagged = np.hsplit(read.to_numpy(dtype=float), [len(self.fills)])
        parts = [
            np.where(np.isnan(values), list(self.fills.values()), values).clip(-_LARGEST, _LARGEST),
            np.isnan(flagged),
        ]
        for name, known in self.categories.items():
            parts.append(features[name].to_numpy(dtype=object)[:, None] == np.array(known, dtype=object))
        if self.history:
            parts.append(self.history.of(features)[:, None])
        # Rounding in the learners depends on the layout, which must not depend on how the table was made.
        numbers = np.ascontiguousarray(np.hstack(parts, dtype=float))
        return np.hstack([features[list(self.series)].to_numpy(), numbers]) if self.series else numbers

    def split(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The learners' columns, and history. History bypasses the learners, which would overfit it."""
        if not self.history:
            return matrix, np.zeros(len(matrix))
        return matrix[:, :-1], matrix[:, -1].astype(float)


def _common_values(column: pd.Series) -> list[str]:
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return list(counts.index[(counts > 1) & (counts < len(column))][:_MOST_CATEGORIES])


def _informative(matrix: np.ndarray) -> list[int]:
    """The positions of the columns that vary, less those that repeat an earlier one."""
    first: dict[bytes, int] = {}
    for index in np.flatnonzero((matrix != matrix[:1]).any(axis=0)).tolist():
        first.setdefault(matrix[:, index].tobytes(), index)
    return list(first.values())
