"""SHAP values: each feature's part in the score that a model reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import sparse

from gazeload_base.arrays import Floats, ratio
from gazeload_pipelines.models.credit import gaps, stretched
from gazeload_pipelines.models.predictor import Component, Predictor

if TYPE_CHECKING:
    import shap

SHAP_PREFIX, BASE = "shap__", "base"
_MOST_ROWS, _MOST_VALUES, _MOST_TRIED_COLUMNS = 5000, 3_000_000, 100_000
_VALUES_AT_ONCE = 400_000


@dataclass(frozen=True, eq=False)
class ShapValues:
    """The SHAP values of some rows, whose positions among all scored rows are the index of `features`.

    `values` go by row, feature and output, and `base` by row and output. The outputs are the `classes`, or
    else the one score.
    """

    features: pd.DataFrame
    values: Floats
    base: Floats
    classes: Sequence[str] = ()

    @classmethod
    def from_table(cls, table: pd.DataFrame, features: pd.DataFrame, classes: Sequence[str]) -> Self:
        """The inverse of `table`."""
        shape = len(features), -1
        values = table[SHAP_PREFIX + features.columns].to_numpy().reshape(*shape, features.shape[1])
        return cls(features, values.transpose(0, 2, 1), table[BASE].to_numpy().reshape(shape), classes)

    def table(self) -> pd.DataFrame:
        """A row for each explained row and output, with `base` and a column for each feature."""
        values = self.values.transpose(0, 2, 1).reshape(self.base.size, -1)
        index = self.features.index.repeat(self.base.shape[1])
        table = pd.DataFrame(values, index, SHAP_PREFIX + self.features.columns)
        table.insert(0, BASE, self.base.ravel())
        return table

    def reported(self) -> "ShapValues":
        """Those of the one score that a row reports, which with classes is that of the predicted class."""
        rows, best = np.arange(len(self.base)), (self.base + self.values.sum(axis=1)).argmax(axis=1)
        return ShapValues(self.features, self.values[rows, :, best, None], self.base[rows, best, None])

    def numbers(self) -> pd.DataFrame:
        """The features' values, which are missing for those that are text."""
        return self.features.select_dtypes("number").reindex(columns=self.features.columns)

    def explanation(self) -> "shap.Explanation":
        # It takes seconds to load.
        import shap

        outputs = slice(None) if self.classes else 0
        numbers = self.numbers()
        is_numeric = self.features.dtypes.equals(numbers.dtypes)
        return shap.Explanation(
            self.values[..., outputs],
            self.base[:, outputs],
            numbers.to_numpy(dtype=float),
            display_data=None if is_numeric else self.features.to_numpy(dtype=object),
            feature_names=list(self.features),
            output_names=list(self.classes) or None,
        )


def most_explained_rows(predictor: Predictor, width: int) -> int:
    """How many rows of a study to explain, so that this takes neither minutes nor gigabytes."""
    tried = sum(part.learner.tried_columns(len(part.selected)) for part in predictor.components)
    outputs = len({part.of_class for part in predictor.components})
    return max(1, min(_MOST_ROWS, _MOST_VALUES // (width * outputs), _MOST_TRIED_COLUMNS // max(1, tried)))


def shap_values(
    predictor: Predictor, rows: pd.DataFrame, background: pd.DataFrame, classes: Sequence[str] = ()
) -> ShapValues:
    """Split each row's score, less the background's mean score, among the features."""
    scores, theirs = (predictor.score(one).reshape(len(one), -1) for one in (rows, background))
    step = max(1, _VALUES_AT_ONCE // rows.shape[1] // scores.shape[1])
    parts = [
        _mean_credit(predictor, rows.iloc[first : first + step], background)
        for first in range(0, len(rows), step)
    ]
    values, base = np.concatenate(parts), np.broadcast_to(theirs.mean(axis=0), scores.shape)
    # Trees work in 32-bit floats. What their rounding leaves over goes to the features by their size.
    sizes, left = np.abs(values), scores - base - values.sum(axis=1)
    values += left[:, None] * ratio(sizes, sizes.sum(axis=1, keepdims=True), 0)
    return ShapValues(rows, values, base, classes)


def _mean_credit(predictor: Predictor, rows: pd.DataFrame, background: pd.DataFrame) -> Floats:
    by_class: dict[int | None, list[Component]] = {}
    for part in predictor.components:
        by_class.setdefault(part.of_class, []).append(part)
    each = [_averaged(parts, rows, background) for parts in by_class.values()]
    credit, own, theirs = (np.stack(one, axis=-1) for one in zip(*each, strict=True))
    if None in by_class:
        return credit.mean(axis=0)
    # A class's log-odds are the logarithm of its own score, less that of the sum of the others'.
    own, theirs, values = own.clip(1e-9), theirs.clip(1e-9), []
    for is_own in np.eye(len(by_class), dtype=bool):
        ahead, behind = (
            stretched(credit @ side, gaps(np.log(own @ side), np.log(theirs @ side)))
            for side in (is_own, ~is_own)
        )
        shares = gaps(own @ is_own / own.sum(axis=1), theirs @ is_own / theirs.sum(axis=1))
        values.append(stretched(ahead - behind, shares).mean(axis=0))
    return np.stack(values, axis=-1)


def _averaged(
    parts: Sequence[Component], rows: pd.DataFrame, background: pd.DataFrame
) -> tuple[Floats, Floats, Floats]:
    """The parts' weighted mean of the features' credit, of the rows' scores, and of the background's."""
    credit, own, theirs = (
        np.zeros((len(background), *rows.shape)),
        np.zeros(len(rows)),
        np.zeros(len(background)),
    )
    for part in parts:
        weight = part.weight / sum(one.weight for one in parts)
        encoded, references = part.encoded(rows), part.encoded(background)
        feature_of = sparse.eye_array(rows.shape[1], format="csr")[rows.columns.get_indexer(part.sources)]
        by_column = part.credit(encoded, references).reshape(len(background) * len(rows), len(part.sources))
        credit += weight * (by_column @ feature_of).reshape(credit.shape)
        own, theirs = own + weight * part.score(encoded), theirs + weight * part.score(references)
    return credit, own, theirs
