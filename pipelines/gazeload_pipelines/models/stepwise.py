"""The classifier that takes each step of a trial's series, such as a window or a word, on its own."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.series import Cells, stacked
from gazeload_pipelines.models.estimators import BinaryClassifierMixin


class StepwiseClassifier(BinaryClassifierMixin, BaseEstimator):
    """Every step learns its trial's label, with both classes weighted alike. A trial gets their mean."""

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Cells, y: Any) -> Self:
        steps, trial_of_step = stacked(X)
        labels = np.asarray(y).astype(int)[trial_of_step]
        parameter = "sample_weight"
        if isinstance(self.estimator, Pipeline):
            parameter = f"{self.estimator.steps[-1][0]}__{parameter}"
        weights = {parameter: compute_sample_weight("balanced", labels)}
        self.estimator_ = clone(self.estimator).fit(steps, labels, **weights)
        return self

    def positive_probability(self, X: Cells) -> Floats:
        steps, trial_of_step = stacked(X)
        if hasattr(self.estimator_, "predict_proba"):
            scores = self.estimator_.predict_proba(steps)[:, 1]
        else:
            scores = expit(self.estimator_.decision_function(steps))
        return np.bincount(trial_of_step, scores) / np.bincount(trial_of_step)
