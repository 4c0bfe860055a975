"""The learner that stands in where there is no feature, or only one label, to learn from."""

from typing import Self

import numpy as np

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.models.learners.learner import UNGROUPED, Grouping, Learner, LearnerFiles, Stored


class ConstantLearner(Learner):
    def __init__(self, constant: float = 0.0) -> None:
        self.constant = constant

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Cells, y: Floats, grouping: Grouping = UNGROUPED) -> Self:
        return self

    def score_samples(self, X: Cells) -> Floats:
        return np.full(len(X), self.constant)

    def credit(self, X: Floats, references: Floats) -> Floats:
        return np.zeros((len(references), *X.shape))

    def tried_columns(self, width: int) -> int:
        return 0

    def save(self, files: LearnerFiles) -> Stored:
        return {"constant": self.constant, "members": []}

    @classmethod
    def wrote(cls, stored: Stored) -> bool:
        return not stored["members"]

    @classmethod
    def load(cls, stored: Stored, files: LearnerFiles) -> Self:
        return cls(stored["constant"])
