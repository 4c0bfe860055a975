"""Nothing of a held-out participant or family reaches a fit, inner or outer."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from optuna.distributions import FloatDistribution
from sklearn.base import BaseEstimator, ClassifierMixin

from gazeload import Search, Validation, register_model
from gazeload_pipelines.data.dataset import PLACE_COLUMN
from gazeload_pipelines.data.schemes import ParticipantSplit
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.search.options import families_for
from gazeload_pipelines.validation.evaluation import evaluate
from gazeload_pipelines.validation.outer_folds import predict_fold
from gazeload_pipelines.validation.plan import make_plan
from support import BINARY, dataset, feature_table

HELD_OUT = {"participant": ["participant"], "task": ["family"], "participant-task": ["participant", "family"]}


class Spy(ClassifierMixin, BaseEstimator):
    """Its only feature is the row's number. It notes which rows each fit saw, and which it then scored."""

    calls: ClassVar[list] = []

    def __init__(self, knob=0.5):
        self.knob = knob

    def fit(self, X, y):
        self.rows_, self.classes_ = X[:, 0].astype(int), np.array([0, 1])
        return self

    def predict_proba(self, X):
        self.calls.append((self.rows_, X[:, 0].astype(int)))
        return np.tile([1 - self.knob, self.knob], (len(X), 1))


def table_with_families():
    table = feature_table(participants=5, tasks=8, lines=4)
    return table.assign(family=table["task"].str[1:].astype(int) // 2)


@pytest.mark.parametrize("scheme", HELD_OUT)
def test_no_fit_sees_a_participant_or_family_that_it_is_tested_on(scheme):
    register_model("spy", Spy(), {"knob": FloatDistribution(0.1, 0.9)})
    table = table_with_families()
    data = dataset(table.assign(row__number=np.arange(len(table), dtype=float))).select(["row__number"])
    plan = make_plan(data, Validation(scheme=scheme))
    for fold in plan.folds[:: len(plan.folds) // 4]:
        Spy.calls.clear()
        predict_fold(plan, fold, families_named(["spy"], BINARY), Search(trials=3))
        inner = [scored for _, scored in Spy.calls if set(scored) <= set(fold.train)]
        assert len(inner) >= 6
        assert set(Spy.calls[-1][1]) == set(fold.test)
        for fitted, scored in Spy.calls:
            for column in HELD_OUT[scheme]:
                assert set(table[column][fitted]).isdisjoint(table[column][[*scored, *fold.test]])


@pytest.mark.parametrize("scheme", HELD_OUT)
def test_changing_every_row_outside_a_folds_training_set_changes_nothing_in_its_model(scheme):
    """This covers what a spy can't see: filling, selection, history, calibration, threshold and choice."""
    table = table_with_families()
    table[PLACE_COLUMN] = table["task"] + table["line"].astype(str)
    table["note__kind"] = np.where(table["line"] > 2, "loop", "call")
    table.loc[::7, "pupil__size__mean"] = np.nan
    plan = make_plan(dataset(table), Validation(scheme=scheme))
    fold = plan.folds[1]
    outside = ~table.index.isin(fold.train)
    changed = table.copy()
    changed.loc[outside, "hard"] = 1 - table["hard"]
    changed.loc[outside, "pupil__size__mean"] = 1e3
    changed.loc[outside, "saccade__amplitude__mean"] = np.nan
    changed.loc[outside, "note__kind"] = "new"

    search = Search(models=["logistic", "lightgbm", "tree"], trials=4)
    families = families_for(search, plan.data)
    before, _ = predict_fold(plan, fold, families, search)
    after, _ = predict_fold(replace(plan, data=dataset(changed)), fold, families, search)
    assert before.trials == after.trials
    assert before.ensemble.decision == after.ensemble.decision
    np.testing.assert_array_equal(before.ensemble.score(table), after.ensemble.score(table))


def baseline_scores(table):
    """List each baseline's held-out scores, by participant and baseline."""
    plan = make_plan(dataset(table), Validation())
    evaluation = evaluate(plan, Search(models=["logistic"], trials=1), Runner(1))
    return evaluation.baseline_predictions.groupby(["participant", "baseline"])["score"].agg(list)


def test_baselines_do_not_see_held_out_labels():
    table = feature_table(participants=3)
    flipped = table.assign(hard=table["hard"].mask(table["participant"] == "p0", 1 - table["hard"]))
    before = baseline_scores(table)
    after = baseline_scores(flipped)
    assert "context_with_gaze" in before["p0"]
    assert before["p0"].equals(after["p0"])
    assert (before["p1"] != after["p1"]).all()


def test_history_is_cross_fitted():
    """Each place has one reader. Its history would be its own label, if that were let in."""
    table = feature_table(effect=0)
    table[PLACE_COLUMN] = table.index.astype(str)
    (logistic,) = families_named(["logistic"], BINARY)
    inner = InnerValidation(dataset(table), ParticipantSplit, 0)
    scores = inner.cross_validate(Configuration(logistic)).scores
    assert BINARY.losses(inner.labels, scores).mean() > 0.55
