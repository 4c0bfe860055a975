"""Choosing the trials to average, and their weights.

This is stacking with weights that add up to 1 (Breiman 1996), under a Dirichlet prior (Yao et al. 2018). The
prior keeps them near to equal shares of the families, unless the inner folds speak clearly for others.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.search.inner import CrossValidated
from gazeload_pipelines.search.objective import Objective

# The prior's total concentration. It weighs about as much as so many rows on which the models disagree.
_CONCENTRATION = 15
# With this many rows, the families that suit few rows have half of the prior weight to themselves.
_FEW_ROWS = 400
# Fewer models may stand in for all, if the scores then change by at most this share of the variance that they
# explain, and of the variance that they leave.
_TOLERANCE = 0.005
# The weights' logarithms are moved by each of these steps in turn, as long as that helps.
_STEPS = (1.0, 0.5, 0.25)
_MOST_SWEEPS = 6


def ensemble_weights(
    results: Mapping[int, CrossValidated], objective: Objective, rows: int
) -> dict[int, float]:
    """Give the weight of each chosen trial by its number, the heaviest first."""
    numbers = _best_of_each_family(results, objective)
    prior = _prior_weights([results[number].configuration.family for number in numbers], rows)
    scores = np.array([results[number].scores for number in numbers])
    weights = _most_probable_weights(scores, prior, objective)
    weights = _pruned(weights, scores, objective.labels)
    return {numbers[at]: float(weights[at]) for at in np.argsort(-weights, kind="stable") if weights[at]}


def _best_of_each_family(results: Mapping[int, CrossValidated], objective: Objective) -> list[int]:
    """Keep the best of each family, as many as the root of its trials, so poor draws dilute nothing."""
    by_family: dict[str, list[int]] = {}
    for number, result in results.items():
        by_family.setdefault(result.configuration.family.name, []).append(number)
    kept = []
    for numbers in by_family.values():
        ranked = sorted(numbers, key=lambda number: objective.error(results[number].scores))
        kept += ranked[: math.ceil(math.sqrt(len(numbers)))]
    return sorted(kept)


def _prior_weights(families: Sequence[Family], rows: int) -> Floats:
    """Share the weight equally between models of the table and of series, then families, then trials.

    Few rows can't tell a flexible model's luck from its merit, so they move weight to the rigid ones.
    """
    trials = Counter(family.name for family in families)
    equal = np.array([1 / trials[family.name] for family in families])
    rigid = equal * [family.few_rows_weight for family in families]
    reads_series = np.array([bool(family.series) for family in families])
    rigid_share = 1 / (1 + (rows / _FEW_ROWS) ** 3)
    prior = np.zeros(len(families))
    for is_member in (reads_series, ~reads_series):
        prior[is_member] = equal[is_member] / equal[is_member].sum()
        if rigid[is_member].any():
            prior[is_member] *= 1 - rigid_share
            prior[is_member] += rigid_share * rigid[is_member] / rigid[is_member].sum()
    return prior / prior.sum()


def _most_probable_weights(scores: Floats, prior: Floats, objective: Objective) -> Floats:
    """Find the posterior's mode by compass search, which also suits a metric without a gradient.

    `scores` has the shape (models, rows).
    """

    def cost(logarithms: Floats) -> float:
        weights = softmax(logarithms)
        return objective.deviance(weights @ scores) - _CONCENTRATION * prior @ np.log(weights)

    best = np.log(prior)
    lowest = cost(best)
    for step in _STEPS:
        moves = step * np.vstack([np.eye(len(prior)), -np.eye(len(prior))])
        for _ in range(_MOST_SWEEPS):
            before = lowest
            for move in moves:
                if (tried := cost(best + move)) < lowest - 1e-6:
                    best, lowest = best + move, tried
            if lowest == before:
                break
    return softmax(best)


def _pruned(weights: Floats, scores: Floats, labels: Floats) -> Floats:
    """Drop one model after the other, while the rest can be weighted to give nearly the same scores.

    Each model costs time in fitting, explaining and serving, and many repeat each other.
    """
    stacked = weights @ scores
    allowed = _TOLERANCE * min(np.square(stacked - labels).sum(), np.square(stacked - stacked.mean()).sum())
    while np.count_nonzero(weights) > 1:
        kept = np.flatnonzero(weights)
        rivals = [_nearest_average(scores, kept[kept != dropped], stacked) for dropped in kept]
        errors = [np.square(rival @ scores - stacked).sum() for rival in rivals]
        if min(errors) > allowed:
            break
        weights = rivals[int(np.argmin(errors))]
    return weights


def _nearest_average(scores: Floats, models: Ints, wanted: Floats) -> Floats:
    """Weigh these models so that their average comes nearest to the wanted scores."""
    departures = scores[models] - wanted
    # With the last row, least squares finds a multiple of the best weights that add up to 1.
    system = np.vstack([departures.T / (np.linalg.norm(departures) or 1), np.ones(len(models))])
    found, _ = nnls(system, np.append(np.zeros(len(wanted)), 1))
    weights = np.zeros(len(scores))
    weights[models] = found / found.sum()
    return weights
