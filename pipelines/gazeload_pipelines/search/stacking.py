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
_LEAST_GAIN = 1e-6


def ensemble_weights(
    results: Mapping[int, CrossValidated], objective: Objective, rows: int
) -> dict[int, float]:
    """Choose the trials to average, and weigh them.

    Args:
        results: The complete trials, by their numbers.
        objective: What the average is judged by.
        rows: The size of the training set.

    Returns:
        The weight of each chosen trial by its number, the heaviest first. The weights add up to 1.
    """
    numbers = _best_of_each_family(results, objective)
    families = [results[number].configuration.family for number in numbers]
    scores = np.array([results[number].scores for number in numbers])

    prior = _prior_weights(families, rows)
    weights = _most_probable_weights(scores, prior, objective)
    weights = _drop_redundant_models(weights, scores, objective.labels)

    heaviest_first = np.argsort(-weights, kind="stable")
    return {numbers[position]: float(weights[position]) for position in heaviest_first if weights[position]}


def _best_of_each_family(results: Mapping[int, CrossValidated], objective: Objective) -> list[int]:
    """Keep the best sqrt(n) of a family's n trials, so that poor draws do not dilute its weight."""
    numbers_by_family: dict[str, list[int]] = {}
    for number, result in results.items():
        numbers_by_family.setdefault(result.configuration.family.name, []).append(number)
    kept = []
    for numbers in numbers_by_family.values():
        ranked = sorted(numbers, key=lambda number: objective.error(results[number].scores))
        count = math.ceil(math.sqrt(len(numbers)))
        kept += ranked[:count]
    return sorted(kept)


def _prior_weights(families: Sequence[Family], rows: int) -> Floats:
    """Share the weight equally between models of the table and of series, then families, then trials.

    Few rows can't tell a flexible model's luck from its merit, so they move weight to the rigid ones.
    `families` has the family of each trial.
    """
    trial_counts = Counter(family.name for family in families)
    equal_weights = np.array([1 / trial_counts[family.name] for family in families])
    rigid_weights = equal_weights * [family.few_rows_weight for family in families]
    rigid_share = 1 / (1 + (rows / _FEW_ROWS) ** 3)
    reads_series = np.array([bool(family.series) for family in families])

    prior = np.zeros(len(families))
    for is_member in (reads_series, ~reads_series):
        equal = equal_weights[is_member]
        rigid = rigid_weights[is_member]
        weights = equal / equal.sum()
        if rigid.any():
            weights = (1 - rigid_share) * weights + rigid_share * rigid / rigid.sum()
        prior[is_member] = weights
    return prior / prior.sum()


def _most_probable_weights(scores: Floats, prior: Floats, objective: Objective) -> Floats:
    """Find the posterior's mode by compass search, which also suits a metric without a gradient.

    `scores` has the shape (models, rows).
    """
    concentrations = _CONCENTRATION * prior

    def negative_log_posterior(log_weights: Floats) -> float:
        weights = softmax(log_weights)
        return objective.deviance(weights @ scores) - concentrations @ np.log(weights)

    axes = np.eye(len(prior))
    directions = np.vstack([axes, -axes])
    best = np.log(prior)
    lowest_cost = negative_log_posterior(best)
    for step in _STEPS:
        for _ in range(_MOST_SWEEPS):
            has_moved = False
            for direction in directions:
                candidate = best + step * direction
                cost = negative_log_posterior(candidate)
                if cost < lowest_cost - _LEAST_GAIN:
                    best, lowest_cost = candidate, cost
                    has_moved = True
            if not has_moved:
                break
    return softmax(best)


def _drop_redundant_models(weights: Floats, scores: Floats, labels: Floats) -> Floats:
    """Drop one model after the other, while the rest can be weighted to give nearly the same scores.

    Each model costs time in fitting, explaining and serving, and many repeat each other.
    """
    stacked = weights @ scores
    unexplained = np.square(stacked - labels).sum()
    explained = np.square(stacked - stacked.mean()).sum()
    allowed_error = _TOLERANCE * min(unexplained, explained)
    while np.count_nonzero(weights) > 1:
        kept = np.flatnonzero(weights)
        candidates = [_nearest_average(scores, kept[kept != dropped], stacked) for dropped in kept]
        errors = [np.square(candidate @ scores - stacked).sum() for candidate in candidates]
        if min(errors) > allowed_error:
            break
        weights = candidates[int(np.argmin(errors))]
    return weights


def _nearest_average(scores: Floats, models: Ints, wanted: Floats) -> Floats:
    """Weigh these models so that their average comes nearest to the wanted scores. The others get 0."""
    departures = scores[models] - wanted
    scale = np.linalg.norm(departures) or 1
    # With the last row, non-negative least squares finds a multiple of the best weights that add up to 1.
    system = np.vstack([departures.T / scale, np.ones(len(models))])
    target = np.append(np.zeros(len(wanted)), 1)
    solution, _ = nnls(system, target)
    weights = np.zeros(len(scores))
    weights[models] = solution / solution.sum()
    return weights
