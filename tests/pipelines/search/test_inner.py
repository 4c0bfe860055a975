"""The inner folds on which trials are judged."""

import pytest

from gazeload import ParticipantSplit, ParticipantTaskSplit
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.search.inner import InnerValidation
from support import BINARY, dataset, feature_table


def test_a_large_training_set_is_judged_on_a_part_and_fitted_on_all():
    data = dataset(feature_table(participants=10, tasks=10, lines=120))
    inner = InnerValidation(data, ParticipantSplit, 0)
    assert len(set(inner.rows)) == 10_000
    assert all({*fold.train, *fold.test} == set(inner.rows) for fold in inner.folds)
    (logistic,) = families_named(["logistic"], BINARY)
    (model,) = inner.fit(Configuration(logistic)).models
    assert model.estimator["scale"].n_samples_seen_.max() == pytest.approx(12_000)


def test_where_both_are_new_a_third_of_the_inner_folds_tests_each_reader_and_task():
    data = dataset(feature_table(participants=9, tasks=9, lines=8))
    inner = InnerValidation(data, ParticipantTaskSplit, 0)
    assert len(inner.folds) == 3
    assert inner.units.nunique().tolist() == [9, 9]


def test_where_both_are_new_and_rows_are_few_all_inner_folds_are_used():
    data = dataset(feature_table(participants=9, tasks=9, lines=1))
    inner = InnerValidation(data, ParticipantTaskSplit, 0)
    assert len(inner.folds) == 9
    assert sorted(inner.rows) == list(range(81))
