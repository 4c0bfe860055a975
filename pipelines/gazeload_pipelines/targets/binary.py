"""Binary targets: labels of 0 and 1, calibrated probabilities, and a threshold."""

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

_BALANCED_DRAWS = 200


def balanced_metrics(labels: Floats, predicted: Floats, fold: Ints, seed: int) -> dict[str, float]:
    """The ICPC paper's figures, which flatter precision.

    Keep the rarer class, draw as many rows of the other from the whole table, score each fold's part, and
    average over folds and draws. A part without rows is skipped; an undefined score counts as 0.
    """
    rng = np.random.default_rng(seed)
    rare, common = sorted((np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)), key=len)
    kept = np.zeros((_BALANCED_DRAWS, len(labels)))
    for draw in kept:
        draw[rare] = draw[rng.choice(common, len(rare), replace=False)] = 1
    parts = []
    for number in np.unique(fold):
        rows = fold == number
        weights = kept[:, rows]
        parts.append(decision_metrics(labels[rows], predicted[rows], weights[weights.any(axis=1)]))
    return {
        f"balanced_{name}": float(np.concatenate([part[name] for part in parts]).mean())
        for name in ("f1", "precision", "recall", "accuracy")
    }


def fold_aucs(labels: Floats, scores: Floats, fold: Ints) -> Floats:
    """Each fold's own AUC, whose mean is the FSE paper's figure. Folds with one class have none."""
    aucs = ranking_metrics(labels, scores, (np.unique(fold)[:, None] == fold).astype(float))["auc"]
    return aucs[~np.isnan(aucs)]


_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True, kw_only=True)
class PlattScaling(Calibration):
    binary: bool = True
    response = staticmethod(expit)

    @staticmethod
    def scale_of(labels: Floats) -> tuple[float, float]:
        return 0.0, 1.0

    @staticmethod
    def evidence(raw: Floats) -> Floats:
        """Log-odds, squeezed a little so that a unanimous vote stays finite and keeps its rank."""
        return logit(0.002 + 0.996 * raw)

    @staticmethod
    def link(scores: Floats) -> Floats:
        return logit(np.clip(scores, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))

    @staticmethod
    def loss(linear: Floats, wanted: Floats) -> Floats:
        return np.logaddexp(0, linear) - wanted * linear


@dataclass(frozen=True)
class Threshold(Decision):
    """A score above it is positive, so a tie is negative."""

    threshold: float

    @classmethod
    def fit(cls, scores: Floats, labels: Floats, rule: str | float) -> Self:
        """Calibrated scores tell the best cut, with less noise than a search over their labels would.

        It is the base rate for balanced accuracy, 0.5 for accuracy, and half the best expected F1 for F1.
        """
        if not isinstance(rule, str):
            return cls(float(rule))
        if rule == "accuracy" or not np.ptp(labels):
            return cls(0.5)
        if rule == BALANCED:
            return cls(float(labels.mean()))
        hits = np.sort(scores)[::-1].cumsum()
        return cls(float((hits / (hits[-1] + np.arange(1, len(hits) + 1))).max()))

    def apply(self, scores: Floats) -> Floats:
        return (scores > self.threshold).astype(float)


class Binary(TargetKind):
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
        values = sorted(labels.dropna().unique())
        if len(values) > 2:
            raise InputError(
                f"The target '{target}' has {len(values)} values. Make it binary with "
                f"{argument('Target.cut')}."
            )
        if values != [0, 1]:
            notice(f"The target '{target}': {values[1]:g} counts as positive, and {values[0]:g} as negative.")
        return labels.map({values[0]: 0.0, values[1]: 1.0})

    def weighted_metrics(self, labels: Floats, given: Predictions, weights: Floats) -> dict[str, Floats]:
        return {
            **ranking_metrics(labels, self.ranking(given), weights),
            "brier": ratio(weights @ np.square(given.scores - labels), weights.sum(axis=1)),
            **decision_metrics(labels, given.predicted, weights),
        }

    def published_metrics(
        self, labels: Floats, given: Predictions, fold: Ints, seed: int
    ) -> dict[str, float]:
        mean_auc = pd.Series(fold_aucs(labels, given.scores, fold)).mean()
        balanced = balanced_metrics(labels, given.predicted, fold, seed)
        # The accuracy on all rows with both classes weighted alike has that name, and tells the same.
        del balanced["balanced_accuracy"]
        return balanced | {"mean_fold_auc": mean_auc}

    def losses(self, labels: Floats, scores: Floats) -> Floats:
        return -np.log(np.where(labels == 1, scores, 1 - scores).clip(1e-9))

    def best_guess(self, labels: Floats) -> float:
        """To call every row positive gives the best F1 without information."""
        return 1.0
