"""Predictions, and the weighted metrics that the kinds of target build theirs from.

Labels and scores have the shape (rows,), weights (resamples, rows), and a metric (resamples,). So a bootstrap
of 2,000 resamples is one call and not, as with scikit-learn's metrics, 2,000.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gazeload_base.arrays import Floats, Ints, ratio

# A variance that is so small beside the squared values is the rounding of a constant.
_ROUNDING = 1e-24


@dataclass(frozen=True)
class Predictions:
    """A model's `scores`, and the labels that it has `predicted` from them.

    `base` is the score that each row would have had without any evidence: its training set's mean label.
    """

    scores: Floats
    predicted: Floats
    base: Floats | None = None

    def take(self, rows: Ints) -> "Predictions":
        """Select the predictions of these rows."""
        base = None if self.base is None else self.base[rows]
        return Predictions(self.scores[rows], self.predicted[rows], base)


def as_shares_of_one(class_scores: Sequence[Floats]) -> Floats:
    """Stack the classes' scores along a new last axis, and scale them to add up to 1. No share is quite 0."""
    scores = np.stack(class_scores, axis=-1).clip(1e-9)
    return scores / scores.sum(axis=-1, keepdims=True)


def decision_metrics(labels: Floats, predicted: Floats, weights: Floats) -> dict[str, Floats]:
    """Compute the metrics of a binary confusion matrix."""
    positives = weights @ labels
    negatives = weights @ (1 - labels)
    predicted_positives = weights @ predicted
    true_positives = weights @ (labels * predicted)
    true_negatives = weights @ ((1 - labels) * (1 - predicted))
    return {
        "f1": ratio(2 * true_positives, positives + predicted_positives, 0),
        "precision": ratio(true_positives, predicted_positives, 0),
        "recall": ratio(true_positives, positives, 0),
        "specificity": ratio(true_negatives, negatives, 0),
        "balanced_accuracy": (ratio(true_positives, positives) + ratio(true_negatives, negatives)) / 2,
        "accuracy": ratio(weights @ (labels == predicted), weights.sum(axis=1)),
    }


def ranking_metrics(labels: Floats, scores: Floats, weights: Floats) -> dict[str, Floats]:
    """Compute the average precision and the AUC. Both are NaN without both classes."""
    # These have a column for each distinct score, from the highest, which serves as a threshold.
    positives, _ = _weight_per_value(-scores, weights * labels)
    negatives, _ = _weight_per_value(-scores, weights * (1 - labels))
    true_positives = positives.cumsum(axis=1)
    false_positives = negatives.cumsum(axis=1)
    precisions = ratio(true_positives, true_positives + false_positives, 0)

    all_positives = true_positives[:, -1]
    pairs = all_positives * false_positives[:, -1]
    # A negative row is rightly below the positives with a higher score, and below half of its ties.
    concordant_pairs = (negatives * (true_positives - positives / 2)).sum(axis=1)
    precision_sums = (positives * precisions).sum(axis=1)
    return {
        "average_precision": ratio(precision_sums, np.where(pairs > 0, all_positives, 0)),
        "auc": ratio(concordant_pairs, pairs),
    }


def rank_correlation(labels: Floats, scores: Floats, weights: Floats) -> Floats:
    """Compute Spearman's correlation. Each resample's weights must add up to 1.

    It is NaN for constant labels. Constant scores tell nothing, so they get 0.
    """
    label_ranks = _ranks(labels, weights)
    score_ranks = _ranks(scores, weights)
    covariance = (weights * _center(label_ranks, weights) * _center(score_ranks, weights)).sum(axis=1)
    label_variance = variance(label_ranks, weights)
    score_variance = variance(score_ranks, weights)
    correlation = ratio(covariance, np.sqrt(label_variance * score_variance), 0)
    return np.where(label_variance > 0, correlation, np.nan)


def variance(values: Floats, weights: Floats) -> Floats:
    """Compute the variance, which is exactly 0 for a constant. Each resample's weights must add up to 1."""
    variances = (weights * np.square(_center(values, weights))).sum(axis=1)
    is_constant = variances <= _ROUNDING * np.square(values).max()
    return np.where(is_constant, 0.0, variances)


def _weight_per_value(values: Floats, weights: Floats) -> tuple[Floats, Ints]:
    """Sum the weights of each distinct value, from the lowest. Also give each row's position among those."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    totals = np.add.reduceat(weights[:, order], starts, axis=1)
    return totals, distinct.searchsorted(values)


def _ranks(values: Floats, weights: Floats) -> Floats:
    """Give each row its midrank in each resample. The result has the shape of the weights."""
    totals, position_of_row = _weight_per_value(values, weights)
    midranks = totals.cumsum(axis=1) - totals / 2
    return midranks[:, position_of_row]


def _center(values: Floats, weights: Floats) -> Floats:
    return values - (weights * values).sum(axis=1, keepdims=True)
