"""The weights of the averaged trials."""

import numpy as np
import pytest
from scipy.special import expit

from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.search.inner import CrossValidated
from gazeload_pipelines.search.objective import Objective
from gazeload_pipelines.search.stacking import ensemble_weights
from support import BINARY


def weights_of(rows, **noise):
    """Weigh simulated models, each of which sees the true odds through so much noise."""
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 1.5, rows)
    labels = (rng.random(rows) < expit(odds)) * 1.0
    results = {}
    for number, (name, spread) in enumerate(noise.items()):
        seen = (odds + rng.normal(0, spread, rows)) / (1 + (spread / 1.5) ** 2)
        (family,) = families_named([name], BINARY)
        results[number] = CrossValidated(Configuration(family), None, expit(seen))
    weights = ensemble_weights(results, Objective(BINARY, labels), rows)
    assert sum(weights.values()) == pytest.approx(1)
    return {name: weights.get(number, 0) for number, name in enumerate(noise)}


def test_weights_stay_near_equal_where_rows_are_few_and_follow_the_evidence_where_they_are_many():
    few, many = (weights_of(rows, lightgbm=0.2, xgboost=3, kernel=3) for rows in (30, 5000))
    assert few["lightgbm"] < 0.5
    assert many["lightgbm"] > 0.85


def test_a_model_that_only_repeats_another_is_dropped():
    weights = weights_of(3000, lightgbm=0, xgboost=0)
    assert sorted(weights.values()) == [0, 1]


def test_equally_good_families_are_averaged():
    assert min(weights_of(3000, lightgbm=1, xgboost=1, kernel=1).values()) > 0.2
