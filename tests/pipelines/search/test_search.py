from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import FloatDistribution, distribution_to_json
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import roc_auc_score

from gazeload import ParticipantSplit, ParticipantTaskSplit, Search, Validation, register_model
from gazeload_pipelines.data.dataset import AREA_FIXATIONS, as_cells
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.models.selection import ForwardSelection, MostCorrelated
from gazeload_pipelines.search.choice import search_models
from gazeload_pipelines.search.inner import CrossValidated, InnerValidation
from gazeload_pipelines.search.objective import Objective
from gazeload_pipelines.search.options import families_for
from gazeload_pipelines.search.setting_importance import setting_importance
from gazeload_pipelines.search.stacking import ensemble_weights
from gazeload_pipelines.targets.binary import PlattScaling, Threshold
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import kind_named
from support import BINARY, dataset, feature_table


def searched(search, seed=0):
    return search_models(
        dataset(feature_table()),
        ParticipantSplit,
        families_for(search, dataset(feature_table())),
        search,
        seed,
    )


def test_defaults_come_first_then_settings_vary_and_poor_trials_are_pruned():
    trials = pd.DataFrame(searched(Search(models=["logistic", "lightgbm", "paper"], trials=25)).trials)
    assert trials["model"][:3].tolist() == ["logistic", "lightgbm", "paper"]
    assert trials["params"].map(bool).tolist() == [True, True, False] + [True] * 22
    assert set(trials["state"]) == {"complete", "pruned"}
    assert set(trials["undersample"]) == {True, False}
    assert set(trials.loc[trials["chosen"], "state"]) == {"complete"}


def test_the_sampler_learns_from_the_defaults_which_family_leads():
    for name, strength in (("good", 1.0), *((f"poor-{n}", 0.0) for n in range(3))):
        register_model(name, Blurred(strength), {"knob": FloatDistribution(0, 1)})
    search = Search(models=["poor-0", "poor-1", "good", "poor-2"], trials=6)
    guided = [one["model"] for seed in range(8) for one in searched(search, seed).trials[4:]]
    assert guided.count("good") >= 0.6 * len(guided)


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


def wide_table(odds, seed=0):
    table, rng = feature_table(participants=20, effect=0, seed=seed), np.random.default_rng(seed)
    noise = pd.DataFrame(rng.normal(size=(len(table), 60))).add_prefix("pupil__echo__")
    return table.join(noise).assign(
        hard=(rng.random(len(table)) < expit(odds(*noise.T.to_numpy()[[7, 30]]))) * 1
    )


def test_the_default_search_finds_an_interaction_that_linear_models_miss():
    train, test = (dataset(wide_table(lambda a, b: 3 * a * b, seed)) for seed in (0, 1))
    found = [
        search_models(train, ParticipantSplit, families_for(search, train), search, 0).ensemble
        for search in (Search(models=["gaussian-process", "lasso"], trials=2), Search())
    ]
    linear, default = (roc_auc_score(test.labels, one.score(test.features)) for one in found)
    assert default > linear + 0.1


def test_the_default_search_starts_with_its_portfolio_and_sampling_reaches_undersampling():
    first, second = (pd.DataFrame(searched(Search(trials=16), seed).trials) for seed in range(2))
    recipe = ["model", "params", "k_features", "undersample"]
    assert first[recipe][:10].equals(second[recipe][:10])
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
    assert Search(metric="f1").threshold == "f1"
    assert Search(metric="f1", threshold=0.3).threshold == 0.3


def test_a_large_training_set_is_judged_on_a_part_and_fitted_on_all(monkeypatch):
    monkeypatch.setattr("gazeload_pipelines.search.inner._MOST_ROWS", 60)
    data = dataset(feature_table())
    inner = InnerValidation(data, ParticipantSplit, 0)
    assert len(set(inner.rows)) == 60 < len(data)
    assert all({*fold.train, *fold.test} == set(inner.rows) for fold in inner.folds)
    (fitted,) = inner.fit(Configuration(*families_named(["logistic"], BINARY))).models
    assert fitted.estimator["scale"].n_samples_seen_.max() == pytest.approx(len(data))


def test_forward_selection_passes_over_echoes_and_stops_at_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 100))
    X[:, 10:20] = X[:, [3]] + rng.normal(0, 0.5, (400, 10))
    y = 2 * X[:, 3] - 0.5 * X[:, 70] + rng.normal(size=400)
    assert list(ForwardSelection(8).fit(X, y).columns_) == [3, 70]
    assert 70 not in MostCorrelated(8).fit(X, y).columns_


def test_the_setting_that_decides_is_the_important_one():
    rng, space = np.random.default_rng(0), distribution_to_json(FloatDistribution(0, 1))
    searches = [
        [
            {
                "state": "complete",
                "value": level + a + b / 20,
                "suggested": {"a": [a, space], "b": [b, space]},
            }
            for a, b in rng.random((20, 2))
        ]
        for level in range(4)
    ]
    found = setting_importance(searches)
    assert list(found["setting"]) == ["a", "b"]
    assert found["importance"][0] > 0.7
    assert setting_importance([searches[0][:5]]) is None


def test_where_both_are_new_a_third_of_the_inner_folds_tests_each_reader_and_task():
    def folds(lines):
        data = dataset(feature_table(participants=9, tasks=9, lines=lines))
        return InnerValidation(data, ParticipantTaskSplit, 0)

    large, small = folds(8), folds(1)
    assert (len(large.folds), list(large.units.nunique())) == (3, [9, 9])
    assert (len(small.folds), len(small.rows)) == (9, 81)


