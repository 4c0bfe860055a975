"""Targets that are numbers: continuous ones, and ordinal ones such as ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from gazeload_base.arrays import Floats, ratio
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.metrics import Predictions, rank_correlation, variance
from gazeload_pipelines.targets.target_kind import Decision, TargetKind

_MOST_ORDINAL_LEVELS = 11


class StraightLine(Calibration):
    """A linear regression on the estimator's output."""

    @staticmethod
    def scale_of(labels: Floats) -> tuple[float, float]:
        return labels.mean(), labels.std() or 1.0

    @staticmethod
    def evidence(outputs: Floats) -> Floats:
        return outputs

    @staticmethod
    def link(scores: Floats) -> Floats:
        return scores

    @staticmethod
    def response(linear: Floats) -> Floats:
        return linear

    @staticmethod
    def loss(linear: Floats, labels: Floats) -> Floats:
        return np.square(linear - labels) / 2


@dataclass(frozen=True)
class NearestLevel(Decision):
    """The decision for the nearest of the `levels` that the training labels have."""

    levels: list[float]

    @classmethod
    def fit(cls, scores: Floats, labels: Floats, rule: str | float) -> Self:
        return cls(np.unique(labels).tolist())

    def apply(self, scores: Floats) -> Floats:
        levels = np.array(self.levels)
        distances = np.abs(scores[:, None] - levels)
        return levels[distances.argmin(axis=1)]


class Continuous(TargetKind):
    """A target that is any number. The score is the prediction."""

    name = "continuous"
    precedence = 2
    estimator_type = "regressor"
    label_type = float
    calibration = StraightLine
    decision: ClassVar[type[Decision]] = Decision
    primary_metric = "r2"
    verdict_metric = "r2"
    loss_title = "squared error"
    brief_metrics = ("mae",)
    figures = ("fit",)

    def suits(self, values: Sequence[float]) -> bool:
        return True

    def best_guess(self, labels: Floats) -> float:
        return float(np.quantile(labels, 0.5, method="lower"))

    def losses(self, labels: Floats, scores: Floats) -> Floats:
        return np.square(scores - labels)

    def weighted_metrics(
        self, labels: Floats, predictions: Predictions, weights: Floats
    ) -> dict[str, Floats]:
        """Compute R squared, and the metrics of the scores."""
        shares = _as_shares(weights)
        mean_squared_error = shares @ np.square(predictions.scores - labels)
        r2 = 1 - ratio(mean_squared_error, variance(labels, shares))
        return {"r2": r2, **self._score_metrics(labels, predictions, shares)}

    def _score_metrics(self, labels: Floats, predictions: Predictions, shares: Floats) -> dict[str, Floats]:
        """Compute the rank correlation and the errors of the scores, before any rounding to a level.

        Chance gets the best constant for each error: its score, the mean, for the RMSE, and its prediction,
        the median, for the MAE.
        """
        is_chance = predictions.base is not None and np.array_equal(predictions.scores, predictions.base)
        guesses = predictions.predicted if is_chance else predictions.scores
        return {
            "spearman": rank_correlation(labels, self.ranking(predictions), shares),
            "mae": shares @ np.abs(guesses - labels),
            "rmse": np.sqrt(shares @ np.square(predictions.scores - labels)),
        }


class Ordinal(Continuous):
    """A scale of a few whole numbers. It is learned as a number, and the nearest level is predicted."""

    name = "ordinal"
    precedence = 1
    decision = NearestLevel
    primary_metric = "spearman"
    verdict_metric = "spearman"

    def suits(self, values: Sequence[float]) -> bool:
        return len(values) <= _MOST_ORDINAL_LEVELS and all(value % 1 == 0 for value in values)

    def weighted_metrics(
        self, labels: Floats, predictions: Predictions, weights: Floats
    ) -> dict[str, Floats]:
        """Compute the metrics of the scores, and Cohen's quadratic kappa and the accuracy of the levels."""
        shares = _as_shares(weights)
        errors = predictions.predicted - labels
        mean_squared_error = shares @ np.square(errors)
        # This is the mean squared error if predictions and labels were paired at random.
        squared_bias = np.square(shares @ errors)
        by_chance = variance(labels, shares) + variance(predictions.predicted, shares) + squared_bias
        return {
            **self._score_metrics(labels, predictions, shares),
            "quadratic_kappa": 1 - ratio(mean_squared_error, by_chance),
            "accuracy": shares @ (errors == 0),
        }


def _as_shares(weights: Floats) -> Floats:
    """Scale each resample's weights to add up to 1."""
    return ratio(weights, weights.sum(axis=1, keepdims=True))
