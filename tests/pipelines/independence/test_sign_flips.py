"""The test of conditional independence: its level and its power, on simulated rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_pipelines.independence.design import Question, design_of
from gazeload_pipelines.independence.sign_flips import FlipTest, detectable_effect
from gazeload_pipelines.targets.target_kind import kind_named

READERS = 20
TASKS = 10
FEATURES = 12
ROWS = READERS * TASKS
READER, TASK = np.divmod(np.arange(ROWS), TASKS)
LOG_TIME = np.random.default_rng(0).normal(size=ROWS)


def design_for(gaze, kind="binary"):
    """Make a design whose labels vary by row, and are there to be replaced."""
    keys = pd.DataFrame({"participant": READER.astype(str), "task": TASK.astype(str)})
    nothing = keys[[]]
    question = Question(
        keys=keys,
        labels=(READER + TASK) % 2.0,
        kind=kind_named(kind),
        gaze=pd.DataFrame(gaze).add_prefix("f"),
        time=pd.DataFrame({"time": np.exp(LOG_TIME)}),
        pace=(),
        relative=nothing,
        count=nothing,
        code=nothing,
        covariates=nothing,
        order=nothing,
    )
    return design_of(question)


def confounded_gaze(rng):
    """Simulate features that follow the reader, the task, and reading time or its square."""
    of_readers = rng.normal(size=(READERS, FEATURES))[READER]
    of_tasks = rng.normal(size=(TASKS, FEATURES))[TASK]
    of_time = LOG_TIME[:, None] ** np.arange(FEATURES).clip(1, 2)
    return of_readers + of_tasks + of_time + rng.normal(size=(ROWS, FEATURES))


def draw_labels(kind, rng, effect=0.0):
    """Simulate labels that follow reading time, the reader and the task, and any further effect."""
    latent = LOG_TIME + rng.normal(size=READERS)[READER] + rng.normal(size=TASKS)[TASK] + effect
    latent += rng.logistic(size=ROWS)
    if kind == "binary":
        return (latent >= 0).astype(float)
    if kind == "ordinal":
        return np.digitize(latent, [-2, 0, 2]) + 1.0
    return latent


def says_yes(design, labels, rng):
    test = FlipTest(replace(design, labels=labels))
    return test.p_values(labels, test.signs(rng, 200))[0] <= SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("kind", ["binary", "ordinal", "continuous"])
def test_confounded_gaze_gets_few_false_claims_and_a_true_effect_is_found(kind):
    rng = np.random.default_rng(1)
    gaze = confounded_gaze(rng)
    design = design_for(gaze, kind)
    false_claims = [says_yes(design, draw_labels(kind, rng), rng) for _ in range(120)]
    true_claims = [says_yes(design, draw_labels(kind, rng, gaze[:, 3]), rng) for _ in range(20)]
    assert np.mean(false_claims) <= 0.1
    assert np.mean(true_claims) >= 0.6


def test_a_floor_that_makes_causes_interact_does_not_pass_for_gaze():
    rng = np.random.default_rng(2)
    site = READER % 3 - 1.0
    gaze = (site * LOG_TIME)[:, None] + rng.normal(0, 0.5, (ROWS, FEATURES))
    design = design_for(gaze, "continuous")
    claims = []
    for _ in range(40):
        labels = np.maximum(0, 2 * site + 2 * LOG_TIME + rng.normal(size=ROWS))
        claims.append(says_yes(design, labels, rng))
    assert np.mean(claims) <= 0.15


def test_the_detectable_effect_is_found_about_four_times_in_five():
    rng = np.random.default_rng(3)
    design = design_for(confounded_gaze(rng))
    test = FlipTest(replace(design, labels=draw_labels("binary", rng)))
    detectable = detectable_effect(test, rng)
    standardised_features = np.sqrt(ROWS) * test.columns[:, :FEATURES].T

    def power(size):
        effects = size * rng.choice(standardised_features, 120)
        return np.mean([says_yes(design, draw_labels("binary", rng, effect), rng) for effect in effects])

    assert 0.68 < power(detectable) < 0.92
    assert power(detectable / 2) < 0.5


def test_a_set_is_never_clearer_than_one_that_holds_it():
    rng = np.random.default_rng(4)
    gaze = confounded_gaze(rng)
    design = design_for(gaze)
    for size in np.linspace(0, 1, 8):
        labels = draw_labels("binary", rng, size * gaze[:, 0])
        test = FlipTest(replace(design, labels=labels))
        order = rng.permutation(test.columns.shape[1])
        nested_sets = [order < count for count in (len(order), 12, 5, 1)]
        p_values = test.p_values(labels, test.signs(rng, 300), nested_sets)
        assert p_values[0] == p_values[1] > 0
        assert (np.diff(p_values) >= 0).all()
