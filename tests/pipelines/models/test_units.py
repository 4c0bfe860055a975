"""A model learns the same from a target or a feature in any unit. All data are simulated."""

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import kind_named
from support import QUICK


def trials(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"participant": np.arange(72) // 6, "task": np.arange(72) % 6})
    table = table.assign(fixation_mean=rng.normal(240, 30, 72), saccade_mean=rng.normal(4, 1, 72))
    return table, (table["fixation_mean"].to_numpy() - 240 + rng.normal(0, 20, 72)) / 36


def scores(family, target=(1, 0), feature=(1, 0)):
    """Score new trials with the target and one feature in a unit and with a shift, and undo the target's."""
    (table, labels), (new, _) = trials(0), trials(1)
    for rows in (table, new):
        rows["fixation_mean"] = rows["fixation_mean"] * feature[0] + feature[1]
    model = gazeload.GazeRegressor(models=[family], trials=1).fit(table, labels * target[0] + target[1])
    return (model.predict(new) - target[1]) / target[0]


@pytest.mark.parametrize("family", ["xgboost", "lightgbm", "extra-trees", "composite", "gaussian-process"])
def test_scores_are_the_same_in_any_unit_and_with_any_shift(family):
    usual = scores(family)
    assert np.corrcoef(usual, trials(1)[1])[0, 1] > 0.6
    assert scores(family, target=(1e-9, 0), feature=(1e-12, 0)) == pytest.approx(usual, abs=0.02)
    assert scores(family, target=(1, 1e8)) == pytest.approx(usual, abs=0.02)
    # LightGBM has a bin for 0, so where 0 lies moves its splits a little.
    assert np.corrcoef(scores(family, feature=(1, 1e11)), usual)[0, 1] > 0.99
    assert scores(family, target=(1e12, 0), feature=(1e35, 0)) == pytest.approx(usual, abs=0.02)


def test_a_stored_model_keeps_its_units(store):
    table, labels = trials(0)
    table = table.assign(fixation_mean=table["fixation_mean"] * 1e-12, response=5 + labels * 1e-6)
    options = QUICK | {"search": gazeload.Search(models=["xgboost"], trials=1)}
    result = gazeload.tune(table, "response", store=store, **options)
    assert result.metrics["r2"] > 0.4
    result.model.save("model")
    loaded = gazeload.Model.load("model").predict(table)["score"]
    assert loaded.tolist() == pytest.approx(result.model.predict(table)["score"].tolist(), abs=1e-12)


@pytest.mark.parametrize("name", ["ordinal", "continuous"])
def test_errors_are_those_of_the_scores_and_chance_has_the_best_constants(name):
    kind, labels = kind_named(name), np.array([1.0, 1, 1, 2, 5])
    model = kind.metrics(labels, Predictions(labels + 0.25, labels, np.full(5, 2.0)))
    assert (model["mae"], model["rmse"]) == pytest.approx((0.25, 0.25))
    chance = kind.metrics(labels, kind.chance(labels, 5))
    assert (chance["mae"], chance["rmse"]) == pytest.approx((1, labels.std()))


def test_scores_in_a_tiny_unit_keep_their_ranks():
    labels, base = np.arange(6.0) * 1e-14, np.array([2, 3] * 3) * 1e-14
    found = kind_named("continuous").metrics(labels, Predictions(labels + base, labels + base, base))
    assert found["spearman"] == pytest.approx(1)
