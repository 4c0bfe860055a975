"""Labels as people have them: missing cells, codes, ordered words and classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score

from gazeload import InputError, Target
from gazeload.tables.target import labels_of
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import kind_named


def read(cells, **options):
    """Return the labels, with -1 for none, and the name of the target's kind."""
    labels, kind = labels_of(Target("y", **options), pd.Series(cells))
    return labels.fillna(-1).tolist(), kind.name


@pytest.mark.parametrize("gap", ["-", ".", "#N/A", "NA", "n/a", "None", None])
@pytest.mark.parametrize("options", [{}, {"positive": "yes"}])
def test_a_missing_cell_is_no_label(gap, options):
    assert read(["Yes", "no", gap], **options) == ([1, 0, -1], "binary")


def test_none_is_a_level_beside_other_words_and_a_named_value_is_never_missing():
    assert read(["none", "high", "-"], positive="high") == ([0, 1, -1], "binary")
    assert read(["+", "-", "."], order="-,+") == ([2, 1, -1], "ordinal")


def test_ordered_words_count_from_one_in_any_letter_case():
    assert read(["LOW", "high", "Medium", "#N/A"], order="low, medium, high") == ([1, 3, 2, -1], "ordinal")
    assert read([3.0, 1.0, 2.0], order=[3, 2, 1]) == ([1, 3, 2], "ordinal")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["low", "hihg"], {"order": "low,high"}, "lacks: 'hihg'"),
        (["low"], {"order": "low,LOW"}, "each once"),
        (["low"], {"order": "low,high", "cut": 1}, "binary target"),
        (["low"], {"order": "low,high", "kind": "continuous"}, "has no"),
        (["yes", "no"] * 3 + ["yse"], {}, r"fewer than 3 rows: 'yse' \(1\)"),
        (list("abcdefghijklm") * 3, {}, "13 classes"),
        (["1", "2", "3", "5+"] * 3, {}, "mixes numbers with the text '5\\+'"),
        (["novice", "expert"], {}, "Name the positive value"),
        ([1, 2, 3], {"cut": 5}, "only one class.*cut"),
    ],
)
def test_doubtful_labels_are_refused_with_their_cause(cells, options, message):
    with pytest.raises(InputError, match=message):
        read(cells, **options)


def test_codes_are_taken_as_ordered_with_a_notice_unless_the_kind_is_given(caplog):
    assert read([1, 2, 3] * 3, kind="nominal")[1] == "nominal"
    assert not caplog.text
    assert read([1, 2, 3] * 3)[1] == "ordinal"
    assert "1, 2, 3 are taken as ordered" in caplog.text


def test_the_metrics_of_classes_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    kind = kind_named("nominal", ["debug", "read", "write"])
    labels = rng.integers(1, 4, 90).astype(float)
    scores = rng.dirichlet([1, 1, 1], 90)
    predictions = kind.joined([Predictions(class_scores, class_scores) for class_scores in scores.T])
    metrics = kind.metrics(labels, predictions)
    predicted = predictions.predicted
    assert metrics["auc"] == pytest.approx(roc_auc_score(labels, scores, multi_class="ovr"))
    assert metrics["f1"] == pytest.approx(f1_score(labels, predicted, average="macro"))
    assert metrics["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, predicted))
