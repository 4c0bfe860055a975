import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from gazeload import ParticipantSplit, ParticipantTaskSplit, TaskSplit
from support import feature_table

HELD_OUT = {
    ParticipantSplit: ["participant"],
    TaskSplit: ["family"],
    ParticipantTaskSplit: ["participant", "family"],
}


@pytest.mark.parametrize("scheme", HELD_OUT)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 7)), min_size=8), st.sampled_from([None, 2, 3]))
def test_every_row_is_tested_once_and_nothing_held_out_is_trained_on(scheme, trials, count):
    keys = pd.DataFrame(trials, columns=["participant", "task"]).assign(family=lambda keys: keys["task"] // 2)
    assume(keys.nunique().min() >= 3)
    folds = list(scheme(count).split(keys, groups=keys))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(keys)))
    assert len(folds) == scheme(count).get_n_splits(groups=keys)
    for train, test in folds:
        for column in HELD_OUT[scheme]:
            assert set(keys[column][train]).isdisjoint(keys[column][test])


def test_both_new_trains_on_all_rows_that_share_neither():
    table = feature_table(participants=4, tasks=3, lines=1)
    sizes = [(len(train), len(test)) for train, test in ParticipantTaskSplit().split(groups=table)]
    assert sizes == [(3 * 2, 1)] * 12


def test_groupings_follow_the_seed_and_not_the_order_of_rows():
    def names(table, seed):
        return [fold.held_out for fold in ParticipantSplit(3, random_state=seed).folds(table)]

    table = feature_table(participants=9)
    assert names(table, 0) == names(table[::-1], 0) != names(table, 1)


def test_scikit_learn_takes_the_splitters():
    table = feature_table()
    scores = cross_val_score(
        LogisticRegression(), table[["pupil__size__mean"]], table["hard"], groups=table, cv=TaskSplit()
    )
    assert len(scores) == 4
    assert scores.mean() > 0.75


def test_missing_groups_and_too_many_folds_are_named():
    with pytest.raises(ValueError, match="needs `groups`"):
        list(TaskSplit().split(feature_table()))
    with pytest.raises(ValueError, match="6 participants into 7 folds"):
        list(ParticipantSplit(7).split(groups=feature_table()))
