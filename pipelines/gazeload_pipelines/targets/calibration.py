"""Calibration: the map from an estimator's outputs to scores, fitted on inner held-out predictions only."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from gazeload_base.arrays import Floats

# A positive floor keeps the estimator's ranking, which noise in a few inner folds could flatten or turn over.
_SLOPE_BOUNDS = (0.03, 10.0)
_HISTORY_WEIGHT_BOUNDS = (0.0, 3.0)
# The prior trusts the estimator as it is, and pulls about as hard as one row would.
_PRIOR_SLOPE = 1.0
_PRIOR_HISTORY_WEIGHT = 0.5
_PRIOR_STRENGTH = 0.5


# scikit-learn's calibration has no second input, no bounds on the slope, and no form for regression.
@dataclass(frozen=True, kw_only=True)
class Calibration(ABC):
    """A generalised linear model of the label with two inputs: the estimator's evidence, and history.

    A subclass gives the link function and the loss.
    """

    # Stored models have this field, to say which subclass they use.
    binary: bool = False
    slope: float
    history_weight: float
    intercept: float

    @classmethod
    def fit(cls, outputs: Floats, history: Floats, labels: Floats) -> Self:
        """Fit the three coefficients by penalised likelihood. Useless inputs leave the mean label."""
        inputs = np.column_stack([cls.evidence(outputs), history])
        input_means = inputs.mean(axis=0)
        center, unit = cls.scale_of(labels)
        X = np.column_stack([(inputs - input_means) / unit, np.ones(len(inputs))])
        y = (labels - center) / unit
        prior = np.array([_PRIOR_SLOPE, _PRIOR_HISTORY_WEIGHT, cls.link(y.mean())])

        def penalised_loss(coefficients: Floats) -> tuple[float, Floats]:
            """Compute the negative log-posterior, and its gradient."""
            linear = X @ coefficients
            deviations = coefficients - prior
            loss = cls.loss(linear, y).sum() + _PRIOR_STRENGTH * deviations @ deviations / 2
            gradient = (cls.response(linear) - y) @ X + _PRIOR_STRENGTH * deviations
            return loss, gradient

        bounds = [_SLOPE_BOUNDS, _HISTORY_WEIGHT_BOUNDS, (None, None)]
        best = minimize(penalised_loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
        slope, history_weight, centered_intercept = best
        intercept = center + unit * centered_intercept - input_means @ best[:2]
        return cls(slope=float(slope), history_weight=float(history_weight), intercept=float(intercept))

    def apply(self, outputs: Floats, history: Floats) -> Floats:
        """Turn an estimator's outputs, and the rows' history, into scores."""
        linear = self.slope * self.evidence(outputs) + self.history_weight * history + self.intercept
        return self.response(linear)

    @staticmethod
    @abstractmethod
    def scale_of(labels: Floats) -> tuple[float, float]:
        """Give the center and the unit by which labels are standardised for the fit."""

    @staticmethod
    @abstractmethod
    def evidence(outputs: Floats) -> Floats:
        """Put an estimator's outputs on the linear scale, on which evidence adds up."""

    @staticmethod
    @abstractmethod
    def link(scores: Floats) -> Floats:
        """Put scores on the linear scale."""

    @staticmethod
    @abstractmethod
    def response(linear: Floats) -> Floats:
        """Turn values on the linear scale into scores. This is the inverse of `link`."""

    @staticmethod
    @abstractmethod
    def loss(linear: Floats, labels: Floats) -> Floats:
        """Compute each row's loss. Its derivative must be the response less the label."""
