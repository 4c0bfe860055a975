"""Scores on all held-out rows. Each takes rows of weights, so a whole bootstrap is one call."""

from dataclasses import dataclass

import numpy as np

from gazeload_base.arrays import Floats, Ints, ratio
from gazeload_pipelines.data.dataset import Kind

# The metric that results are compared on. Higher is better for each.
PRIMARY_METRIC: dict[Kind, str] = {"binary": "average_precision", "ordinal": "spearman", "continuous": "r2"}
_BALANCED_DRAWS = 200


@dataclass(frozen=True)
class Predictions:
    """`scores` rank the rows; `predicted` are the decisions, in the labels' own terms."""

    scores: Floats
    predicted: Floats


def weighted_metrics(kind: Kind, labels: Floats, given: Predictions, weights: Floats) -> dict[str, Floats]:
    """Every metric of this kind of target, once per row of `weights`. NaN where one is undefined."""
    if kind == "binary":
        return {**_ranking(labels, given.scores, weights), **_decisions(labels, given.predicted, weights)}
    weights = ratio(weights, weights.sum(axis=1, keepdims=True))
    errors = given.predicted - labels
    squared_error = weights @ np.square(errors)
    common = {
        "spearman": _correlation(_ranks(labels, weights), _ranks(given.scores, weights), weights),
        "mae": weights @ np.abs(errors),
        "rmse": np.sqrt(squared_error),
    }
    spread = _variance(labels, weights)
    if kind == "continuous":
        return {"r2": 1 - ratio(squared_error, spread), **common}
    by_chance = spread + _variance(given.predicted, weights) + np.square(weights @ errors)
    return {
        **common,
        "quadratic_kappa": 1 - ratio(squared_error, by_chance),
        "accuracy": weights @ (errors == 0),
    }


def plain_metrics(kind: Kind, labels: Floats, given: Predictions) -> dict[str, float]:
    values = weighted_metrics(kind, labels, given, np.ones((1, len(labels))))
    return {name: float(value[0]) for name, value in values.items()}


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
        parts.append(_decisions(labels[rows], predicted[rows], weights[weights.any(axis=1)]))
    return {
        f"balanced_{name}": float(np.concatenate([part[name] for part in parts]).mean()) for name in parts[0]
    }


def fold_aucs(labels: Floats, scores: Floats, fold: Ints) -> Floats:
    """Each fold's own AUC, whose mean is the FSE paper's figure. Folds with one class have none."""
    aucs = _ranking(labels, scores, (np.unique(fold)[:, None] == fold).astype(float))["auc"]
    return aucs[~np.isnan(aucs)]


def _decisions(labels: Floats, predicted: Floats, weights: Floats) -> dict[str, Floats]:
    hits, positives, alarms = weights @ (labels * predicted), weights @ labels, weights @ predicted
    return {
        "f1": ratio(2 * hits, positives + alarms, 0),
        "precision": ratio(hits, alarms, 0),
        "recall": ratio(hits, positives, 0),
        "accuracy": ratio(weights @ (labels == predicted), weights.sum(axis=1)),
    }


def _ranking(labels: Floats, scores: Floats, weights: Floats) -> dict[str, Floats]:
    positive, _ = _per_distinct_value(-scores, weights * labels)
    negative, _ = _per_distinct_value(-scores, weights * (1 - labels))
    hits, misses = positive.cumsum(axis=1), negative.cumsum(axis=1)
    pairs = hits[:, -1] * misses[:, -1]
    precision_sum = (positive * ratio(hits, hits + misses, 0)).sum(axis=1)
    return {
        "average_precision": ratio(precision_sum, hits[:, -1] * (pairs > 0)),
        "auc": ratio((negative * (hits - positive / 2)).sum(axis=1), pairs),
        "brier": ratio(weights @ np.square(scores - labels), weights.sum(axis=1)),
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


def _variance(values: Floats, weights: Floats) -> Floats:
    variance = (weights * np.square(_centred(values, weights))).sum(axis=1)
    return np.where(variance <= 1e-24 * np.square(values).max(), 0.0, variance)


def _correlation(truth: Floats, guess: Floats, weights: Floats) -> Floats:
    """Undefined for constant labels. A constant guess tells nothing, so it scores 0."""
    covariance = (weights * _centred(truth, weights) * _centred(guess, weights)).sum(axis=1)
    spread = _variance(truth, weights)
    return np.where(spread > 0, ratio(covariance, np.sqrt(spread * _variance(guess, weights)), 0), np.nan)
