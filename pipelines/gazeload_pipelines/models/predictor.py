"""A fitted model, as plain parts: encoders, library learners, calibrations and a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy.special import expit

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.data.series import stacked
from gazeload_pipelines.models.encoding import Encoder
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import Decision


@dataclass(frozen=True)
class Member:
    """A learner and its columns of the matrix. One that `votes` gives 0 or 1 in place of a probability.

    One that goes `by_step` scores each step of a trial's series, and gives their mean.
    """

    learner: Any
    columns: Ints
    votes: bool = False
    by_step: bool = False

    @classmethod
    def of(cls, estimator: Any, columns: Ints, votes: bool = False) -> "Member":
        """Boosters are kept in their native form, which is also how they are stored."""
        if isinstance(estimator, lightgbm.LGBMModel):
            return cls(estimator.booster_, columns, votes)
        if isinstance(estimator, xgboost.XGBModel):
            return cls(estimator.get_booster(), columns, votes)
        return cls(estimator, columns, votes)

    def output(self, matrix: Floats) -> Floats:
        inputs = matrix if len(self.columns) == matrix.shape[1] else matrix[:, self.columns]
        if self.by_step:
            steps, trial = stacked(inputs)
            return np.bincount(trial, self._output(steps)) / np.bincount(trial)
        return (self._output(inputs) > 0.5).astype(float) if self.votes else self._output(inputs)

    def _output(self, inputs: Floats) -> Floats:
        if isinstance(self.learner, lightgbm.Booster):
            output = self.learner.predict(inputs, num_threads=1)
        elif isinstance(self.learner, xgboost.Booster):
            output = self.learner.inplace_predict(inputs)
        elif hasattr(self.learner, "predict_proba"):
            output = self.learner.predict_proba(inputs)[:, 1]
        elif self.by_step:
            output = expit(self.learner.decision_function(inputs))
        else:
            output = self.learner.predict(inputs)
        return np.asarray(output, dtype=float)

    def impurity_decrease(self) -> Floats | None:
        """Per column, what the trees' splits gained. None for a learner that has no trees."""
        if isinstance(self.learner, lightgbm.Booster):
            return self.learner.feature_importance("gain").astype(float)
        if isinstance(self.learner, xgboost.Booster):
            gains = self.learner.get_score(importance_type="total_gain")
            return np.array([gains.get(f"f{index}", 0.0) for index in range(len(self.columns))])
        return None if self.by_step else getattr(self.learner, "feature_importances_", None)


@dataclass(frozen=True)
class Component:
    """One trial's model. With nothing to learn from, it has no members and gives `constant`."""

    encoder: Encoder
    members: list[Member]
    constant: float
    calibration: Calibration | None = None
    weight: float = 1.0

    def uncalibrated(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The members' mean output, and history."""
        inputs, history = self.encoder.split(matrix)
        if not self.members:
            return np.full(len(matrix), self.constant), history
        return np.mean([member.output(inputs) for member in self.members], axis=0), history

    def score(self, matrix: Floats) -> Floats:
        raw, history = self.uncalibrated(matrix)
        return self.calibration.apply(raw, history) if self.calibration else raw


@dataclass(frozen=True)
class Predictor:
    """The weighted mean of its components."""

    components: list[Component]
    decision: Decision

    def score(self, features: pd.DataFrame) -> Floats:
        return self.average([part.score(part.encoder.transform(features)) for part in self.components])

    def average(self, per_component: Sequence[Floats]) -> Floats:
        return np.average(per_component, axis=0, weights=[part.weight for part in self.components])

    def predict(self, features: pd.DataFrame) -> Predictions:
        scores = self.score(features)
        return Predictions(scores, self.decision.apply(scores))
