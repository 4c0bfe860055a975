"""The metrics against those of scikit-learn and SciPy, and their intervals against the truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn import metrics as reference

from gazeload_pipelines.targets.binary import balanced_metrics
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import kind_named
from gazeload_pipelines.validation.bootstrap import Bootstrap

SEEDS = st.integers(0, 10**6)


def weighted(kind, labels, scores, predicted, counts):
    """Compute the metrics of one resample, which has each row so many times."""
    weights = counts[None].astype(float)
    metrics = kind_named(kind).weighted_metrics(labels, Predictions(scores, predicted), weights)
    return {name: values[0] for name, values in metrics.items()}


@given(SEEDS)
def test_binary_metrics_are_scikit_learns_on_the_resampled_rows(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(40.0) % 2
    scores = rng.random(40).round(1)
    counts = rng.integers(0, 4, 40)
    truth = np.repeat(labels, counts)
    score = np.repeat(scores, counts)
    assert weighted("binary", labels, scores, (scores > 0.4) * 1.0, counts) == pytest.approx(
        {
            "average_precision": reference.average_precision_score(truth, score),
            "auc": reference.roc_auc_score(truth, score),
            "brier": reference.brier_score_loss(truth, score),
            "f1": reference.f1_score(truth, score > 0.4),
            "precision": reference.precision_score(truth, score > 0.4),
            "recall": reference.recall_score(truth, score > 0.4),
            "specificity": reference.recall_score(truth, score > 0.4, pos_label=0),
            "balanced_accuracy": reference.balanced_accuracy_score(truth, score > 0.4),
            "accuracy": reference.accuracy_score(truth, score > 0.4),
        }
    )


@given(SEEDS)
def test_numeric_metrics_are_the_libraries_on_the_resampled_rows(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(60.0) % 5
    counts = rng.integers(1, 4, 60)
    guesses = (labels + rng.normal(size=60)).round().clip(0, 4)
    truth = np.repeat(labels, counts)
    guess = np.repeat(guesses, counts)
    ordinal = weighted("ordinal", labels, guesses, guesses, counts)
    continuous = weighted("continuous", labels, guesses, guesses, counts)
    assert ordinal | continuous == pytest.approx(
        {
            "spearman": spearmanr(truth, guess).statistic,
            "mae": reference.mean_absolute_error(truth, guess),
            "rmse": reference.root_mean_squared_error(truth, guess),
            "r2": reference.r2_score(truth, guess),
            "quadratic_kappa": reference.cohen_kappa_score(truth, guess, weights="quadratic"),
            "accuracy": np.mean(truth == guess),
        }
    )


@pytest.mark.parametrize("label", [0.0, 1.0])
def test_one_class_has_no_ranking_score(label):
    metrics = kind_named("binary").metrics(np.full(3, label), Predictions(np.arange(3.0), np.ones(3)))
    assert np.isnan([metrics["auc"], metrics["average_precision"]]).all()


def test_balanced_figures_flatter_precision():
    labels = (np.arange(1000) % 10 == 0).astype(float)
    all_positive = np.ones(1000)
    plain = kind_named("binary").metrics(labels, Predictions(all_positive, all_positive))
    balanced = balanced_metrics(labels, all_positive, fold=np.arange(1000) // 500, seed=0)
    assert plain["precision"] == 0.1
    assert balanced["balanced_precision"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("name", ["ordinal", "continuous"])
def test_errors_are_those_of_the_scores_and_chance_has_the_best_constants(name):
    kind = kind_named(name)
    labels = np.array([1.0, 1, 1, 2, 5])
    model = kind.metrics(labels, Predictions(labels + 0.25, labels, np.full(5, 2.0)))
    assert (model["mae"], model["rmse"]) == pytest.approx((0.25, 0.25))
    chance = kind.metrics(labels, kind.chance(labels, 5))
    assert (chance["mae"], chance["rmse"]) == pytest.approx((1, labels.std()))


def test_scores_in_a_tiny_unit_keep_their_ranks():
    labels = np.arange(6.0) * 1e-14
    base = np.array([2, 3] * 3) * 1e-14
    metrics = kind_named("continuous").metrics(labels, Predictions(labels + base, labels + base, base))
    assert metrics["spearman"] == pytest.approx(1)


def interval_of_mean(values, **units):
    bootstrap = Bootstrap(pd.DataFrame(units), seed=0)
    draws = bootstrap.draws(lambda weights: {"mean": weights @ values / weights.sum(axis=1)})
    return bootstrap.estimate(draws["mean"])


def test_intervals_resample_what_is_held_out():
    participant, family = np.divmod(np.arange(100), 10)
    by_participant = interval_of_mean(participant, participant=participant)
    by_family = interval_of_mean(participant, family=family)
    by_both = interval_of_mean(participant + family, participant=participant, family=family)
    assert by_family.high - by_family.low == pytest.approx(0)
    assert 3 < by_participant.high - by_participant.low < by_both.high - by_both.low


def test_intervals_hold_the_truth_about_95_times_in_100_with_few_participants():
    rng = np.random.default_rng(0)
    participant = np.arange(40) // 5
    holds_truth = []
    for _ in range(300):
        interval = interval_of_mean(rng.normal(size=8)[participant], participant=participant)
        holds_truth.append(interval.low < 0 < interval.high)
    assert 0.91 < np.mean(holds_truth) < 0.99


@pytest.mark.parametrize("effect_size", [0, 0.4, 2])
def test_intervals_over_participants_and_families_hold_the_truth_and_are_not_far_too_wide(effect_size):
    rng = np.random.default_rng(0)
    participant, family = np.divmod(np.arange(18 * 8), 8)
    # Each row is one of 1,000 simulated studies.
    effects = rng.normal(size=(1000, 18))[:, participant] + rng.normal(size=(1000, 8))[:, family]
    values = effect_size * effects + rng.normal(size=effects.shape)

    bootstrap = Bootstrap(pd.DataFrame({"participant": participant, "family": family}), 0)
    draws = bootstrap.draws(lambda weights: {"means": weights @ values.T / weights.sum(axis=1)[:, None]})
    intervals = pd.DataFrame([vars(bootstrap.estimate(means)) for means in draws["means"].T])
    assert ((intervals["low"] < 0) & (intervals["high"] > 0)).mean() > 0.935
    ideal_width = 2 * 1.96 * intervals["value"].std()
    assert (intervals["high"] - intervals["low"]).mean() < 1.5 * ideal_width
