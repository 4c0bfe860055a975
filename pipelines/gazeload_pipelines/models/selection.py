"""Feature selection by correlation with the target: of columns alone, in pairs, or beside others.

A column's evidence is half its squared z-score, which is near to the logarithm of 1 / p. So the best of n
useless columns has about the logarithm of n.
"""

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
    """A selector of the `k` best columns. Unlike `SelectKBest`, it gives a tie to the earlier, plainer one.

    With `pairs`, a column may also earn its place by its product with another, or with itself.

    Attributes:
        ranking_: The positions of the columns, from the best.
    """

    def __init__(self, k: int = 20, pairs: bool = False) -> None:
        self.k = k
        self.pairs = pairs

    def fit(self, X: Any, y: Floats) -> Self:
        """Rank the columns. The ranking does not depend on `k`, so the trials of a search share it."""
        X = validate_data(self, np.asarray(X))
        self.ranking_ = self._rank(X, np.asarray(y, dtype=float))
        return self

    def transform(self, X: Any) -> Floats:
        # The columns that come from one feature share its name, so they count by their position.
        return super().transform(np.asarray(X))

    @property
    def columns_(self) -> Ints:
        """The positions of the selected columns, in their order in the table."""
        return np.sort(self.ranking_[: self.k])

    def _rank(self, X: Floats, y: Floats) -> Ints:
        evidence = len(y) * np.square(r_regression(X, y)) / 2
        if self.pairs:
            paired = np.argsort(-evidence, kind="stable")[:_MOST_PAIRED]
            evidence[paired] = np.maximum(evidence[paired], _evidence_in_pairs(X[:, paired], y))
        return np.argsort(-evidence, kind="stable")

    def _get_support_mask(self) -> Bools:
        return np.isin(np.arange(self.n_features_in_), self.columns_)


class ForwardSelection(MostCorrelated):
    """A selector that takes up to `k` columns in turn, each for what the earlier ones leave unexplained.

    It stops where the best one tells no more than the best of so many would by luck. scikit-learn's
    orthogonal matching pursuit has no such stop.
    """

    def _rank(self, X: Floats, y: Floats) -> Ints:
        """Select columns, and orthogonalise each against the earlier ones (Gram-Schmidt)."""
        rows, width = X.shape
        X = _standardise(X)
        residuals = y - y.mean()
        selected: list[int] = []
        # An orthonormal basis of the selected columns, and the sum of squares that it leaves of each column.
        basis = np.empty((0, rows))
        squares_left = np.einsum("ij,ij->j", X, X)
        # Of a column that all but repeats the earlier ones, only rounding is left.
        least_squares_left = 1e-3 * rows
        perfect_fit = 1e-9 * rows * y.var()

        while len(selected) < MOST_SELECTED and residuals @ residuals > perfect_fit:
            squared_norms = squares_left.clip(least_squares_left)
            noise_variance = np.mean(np.square(residuals))
            evidence = np.square(residuals @ X) / squared_norms / noise_variance / 2
            if selected and evidence.max() < np.log(width):
                break
            best = int(evidence.argmax())
            selected.append(best)

            column = X[:, best]
            direction = (column - basis @ column @ basis) / np.sqrt(squared_norms[best])
            basis = np.vstack([basis, direction])
            squares_left = squares_left - np.square(direction @ X)
            residuals = residuals - direction * (direction @ residuals)
        return pd.unique(np.array(selected))


def _evidence_in_pairs(X: Floats, y: Floats) -> Floats:
    """Compute the evidence of each column's best product, less what the best of so many has by luck."""
    rows, width = X.shape
    # Without the tanh, a few far values would decide a product.
    columns = _standardise(np.tanh(_standardise(X))).astype("float32")
    labels = ((y - y.mean()) / y.std()).astype("float32")

    # Each of these has the shape (width, width), and tells of the product of two columns.
    squares = np.square(columns)
    sums = columns.T @ columns
    centered_squares = squares.T @ squares - np.square(sums) / rows
    label_products = (columns.T * labels) @ columns
    squared_z_scores = np.square(label_products) / centered_squares.clip(0.1 * rows)
    return squared_z_scores.max(axis=1) / 2 - np.log(width)


def _standardise(X: Floats) -> Floats:
    # A user may have asked scikit-learn for DataFrames.
    return StandardScaler().set_output(transform="default").fit_transform(X)
