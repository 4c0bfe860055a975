"""Selecting features by their correlation with the target: alone, in pairs, or beside others."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin, r_regression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import validate_data

from gazeload_base.arrays import Bools, Floats, Ints

MOST_SELECTED = 64
_MOST_PAIRED = 1500


class MostCorrelated(SelectorMixin, BaseEstimator):
    """Keeps `k` columns. Unlike `SelectKBest`, it gives a tie to the earlier column: the plain feature.

    With `pairs`, a column may also earn its place by its product with another, or with itself.
    """

    def __init__(self, k: int = 20, pairs: bool = False) -> None:
        self.k = k
        self.pairs = pairs

    def fit(self, X: Any, y: Floats) -> Self:
        """Rank the columns. The ranking does not depend on `k`, so the trials of a search share it."""
        self.ranking_ = self._ranked(validate_data(self, np.asarray(X)), np.asarray(y, dtype=float))
        return self

    def transform(self, X: Any) -> Floats:
        # The columns that come from one feature share its name, so they count by their position.
        return super().transform(np.asarray(X))

    @property
    def columns_(self) -> Ints:
        return np.sort(self.ranking_[: self.k])

    def _ranked(self, X: Floats, y: Floats) -> Ints:
        # Half a squared z-score, which is near to the logarithm of 1 / p.
        evidence = len(y) * np.square(r_regression(X, y)) / 2
        if self.pairs:
            paired = np.argsort(-evidence, kind="stable")[:_MOST_PAIRED]
            evidence[paired] = np.maximum(evidence[paired], _evidence_in_pairs(X[:, paired], y))
        return np.argsort(-evidence, kind="stable")

    def _get_support_mask(self) -> Bools:
        return np.isin(np.arange(self.n_features_in_), self.columns_)


class ForwardSelection(MostCorrelated):
    """Takes up to `k` columns one by one, each for what the earlier ones leave unexplained.

    It stops where the best one tells no more than the best of so many would by luck. scikit-learn's
    orthogonal matching pursuit has no such stop.
    """

    def _ranked(self, X: Floats, y: Floats) -> Ints:
        X, left, taken = _standardised(X), y - y.mean(), list[int]()
        # The taken columns as orthogonal units, and the size of what they leave of each column.
        units, sizes = np.empty((0, len(y))), np.einsum("ij,ij->j", X, X)
        while len(taken) < MOST_SELECTED and left @ left > 1e-9 * len(y) * y.var():
            # Of a column that all but repeats the earlier ones, only rounding is left.
            evidence = np.square(left @ X) / sizes.clip(1e-3 * len(y)) / np.mean(np.square(left)) / 2
            if taken and evidence.max() < np.log(len(sizes)):
                break
            taken.append(best := int(evidence.argmax()))
            unit = (X[:, best] - units @ X[:, best] @ units) / np.sqrt(max(sizes[best], 1e-3 * len(y)))
            units, sizes = np.vstack([units, unit]), sizes - np.square(unit @ X)
            left = left - unit * (unit @ left)
        return pd.unique(np.array(taken))


def _standardised(X: Floats) -> Floats:
    # A user may have asked scikit-learn for DataFrames.
    return StandardScaler().set_output(transform="default").fit_transform(X)


def _evidence_in_pairs(X: Floats, y: Floats) -> Floats:
    """That of each column's best product, less what the best of so many has by luck."""
    # A few far values would decide a product.
    columns = _standardised(np.tanh(_standardised(X))).astype("float32")
    labels, squares = ((y - y.mean()) / y.std()).astype("float32"), np.square(columns)
    spread = (squares.T @ squares - np.square(columns.T @ columns) / len(y)).clip(0.1 * len(y))
    return (np.square((columns.T * labels) @ columns) / spread).max(axis=1) / 2 - np.log(len(spread))
