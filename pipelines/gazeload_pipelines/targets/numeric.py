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
    @staticmethod
    def scale_of(labels: Floats) -> tuple[float, float]:
        return labels.mean(), labels.std() or 1.0

    @staticmethod
    def evidence(raw: Floats) -> Floats:
        return raw

    @staticmethod
    def response(linear: Floats) -> Floats:
        return linear

    @staticmethod
    def link(scores: Floats) -> Floats:
        return scores

    @staticmethod
    def loss(linear: Floats, wanted: Floats) -> Floats:
        return np.square(linear - wanted) / 2


@dataclass(frozen=True)
class NearestLevel(Decision):
    levels: list[float]

    @classmethod
    def fit(cls, scores: Floats, labels: Floats, rule: str | float) -> Self:
        return cls(np.unique(labels).tolist())

    def apply(self, scores: Floats) -> Floats:
        return np.array(self.levels)[np.abs(scores[:, None] - self.levels).argmin(axis=1)]


class Continuous(TargetKind):
    name = "continuous"
    precedence = 2
    estimator_type = "regressor"
    label_type = float
    calibration = StraightLine
    decision: ClassVar[type[Decision]] = Decision
    primary_metric = verdict_metric = "r2"
    loss_title = "squared error"
    brief_metrics = ("mae",)
    figures = ("fit",)

    def suits(self, values: Sequence[float]) -> bool:
        return True

    def weighted_metrics(self, labels: Floats, given: Predictions, weights: Floats) -> dict[str, Floats]:
        shares = _as_shares(weights)
        r2 = 1 - ratio(shares @ np.square(given.scores - labels), variance(labels, shares))
        return {"r2": r2, **self._closeness(labels, given, shares)}

    def losses(self, labels: Floats, scores: Floats) -> Floats:
        return np.square(scores - labels)

    def best_guess(self, labels: Floats) -> float:
        return float(np.quantile(labels, 0.5, method="lower"))

    def _closeness(self, labels: Floats, given: Predictions, shares: Floats) -> dict[str, Floats]:
        """Measure the errors of the scores, before any rounding to a level.

        Chance gets the best constant for each: its score, the mean, for the RMSE, and its prediction, the
        median, for the MAE.
        """
        is_chance = given.base is not None and np.array_equal(given.scores, given.base)
        guesses = given.predicted if is_chance else given.scores
        return {
            "spearman": rank_correlation(labels, self.ranking(given), shares),
            "mae": shares @ np.abs(guesses - labels),
            "rmse": np.sqrt(shares @ np.square(given.scores - labels)),
        }


class Ordinal(Continuous):
    """A scale of a few whole numbers. It is learned as a number, and the nearest level is predicted."""

    name = "ordinal"
    precedence = 1
    decision = NearestLevel
    primary_metric = verdict_metric = "spearman"

    def suits(self, values: Sequence[float]) -> bool:
        return len(values) <= _MOST_ORDINAL_LEVELS and all(value % 1 == 0 for value in values)

    def weighted_metrics(self, labels: Floats, given: Predictions, weights: Floats) -> dict[str, Floats]:
        shares, errors = _as_shares(weights), given.predicted - labels
        by_chance = variance(labels, shares) + variance(given.predicted, shares) + np.square(shares @ errors)
        return {
            **self._closeness(labels, given, shares),
            "quadratic_kappa": 1 - ratio(shares @ np.square(errors), by_chance),
            "accuracy": shares @ (errors == 0),
        }


def _as_shares(weights: Floats) -> Floats:
    return ratio(weights, weights.sum(axis=1, keepdims=True))
