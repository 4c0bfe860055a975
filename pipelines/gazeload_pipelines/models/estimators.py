"""Small scikit-learn estimators that the model families build on."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight

from gazeload_base.arrays import Cells, Floats, Ints
from gazeload_pipelines.data.dataset import stack_series


def output_of(estimator: Any, X: Any) -> Floats:
    """Predict each row's probability of being positive, or its number. The result has the shape (rows,)."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=float)[:, 1]
    return np.asarray(estimator.predict(X), dtype=float).ravel()


def constant_estimator(constant: float, is_classifier: bool) -> DummyClassifier | DummyRegressor:
    """Make a fitted estimator whose output is the same for every row."""
    if is_classifier:
        return DummyClassifier().fit([[0], [0]], [0, 1], sample_weight=[1 - constant, constant])
    return DummyRegressor().fit([[0]], [constant])


class BinaryClassifierMixin(ClassifierMixin):
    """A classifier of the labels 0 and 1 that has only to give the probability of a 1."""

    @property
    def classes_(self) -> Ints:
        return np.arange(2)

    def positive_probability(self, X: Any) -> Floats:
        """Predict each row's probability of the label 1."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Floats:
        probabilities = self.positive_probability(X)
        return np.column_stack([1 - probabilities, probabilities])

    def predict(self, X: Any) -> Ints:
        return (self.positive_probability(X) > 0.5).astype(int)


# TransformedTargetRegressor can't be put together again from a stored booster and two numbers.
class StandardizedTargetRegressor(RegressorMixin, BaseEstimator):
    """A regressor that is fitted to the standardised target, so that it learns the same in any unit.

    Trees ignore gains below a fixed size, and XGBoost holds its labels in single precision.
    """

    def __init__(self, regressor: Any = None) -> None:
        self.regressor = regressor

    def fit(self, X: Any, y: Any) -> Self:
        """Standardise the target, and fit a copy of the regressor to it."""
        y = np.asarray(y, dtype=float)
        self.mean_ = float(y.mean())
        self.scale_ = float(y.std()) or 1.0
        # The same rounding in every unit settles ties between splits in the same way.
        standardized = ((y - self.mean_) / self.scale_).round(5)
        self.regressor_ = clone(self.regressor).fit(X, standardized)
        return self

    def predict(self, X: Any) -> Floats:
        return self.mean_ + self.scale_ * output_of(self.regressor_, X)


class StepwiseClassifier(BinaryClassifierMixin, BaseEstimator):
    """A classifier of trials that scores each step of their series, such as a word, and takes the mean."""

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Cells, y: Any) -> Self:
        """Teach every step its trial's label, with both classes weighted alike."""
        steps, trial_of_step = stack_series(X)
        labels = np.asarray(y).astype(int)[trial_of_step]
        weight_parameter = "sample_weight"
        if isinstance(self.estimator, Pipeline):
            last_step_name, _ = self.estimator.steps[-1]
            weight_parameter = f"{last_step_name}__sample_weight"
        fit_params = {weight_parameter: compute_sample_weight("balanced", labels)}
        self.estimator_ = clone(self.estimator).fit(steps, labels, **fit_params)
        return self

    def positive_probability(self, X: Cells) -> Floats:
        """Average the scores of each trial's steps."""
        steps, trial_of_step = stack_series(X)
        if hasattr(self.estimator_, "predict_proba"):
            scores = self.estimator_.predict_proba(steps)[:, 1]
        else:
            scores = expit(self.estimator_.decision_function(steps))
        return np.bincount(trial_of_step, scores) / np.bincount(trial_of_step)
