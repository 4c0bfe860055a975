"""SHAP values: each feature's part in the score that a model reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from gazeload_base.arrays import Bools, Floats, ratio
from gazeload_pipelines.explain.attribution import (
    attribute_scores,
    count_permuted_columns,
    differences,
    rescale,
)
from gazeload_pipelines.models.averaging import AveragingEnsemble, CalibratedModel

if TYPE_CHECKING:
    import shap

SHAP_PREFIX = "shap__"
BASE = "base"
# Limits for a whole study. The last two count values, and rows times columns that are tried one by one.
_MOST_ROWS = 5000
_MOST_VALUES = 3_000_000
_MOST_PERMUTED_CELLS = 100_000
_VALUES_AT_ONCE = 400_000
# A remainder beyond this share of a row's absolute values is not rounding.
_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class ShapValues:
    """The SHAP values of some rows. Their outputs are the `classes`, or else the one score.

    Attributes:
        features: The rows. The index has their positions among all scored rows.
        values: Of shape (rows, features, outputs).
        base: The background's mean score, of shape (rows, outputs).
    """

    features: pd.DataFrame
    values: Floats
    base: Floats
    classes: Sequence[str] = ()

    @classmethod
    def from_table(cls, table: pd.DataFrame, features: pd.DataFrame, classes: Sequence[str]) -> Self:
        """Read what the method `table` has made."""
        rows, width = features.shape
        values = table[SHAP_PREFIX + features.columns].to_numpy().reshape(rows, -1, width)
        base = table[BASE].to_numpy().reshape(rows, -1)
        return cls(features, values.transpose(0, 2, 1), base, classes)

    def table(self) -> pd.DataFrame:
        """Make a row for each explained row and output, with `base` and a column for each feature."""
        rows, outputs = self.base.shape
        values = self.values.transpose(0, 2, 1).reshape(rows * outputs, -1)
        index = self.features.index.repeat(outputs)
        table = pd.DataFrame(values, index, SHAP_PREFIX + self.features.columns)
        table.insert(0, BASE, self.base.ravel())
        return table

    def reported(self) -> "ShapValues":
        """Keep the one output that each row reports, which is the score of its predicted class."""
        rows = np.arange(len(self.base))
        scores = self.base + self.values.sum(axis=1)
        predicted = scores.argmax(axis=1)
        values = self.values[rows, :, predicted, None]
        return ShapValues(self.features, values, self.base[rows, predicted, None])

    def numbers(self) -> pd.DataFrame:
        """Give the features' values, with NaN in the columns of text."""
        return self.features.select_dtypes("number").reindex(columns=self.features.columns)

    def explanation(self) -> "shap.Explanation":
        """Convert them to the object that shap's plots take."""
        # It takes seconds to load.
        import shap

        outputs = slice(None) if self.classes else 0
        numbers = self.numbers()
        has_text = not self.features.dtypes.equals(numbers.dtypes)
        return shap.Explanation(
            self.values[..., outputs],
            self.base[:, outputs],
            numbers.to_numpy(dtype=float),
            display_data=self.features.to_numpy(dtype=object) if has_text else None,
            feature_names=list(self.features),
            output_names=list(self.classes) or None,
        )


