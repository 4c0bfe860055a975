"""The sign-flip test of residual correlations, and the size of effect that it would find."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from gazeload_base.arrays import Bools, Floats, ratio
from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_pipelines.independence.adjustment import (
    Adjustment,
    normal_scores,
    orthonormal,
    spline,
    without_rounding,
)
from gazeload_pipelines.independence.design import Design

_FLIPS = 10_000
_CELLS_AT_ONCE = 2_000_000
# Statistics that differ by less than this share are equal but for rounding.
_TIE = 1e-5


class FlipTest:
    """A design that is ready to test labels. `columns` are its tested ones, adjusted and at length 1."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.adjustment = Adjustment(design.blocks, design.adjusters, design.time, self.coded(design.labels))
        left = self.adjustment.residuals(design.tested)
        counts = orthonormal(self.adjustment.residuals(design.counts))
        left = without_rounding(left - design.are_freed * (counts @ (counts.T @ left)), design.tested)
        self.kept = left.any(axis=0)
        left = left[:, self.kept]
        self.columns = np.ascontiguousarray(left / np.linalg.norm(left, axis=0), np.float32)
        rows = np.arange(len(left))
        self._clusters = sparse.csr_array((np.ones(len(rows)), (design.clusters, rows)))

    @property
    def can_test(self) -> bool:
        """Whether anything is left of both the features and the labels."""
        return bool(self.kept.any() and self._adjusted(self.design.labels)[0].any())

    def coded(self, labels: Floats) -> Floats:
        """A column for each class that has a model of its own, or the normal scores of a number."""
        kind = self.design.kind
        if kind.estimator_type == "regressor":
            return normal_scores(labels[:, None])
        return np.column_stack([flags for _, flags in kind.parts(labels).values()])

    def correlations(self, labels: Floats) -> Floats:
        """The partial correlation of each column with each column of the coded labels."""
        residuals, curves = self._adjusted(labels)
        return self._products(ratio(residuals, np.linalg.norm(residuals, axis=0), 0).T, curves).T

    def signs(self, rng: np.random.Generator, most: int = _FLIPS) -> Floats:
        """Every way to flip the clusters, or a sample of them. The first flips none."""
        count = self._clusters.shape[0]
        if count - 1 <= np.log2(most):
            return 1.0 - 2 * (np.arange(2 ** (count - 1))[:, None] >> np.arange(count) & 1)
        return np.vstack([np.ones(count), rng.choice([-1.0, 1.0], (most - 1, count))])

    def p_values(self, labels: Floats, signs: Floats, sets: Iterable[Bools] = ()) -> Floats:
        """The p of all columns together, and then the adjusted p of each set of columns.

        The two statistics of a set are joined by their smaller p (Tippett; Westfall and Young 1993). Each set
        is held against the flips of all columns, so the chance of any false claim stays at the level.
        """
        null, observed = [], None
        for squares in self._flipped(labels, signs):
            observed = squares[0] if observed is None else observed
            null.append(_statistics(squares.reshape(len(squares), -1)))
        assert observed is not None
        flips = np.vstack(null)
        own = np.vstack([flips[:1], *(_statistics(observed[:, one].reshape(1, -1)) for one in sets)])
        ordered = np.sort(flips, axis=0)

        def fewest_as_large(statistics: Floats) -> Floats:
            lowered = statistics * (1 - _TIE)
            return len(flips) - np.maximum(*(ordered[:, at].searchsorted(lowered[:, at]) for at in (0, 1)))

        return np.sort(fewest_as_large(flips)).searchsorted(fewest_as_large(own), "right") / len(flips)

    def _adjusted(self, labels: Floats) -> tuple[Floats, Floats]:
        """The labels' residuals, which are also freed of a curve of their fit, and the basis of that curve.

        A label with a floor or a ceiling makes its causes interact, which must not pass for gaze.
        """
        coded = self.coded(labels)
        residuals = self.adjustment.residuals(coded)
        splines = np.hstack([spline(fitted) for fitted in (coded - residuals).round(9).T])
        curves = orthonormal(self.adjustment.residuals(splines))
        return without_rounding(residuals - curves @ (curves.T @ residuals), coded), curves

    def _products(self, rows: Floats | sparse.csr_array, curves: Floats) -> Floats:
        """The rows' products with the columns, as these would be if freed of the curves and at length 1."""
        shared = curves.T.astype(np.float32) @ self.columns
        left = 1 - np.square(shared).sum(axis=0)
        products = rows.astype(np.float32) @ self.columns - (rows @ curves).astype(np.float32) @ shared
        return products / np.sqrt(np.where(left > _TIE, left, np.inf))

    def _flipped(self, labels: Floats, signs: Floats) -> Iterator[Floats]:
        """Squared z-scores by flip, column of the labels, and tested column, for some flips at a time."""
        (residuals, curves), sums = self._adjusted(labels), []
        for one in residuals.T:
            by_cluster = self._clusters.copy()
            by_cluster.data = one[by_cluster.indices]
            known = [by_cluster @ part for part in (self.adjustment.levels, self.adjustment.basis, curves)]
            sums.append((one @ one, self._products(by_cluster, curves), known))
        freedom = max(1, self.adjustment.freedom - curves.shape[1])
        width = len(sums) * self.columns.shape[1] + self.adjustment.levels.shape[1]
        for some in np.array_split(signs, -(-len(signs) * width // _CELLS_AT_ONCE)):
            squares = np.empty((len(some), len(sums), self.columns.shape[1]), np.float32)
            for at, (total, products, known) in enumerate(sums):
                # Flipped residuals are adjusted again. Without that, false claims double on real tables.
                left = total - sum(np.square(some @ part).sum(axis=1) for part in known)
                scale = np.sqrt(ratio(np.array(freedom), left.clip(_TIE * total), 0))
                squares[:, at] = (some * scale[:, None]).astype(np.float32) @ products
            yield np.square(squares, out=squares)


def _statistics(squares: Floats) -> Floats:
    """For each row, the logarithm of the summed likelihood ratios, and the sum of squares.

    The first finds one strong feature, as the harmonic mean p does (Wilson 2019). The second finds many weak
    ones.
    """
    largest = squares.max(axis=1, keepdims=True, initial=0) / 2
    # Each ratio counts by what it has above 1, so that a set is not held against the mere number of others.
    scaled = (np.exp(squares / 2 - largest) - np.exp(-largest)).sum(axis=1, dtype=float)
    ratios = np.logaddexp(0, largest[:, 0] + np.log(scaled.clip(1e-300)))
    return np.column_stack([ratios, squares.sum(axis=1)])


POWER = 0.8

# The largest plausible effects. The first is an odds ratio of 20, and the second the whole label's spread.
_LARGEST = {"classifier": 3.0, "regressor": 1.0}

_STUDIES, _SETTLING, _POWER_FLIPS = 500, 60, 400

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
    if len(test.signs(rng, _POWER_FLIPS)) < 1 / SIGNIFICANCE_LEVEL:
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
        finds.append(test.p_values(draw(planted), test.signs(rng, _POWER_FLIPS))[0] <= SIGNIFICANCE_LEVEL)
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
