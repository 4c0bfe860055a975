"""What the kinds of target build their metrics from.

Each takes many rows of weights, so that a bootstrap of 2,000 resamples is one call and not, as with
scikit-learn's metrics, 2,000.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gazeload_base.arrays import Floats, Ints, ratio


@dataclass(frozen=True)
class Predictions:
    """A model's `scores`, and the labels that it has `predicted` from them.

    `base` is the score that each row would have had without any evidence: its training set's mean label.
    """

    scores: Floats
    predicted: Floats
    base: Floats | None = None

    def take(self, rows: Ints) -> "Predictions":
        return Predictions(*(part[rows] for part in vars(self).values() if part is not None))


def as_shares_of_one(per_class: Sequence[Floats]) -> Floats:
    """The classes' scores along a new last axis, scaled so that they add up to 1. None is quite 0."""
    scores = np.stack(per_class, axis=-1).clip(1e-9)
    return scores / scores.sum(axis=-1, keepdims=True)


def decision_metrics(labels: Floats, predicted: Floats, weights: Floats) -> dict[str, Floats]:
    hits, positives, alarms = weights @ (labels * predicted), weights @ labels, weights @ predicted
    rejections, negatives = weights @ ((1 - labels) * (1 - predicted)), weights @ (1 - labels)
    return {
        "f1": ratio(2 * hits, positives + alarms, 0),
        "precision": ratio(hits, alarms, 0),
        "recall": ratio(hits, positives, 0),
        "specificity": ratio(rejections, negatives, 0),
        "balanced_accuracy": (ratio(hits, positives) + ratio(rejections, negatives)) / 2,
        "accuracy": ratio(weights @ (labels == predicted), weights.sum(axis=1)),
    }


def ranking_metrics(labels: Floats, scores: Floats, weights: Floats) -> dict[str, Floats]:
    positive, _ = _per_distinct_value(-scores, weights * labels)
    negative, _ = _per_distinct_value(-scores, weights * (1 - labels))
    hits, misses = positive.cumsum(axis=1), negative.cumsum(axis=1)
    pairs = hits[:, -1] * misses[:, -1]
    precision_sum = (positive * ratio(hits, hits + misses, 0)).sum(axis=1)
    return {
        "average_precision": ratio(precision_sum, hits[:, -1] * (pairs > 0)),
        "auc": ratio((negative * (hits - positive / 2)).sum(axis=1), pairs),
    }


def _per_distinct_value(values: Floats, weights: Floats) -> tuple[Floats, Ints]:
    """The weight on each distinct value, from the lowest, and each row's place among those."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return np.add.reduceat(weights[:, order], starts, axis=1), distinct.searchsorted(values)


def _ranks(values: Floats, weights: Floats) -> Floats:
    totals, place = _per_distinct_value(values, weights)
    return (totals.cumsum(axis=1) - totals / 2)[:, place]


def _centred(values: Floats, weights: Floats) -> Floats:
    return values - (weights * values).sum(axis=1, keepdims=True)


def variance(values: Floats, weights: Floats) -> Floats:
    variance = (weights * np.square(_centred(values, weights))).sum(axis=1)
    return np.where(variance <= 1e-24 * np.square(values).max(), 0.0, variance)


def rank_correlation(labels: Floats, scores: Floats, weights: Floats) -> Floats:
    """Spearman's correlation of the labels and the scores.

    Undefined for constant labels. A constant guess tells nothing, so it scores 0.
    """
    truth, guess = _ranks(labels, weights), _ranks(scores, weights)
    covariance = (weights * _centred(truth, weights) * _centred(guess, weights)).sum(axis=1)
    spread = variance(truth, weights)
    return np.where(spread > 0, ratio(covariance, np.sqrt(spread * variance(guess, weights)), 0), np.nan)
