"""Binary targets: labels of 0 and 1, calibrated probabilities, a threshold, and the papers' own figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gazeload_base.arrays import Floats, Ints, ratio
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.metrics import Predictions, decision_metrics, ranking_metrics
from gazeload_pipelines.targets.target_kind import BALANCED, Decision, TargetKind

_LEAST_PROBABILITY = 1e-6
_BALANCED_DRAWS = 200


@dataclass(frozen=True, kw_only=True)
class PlattScaling(Calibration):
    """A logistic regression on the estimator's log-odds (Platt 1999)."""

    binary: bool = True

    @staticmethod
    def scale_of(labels: Floats) -> tuple[float, float]:
        return 0.0, 1.0

    @staticmethod
    def evidence(outputs: Floats) -> Floats:
        """Take the log-odds, squeezed a little so that a unanimous vote stays finite and keeps its rank."""
        return logit(0.002 + 0.996 * outputs)

    @staticmethod
    def link(scores: Floats) -> Floats:
        return logit(np.clip(scores, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))

    @staticmethod
    def response(linear: Floats) -> Floats:
        return expit(linear)

    @staticmethod
    def loss(linear: Floats, labels: Floats) -> Floats:
        return np.logaddexp(0, linear) - labels * linear


@dataclass(frozen=True)
class Threshold(Decision):
    """The decision that a score above `threshold` is positive. A tie is negative."""

    threshold: float

    @classmethod
    def fit(cls, scores: Floats, labels: Floats, rule: str | float) -> Self:
        """Derive the best threshold from calibrated scores, which has less noise than a search would.

        It is 0.5 for accuracy, the base rate for balanced accuracy, and half the best expected F1 for F1.
        """
        if not isinstance(rule, str):
            return cls(float(rule))
        if rule == "accuracy" or not np.ptp(labels):
            return cls(0.5)
        if rule == BALANCED:
            return cls(float(labels.mean()))
        # Each entry is for calling one more row positive, from the highest score.
        expected_true_positives = np.sort(scores)[::-1].cumsum()
        expected_positives = expected_true_positives[-1]
        predicted_positives = np.arange(1, len(scores) + 1)
        half_f1 = expected_true_positives / (expected_positives + predicted_positives)
        return cls(float(half_f1.max()))

    def apply(self, scores: Floats) -> Floats:
        return (scores > self.threshold).astype(float)


class Binary(TargetKind):
    """A target with two values, whose score is the probability of the higher one."""

    name = "binary"
    precedence = 0
    estimator_type = "classifier"
    label_type = int
    calibration = PlattScaling
    decision = Threshold
    primary_metric = "average_precision"
    # Average precision depends on which class is called positive.
    verdict_metric = "auc"
    loss_title = "log loss"
    brief_metrics = ("auc", "f1")
    figures = ("roc", "precision_recall", "calibration")
    marks_rows = True

    def suits(self, values: Sequence[float]) -> bool:
        return len(values) == 2

    def coded(self, labels: pd.Series, target: str) -> pd.Series:
        """Code the lower value as 0, and the higher as 1."""
        values = sorted(labels.dropna().unique())
        if len(values) > 2:
            raise InputError(
                f"The target '{target}' has {len(values)} values. Make it binary with "
                f"{argument('Target.cut')}."
            )
        negative, positive = values
        if values != [0, 1]:
            notice(f"The target '{target}': {positive:g} counts as positive, and {negative:g} as negative.")
        return labels.map({negative: 0.0, positive: 1.0})

    def best_guess(self, labels: Floats) -> float:
        """Call every row positive, which gives the best F1 without information."""
        return 1.0

    def losses(self, labels: Floats, scores: Floats) -> Floats:
        likelihoods = np.where(labels == 1, scores, 1 - scores)
        return -np.log(likelihoods.clip(1e-9))

    def weighted_metrics(
        self, labels: Floats, predictions: Predictions, weights: Floats
    ) -> dict[str, Floats]:
        """Compute the metrics of the ranking, the Brier score, and the metrics of the decision."""
        squared_errors = np.square(predictions.scores - labels)
        return {
            **ranking_metrics(labels, self.ranking(predictions), weights),
            "brier": ratio(weights @ squared_errors, weights.sum(axis=1)),
            **decision_metrics(labels, predictions.predicted, weights),
        }

    def published_metrics(
        self, labels: Floats, predictions: Predictions, fold: Ints, seed: int
    ) -> dict[str, float]:
        """Compute the ICPC paper's balanced figures, and the FSE paper's mean AUC of the folds."""
        metrics = balanced_metrics(labels, predictions.predicted, fold, seed)
        # The accuracy on all rows with both classes weighted alike has that name, and tells the same.
        del metrics["balanced_accuracy"]
        aucs = fold_aucs(labels, predictions.scores, fold)
        # The mean of no folds is NaN, of which NumPy would warn.
        metrics["mean_fold_auc"] = pd.Series(aucs).mean()
        return metrics


def balanced_metrics(labels: Floats, predicted: Floats, fold: Ints, seed: int) -> dict[str, float]:
    """Compute the ICPC paper's figures, which flatter precision. `fold` has each row's fold.

    Keep the rarer class, draw as many rows of the other from the whole table, score each fold's part, and
    average over folds and draws. A part without rows is skipped; an undefined score counts as 0.
    """
    rng = np.random.default_rng(seed)
    positive_rows = np.flatnonzero(labels == 1)
    negative_rows = np.flatnonzero(labels == 0)
    rare_rows, common_rows = sorted([positive_rows, negative_rows], key=len)
    draws = np.zeros((_BALANCED_DRAWS, len(labels)))
    draws[:, rare_rows] = 1
    for draw in draws:
        draw[rng.choice(common_rows, len(rare_rows), replace=False)] = 1

    by_fold = []
    for number in np.unique(fold):
        in_fold = fold == number
        weights = draws[:, in_fold]
        has_rows = weights.any(axis=1)
        by_fold.append(decision_metrics(labels[in_fold], predicted[in_fold], weights[has_rows]))

    means = {}
    for name in ("f1", "precision", "recall", "accuracy"):
        values = np.concatenate([metrics[name] for metrics in by_fold])
        means[f"balanced_{name}"] = float(values.mean())
    return means


def fold_aucs(labels: Floats, scores: Floats, fold: Ints) -> Floats:
    """Compute each fold's own AUC, whose mean is the FSE paper's figure. Folds with one class have none."""
    in_fold = np.unique(fold)[:, None] == fold
    aucs = ranking_metrics(labels, scores, in_fold.astype(float))["auc"]
    return aucs[~np.isnan(aucs)]
