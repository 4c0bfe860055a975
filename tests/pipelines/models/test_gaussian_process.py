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
    coefficients = block_ridge(X.T @ X, y @ X, len(y), blocks, prior_scale=1)
    np.testing.assert_allclose(coefficients[:5], np.linalg.lstsq(X[:, :5], y)[0], rtol=0.15)
    unshrunk_noise = np.linalg.lstsq(X, y)[0][5:]
    assert np.abs(coefficients[5:]).mean() < 0.2 * np.abs(unshrunk_noise).mean()


def test_one_column_that_tells_is_singled_out_from_its_block():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 200))
    y = 0.4 * X[:, 7] + rng.normal(0, 0.9, 400)
    blocks = [ColumnBlock(np.arange(200), 0.02, 200)]
    drowned = block_ridge(X.T @ X, y @ X, len(y), blocks, prior_scale=0.5)
    singled_out = block_ridge(X.T @ X, y @ X, len(y), blocks, prior_scale=0.5, candidates=range(200))
    assert drowned[7] < 0.15
    assert singled_out[7] == pytest.approx(0.4, abs=0.08)


def numbers_of(ids):
    return ids.str[1:].astype(int)


def held_out_auc(table, labels, is_test, **options):
    classifier = GazeClassifier(**options).fit(table[~is_test], labels[~is_test])
    return roc_auc_score(labels[is_test], classifier.predict_proba(table[is_test])[:, 1])


def shortfall_among_noise(seed):
    """Measure how far the search falls behind a logistic regression on the two columns that matter."""
    rng = np.random.default_rng(seed)
    table = feature_table(participants=60, tasks=10, lines=1, effect=0, seed=seed)
    table = table.drop(columns=["line", "hard"])
    table["code__nesting__value"] = rng.normal(size=10)[numbers_of(table["task"])]
    time_effect = 2 * np.log(table["fixation__duration__sum"]) - 12
    causes = np.column_stack([table["code__nesting__value"], time_effect])
    labels = (rng.random(len(table)) < expit(causes.sum(axis=1))).astype(int)
    noise = pd.DataFrame(rng.normal(size=(len(table), 160))).add_prefix("pupil__noise__")

    is_test = numbers_of(table["participant"]) >= 20
    oracle = LogisticRegression().fit(causes[~is_test], labels[~is_test])
    oracle_auc = roc_auc_score(labels[is_test], oracle.decision_function(causes[is_test]))
    return oracle_auc - held_out_auc(table.join(noise), labels, is_test, trials=4)


def test_time_and_code_do_not_drown_among_many_columns_of_noise():
    assert np.mean([shortfall_among_noise(seed) for seed in range(6)]) < 0.02


@pytest.mark.parametrize("model", ["gaussian-process", "logistic"])
def test_history_knows_the_readers_of_new_code(model):
    table = feature_table(participants=12, tasks=10, lines=3, effect=0).drop(columns="hard")
    reader_rates = np.where(numbers_of(table["participant"]) % 2, 0.85, 0.15)
    labels = (np.random.default_rng(0).random(len(table)) < reader_rates).astype(int)

    def auc(**options):
        return held_out_auc(table, labels, table["task"] > "t6", models=[model], trials=1, **options)

    assert auc(scheme="task") < 0.65
    assert auc(scheme="task", history=True) > 0.78
    # A model for new readers must not take a namesake for a reader whom it knows.
    assert auc(scheme="participant", history=True) < 0.65
