"""The whole search inside one training set."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import FloatDistribution
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import roc_auc_score

from gazeload import ParticipantSplit, Search, register_model
from gazeload_base.arrays import as_cells
from gazeload_pipelines.data.dataset import AREA_FIXATIONS
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.search.choice import search_models
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.search.options import families_for
from support import dataset, feature_table


def searched(search, seed=0, data=None):
    if data is None:
        data = dataset(feature_table())
    return search_models(data, ParticipantSplit, families_for(search, data), search, seed)


def test_defaults_come_first_then_settings_vary_and_poor_trials_are_pruned():
    trials = pd.DataFrame(searched(Search(models=["logistic", "lightgbm", "paper"], trials=25)).trials)
    assert trials["model"][:3].tolist() == ["logistic", "lightgbm", "paper"]
    assert trials["params"].map(bool).tolist() == [True, True, False] + [True] * 22
    assert set(trials["state"]) == {"complete", "pruned"}
    assert set(trials["undersample"]) == {True, False}
    assert set(trials.loc[trials["chosen"], "state"]) == {"complete"}


class Blurred(ClassifierMixin, BaseEstimator):
    """It scores by the last feature, if it has any strength."""

    def __init__(self, strength=1.0, knob=0.5):
        self.strength = strength
        self.knob = knob

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        scores = expit(self.strength * X[:, -1] + 0.01 * X[:, 0].clip(-1, 1))
        return np.column_stack([1 - scores, scores])


def test_the_sampler_learns_from_the_defaults_which_family_leads():
    strengths = {"poor-0": 0.0, "poor-1": 0.0, "good": 1.0, "poor-2": 0.0}
    for name, strength in strengths.items():
        register_model(name, Blurred(strength), {"knob": FloatDistribution(0, 1)})
    search = Search(models=list(strengths), trials=6)
    sampled = [trial["model"] for seed in range(8) for trial in searched(search, seed).trials[4:]]
    assert sampled.count("good") >= 0.6 * len(sampled)


def data_with_an_interaction(seed):
    """Sixty features, of which only the product of two tells the label."""
    table = feature_table(participants=20, effect=0, seed=seed)
    rng = np.random.default_rng(seed)
    noise = pd.DataFrame(rng.normal(size=(len(table), 60)))
    log_odds = 3 * noise[7] * noise[30]
    table["hard"] = (rng.random(len(table)) < expit(log_odds)).astype(int)
    return dataset(table.join(noise.add_prefix("pupil__echo__")))


def test_the_default_search_finds_an_interaction_that_linear_models_miss():
    train = data_with_an_interaction(seed=0)
    test = data_with_an_interaction(seed=1)

    def auc(search):
        return roc_auc_score(test.labels, searched(search, data=train).ensemble.score(test.features))

    assert auc(Search()) > auc(Search(models=["gaussian-process", "lasso"], trials=2)) + 0.1


def test_the_default_search_starts_with_its_portfolio_and_sampling_reaches_undersampling():
    first, second = (pd.DataFrame(searched(Search(trials=16), seed).trials) for seed in range(2))
    configuration = ["model", "params", "k_features", "undersample"]
    assert first[configuration][:10].equals(second[configuration][:10])
    assert first["model"][:10].nunique() == 9
    assert first["params"][10:].tolist() != second["params"][10:].tolist()
    assert pd.concat([first, second])["undersample"].any()


def test_a_metric_judges_the_trials():
    search = Search(models=["logistic", "lightgbm"], trials=2, metric="roc_auc")
    data = dataset(feature_table())
    inner = InnerValidation(data, ParticipantSplit, 0)
    for trial in searched(search).trials:
        configuration = Configuration.from_recipe(trial, families_for(search, data))
        scores = inner.cross_validate(configuration).scores
        assert trial["value"] == pytest.approx(roc_auc_score(inner.labels, scores))


def test_the_seed_decides_the_search():
    search = Search(models=["logistic"], trials=5)
    assert searched(search, 1).trials == searched(search, 1).trials != searched(search, 2).trials


def test_a_time_budget_ends_the_search_after_at_least_one_trial():
    assert len(searched(Search(seconds=1e-4)).trials) == 1


def weight_of(recipes, *models):
    return sum(recipe["weight"] for recipe in recipes if recipe["model"] in models)


def test_with_few_rows_the_rigid_families_lead_unless_another_is_clearly_better():
    table = feature_table(participants=20, tasks=6, lines=1, effect=0).drop(columns="line")
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(len(table), 40))).add_prefix("pupil__echo__")

    def weight_of_rigid(features):
        recipes = searched(Search(trials=6), data=dataset(table.join(features))).recipes
        return weight_of(recipes, "gaussian-process", "composite")

    assert weight_of_rigid(noise.add(0.3 * table["hard"], axis=0)) > 0.8
    # Both are linear in the gaze, so they can't see a label that goes with one feature's size alone.
    signed = 8 * table["hard"] * (-1) ** table.index.to_numpy()
    assert weight_of_rigid(noise.assign(pupil__echo__0=noise["pupil__echo__0"] + signed)) < 0.5


@pytest.mark.parametrize(
    ("in_table", "in_series", "least", "most"), [(1.5, 1.5, 0.3, 0.7), (3, 0, 0.8, 1), (0, 3, 0, 0.2)]
)
def test_a_table_and_series_are_weighted_as_the_inner_folds_support(in_table, in_series, least, most):
    table = feature_table(participants=40, tasks=8, lines=1, effect=in_table).drop(columns="line")
    cue = np.random.default_rng(1).normal(in_series * table["hard"])
    table[AREA_FIXATIONS] = as_cells([np.array([[value]]) for value in cue])
    data = replace(dataset(table), series={AREA_FIXATIONS})
    recipes = searched(Search(models=["logistic", "harada"], trials=2), data=data).recipes
    assert least <= weight_of(recipes, "logistic") <= most
