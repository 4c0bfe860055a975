"""The sign-flip test of residual correlations, and the size of effect that it would find.

Labels and features are both freed of what is adjusted for. If the gaze tells nothing more, each cluster's sum
of their products is as likely to be negative as positive. So flipping the clusters' signs gives the null
distribution.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from gazeload_base.arrays import Bools, Floats, Ints, ratio
from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_pipelines.independence.adjustment import (
    Adjustment,
    orthonormal,
    project_out,
    spline,
    without_rounding,
)
from gazeload_pipelines.independence.design import Design
from gazeload_pipelines.independence.mixed_model import POWER
from gazeload_pipelines.models.normal_scores import normal_scores

_FLIPS = 10_000
_CELLS_AT_ONCE = 2_000_000
# Statistics that differ by less than this share are equal but for rounding.
_TIE = 1e-5

# The largest plausible effects: an odds ratio of 20, and the whole spread of a number.
_LARGEST_EFFECTS = {"classifier": 3.0, "regressor": 1.0}
_STUDIES = 500
# The first so many simulated studies only find the range of the effect, and are not averaged.
_SETTLING_STUDIES = 60
_FLIPS_IN_A_STUDY = 400
# Beyond so many rows, all those studies would take minutes.
_MANY_ROWS = 10_000
_STUDIES_OF_MANY_ROWS = 150

# Draws labels, given what is added to each row's log-odds, or to its label in standard deviations.
_LabelSimulator = Callable[[Floats], Floats]


@dataclass(frozen=True)
class _ClusterSums:
    """All that a flip needs of one column of the labels' residuals. Each matrix has a row for each cluster.

    Attributes:
        total_squares: The residuals' sum of squares.
        with_tested: Their products with the tested columns.
        with_adjusters: Their products with each orthonormal basis of what is adjusted for.
    """

    total_squares: float
    with_tested: Floats
    with_adjusters: list[Floats]


class FlipTest:
    """A design that is ready to test labels.

    Attributes:
        kept: Whether anything is left of each of the design's tested columns, once it is adjusted.
        columns: Those that are kept, adjusted and at length 1.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.adjustment = Adjustment(design.blocks, design.adjusters, design.time, self.coded(design.labels))
        residuals = self.adjustment.residuals(design.tested)
        count_basis = orthonormal(self.adjustment.residuals(design.counts))
        explained_by_counts = count_basis @ (count_basis.T @ residuals)
        residuals = without_rounding(residuals - design.are_freed * explained_by_counts, design.tested)

        self.kept = residuals.any(axis=0)
        residuals = residuals[:, self.kept]
        self.columns = np.ascontiguousarray(residuals / np.linalg.norm(residuals, axis=0), np.float32)
        rows = np.arange(len(residuals))
        self._cluster_membership = sparse.csr_array((np.ones(len(rows)), (design.clusters, rows)))

    @property
    def can_test(self) -> bool:
        """Whether anything is left of both the features and the labels."""
        if not self.kept.any():
            return False
        residuals, _ = self._label_residuals(self.design.labels)
        return bool(residuals.any())

    def coded(self, labels: Floats) -> Floats:
        """Make a column for each class that has a model of its own, or one of a number's normal scores."""
        kind = self.design.kind
        if kind.estimator_type == "regressor":
            return normal_scores(labels[:, None])
        return np.column_stack([class_labels for _, class_labels in kind.parts(labels).values()])

    def correlations(self, labels: Floats) -> Floats:
        """Compute the partial correlations, of shape (tested columns, columns of the coded labels)."""
        residuals, curve_basis = self._label_residuals(labels)
        normalised = ratio(residuals, np.linalg.norm(residuals, axis=0), 0)
        return self._products_with_tested(normalised.T, curve_basis).T

    def signs(self, rng: np.random.Generator, most: int = _FLIPS) -> Floats:
        """List all ways to flip the clusters, or a sample: (flips, clusters). The first flips none."""
        clusters = self._cluster_membership.shape[0]
        # To flip all clusters changes no statistic, so the last one can stay as it is.
        if clusters - 1 <= np.log2(most):
            numbers = np.arange(2 ** (clusters - 1))[:, None]
            is_flipped = (numbers >> np.arange(clusters)) & 1
            return np.where(is_flipped, -1.0, 1.0)
        drawn = rng.choice([-1.0, 1.0], (most - 1, clusters))
        return np.vstack([np.ones(clusters), drawn])

    def p_values(self, labels: Floats, signs: Floats, sets: Iterable[Bools] = ()) -> Floats:
        """Compute the p of all columns together, and then the adjusted p of each set of columns.

        The two statistics of a set are joined by their smaller p (Tippett; Westfall and Young 1993). Each set
        is held against the flips of all columns, so the chance of any false claim stays at the level.
        """
        null_chunks: list[Floats] = []
        for squared_z_scores in self._squared_z_scores(labels, signs):
            if not null_chunks:
                unflipped = squared_z_scores[0]
            null_chunks.append(_statistics(squared_z_scores))
        null = np.vstack(null_chunks)
        of_sets = [_statistics(unflipped[:, is_in_set][None]) for is_in_set in sets]
        observed = np.vstack([null[:1], *of_sets])

        sorted_null = np.sort(null, axis=0)
        null_ranks = np.sort(_best_ranks(null, sorted_null))
        observed_ranks = _best_ranks(observed, sorted_null)
        return null_ranks.searchsorted(observed_ranks, "right") / len(null)

    def _label_residuals(self, labels: Floats) -> tuple[Floats, Floats]:
        """Adjust the coded labels, also for a curve of their own fit. Return them and that curve's basis.

        A label with a floor or a ceiling makes its causes interact, which must not pass for gaze.
        """
        coded = self.coded(labels)
        residuals = self.adjustment.residuals(coded)
        fitted = (coded - residuals).round(9)
        splines = np.hstack([spline(column) for column in fitted.T])
        curve_basis = orthonormal(self.adjustment.residuals(splines))
        return without_rounding(project_out(curve_basis, residuals), coded), curve_basis

    def _products_with_tested(self, vectors: Floats | sparse.csr_array, curve_basis: Floats) -> Floats:
        """Multiply row vectors with the tested columns, once these are freed of the curve and normalised."""
        loadings = curve_basis.T.astype(np.float32) @ self.columns
        squares_left = 1 - np.square(loadings).sum(axis=0)
        along_curve = (vectors @ curve_basis).astype(np.float32) @ loadings
        products = vectors.astype(np.float32) @ self.columns - along_curve
        return products / np.sqrt(np.where(squares_left > _TIE, squares_left, np.inf))

    def _cluster_sums(self, residuals: Floats, curve_basis: Floats) -> _ClusterSums:
        """Sum the products of one column of the labels' residuals within each cluster."""
        by_cluster = self._cluster_membership.copy()
        by_cluster.data = residuals[by_cluster.indices]
        bases = (self.adjustment.block_basis, self.adjustment.column_basis, curve_basis)
        return _ClusterSums(
            total_squares=float(residuals @ residuals),
            with_tested=self._products_with_tested(by_cluster, curve_basis),
            with_adjusters=[by_cluster @ basis for basis in bases],
        )

    def _squared_z_scores(self, labels: Floats, signs: Floats) -> Iterator[Floats]:
        """Yield arrays of shape (flips, columns of the coded labels, tested columns), for some flips each."""
        residuals, curve_basis = self._label_residuals(labels)
        label_sums = [self._cluster_sums(column, curve_basis) for column in residuals.T]
        degrees_of_freedom = max(1, self.adjustment.degrees_of_freedom - curve_basis.shape[1])
        shape_of_a_flip = len(label_sums), self.columns.shape[1]
        cells_of_a_flip = math.prod(shape_of_a_flip) + self.adjustment.block_basis.shape[1]
        chunks = math.ceil(len(signs) * cells_of_a_flip / _CELLS_AT_ONCE)

        for chunk_signs in np.array_split(signs, chunks):
            z_scores = np.empty((len(chunk_signs), *shape_of_a_flip), np.float32)
            for number, sums in enumerate(label_sums):
                z_scores[:, number] = _z_scores(sums, chunk_signs, degrees_of_freedom)
            yield np.square(z_scores, out=z_scores)


