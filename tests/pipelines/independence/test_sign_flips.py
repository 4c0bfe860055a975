"""The test of conditional independence: its arithmetic, its level and its power, on simulated rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_pipelines.independence.adjustment import Adjustment
from gazeload_pipelines.independence.design import Question, design_of
from gazeload_pipelines.independence.sign_flips import FlipTest, detectable_effect
from gazeload_pipelines.targets.target_kind import kind_named

READERS, TASKS, FEATURES = 20, 10, 12
READER, TASK = (axis.ravel() for axis in np.indices((READERS, TASKS)))
TIME = np.random.default_rng(0).normal(size=len(TASK))


def design(gaze, kind="binary"):
    """Its labels vary by row, and are there to be replaced."""
    keys = pd.DataFrame({"participant": READER.astype(str), "task": TASK.astype(str)})
    parts = dict.fromkeys(("relative", "count", "code", "covariates", "order"), keys[[]])
    labels, time = 1.0 * ((READER + TASK) % 2), pd.DataFrame({"time": np.exp(TIME)})
    features = pd.DataFrame(gaze).add_prefix("f")
    return design_of(
        Question(keys=keys, labels=labels, kind=kind_named(kind), gaze=features, time=time, pace=(), **parts)
    )


def confounded_gaze(rng):
    """Features that follow reading time, the reader and the task."""
    units = sum(rng.normal(size=(unit.max() + 1, FEATURES))[unit] for unit in (READER, TASK))
    return units + TIME[:, None] ** np.arange(FEATURES).clip(1, 2) + rng.normal(size=units.shape)


def labels_of(kind, rng, more=0.0):
    latent = TIME + rng.normal(size=READERS)[READER] + rng.normal(size=TASKS)[TASK] + more
    latent = latent + rng.logistic(size=len(latent))
    cuts = {"binary": [0], "ordinal": [-2, 0, 2], "nominal": [-1, 1]}.get(kind)
    return latent if cuts is None else np.digitize(latent, cuts) + float(kind != "binary")


def says_yes(own, labels, rng):
    test = FlipTest(replace(own, labels=labels))
    return test.p_values(labels, test.signs(rng, 200))[0] <= SIGNIFICANCE_LEVEL


def test_residuals_are_those_of_least_squares_however_columns_repeat():
    rng = np.random.default_rng(0)
    columns, values = rng.normal(size=(len(TASK), 3)), rng.normal(size=(len(TASK), 2))
    known = np.column_stack([np.eye(TASKS)[TASK], columns])
    adjustment = Adjustment(TASK, [columns, 1e6 * columns[:, 0] + TASK])
    expected = values - known @ np.linalg.lstsq(known, values)[0]
    np.testing.assert_allclose(adjustment.residuals(values), expected, atol=1e-7)
    assert adjustment.freedom == len(TASK) - TASKS - 3
    assert not adjustment.residuals(known).any()


@pytest.mark.parametrize("kind", ["binary", "ordinal", "continuous"])
def test_confounded_gaze_gets_few_false_claims_and_a_true_effect_is_found(kind):
    rng = np.random.default_rng(1)
    own = design(gaze := confounded_gaze(rng), kind)
    assert np.mean([says_yes(own, labels_of(kind, rng), rng) for _ in range(120)]) <= 0.1
    assert np.mean([says_yes(own, labels_of(kind, rng, gaze[:, 3]), rng) for _ in range(20)]) >= 0.6


def test_a_ceiling_that_makes_causes_interact_does_not_pass_for_gaze():
    rng, site = np.random.default_rng(2), READER % 3 - 1.0
    own = design((site * TIME)[:, None] + rng.normal(0, 0.5, (len(TIME), FEATURES)), "continuous")
    floored = (np.maximum(0, 2 * site + 2 * TIME + rng.normal(size=len(TIME))) for _ in range(40))
    assert np.mean([says_yes(own, labels, rng) for labels in floored]) <= 0.15


def test_the_detectable_effect_is_found_about_four_times_in_five():
    rng = np.random.default_rng(3)
    own = design(confounded_gaze(rng))
    test = FlipTest(replace(own, labels=labels_of("binary", rng)))
    size, features = detectable_effect(test, rng), np.sqrt(len(TIME)) * test.columns[:, :FEATURES].T
    rates = [
        np.mean(
            [says_yes(own, labels_of("binary", rng, times * one), rng) for one in rng.choice(features, 120)]
        )
        for times in (size, size / 2)
    ]
    assert rates[1] < 0.5 < 0.68 < rates[0] < 0.92


def test_a_set_is_never_clearer_than_one_that_holds_it():
    rng = np.random.default_rng(4)
    own = design(gaze := confounded_gaze(rng))
    for size in np.linspace(0, 1, 8):
        test = FlipTest(replace(own, labels=labels_of("binary", rng, size * gaze[:, 0])))
        places = rng.permutation(test.columns.shape[1])
        sets = [places < count for count in (len(places), 12, 5, 1)]
        p_values = test.p_values(test.design.labels, test.signs(rng, 300), sets)
        assert p_values[0] == p_values[1] > 0
        assert (np.diff(p_values) >= 0).all()
