"""From a learner's outputs to scores, by a map that is fitted on inner held-out predictions only."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.optimize import minimize

from gazeload_base.arrays import Floats

# A positive floor keeps the learner's ranking, which noise in a few inner folds could flatten or turn over.
_SLOPES = (0.3, 10.0)
_HISTORY_WEIGHTS = (0.0, 3.0)
# Pulls the weights toward "trust the learner as it is" about as hard as one row would.
_PRIOR_STRENGTH = 0.5


# scikit-learn's calibration has no second input, no bounds on the slope, and no form for regression.
@dataclass(frozen=True, kw_only=True)
class Calibration(ABC):
    """A linear model of the label with two inputs: the learner's evidence, and history."""

    # Nearly flat scores would rank folds by their training means, which fall as their test means rise, and
    # data without signal would score well below chance. So scores keep this standard deviation at least.
    least_spread: ClassVar[float]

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
    def loss(linear: Floats, wanted: Floats) -> Floats:
        """Each row's loss. Its slope must be the response less the label."""

    @classmethod
    def fit(cls, raw: Floats, history: Floats, labels: Floats) -> Self:
        centre, unit = cls.scale_of(labels)
        evidence = (cls.evidence(raw) - centre) / unit
        inputs = np.column_stack([evidence, history / unit, np.ones(len(raw))])
        wanted, prior = (labels - centre) / unit, np.array([1.0, 0.5, 0.0])

        def penalised_loss(weights: Floats) -> tuple[float, Floats]:
            linear, pull = inputs @ weights, weights - prior
            loss, errors = cls.loss(linear, wanted), cls.response(linear) - wanted
            return loss.sum() + _PRIOR_STRENGTH * pull @ pull / 2, errors @ inputs + _PRIOR_STRENGTH * pull

        def best_weights(least_slope: float) -> Floats:
            bounds = [(np.clip(least_slope, *_SLOPES), _SLOPES[1]), _HISTORY_WEIGHTS, (None, None)]
            return minimize(penalised_loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x

        weights = best_weights(0)
        if (inputs @ weights).std() < cls.least_spread and np.ptp(evidence) > 0:
            weights = best_weights(cls.least_spread / evidence.std())
        slope, weight, shift = map(float, weights)
        return cls(slope=slope, history_weight=weight, intercept=float(centre * (1 - slope) + unit * shift))

    def apply(self, raw: Floats, history: Floats) -> Floats:
        return self.response(self.slope * self.evidence(raw) + self.history_weight * history + self.intercept)
