"""SHAP values: each feature's part in the score that a model reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import sparse

from gazeload_base.arrays import Floats, ratio
from gazeload_pipelines.explain.attribution import attribute_scores, differences, rescale, tried_columns
from gazeload_pipelines.models.averaging import AveragingEnsemble, CalibratedModel

if TYPE_CHECKING:
    import shap

SHAP_PREFIX, BASE = "shap__", "base"
_MOST_ROWS, _MOST_VALUES, _MOST_TRIED_COLUMNS = 5000, 3_000_000, 100_000
_VALUES_AT_ONCE = 400_000
_ROUNDING = 1e-3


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


def most_explained_rows(ensemble: AveragingEnsemble, width: int) -> int:
    """Tell how many rows of a study to explain, so that this takes neither minutes nor gigabytes."""
    by_memory = _MOST_VALUES // (width * len(ensemble.by_class))
    by_time = _MOST_TRIED_COLUMNS // max(1, sum(map(tried_columns, ensemble.models)))
    return max(1, min(_MOST_ROWS, by_memory, by_time))


def shap_values(
    ensemble: AveragingEnsemble, rows: pd.DataFrame, background: pd.DataFrame, classes: Sequence[str] = ()
) -> ShapValues:
    """Split each row's score, less the background's mean score, among the features."""
    scores = ensemble.score(rows).reshape(len(rows), -1)
    base = ensemble.score(background).reshape(len(background), -1).mean(axis=0)
    rows_at_once = max(1, _VALUES_AT_ONCE // rows.shape[1] // scores.shape[1])
    chunks = [rows.iloc[first : first + rows_at_once] for first in range(0, len(rows), rows_at_once)]
    values = np.concatenate([_mean_attribution(ensemble, chunk, background) for chunk in chunks])
    # Trees work in 32-bit floats. What their rounding leaves over goes to the features by their size.
    sizes = np.abs(values)
    totals = sizes.sum(axis=1)
    remainders = (scores - base - values.sum(axis=1)).clip(-_ROUNDING * totals, _ROUNDING * totals)
    values += sizes * ratio(remainders, totals, 0)[:, None]
    return ShapValues(rows, values, np.broadcast_to(base, scores.shape), classes)


def _mean_attribution(ensemble: AveragingEnsemble, rows: pd.DataFrame, background: pd.DataFrame) -> Floats:
    """Average the attributions over the background. The result has the shape (rows, features, outputs)."""
    by_class = [_attribute_average(models, rows, background) for models in ensemble.by_class]
    attribution, scores, reference_scores = (
        np.stack(arrays, axis=-1) for arrays in zip(*by_class, strict=True)
    )
    if len(by_class) == 1:
        return attribution.mean(axis=0)
    # A class's log-odds are the logarithm of its own score, less that of the sum of the others'.
    scores, reference_scores = scores.clip(1e-9), reference_scores.clip(1e-9)
    values = []
    for is_own in np.eye(len(by_class), dtype=bool):
        own, others = (
            rescale(attribution @ side, differences(np.log(scores @ side), np.log(reference_scores @ side)))
            for side in (is_own, ~is_own)
        )
        shares = scores @ is_own / scores.sum(axis=1)
        reference_shares = reference_scores @ is_own / reference_scores.sum(axis=1)
        values.append(rescale(own - others, differences(shares, reference_shares)).mean(axis=0))
    return np.stack(values, axis=-1)


def _attribute_average(
    models: Sequence[CalibratedModel], rows: pd.DataFrame, background: pd.DataFrame
) -> tuple[Floats, Floats, Floats]:
    """Average the models' attributions, their scores of the rows, and those of the background."""
    attribution = np.zeros((len(background), *rows.shape))
    scores = np.zeros(len(rows))
    reference_scores = np.zeros(len(background))
    total_weight = sum(model.weight for model in models)
    for model in models:
        weight = model.weight / total_weight
        encoded, references = model.encode(rows), model.encode(background)
        by_column = attribute_scores(model, encoded, references).reshape(len(background) * len(rows), -1)
        to_features = sparse.eye_array(rows.shape[1], format="csr")[rows.columns.get_indexer(model.sources)]
        attribution += weight * (by_column @ to_features).reshape(attribution.shape)
        scores += weight * model.score(encoded)
        reference_scores += weight * model.score(references)
    return attribution, scores, reference_scores
