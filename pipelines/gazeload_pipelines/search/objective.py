"""What a search judges by: the target's own loss, or one of scikit-learn's scorers."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer

from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_pipelines.models.estimators import BinaryClassifierMixin
from gazeload_pipelines.targets.target_kind import TargetKind

# The error of perfect scores, which must have a logarithm.
_LEAST_ERROR = 1e-300


@dataclass(frozen=True, eq=False)
class Objective:
    """Judges scores for the inner held-out rows, by a scorer's `metric` or else by their mean loss.

    Its methods also take scores for only the first of the `labels`, as a trial has them after some folds.
    """

    kind: TargetKind
    labels: Floats
    metric: str | None = None

    @property
    def direction(self) -> str:
        return "maximize" if self.metric else "minimize"

    @property
    def title(self) -> str:
        return self.metric or self.kind.loss_title

    def value(self, scores: Floats) -> float:
        """Compute the value that the search optimises."""
        if self.metric is None:
            return self.mean_loss(scores)
        labels = self.labels[: len(scores)]
        # Few scorers are defined for labels that are all alike, and no model can differ from another there.
        if np.ptp(labels) == 0:
            return 0.0
        decision = self.kind.decision.fit(scores, labels, self.kind.threshold)
        return scorer_value(self.metric, self.kind, labels, scores, decision.apply(scores))

    def mean_loss(self, scores: Floats) -> float:
        """Average the target's own loss, whatever the metric is."""
        labels = self.labels[: len(scores)]
        return float(self.kind.losses(labels, scores).mean())

    def error(self, scores: Floats) -> float:
        """Measure how far the scores are from perfect ones."""
        return max(abs(self.value(scores) - self._perfect_value), _LEAST_ERROR)

    def deviance(self, scores: Floats) -> float:
        """Put the error on the scale of a negative log likelihood, on which it can be set against a prior."""
        is_log_loss = self.metric is None and self.kind.estimator_type == "classifier"
        if is_log_loss:
            return len(scores) * self.value(scores)
        # Any other error is taken for the variance of normal residuals.
        return len(scores) / 2 * math.log(self.error(scores))

    @cached_property
    def _perfect_value(self) -> float:
        return self.value(self.labels)


def scorer_value(metric: str, kind: TargetKind, labels: Floats, scores: Floats, decisions: Floats) -> float:
    """Apply the scorer of this name to the predictions of a binary or a numeric target."""
    scorer = get_scorer(metric)
    predictions = np.column_stack([scores, decisions])
    with warnings.catch_warnings(action="ignore"):
        if kind.estimator_type == "classifier":
            return float(scorer(_GivenProbabilities(), predictions, labels.astype(int)))
        return float(scorer(_GivenNumbers(), predictions, labels))


def check_metric(metric: str, kind: TargetKind, labels: Floats) -> None:
    """Refuse a scorer that does not suit the target, by trying it on a blurred copy of the labels."""
    blurred = 0.6 * labels + 0.4 * labels.mean() + 0.001 * labels.std()
    decisions = labels if kind.estimator_type == "classifier" else blurred
    try:
        scorer_value(metric, kind, labels, blurred, decisions)
    except (ValueError, AttributeError) as error:
        cause = str(error).rstrip(".")
        raise InputError(
            f"The metric '{metric}' does not suit this {kind.name} target ({cause}). Give "
            f"{argument('Search.metric')} another."
        ) from error


class _GivenProbabilities(BinaryClassifierMixin, BaseEstimator):
    """A stand-in for the classifier that a scorer takes. The columns of `X` are scores and decisions."""

    def positive_probability(self, X: Floats) -> Floats:
        return X[:, 0]

    def predict(self, X: Floats) -> Any:
        return X[:, 1].astype(int)


class _GivenNumbers(RegressorMixin, BaseEstimator):
    """A stand-in for the regressor that a scorer takes. The first column of `X` holds the scores."""

    def predict(self, X: Floats) -> Floats:
        return X[:, 0]