def _z_scores(sums: _ClusterSums, signs: Floats, degrees_of_freedom: int) -> Floats:
    """Compute each tested column's z-score under each flip. The result has the shape (flips, columns)."""
    # Flipped residuals are adjusted again. Without that, false claims double on real tables.
    explained_squares = sum(np.square(signs @ products).sum(axis=1) for products in sums.with_adjusters)
    residual_squares = np.maximum(sums.total_squares - explained_squares, _TIE * sums.total_squares)
    inverse_deviations = np.sqrt(ratio(np.array(degrees_of_freedom), residual_squares, 0))
    return (signs * inverse_deviations[:, None]).astype(np.float32) @ sums.with_tested


def _statistics(squared_z_scores: Floats) -> Floats:
    """Compute each flip's logarithm of the summed likelihood ratios, and its sum of squares: (flips, 2).

    The first finds one strong feature, as the harmonic mean p does (Wilson 2019). The second finds many weak
    ones.
    """
    squares = squared_z_scores.reshape(len(squared_z_scores), -1)
    # Ratios are taken relative to the largest, so that they don't overflow.
    log_largest = squares.max(axis=1, keepdims=True, initial=0) / 2
    # Each ratio counts by what it has above 1, so that a set is not held against the mere number of others.
    excesses = np.exp(squares / 2 - log_largest) - np.exp(-log_largest)
    total_excess = excesses.sum(axis=1, dtype=float).clip(1e-300)
    log_ratios = np.logaddexp(0, log_largest[:, 0] + np.log(total_excess))
    return np.column_stack([log_ratios, squares.sum(axis=1)])