def test_the_seed_decides_the_search():
    search = Search(models=["logistic"], trials=5)
    assert searched(search, 1).trials == searched(search, 1).trials != searched(search, 2).trials


def test_a_time_budget_ends_the_search_after_at_least_one_trial():
    assert len(searched(Search(seconds=1e-4)).trials) == 1


def weights_of(rows, **noise):
    """Weigh simulated models, each of which sees the true odds through so much noise."""
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 1.5, rows)
    labels = (rng.random(rows) < expit(odds)) * 1.0
    results = {}
    for number, (name, spread) in enumerate(noise.items()):
        seen = (odds + rng.normal(0, spread, rows)) / (1 + (spread / 1.5) ** 2)
        results[number] = CrossValidated(Configuration(*families_named([name], BINARY)), None, expit(seen))
    weights = ensemble_weights(results, Objective(BINARY, labels), rows)
    assert sum(weights.values()) == pytest.approx(1)
    return {name: weights.get(number, 0) for number, name in enumerate(noise)}


def test_weights_stay_near_equal_where_rows_are_few_and_follow_the_evidence_where_they_are_many():
    few, many = (weights_of(rows, lightgbm=0.2, xgboost=3, kernel=3) for rows in (30, 5000))
    assert few["lightgbm"] < 0.5
    assert many["lightgbm"] > 0.85


def test_a_model_that_only_repeats_another_is_dropped():
    weights = weights_of(3000, lightgbm=0, xgboost=0)
    assert sorted(weights.values()) == [0, 1]


def test_equally_good_families_are_averaged():
    assert min(weights_of(3000, lightgbm=1, xgboost=1, kernel=1).values()) > 0.2


def test_calibration_recovers_true_probabilities():
    rng = np.random.default_rng(0)
    truth = expit(rng.normal(-1, 1.5, 5000))
    labels, overconfident, none = (
        (rng.random(5000) < truth) * 1.0,
        expit(1.5 * logit(truth) + 1),
        np.zeros(5000),
    )
    calibrated = PlattScaling.fit(overconfident, none, labels).apply(overconfident, none)
    assert np.abs(calibrated - truth).mean() < 0.02


def test_calibration_of_noise_keeps_its_ranking_and_says_the_base_rate():
    rng = np.random.default_rng(0)
    noise, labels, none = rng.uniform(0.4, 0.6, 500), (rng.random(500) < 0.3) * 1.0, np.zeros(500)
    calibrated = PlattScaling.fit(noise, none, labels).apply(noise, none)
    assert list(calibrated.argsort()) == list(noise.argsort())
    np.testing.assert_allclose(calibrated, labels.mean(), atol=0.03)


def test_the_threshold_separates_classes_that_can_be_separated():
    scores = np.concatenate([np.linspace(0.01, 0.1, 80), np.linspace(0.3, 0.45, 20)])
    labels = (scores > 0.2) * 1.0
    for rule in ("balanced", "f1"):
        assert 0.1 <= Threshold.fit(scores, labels, rule).threshold < 0.3


def test_each_threshold_is_best_at_what_it_aims_at():
    rng = np.random.default_rng(0)
    scores = expit(rng.normal(1.5, 1.2, 20_000))
    labels = (rng.random(len(scores)) < scores) * 1.0
    found = pd.DataFrame(
        {
            rule: BINARY.metrics(
                labels, Predictions(scores, Threshold.fit(scores, labels, rule).apply(scores))
            )
            for rule in ("balanced", "f1", "accuracy", 0.95)
        }
    )
    for metric, rule in (("balanced_accuracy", "balanced"), ("f1", "f1"), ("accuracy", "accuracy")):
        assert found.loc[metric, rule] > found.loc[metric].max() - 0.002
    assert found.loc["specificity"].idxmax() == 0.95
    assert found.loc[["recall", "specificity"], "balanced"].min() > 0.65


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Search(trials=0), r"Search\(trials="),
        (lambda: Search(seconds=float("nan")), r"Search\(seconds="),
        (lambda: Search(threshold="1.5"), "balanced, f1, accuracy or a number between 0 and 1"),
        (lambda: Search(metric="rocauc"), "Try roc_auc"),
        (lambda: Validation(folds=1), r"Validation\(folds="),
        (lambda: Validation(folds="ten"), r"Validation\(folds="),
        (lambda: Validation(folds="all", repeats=2), "only one grouping"),
        (lambda: Validation(repeats=2), "only one grouping"),
        (lambda: Validation(scheme="random"), "Unknown scheme"),
        (lambda: families_named(["paper"], kind_named("ordinal")), "no model 'paper' for the ordinal target"),
    ],
)
def test_impossible_options_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_with_few_rows_the_rigid_families_lead_unless_another_is_clearly_better():
    table = feature_table(participants=20, tasks=6, lines=1, effect=0).drop(columns="line")
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(len(table), 40))).add_prefix("pupil__echo__")

    def weight_of_rigid(features):
        data, search = dataset(table.join(features)), Search(trials=6)
        recipes = search_models(data, ParticipantSplit, families_for(search, data), search, 0).recipes
        return sum(one["weight"] for one in recipes if one["model"] in ("gaussian-process", "composite"))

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
    search = Search(models=["logistic", "harada"], trials=2)
    recipes = search_models(data, ParticipantSplit, families_for(search, data), search, 0).recipes
    assert least <= sum(one["weight"] for one in recipes if one["model"] == "logistic") <= most
