"""Calibration and the decision threshold. Both are fitted on inner held-out predictions only."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from gazeload_base.arrays import Floats, ratio

# A positive floor keeps the learner's ranking, which noise in a few inner folds could flatten or turn over.
_SLOPES = (0.3, 10.0)
# Nearly flat scores would rank folds by their training means, which fall as their test means rise, and data
# without signal would score well below chance. So scores keep this standard deviation at least.
_LEAST_LOG_ODDS_SPREAD = 0.6
_LEAST_RELATIVE_SPREAD = 0.25
_HISTORY_WEIGHTS = (0.0, 3.0)
# Pulls the weights toward "trust the learner as it is" about as hard as one row would.
_PRIOR_STRENGTH = 0.5
_THRESHOLD_BLUR = 0.5


@dataclass(frozen=True)
class Calibration:
    """Platt scaling for a binary target, else a straight line. History is its second input."""

    binary: bool
    slope: float
    history_weight: float
    intercept: float

    @classmethod
    def fit(cls, raw: Floats, history: Floats, labels: Floats, binary: bool) -> "Calibration":
        centre, unit = (0.0, 1.0) if binary else (labels.mean(), labels.std() or 1.0)
        evidence = log_odds(raw) if binary else (raw - centre) / unit
        inputs = np.column_stack([evidence, history / unit, np.ones(len(raw))])
        wanted, prior = (labels - centre) / unit, np.array([1.0, 0.5, 0.0])

        def penalised_loss(weights: Floats) -> tuple[float, Floats]:
            linear, pull = inputs @ weights, weights - prior
            loss = np.logaddexp(0, linear) - wanted * linear if binary else np.square(linear - wanted) / 2
            errors = (expit(linear) if binary else linear) - wanted
            return loss.sum() + _PRIOR_STRENGTH * pull @ pull / 2, errors @ inputs + _PRIOR_STRENGTH * pull

        def best_weights(least_slope: float) -> Floats:
            bounds = [(np.clip(least_slope, *_SLOPES), _SLOPES[1]), _HISTORY_WEIGHTS, (None, None)]
            return minimize(penalised_loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x

        weights, least_spread = best_weights(0), _LEAST_LOG_ODDS_SPREAD if binary else _LEAST_RELATIVE_SPREAD
        if (inputs @ weights).std() < least_spread and np.ptp(evidence) > 0:
            weights = best_weights(least_spread / evidence.std())
        slope, weight, shift = weights
        return cls(binary, float(slope), float(weight), float(centre * (1 - slope) + unit * shift))

    def apply(self, raw: Floats, history: Floats) -> Floats:
        linear = self.slope * (log_odds(raw) if self.binary else raw) + self.history_weight * history
        return expit(linear + self.intercept) if self.binary else linear + self.intercept


def log_odds(probability: Floats) -> Floats:
    """Squeezed a little, so that a unanimous vote stays finite and keeps its rank."""
    return logit(0.002 + 0.996 * probability)


def choose_threshold(scores: Floats, labels: Floats) -> float:
    """The cut with the best mean of F1 on all rows and F1 with both classes weighted equally.

    A row near a cut counts partly on each side of it, so that no single row decides.
    """
    positives, negatives = labels.sum(), (1 - labels).sum()
    if not positives or not negatives:
        return 0.5
    cuts = np.unique(np.quantile(scores, np.linspace(0.005, 0.995, 199)))
    evidence = log_odds(scores)
    above = expit((evidence - log_odds(cuts)[:, None]) / (_THRESHOLD_BLUR * min(1, evidence.std()) or 1))
    hits, false_alarms = above @ labels, above @ (1 - labels)
    merit = sum(
        ratio(2 * hits, hits + positives + cost * false_alarms, 0) for cost in (1, positives / negatives)
    )
    return float(cuts[np.argmax(merit)])