def shap_values(
    ensemble: AveragingEnsemble, rows: pd.DataFrame, background: pd.DataFrame, classes: Sequence[str] = ()
) -> ShapValues:
    """Split each row's score, less the background's mean score, among the features."""
    scores = ensemble.score(rows).reshape(len(rows), -1)
    background_scores = ensemble.score(background).reshape(len(background), -1)
    base = background_scores.mean(axis=0)

    rows_at_once = max(1, _VALUES_AT_ONCE // rows.shape[1] // scores.shape[1])
    chunks = gen_batches(len(rows), rows_at_once)
    values = np.concatenate([_mean_attribution(ensemble, rows.iloc[chunk], background) for chunk in chunks])
    _spread_rounding(values, totals=scores - base)
    return ShapValues(rows, values, np.broadcast_to(base, scores.shape), classes)


def most_explained_rows(ensemble: AveragingEnsemble, width: int) -> int:
    """Tell how many rows of a study to explain, so that this takes neither minutes nor gigabytes."""
    by_memory = _MOST_VALUES // (width * len(ensemble.by_class))
    permuted_columns = sum(count_permuted_columns(model) for model in ensemble.models)
    by_time = _MOST_PERMUTED_CELLS // max(1, permuted_columns)
    return max(1, min(_MOST_ROWS, by_memory, by_time))


def _spread_rounding(values: Floats, totals: Floats) -> None:
    """Share out what the values lack of their `totals` by their size, in place. Trees round to 32 bits."""
    sizes = np.abs(values)
    total_sizes = sizes.sum(axis=1)
    limits = _ROUNDING * total_sizes
    remainders = (totals - values.sum(axis=1)).clip(-limits, limits)
    values += sizes * ratio(remainders, total_sizes, 0)[:, None]


def _mean_attribution(ensemble: AveragingEnsemble, rows: pd.DataFrame, background: pd.DataFrame) -> Floats:
    """Average the attributions over the background. The result has the shape (rows, features, outputs)."""
    by_class = [_attribute_average(models, rows, background) for models in ensemble.by_class]
    attribution = np.stack([part.attribution for part in by_class], axis=-1)
    if len(by_class) == 1:
        return attribution.mean(axis=0)

    scores = np.stack([part.scores for part in by_class], axis=-1)
    reference_scores = np.stack([part.reference_scores for part in by_class], axis=-1)
    classes = _AttributedScores(attribution, scores.clip(1e-9), reference_scores.clip(1e-9))
    values = []
    for is_this_class in np.eye(len(by_class), dtype=bool):
        values.append(_attribute_share(classes, is_this_class).mean(axis=0))
    return np.stack(values, axis=-1)


@dataclass(frozen=True)
class _AttributedScores:
    """The scores of some rows and references, and their attribution, of shape (references, rows, features).

    For several classes, each array has one more axis, which is the last.
    """

    attribution: Floats
    scores: Floats
    reference_scores: Floats


def _attribute_average(
    models: Sequence[CalibratedModel], rows: pd.DataFrame, background: pd.DataFrame
) -> _AttributedScores:
    """Attribute the weighted average of the models' scores to the features."""
    attribution = np.zeros((len(background), *rows.shape))
    scores = np.zeros(len(rows))
    reference_scores = np.zeros(len(background))
    total_weight = sum(model.weight for model in models)
    for model in models:
        weight = model.weight / total_weight
        encoded_rows = model.encode(rows)
        references = model.encode(background)
        by_column = attribute_scores(model, encoded_rows, references)
        attribution += weight * _sum_by_feature(by_column, model.sources, rows.columns)
        scores += weight * model.score(encoded_rows)
        reference_scores += weight * model.score(references)
    return _AttributedScores(attribution, scores, reference_scores)


def _sum_by_feature(by_column: Floats, sources: list[str], features: pd.Index) -> Floats:
    """Add up the attributions of the encoded columns that come from each feature."""
    references, rows, _ = by_column.shape
    feature_of_column = features.get_indexer(sources)
    membership = sparse.eye_array(len(features), format="csr")[feature_of_column]
    by_feature = by_column.reshape(references * rows, -1) @ membership
    return by_feature.reshape(references, rows, len(features))


def _attribute_share(classes: _AttributedScores, is_this_class: Bools) -> Floats:
    """Attribute one class's share of the sum of all classes' scores.

    The share's log-odds are the logarithm of the class's score, less that of the sum of the others'.
    """
    log_odds = _attribute_log_sum(classes, is_this_class) - _attribute_log_sum(classes, ~is_this_class)
    shares = classes.scores @ is_this_class / classes.scores.sum(axis=1)
    reference_shares = classes.reference_scores @ is_this_class / classes.reference_scores.sum(axis=1)
    return rescale(log_odds, differences(shares, reference_shares))


def _attribute_log_sum(classes: _AttributedScores, is_summed: Bools) -> Floats:
    """Attribute the logarithm of the sum of some classes' scores."""
    log_sums = np.log(classes.scores @ is_summed)
    reference_log_sums = np.log(classes.reference_scores @ is_summed)
    return rescale(classes.attribution @ is_summed, differences(log_sums, reference_log_sums))
