"""The size of effect that the test would find, measured by planting effects in the features.

It aims at a power of 80%. Studies that are simulated apart from it reach about 75%, and users are told that.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from gazeload_base.arrays import Floats
from gazeload_pipelines.independence.design import Design
from gazeload_pipelines.independence.sign_flips import LEVEL, FlipTest

POWER = 0.8
# The largest plausible effects. The first is an odds ratio of 20, and the second the whole label's spread.
_LARGEST = {"classifier": 3.0, "regressor": 1.0}
_STUDIES, _SETTLING, _FLIPS = 500, 60, 400
# Beyond so many rows, all those studies would take minutes.
_MANY_ROWS, _STUDIES_OF_MANY_ROWS = 10_000, 150

# Draws labels, given what is added to each row's log-odds or to its label in standard deviations.
Draw = Callable[[Floats], Floats]


def detectable_effect(test: FlipTest, rng: np.random.Generator) -> float | None:
    """The effect of one feature for each standard deviation, or None if no plausible one would be found.

    This is the weighted up-down method (Kaernbach 1991). Each simulated study plants an effect in a random
    feature, and the next one's is smaller after a find, and four times as much larger after a miss.
    """
    design = test.design
    if len(test.signs(rng, _FLIPS)) < 1 / LEVEL:
        return None
    largest = _LARGEST[design.kind.estimator_type]
    draw = _numbers(test, rng) if design.kind.estimator_type == "regressor" else _classes(test, rng)
    # A feature that has one value in most rows has no standard deviation to speak of.
    graded = np.flatnonzero(design.are_graded[test.kept])
    studies = _STUDIES if len(design.labels) <= _MANY_ROWS else _STUDIES_OF_MANY_ROWS
    features = rng.choice(graded if len(graded) else test.columns.shape[1], studies)
    sizes, finds = [largest / 3], []
    for number, feature in enumerate(features):
        planted = sizes[-1] * np.sqrt(len(design.labels)) * rng.choice([-1, 1]) * test.columns[:, feature]
        finds.append(test.p_values(draw(planted), test.signs(rng, _FLIPS))[0] <= LEVEL)
        step = max(0.1, 1 - number / _SETTLING)
        sizes.append(min(2 * largest, sizes[-1] * np.exp(step * (POWER - finds[-1]))))
    size = float(np.exp(np.log(sizes[_SETTLING:]).mean()))
    return size if size <= largest else None


def _numbers(test: FlipTest, rng: np.random.Generator) -> Draw:
    labels = test.design.labels
    residuals = test.adjustment.residuals(labels[:, None])[:, 0]
    noise = residuals * np.sqrt(len(labels) / test.adjustment.freedom)
    return lambda planted: labels - residuals + rng.choice(noise, len(labels)) + labels.std() * planted


def _classes(test: FlipTest, rng: np.random.Generator) -> Draw:
    """Of several classes, a random one gets the effect."""
    chances = np.column_stack([_chances(test.design, flags) for flags in test.coded(test.design.labels).T])
    is_binary = chances.shape[1] == 1
    logs = np.log(np.column_stack([1 - chances, chances] if is_binary else [chances]).clip(1e-300))

    def draw(planted: Floats) -> Floats:
        utilities = logs + rng.gumbel(size=logs.shape)
        utilities[:, rng.integers(logs.shape[1])] += planted
        return utilities.argmax(axis=1) + (0.0 if is_binary else 1.0)

    return draw


def _chances(design: Design, flags: Floats) -> Floats:
    """By logistic regression on all that is adjusted for, with a standard normal prior on each effect."""
    rows = np.arange(len(flags))
    known = [sparse.csr_matrix((np.ones(len(rows)), (rows, design.blocks))), *design.adjusters]
    effects = sparse.hstack([sparse.csr_matrix(one.reshape(len(rows), -1)) for one in known], format="csr")
    return LogisticRegression(solver="newton-cg").fit(effects, flags).predict_proba(effects)[:, 1]
