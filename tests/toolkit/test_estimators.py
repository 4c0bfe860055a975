import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import cross_val_score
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
from gazeload_pipelines.families.family import Choices
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.search.inner import InnerValidation
from support import BINARY, QUICK, dataset, feature_table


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


def test_a_recipe_is_a_pipeline_that_scikit_learn_can_clone_and_fit():
    table, (family,) = feature_table(), families_named(["logistic"], BINARY)
    data, estimator = dataset(table), GazeClassifier()
    estimator.predictor_ = InnerValidation(data, ParticipantSplit, 0).fit(Recipe(family, Choices({}, 1)))
    (own,) = estimator.pipelines_
    pipeline = clone(own).fit(data.features, data.labels)
    assert list(pipeline.named_steps) == ["encode", "select", "learn"]
    assert pipeline[:-1].get_feature_names_out().tolist() == ["pupil__size__mean"]
    assert pipeline.score_samples(table).tolist() == own.score_samples(table).tolist()


@pytest.mark.parametrize("model", ["logistic", "lasso", "lightgbm", "gaussian-process"])
def test_scikit_learns_global_settings_change_no_score(model):
    table, classifier = feature_table(), GazeClassifier(models=[model], trials=6)
    expected = classifier.fit(table, table["hard"]).predict_proba(table)
    with config_context(enable_metadata_routing=True, transform_output="pandas"):
        np.testing.assert_allclose(classifier.fit(table, table["hard"]).predict_proba(table), expected)
