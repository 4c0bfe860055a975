"""The Gaussian process that leads the default search, on simulated tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from gazeload import GazeClassifier
from gazeload_pipelines.models.block_ridge import ColumnBlock, block_ridge
from support import feature_table


def test_blocks_of_noise_are_shrunk_and_the_block_that_tells_is_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 105))
    y = X[:, :5].sum(axis=1) + rng.normal(0, 2, 400)
    y = (y - y.mean()) / y.std()
    blocks = [ColumnBlock(np.arange(5), 0.02, 5), ColumnBlock(np.arange(5, 105), 0.02, 100)]
    found = block_ridge(X.T @ X, y @ X, len(y), blocks, prior_scale=1)
    np.testing.assert_allclose(found[:5], np.linalg.lstsq(X[:, :5], y)[0], rtol=0.15)
    assert np.abs(found[5:]).mean() < 0.2 * np.abs(np.linalg.lstsq(X, y)[0][5:]).mean()


def test_one_column_that_tells_is_singled_out_from_its_block():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 200))
    y = 0.4 * X[:, 7] + rng.normal(0, 0.9, 400)
    problem = X.T @ X, y @ X, len(y), [ColumnBlock(np.arange(200), 0.02, 200)], 0.5
    assert block_ridge(*problem)[7] < 0.15
    assert block_ridge(*problem, free=range(200))[7] == pytest.approx(0.4, abs=0.08)


def held_out_auc(table, test, **options):
    labels = table.pop("hard")
    classifier = GazeClassifier(**options).fit(table[~test], labels[~test])
    return roc_auc_score(labels[test], classifier.predict_proba(table[test])[:, 1])


def shortfall_among_noise(seed):
    """How far the search falls behind a logistic regression that is told which two columns matter."""
    rng = np.random.default_rng(seed)
    table = feature_table(participants=60, tasks=10, lines=1, effect=0, seed=seed).drop(columns="line")
    table["code__nesting__value"] = rng.normal(size=10)[table["task"].str[1:].astype(int)]
    causes = np.column_stack(
        [table["code__nesting__value"], 2 * np.log(table["fixation__duration__sum"]) - 12]
    )
    labels = table["hard"] = (rng.random(len(table)) < expit(causes.sum(axis=1))).astype(int)
    test = table["participant"].str[1:].astype(int) >= 20
    told = LogisticRegression().fit(causes[~test], labels[~test]).decision_function(causes[test])
    noise = pd.DataFrame(rng.normal(size=(len(table), 160))).add_prefix("pupil__noise__")
    return roc_auc_score(labels[test], told) - held_out_auc(table.join(noise), test, trials=4)


def test_time_and_code_do_not_drown_among_many_columns_of_noise():
    assert np.mean([shortfall_among_noise(seed) for seed in range(6)]) < 0.02


@pytest.mark.parametrize("model", ["gaussian-process", "logistic"])
def test_history_knows_the_readers_of_new_code(model):
    table = feature_table(participants=12, tasks=10, lines=3, effect=0)
    lean = np.where(table["participant"].str[1:].astype(int) % 2, 0.85, 0.15)
    table["hard"] = (np.random.default_rng(0).random(len(table)) < lean).astype(int)
    test, options = table["task"] > "t6", {"models": [model], "trials": 1, "scheme": "task"}
    assert held_out_auc(table.copy(), test, **options) < 0.65
    assert held_out_auc(table.copy(), test, history=True, **options) > 0.78
    # A model for new readers must not take a namesake for a reader whom it knows.
    assert held_out_auc(table, test, history=True, **options | {"scheme": "participant"}) < 0.65
