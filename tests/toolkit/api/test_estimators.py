import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate
from sklearn.utils.estimator_checks import parametrize_with_checks

import gazeload
from gazeload import (
    Columns,
    GazeClassifier,
    GazeRegressor,
    InputError,
    ParticipantSplit,
    Search,
    as_estimator,
)
from support import QUICK, feature_table


@parametrize_with_checks(
    [GazeClassifier(models=("logistic",), trials=1), GazeRegressor(models=("ridge",), trials=1)],
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_it_cross_validates_on_a_feature_table():
    table = feature_table()
    classifier = GazeClassifier(models=["lasso", "logistic"], trials=3)
    scores = cross_val_score(
        classifier, table, table["hard"], groups=table, cv=ParticipantSplit(3), scoring="roc_auc"
    )
    # The target's own column is in the table, and would give 1.
    assert 0.8 < scores.mean() < 0.98


def test_predictions_keep_the_order_of_the_rows_and_the_names_of_the_classes():
    table = feature_table()
    labels = table.pop("hard").map({0: "easy", 1: "hard"})
    classifier = GazeClassifier(models=["logistic"], trials=1).fit(table, labels)
    np.testing.assert_allclose(classifier.predict_proba(table[::-1])[::-1], classifier.predict_proba(table))
    assert (classifier.predict(table) == labels).mean() > 0.75


def test_one_participant_is_too_few():
    table = feature_table(participants=1)
    with pytest.raises(InputError, match="Too few participants"):
        GazeClassifier().fit(table, table["hard"])


@pytest.fixture(scope="module")
def lasso(store):
    """A table with a column that is excluded and would give the label away, and the model of the rest."""
    table = feature_table().assign(leak__label__value=lambda rows: rows["hard"], trial_rows=6)
    options = QUICK | {"search": Search(models="lasso", trials=1), "columns": Columns(exclude="leak*")}
    return table, gazeload.tune(table, "hard", store=store, **options).model


def test_a_models_estimator_scores_as_the_model_does_in_scikit_learns_tools(lasso):
    table, model = lasso
    estimator = pickle.loads(pickle.dumps(as_estimator(model)))
    expected = model.predict(table)
    assert estimator.predict_proba(table)[:, 1].tolist() == expected["score"].tolist()
    assert estimator.predict(table).tolist() == expected["predicted"].tolist()
    drops = permutation_importance(
        estimator, table, table["hard"], scoring="roc_auc", n_repeats=1, random_state=0
    )
    assert table.columns[drops.importances_mean.argmax()] == "pupil__size__mean"
    curve = partial_dependence(estimator, table, ["pupil__size__mean"], grid_resolution=3)["average"][0]
    assert curve[0] < curve[-1]
    folds = list(ParticipantSplit(2).split(table, groups=table))
    calibrated = CalibratedClassifierCV(FrozenEstimator(estimator), cv=folds).fit(table, table["hard"])
    assert calibrated.score(table, table["hard"]) > 0.7


def test_a_clone_of_a_stored_models_estimator_repeats_its_search_on_its_features(lasso):
    table, model = lasso
    model.save("model")
    refitted = clone(as_estimator(gazeload.Model.load("model"))).fit(table, table["hard"].to_numpy())
    assert refitted.trials_["model"].tolist() == ["lasso"]
    assert list(refitted.model_inputs(table)) == list(as_estimator(model).model_inputs(table))
    assert refitted.score(table, table["hard"]) < 0.95


@pytest.mark.parametrize("as_frame", [True, False])
def test_any_table_gives_pipelines_that_predict_it_and_can_be_cloned(as_frame):
    X, y = load_breast_cancer(return_X_y=True, as_frame=as_frame)
    classifier = GazeClassifier(trials=5).fit(X[::2], y[::2])
    assert classifier.score(X[1::2], y[1::2]) > 0.9
    assert len(classifier.pipelines_) > 1
    for pipeline in classifier.pipelines_:
        assert is_classifier(pipeline)
        assert pipeline.score(X[1::2], y[1::2]) > 0.85
        assert clone(pipeline).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85


def test_columns_of_any_name_and_type_are_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 4)), columns=["line", "Family", "task", "family"])
    X["Kind"] = pd.Categorical(rng.integers(1, 4, 120))
    X["is new"] = rng.random(120) < 0.5
    y = X.iloc[:, :4].sum(axis=1) + 2 * (X["Kind"] == 2) + 2 * X["is new"]
    X = X.set_axis(rng.integers(5, size=120))
    assert GazeRegressor(models=["lasso"], trials=1).fit(X, y).score(X, y) > 0.95


def rows_that_reveal_their_group():
    """Simulated: the label belongs to the group, so it can be recalled, and not predicted for a new group."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 6)
    X = pd.DataFrame(rng.normal(size=(30, 5))[groups] + rng.normal(0, 0.01, (180, 5))).add_prefix("x")
    return X, groups % 2, groups


def inner_auc(classifier):
    return classifier.trials_["value"][0]


def test_groups_or_a_participant_column_are_held_out_in_the_inner_folds():
    X, y, groups = rows_that_reveal_their_group()
    classifier = GazeClassifier(models=["extra-trees"], trials=1, metric="roc_auc")
    assert inner_auc(classifier.fit(X, y)) > 0.95
    assert inner_auc(classifier.fit(X, y, groups=groups)) < 0.7
    assert inner_auc(classifier.fit(X.to_numpy(), y, groups=list(groups))) < 0.7
    assert inner_auc(classifier.fit(X.assign(participant=groups), y)) < 0.7
    assert "participant" not in classifier.model_inputs(X.assign(participant=groups))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        classifier.fit(X, y, groups=groups[1:])


def test_metadata_routing_brings_the_groups_to_the_search():
    X, y, groups = rows_that_reveal_their_group()
    classifier = GazeClassifier(models=["extra-trees"], trials=1, metric="roc_auc")
    with config_context(enable_metadata_routing=True):
        results = cross_validate(
            classifier, X, y, cv=GroupKFold(3), params={"groups": groups}, return_estimator=True
        )
    assert max(map(inner_auc, results["estimator"])) < 0.8


def test_a_metric_that_does_not_suit_the_target_is_refused():
    X, _, _ = rows_that_reveal_their_group()
    with pytest.raises(InputError, match="'roc_auc' does not suit"):
        GazeRegressor(metric="roc_auc").fit(X, X["x0"])


@pytest.mark.parametrize("model", ["logistic", "lasso", "lightgbm", "gaussian-process"])
def test_scikit_learns_global_settings_change_no_score(model):
    table = feature_table()
    classifier = GazeClassifier(models=[model], trials=6)
    expected = classifier.fit(table, table["hard"]).predict_proba(table)
    with config_context(enable_metadata_routing=True, transform_output="pandas"):
        np.testing.assert_allclose(classifier.fit(table, table["hard"]).predict_proba(table), expected)
