import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from gazeload import GazeClassifier, GazeRegressor, InputError, ParticipantSplit
from support import feature_table


@parametrize_with_checks(
    [GazeClassifier(models=("logistic",), trials=1), GazeRegressor(models=("ridge",), trials=1)],
    expected_failed_checks=lambda estimator: {"check_classifiers_train": "the threshold is tuned, not 0.5"},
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
