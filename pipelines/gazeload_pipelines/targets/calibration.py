"""From a learner's outputs to scores, by a map that is fitted on inner held-out predictions only."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from gazeload_base.arrays import Floats

# A positive floor keeps the learner's ranking, which noise in a few inner folds could flatten or turn over.
_SLOPES = (0.03, 10.0)
_HISTORY_WEIGHTS = (0.0, 3.0)
# Pulls the weights toward "trust the learner as it is" about as hard as one row would.
_PRIOR_STRENGTH = 0.5


# scikit-learn's calibration has no second input, no bounds on the slope, and no form for regression.
@dataclass(frozen=True, kw_only=True)
class Calibration(ABC):
    """A linear model of the label with two inputs: the learner's evidence, and history."""

    # Stored models have this field, to say which subclass they use.
    binary: bool = False
    slope: float
    history_weight: float
    intercept: float

    @staticmethod
    @abstractmethod
    def scale_of(labels: Floats) -> tuple[float, float]:
        """The centre and the unit by which labels are standardised for the fit."""

    @staticmethod
    @abstractmethod
    def evidence(raw: Floats) -> Floats:
        """A learner's output on the linear scale."""

    @staticmethod
    @abstractmethod
    def response(linear: Floats) -> Floats:
        """The score for a value on the linear scale."""

    @staticmethod
    @abstractmethod
    def link(scores: Floats) -> Floats:
        """The inverse of `response`: scores on the scale on which evidence adds up."""

    @staticmethod
    @abstractmethod
    def loss(linear: Floats, wanted: Floats) -> Floats:
        """Each row's loss. Its slope must be the response less the label."""

    @classmethod
    def fit(cls, raw: Floats, history: Floats, labels: Floats) -> Self:
        """Useless inputs leave the mean label."""
        inputs = np.column_stack([cls.evidence(raw), history])
        (centre, unit), means = cls.scale_of(labels), inputs.mean(axis=0)
        columns = np.column_stack([(inputs - means) / unit, np.ones(len(inputs))])
        wanted = (labels - centre) / unit
        start = np.array([1.0, 0.5, cls.link(wanted.mean())])

        def penalised_loss(weights: Floats) -> tuple[float, Floats]:
            linear, pull = columns @ weights, weights - start
            loss, errors = cls.loss(linear, wanted), cls.response(linear) - wanted
            return loss.sum() + _PRIOR_STRENGTH * pull @ pull / 2, errors @ columns + _PRIOR_STRENGTH * pull

        bounds = [_SLOPES, _HISTORY_WEIGHTS, (None, None)]
        found = minimize(penalised_loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        intercept = float(centre + unit * found[-1] - means @ found[:-1])
        return cls(slope=float(found[0]), history_weight=float(found[1]), intercept=intercept)

    def apply(self, raw: Floats, history: Floats) -> Floats:
        return self.response(self.slope * self.evidence(raw) + self.history_weight * history + self.intercept)
