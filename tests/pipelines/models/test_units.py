"""A model learns the same from a target or a feature in any unit. All data are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import gazeload
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.models.storage import load_ensemble, save_ensemble
from gazeload_pipelines.search.inner import InnerValidation
from support import dataset

TELLING = "fixation__duration__mean"


def trials(seed, unit=1, shift=0):
    """Simulate a table and its labels. The feature that tells them has this unit and shift."""
    rng = np.random.default_rng(seed)
    durations = rng.normal(240, 30, 72)
    table = pd.DataFrame({"participant": np.arange(72) // 6, "task": np.arange(72) % 6})
    table[TELLING] = durations * unit + shift
    table["saccade__amplitude__mean"] = rng.normal(4, 1, 72)
    return table, (durations - 240 + rng.normal(0, 20, 72)) / 36


def scores(model, target_unit=1, target_shift=0, feature_unit=1, feature_shift=0):
    """Score new trials, and bring the scores back to the usual unit."""
    table, labels = trials(0, feature_unit, feature_shift)
    new_table, _ = trials(1, feature_unit, feature_shift)
    regressor = gazeload.GazeRegressor(models=[model], trials=1)
    regressor.fit(table, labels * target_unit + target_shift)
    return (regressor.predict(new_table) - target_shift) / target_unit


@pytest.mark.parametrize("model", ["xgboost", "lightgbm", "extra-trees", "composite", "gaussian-process"])
def test_scores_are_the_same_in_any_unit_and_with_any_shift(model):
    usual = scores(model)
    _, new_labels = trials(1)
    assert np.corrcoef(usual, new_labels)[0, 1] > 0.6
    assert scores(model, target_unit=1e-9, feature_unit=1e-12) == pytest.approx(usual, abs=0.02)
    assert scores(model, target_unit=1e12, feature_unit=1e35) == pytest.approx(usual, abs=0.02)
    assert scores(model, target_shift=1e8) == pytest.approx(usual, abs=0.02)
    # LightGBM has a bin for 0, so where 0 lies moves its splits a little.
    assert np.corrcoef(scores(model, feature_shift=1e11), usual)[0, 1] > 0.99


def test_a_stored_model_keeps_its_units(tmp_path):
    table, labels = trials(0, unit=1e-12)
    data = dataset(table.assign(response=5 + labels * 1e-6), "response", "continuous")
    (family,) = families_named(["xgboost"], data.kind)
    ensemble = InnerValidation(data, gazeload.ParticipantSplit, 0).fit(Configuration(family))
    manifest = json.dumps(save_ensemble(ensemble, tmp_path))
    loaded = load_ensemble(json.loads(manifest), tmp_path, data.kind)

    new_table, new_labels = trials(1, unit=1e-12)
    assert r2_score(5 + new_labels * 1e-6, loaded.score(new_table)) > 0.4
    np.testing.assert_allclose(loaded.score(new_table), ensemble.score(new_table), rtol=0, atol=1e-12)
