"""LightGBM's and XGBoost's own boosters behind one interface.

Both libraries are imported from here, so that a missing OpenMP is told in one line.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone

from gazeload_base.arrays import Floats
from gazeload_base.errors import GazeloadError
from gazeload_pipelines.models.estimators import BinaryClassifierMixin

try:
    import lightgbm
    import xgboost
# XGBoost raises a ValueError of its own when its library does not load.
except (OSError, ValueError) as error:
    if "libomp" not in str(error):
        raise
    raise GazeloadError("LightGBM and XGBoost need OpenMP. On macOS, run: brew install libomp") from error

__all__ = ["lightgbm", "xgboost"]


def native_booster(estimator: Any) -> Any:
    """Return the library's own booster inside a fitted estimator, or None if it is no plain booster."""
    if type(estimator) in (xgboost.XGBClassifier, xgboost.XGBRegressor):
        return estimator.get_booster()
    if type(estimator) in (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor):
        return estimator.booster_
    if isinstance(estimator, NativeBooster):
        return estimator.booster_
    return None


def _booster_output(booster: Any, X: Any) -> Floats:
    """Predict numbers, or the positive class's probabilities."""
    if isinstance(booster, lightgbm.Booster):
        return np.asarray(booster.predict(np.asarray(X), num_threads=1))
    return booster.inplace_predict(np.asarray(X)).astype(float)


def split_gains(booster: Any) -> Floats:
    """Sum what the splits on each column have gained. The result has the shape (columns,)."""
    if isinstance(booster, lightgbm.Booster):
        return booster.feature_importance("gain").astype(float)
    gains = booster.get_score(importance_type="total_gain")
    return np.array([gains.get(f"f{column}", 0.0) for column in range(booster.num_features())])


class NativeBooster(BaseEstimator):
    """A booster as it is loaded from its library's own file format, which outlasts the library's releases.

    `estimator` is the unfitted LightGBM or XGBoost estimator with its settings.
    """

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any) -> Self:
        fitted = clone(self.estimator).fit(X, y)
        self.booster_ = native_booster(fitted)
        return self


class NativeBoosterRegressor(RegressorMixin, NativeBooster):
    """A loaded booster that predicts a number."""

    def predict(self, X: Any) -> Floats:
        return _booster_output(self.booster_, X)


class NativeBoosterClassifier(BinaryClassifierMixin, NativeBooster):
    """A loaded booster that predicts a binary label."""

    def positive_probability(self, X: Any) -> Floats:
        return _booster_output(self.booster_, X)
