"""Binary targets: labels of 0 and 1, calibrated probabilities, and a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gazeload_base.arguments import argument
from gazeload_base.arrays import Floats, Ints, ratio
from gazeload_base.errors import InputError
from gazeload_base.notices import notice
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.metrics import Predictions, decision_metrics, ranking_metrics
from gazeload_pipelines.targets.paper_protocols import balanced_metrics, fold_aucs
from gazeload_pipelines.targets.target_kind import Decision, TargetKind

_THRESHOLD_BLUR = 0.5


@dataclass(frozen=True, kw_only=True)
class PlattScaling(Calibration):
    least_spread = 0.6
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
    def loss(linear: Floats, wanted: Floats) -> Floats:
        return np.logaddexp(0, linear) - wanted * linear


@dataclass(frozen=True)
class Threshold(Decision):
    """A score above it is positive, so a tie is negative."""

    threshold: float

    @classmethod
    def fit(cls, scores: Floats, scored_labels: Floats, all_labels: Floats) -> Self:
        """The cut with the best mean of F1 on all rows and F1 with both classes weighted equally.

        A row near a cut counts partly on each side of it, so that no single row decides.
        """
        positives, negatives = scored_labels.sum(), (1 - scored_labels).sum()
        if not positives or not negatives:
            return cls(0.5)
        cuts = np.unique(np.quantile(scores, np.linspace(0.005, 0.995, 199)))
        evidence = PlattScaling.evidence(scores)
        blur = _THRESHOLD_BLUR * min(1, evidence.std()) or 1
        above = expit((evidence - PlattScaling.evidence(cuts)[:, None]) / blur)
        hits, false_alarms = above @ scored_labels, above @ (1 - scored_labels)
        merit = sum(
            ratio(2 * hits, hits + positives + cost * false_alarms, 0) for cost in (1, positives / negatives)
        )
        return cls(float(cuts[np.argmax(merit)]))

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
        return ranking_metrics(labels, given.scores, weights) | decision_metrics(
            labels, given.predicted, weights
        )

    def published_metrics(
        self, labels: Floats, given: Predictions, fold: Ints, seed: int
    ) -> dict[str, float]:
        mean_auc = pd.Series(fold_aucs(labels, given.scores, fold)).mean()
        return balanced_metrics(labels, given.predicted, fold, seed) | {"mean_fold_auc": mean_auc}

    def losses(self, labels: Floats, scores: Floats) -> Floats:
        return -np.log(np.where(labels == 1, scores, 1 - scores).clip(1e-9))

    def chance(self, labels: Floats, count: int) -> Predictions:
        return Predictions(np.full(count, 0.5), np.ones(count))

    def uninformed_output(self, labels: Floats) -> float:
        """Classes are weighted equally, so this is one half unless only one of them occurs."""
        return float(np.unique(labels).mean())

    def link(self, mean_label: Floats) -> Floats:
        return logit(mean_label)
