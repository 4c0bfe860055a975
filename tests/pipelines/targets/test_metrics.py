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
    found = kind_named(kind).weighted_metrics(
        labels, Predictions(scores, predicted), counts[None].astype(float)
    )
    return {name: value[0] for name, value in found.items()}


@given(SEEDS)
def test_binary_metrics_are_scikit_learns_on_the_resampled_rows(seed):
    rng = np.random.default_rng(seed)
    labels, scores, counts = np.arange(40.0) % 2, rng.random(40).round(1), rng.integers(0, 4, 40)
    truth, score = np.repeat(labels, counts), np.repeat(scores, counts)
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
    labels, counts = np.arange(60.0) % 5, rng.integers(1, 4, 60)
    guesses = (labels + rng.normal(size=60)).round().clip(0, 4)
    truth, guess = np.repeat(labels, counts), np.repeat(guesses, counts)
    found = weighted("ordinal", labels, guesses, guesses, counts)
    assert found | weighted("continuous", labels, guesses, guesses, counts) == pytest.approx(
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
    found = kind_named("binary").metrics(np.full(3, label), Predictions(np.arange(3.0), np.ones(3)))
    assert np.isnan([found["auc"], found["average_precision"]]).all()


def test_balanced_figures_flatter_precision():
    labels, everything = (np.arange(1000) % 10 == 0) * 1.0, np.ones(1000)
    balanced = balanced_metrics(labels, everything, np.arange(1000) // 500, seed=0)
    assert balanced["balanced_precision"] == pytest.approx(0.5, abs=0.01)
    assert kind_named("binary").metrics(labels, Predictions(everything, everything))["precision"] == 0.1


def interval_of_mean(values, units):
    bootstrap = Bootstrap(pd.DataFrame(units), seed=0)
    draws = bootstrap.draws(lambda weights: {"mean": weights @ values / weights.sum(axis=1)})
    return bootstrap.estimate(draws["mean"])


def test_intervals_resample_what_is_held_out():
    participant, family = np.divmod(np.arange(100), 10)
    by_participant = interval_of_mean(participant, {"participant": participant})
    by_family = interval_of_mean(participant, {"family": family})
    both = interval_of_mean(participant + family, {"participant": participant, "family": family})
    assert by_family.high - by_family.low == pytest.approx(0)
    assert 3 < by_participant.high - by_participant.low < both.high - both.low


def test_intervals_hold_the_truth_about_95_times_in_100_with_few_participants():
    rng, participant = np.random.default_rng(0), np.arange(40) // 5
    intervals = [
        interval_of_mean(rng.normal(size=8)[participant], {"participant": participant}) for _ in range(300)
    ]
    assert 0.91 < np.mean([one.low < 0 < one.high for one in intervals]) < 0.99


@pytest.mark.parametrize("of_units", [0, 0.4, 2])
def test_intervals_over_participants_and_families_at_once_hold_the_truth_and_are_not_far_too_wide(of_units):
    rng, (participant, family) = np.random.default_rng(0), np.divmod(np.arange(18 * 8), 8)
    bootstrap = Bootstrap(pd.DataFrame({"participant": participant, "family": family}), 0)
    effects = rng.normal(size=(1000, 18))[:, participant] + rng.normal(size=(1000, 8))[:, family]
    values = of_units * effects + rng.normal(size=effects.shape)
    draws = bootstrap.draws(lambda weights: {"means": weights @ values.T / weights.sum(axis=1)[:, None]})
    found = pd.DataFrame(map(vars, map(bootstrap.estimate, draws["means"].T)))
    assert ((found["low"] < 0) & (found["high"] > 0)).mean() > 0.935
    assert (found["high"] - found["low"]).mean() < 1.5 * 2 * 1.96 * found["value"].std()
