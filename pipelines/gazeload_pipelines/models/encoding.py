"""From feature columns to a matrix of numbers, by rules that are learned from the training rows alone."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from gazeload_pipelines.data.series import Cells

_MOST_CATEGORIES = 30
# Trees work in 32-bit floats.
_LARGEST = 1e30


# On the ICPC table, a ColumnTransformer with a SimpleImputer takes twice as long to fit, and ten times as
# long to transform one trial.
class TableEncoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Encodes the `columns` of a DataFrame, and passes its `series` on as they are, in front of them.

    Constant and repeated columns are dropped. A missing number becomes the median and sets a flag, and text
    becomes a flag for each of its commonest values.
    """

    def __init__(self, columns: Sequence[str] = (), series: Sequence[str] = ()) -> None:
        self.columns = columns
        self.series = series

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        table = X[list(self.columns)]
        numbers = table.select_dtypes("number")
        self.fills_, self.flagged_ = self._fills_and_flags(numbers)
        self.categories_ = {name: _common_values(table[name]) for name in self.columns if name not in numbers}
        return self

    def _fills_and_flags(self, numbers: pd.DataFrame) -> tuple[dict[str, float], list[str]]:
        values = numbers.to_numpy(dtype=float)
        missing = np.isnan(values)
        medians = _medians(values, missing)
        kept = _informative(np.where(missing, medians, values))
        fills = {numbers.columns[index]: float(medians[index]) for index in kept}
        return fills, list(numbers.columns[_informative(missing)])

    def transform(self, X: pd.DataFrame) -> Cells:
        # By position, as pandas takes milliseconds to look up hundreds of names.
        position = {name: at for at, name in enumerate(X.columns.tolist())}
        values, flagged = (
            X.take([position[name] for name in names], axis=1).to_numpy(dtype=float)
            for names in (self.fills_, self.flagged_)
        )
        flags = [np.isnan(flagged)]
        for name, known in self.categories_.items():
            flags.append(X[name].to_numpy(dtype=object)[:, None] == np.array(known, dtype=object))
        # Rounding in the learners depends on the layout, which must not depend on how the table was made.
        numbers = np.asfortranarray(np.hstack([values, *flags], dtype=float))
        own = numbers[:, : len(self.fills_)]
        np.copyto(own, list(self.fills_.values()), where=np.isnan(own))
        own.clip(-_LARGEST, _LARGEST, out=own)
        return np.hstack([X[list(self.series)].to_numpy(), numbers]) if self.series else numbers

    @property
    def sources(self) -> list[str]:
        """For each column of the matrix, the feature that it comes from."""
        categorical = [name for name, values in self.categories_.items() for _ in values]
        return [*self.series, *self.fills_, *self.flagged_, *categorical]

    def get_feature_names_out(self, input_features: Any = None) -> Cells:
        flags = [f"{name} is missing" for name in self.flagged_]
        flags += [f"{name} is {value}" for name, values in self.categories_.items() for value in values]
        return np.array([*self.series, *self.fills_, *flags], dtype=object)

    def save(self) -> dict[str, Any]:
        learned = {"fills": self.fills_, "flagged": self.flagged_, "categories": self.categories_}
        return learned | {"series": list(self.series)}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        columns = dict.fromkeys([*stored["fills"], *stored["flagged"], *stored["categories"]])
        encoder = cls(tuple(columns), tuple(stored["series"]))
        encoder.fills_, encoder.flagged_ = stored["fills"], stored["flagged"]
        encoder.categories_ = stored["categories"]
        return encoder


class ZeroFillingEncoder(TableEncoder, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keeps every column of numbers, and a missing value becomes 0."""

    def _fills_and_flags(self, numbers: pd.DataFrame) -> tuple[dict[str, float], list[str]]:
        return dict.fromkeys(numbers, 0.0), []


def _common_values(column: pd.Series) -> list[str]:
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return list(counts.index[(counts > 1) & (counts < len(column))][:_MOST_CATEGORIES])


def _medians(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Those of the known values, or 0. pandas and NumPy go column by column, and take five times as long."""
    known = len(values) - missing.sum(axis=0)
    middle = np.take_along_axis(np.sort(values, axis=0), np.array([(known - 1) // 2, known // 2]), axis=0)
    return np.where(known > 0, middle.mean(axis=0), 0)


def _informative(matrix: np.ndarray) -> list[int]:
    """The positions of the columns that vary, less those that repeat an earlier one."""
    first: dict[bytes, int] = {}
    for index in np.flatnonzero((matrix != matrix[:1]).any(axis=0)).tolist():
        first.setdefault(matrix[:, index].tobytes(), index)
    return list(first.values())
