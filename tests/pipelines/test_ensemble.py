import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import mutual_info_classif
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier

from gazeload import UndersamplingEnsemble
from gazeload_pipelines.ensemble import mutual_information

X, Y = make_classification(500, 30, weights=[0.8], n_clusters_per_class=1, class_sep=1.5, random_state=0)


@parametrize_with_checks(
    [
        UndersamplingEnsemble(n_estimators=5),
        UndersamplingEnsemble(n_estimators=3, voting="soft", k_features=2),
    ]
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_defaults_are_ten_trees_on_balanced_rows_and_twenty_features():
    ensemble = UndersamplingEnsemble(random_state=0).fit(X, Y)
    assert [len(columns) for columns in ensemble.estimators_features_] == [20] * 10
    for tree in ensemble.estimators_:
        assert tree.tree_.n_node_samples[0] == 2 * Y.sum()
        assert tree.tree_.value[0].tolist() == [[0.5, 0.5]]
    assert len({tuple(columns) for columns in ensemble.estimators_features_}) > 1


def test_a_tied_vote_is_negative():
    ensemble = UndersamplingEnsemble(DummyClassifier(strategy="uniform"), n_estimators=2, random_state=0)
    share = ensemble.fit(X, Y).predict_proba(X)[:, 1]
    assert (share == 0.5).any()
    assert ensemble.predict(X).tolist() == (share == 1).tolist()


@pytest.mark.parametrize(
    "base",
    [None, XGBClassifier(n_estimators=20, n_jobs=1), LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)],
)
def test_it_learns_around_any_base(base):
    ensemble = UndersamplingEnsemble(base, n_estimators=5, random_state=0).fit(X[:350], Y[:350])
    assert roc_auc_score(Y[350:], ensemble.predict_proba(X[350:])[:, 1]) > 0.9
    assert ensemble.feature_importances_.sum() == pytest.approx(1)


@given(st.integers(0, 10**6), st.integers(20, 80), st.integers(2, 3))
def test_mutual_information_is_scikit_learns(seed, rows, classes):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    columns = np.column_stack([rng.normal(labels), rng.poisson(1 + labels), np.zeros(rows), rng.random(rows)])
    # On tiny classes scikit-learn takes distances by an inexact shortcut, so keep each over its limit.
    columns, labels = np.tile(columns, (2, 1)), np.tile(labels, 2)
    expected = mutual_info_classif(columns, labels, random_state=seed)
    np.testing.assert_allclose(mutual_information(columns, labels, seed), expected, atol=1e-12)
