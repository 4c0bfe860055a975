"""A binary target's calibration and decision."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gazeload_pipelines.targets.binary import PlattScaling, Threshold
from gazeload_pipelines.targets.metrics import Predictions
from support import BINARY


def calibrated(outputs, labels):
    no_history = np.zeros(len(labels))
    return PlattScaling.fit(outputs, no_history, labels).apply(outputs, no_history)


def test_calibration_recovers_true_probabilities():
    rng = np.random.default_rng(0)
    truth = expit(rng.normal(-1, 1.5, 5000))
    labels = (rng.random(5000) < truth).astype(float)
    overconfident = expit(1.5 * logit(truth) + 1)
    assert np.abs(calibrated(overconfident, labels) - truth).mean() < 0.02


def test_calibration_of_noise_keeps_its_ranking_and_says_the_base_rate():
    rng = np.random.default_rng(0)
    noise = rng.uniform(0.4, 0.6, 500)
    labels = (rng.random(500) < 0.3).astype(float)
    scores = calibrated(noise, labels)
    assert list(scores.argsort()) == list(noise.argsort())
    np.testing.assert_allclose(scores, labels.mean(), atol=0.03)


def test_the_threshold_separates_classes_that_can_be_separated():
    scores = np.concatenate([np.linspace(0.01, 0.1, 80), np.linspace(0.3, 0.45, 20)])
    labels = (scores > 0.2) * 1.0
    for rule in ("balanced", "f1"):
        assert 0.1 <= Threshold.fit(scores, labels, rule).threshold < 0.3


def test_each_threshold_is_best_at_what_it_aims_at():
    rng = np.random.default_rng(0)
    scores = expit(rng.normal(1.5, 1.2, 20_000))
    labels = (rng.random(len(scores)) < scores).astype(float)
    metrics_by_rule = {}
    for rule in ("balanced", "f1", "accuracy", 0.95):
        predicted = Threshold.fit(scores, labels, rule).apply(scores)
        metrics_by_rule[rule] = BINARY.metrics(labels, Predictions(scores, predicted))
    metrics = pd.DataFrame(metrics_by_rule)
    for metric, rule in (("balanced_accuracy", "balanced"), ("f1", "f1"), ("accuracy", "accuracy")):
        assert metrics.loc[metric, rule] > metrics.loc[metric].max() - 0.002
    assert metrics.loc["specificity"].idxmax() == 0.95
    assert metrics.loc[["recall", "specificity"], "balanced"].min() > 0.65