def _best_ranks(statistics: Floats, sorted_null: Floats) -> Ints:
    """Count the flips that reach each of a row's two statistics, and keep the smaller count."""
    lowered = statistics * (1 - _TIE)
    below_first = sorted_null[:, 0].searchsorted(lowered[:, 0])
    below_second = sorted_null[:, 1].searchsorted(lowered[:, 1])
    return len(sorted_null) - np.maximum(below_first, below_second)


# The effect that the test would find


def detectable_effect(test: FlipTest, rng: np.random.Generator) -> float | None:
    """Estimate the effect of one feature, for each standard deviation, at which the test has enough power.

    This is the weighted up-down method (Kaernbach 1991). Each simulated study plants an effect in a random
    feature, and the next one's is smaller after a find, and four times as much larger after a miss. The
    result is None if no plausible effect would be found.
    """
    if len(test.signs(rng, _FLIPS_IN_A_STUDY)) < 1 / SIGNIFICANCE_LEVEL:
        return None
    estimator_type = test.design.kind.estimator_type
    largest = _LARGEST_EFFECTS[estimator_type]
    make_simulator = _number_simulator if estimator_type == "regressor" else _class_simulator
    simulate_labels = make_simulator(test, rng)
    rows = len(test.design.labels)

    size = largest / 3
    sizes = [size]
    for study, column in enumerate(_draw_planted_columns(test, rng)):
        planted = size * np.sqrt(rows) * rng.choice([-1, 1]) * test.columns[:, column]
        labels = simulate_labels(planted)
        p = test.p_values(labels, test.signs(rng, _FLIPS_IN_A_STUDY))[0]
        is_found = p <= SIGNIFICANCE_LEVEL
        step = max(0.1, 1 - study / _SETTLING_STUDIES)
        size = min(2 * largest, size * np.exp(step * (POWER - is_found)))
        sizes.append(size)

    geometric_mean = float(np.exp(np.log(sizes[_SETTLING_STUDIES:]).mean()))
    return geometric_mean if geometric_mean <= largest else None


def _draw_planted_columns(test: FlipTest, rng: np.random.Generator) -> Ints:
    """Draw the tested column that gets the effect in each simulated study."""
    rows, width = test.columns.shape
    studies = _STUDIES if rows <= _MANY_ROWS else _STUDIES_OF_MANY_ROWS
    # A feature that has one value in most rows has no standard deviation to speak of.
    candidates = np.flatnonzero(test.design.are_graded[test.kept])
    if not len(candidates):
        candidates = np.arange(width)
    return rng.choice(candidates, studies)


def _number_simulator(test: FlipTest, rng: np.random.Generator) -> _LabelSimulator:
    """Simulate numbers by the residual bootstrap."""
    labels = test.design.labels
    residuals = test.adjustment.residuals(labels[:, None])[:, 0]
    fitted = labels - residuals
    noise = residuals * np.sqrt(len(labels) / test.adjustment.degrees_of_freedom)

    def simulate(planted: Floats) -> Floats:
        return fitted + rng.choice(noise, len(labels)) + labels.std() * planted

    return simulate


def _class_simulator(test: FlipTest, rng: np.random.Generator) -> _LabelSimulator:
    """Simulate classes from their fitted probabilities (Gumbel-max). A random class gets the effect."""
    coded = test.coded(test.design.labels)
    probabilities = np.column_stack([_fitted_probabilities(test.design, column) for column in coded.T])
    first_label = 1.0
    if probabilities.shape[1] == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
        first_label = 0.0
    log_probabilities = np.log(probabilities.clip(1e-300))

    def simulate(planted: Floats) -> Floats:
        utilities = log_probabilities + rng.gumbel(size=log_probabilities.shape)
        favoured_class = rng.integers(utilities.shape[1])
        utilities[:, favoured_class] += planted
        return utilities.argmax(axis=1) + first_label

    return simulate


def _fitted_probabilities(design: Design, class_labels: Floats) -> Floats:
    """Fit a logistic regression on all that is adjusted for, with a standard normal prior on each effect."""
    rows = len(class_labels)
    parts = [sparse.csr_matrix((np.ones(rows), (np.arange(rows), design.blocks)))]
    parts += [sparse.csr_matrix(columns.reshape(rows, -1)) for columns in design.adjusters]
    X = sparse.hstack(parts, format="csr")
    regression = LogisticRegression(solver="newton-cg").fit(X, class_labels)
    return regression.predict_proba(X)[:, 1]
