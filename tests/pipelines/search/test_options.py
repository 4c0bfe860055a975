"""What `Search` and `Validation` accept."""

import pytest

from gazeload import Search, Validation
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.targets.target_kind import kind_named


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Search(trials=0), r"Search\(trials="),
        (lambda: Search(seconds=float("nan")), r"Search\(seconds="),
        (lambda: Search(threshold="1.5"), "between 0 and 1"),
        (lambda: Search(metric="rocauc"), "Try roc_auc"),
        (lambda: Validation(folds=1), r"Validation\(folds="),
        (lambda: Validation(folds="ten"), r"Validation\(folds="),
        (lambda: Validation(folds="all", repeats=2), "only one grouping"),
        (lambda: Validation(repeats=2), "only one grouping"),
        (lambda: Validation(scheme="random"), "Unknown scheme"),
        (lambda: families_named(["paper"], kind_named("ordinal")), "'paper' .* ordinal"),
    ],
)
def test_impossible_options_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_the_threshold_follows_the_metric_unless_it_is_given():
    assert Search().threshold == "balanced"
    assert Search(metric="f1").threshold == "f1"
    assert Search(metric="f1", threshold=0.3).threshold == 0.3
