"""Selecting features by their correlation with the target."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin, r_regression
from sklearn.utils.validation import validate_data

from gazeload_base.arrays import Flags, Floats


class MostCorrelated(SelectorMixin, BaseEstimator):
    """Keeps `k` columns. Unlike `SelectKBest`, it gives a tie to the earlier column: the plain feature."""

    def __init__(self, k: int = 20) -> None:
        self.k = k

    def fit(self, X: Any, y: Floats) -> Self:
        X = validate_data(self, X)
        self.columns_ = np.sort(np.argsort(-np.abs(r_regression(X, y)), kind="stable")[: self.k])
        return self

    def _get_support_mask(self) -> Flags:
        return np.isin(np.arange(self.n_features_in_), self.columns_)
