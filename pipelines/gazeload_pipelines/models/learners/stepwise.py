"""The learner that classifies each step of a trial's series, such as a window or a word, on its own."""

from typing import Any, Self

import numpy as np
from scipy.special import expit

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.series import Cells, stacked
from gazeload_pipelines.models.learners.learner import UNGROUPED, Grouping, Learner, LearnerFiles, Stored
from gazeload_pipelines.models.learners.tabular import fitted_copy
from gazeload_pipelines.models.skops_files import from_skops, to_skops


class StepwiseLearner(Learner):
    """Every step learns its trial's label, and a trial's score is the mean over its steps."""

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Cells, y: Floats, grouping: Grouping = UNGROUPED) -> Self:
        steps, trial = stacked(X)
        self.estimator_, self.n_features_in_ = fitted_copy(self.estimator, steps, y[trial]), X.shape[1]
        return self

    def score_samples(self, X: Cells) -> Floats:
        steps, trial = stacked(X)
        if hasattr(self.estimator_, "predict_proba"):
            scores = self.estimator_.predict_proba(steps)[:, 1]
        else:
            scores = expit(self.estimator_.decision_function(steps))
        return np.bincount(trial, scores) / np.bincount(trial)

    def save(self, files: LearnerFiles) -> Stored:
        columns = np.arange(self.n_features_in_)
        return {"members": [files.write(0, ".skops", to_skops(self.estimator_), columns, by_step=True)]}

    @classmethod
    def wrote(cls, stored: Stored) -> bool:
        return any(entry["by_step"] for entry in stored["members"])

    @classmethod
    def load(cls, stored: Stored, files: LearnerFiles) -> Self:
        learner, (entry,) = cls(), stored["members"]
        learner.estimator_, learner.n_features_in_ = from_skops(files.read(entry)), len(entry["columns"])
        return learner
