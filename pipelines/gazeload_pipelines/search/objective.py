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

_LEAST_ERROR = 1e-300


class _GivenProbabilities(BinaryClassifierMixin, BaseEstimator):
    """Hands a scorer the rows' scores and decisions, which are the two columns of `X`."""

    def positive_probability(self, X: Floats) -> Floats:
        return X[:, 0]

    def predict(self, X: Floats) -> Any:
        return X[:, 1].astype(int)


class _GivenNumbers(RegressorMixin, BaseEstimator):
    def predict(self, X: Floats) -> Floats:
        return X[:, 0]


def scorer_value(metric: str, kind: TargetKind, labels: Floats, scores: Floats, decisions: Floats) -> float:
    """Apply the scorer of this name to the predictions of a binary or a numeric target."""
    is_classifier = kind.estimator_type == "classifier"
    estimator = _GivenProbabilities() if is_classifier else _GivenNumbers()
    predictions = np.column_stack([scores, decisions])
    with warnings.catch_warnings(action="ignore"):
        return float(
            get_scorer(metric)(estimator, predictions, labels.astype(int) if is_classifier else labels)
        )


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


@dataclass(frozen=True, eq=False)
class Objective:
    """Judges scores for the first so many of these `labels`. Without a `metric`, it is their mean loss."""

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
        labels = self.labels[: len(scores)]
        if self.metric is None:
            return float(self.kind.losses(labels, scores).mean())
        # Few scorers are defined for labels that are all alike, and no model can differ from another there.
        if not np.ptp(labels):
            return 0.0
        decisions = self.kind.decision.fit(scores, labels, self.kind.threshold).apply(scores)
        return scorer_value(self.metric, self.kind, labels, scores, decisions)

    def error(self, scores: Floats) -> float:
        """Measure how far the scores are from perfect ones."""
        return max(abs(self.value(scores) - self._perfect), _LEAST_ERROR)

    def deviance(self, scores: Floats) -> float:
        """Put the error on the scale of a negative log likelihood, on which it can be set against a prior."""
        if self.metric is None and self.kind.estimator_type == "classifier":
            return len(scores) * self.value(scores)
        return len(scores) / 2 * math.log(self.error(scores))

    @cached_property
    def _perfect(self) -> float:
        return self.value(self.labels)
