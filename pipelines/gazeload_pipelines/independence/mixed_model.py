"""A linear mixed model with crossed variance components, fitted by restricted maximum likelihood (REML).

The variances are found by Fisher scoring. Contrasts are tested as in R's lmerTest (Kuznetsova, Brockhoff and
Christensen 2017), with Satterthwaite's degrees of freedom.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from gazeload_base.arrays import Floats
from gazeload_pipelines.independence.adjustment import ROUNDING, orthonormal, project_out, without_rounding

# The noise is kept above this share of the measure's variance, so that the covariance has an inverse.
_LEAST_NOISE = 1e-8
_MOST_STEPS = 100
_MOST_HALVINGS = 20
# A smaller fall of the deviance ends the fit.
_CONVERGED = 1e-7
# An effect is called detectable where a test has this chance to find it.
POWER = 0.8
# scipy searches no further than this for a noncentrality.
_MOST_NONCENTRAL = 1e4


@dataclass(frozen=True)
class WaldTest:
    """The test of one or more contrasts. What is not known is NaN, and only a single contrast has a `value`.

    For several contrasts, `error` is that of one group against the rest.
    """

    value: float = np.nan
    error: float = np.nan
    f: float = np.nan
    contrasts: float = np.nan
    degrees_of_freedom: float = np.nan

    @property
    def p(self) -> float:
        """The p-value of the F statistic."""
        return float(special.fdtrc(self.contrasts, self.degrees_of_freedom, self.f))

    def interval(self, level: float) -> tuple[float, float]:
        """Compute the confidence interval that goes with this significance level."""
        margin = special.stdtrit(self.degrees_of_freedom, 1 - level / 2) * self.error
        return self.value - margin, self.value + margin


def detectable(error: Floats, contrasts: Floats, degrees_of_freedom: Floats, level: Floats) -> Floats:
    """Compute the effect that a test at this level finds 4 times in 5."""
    critical = stats.f.isf(level, contrasts, degrees_of_freedom)
    noncentrality = special.ncfdtrinc(contrasts, degrees_of_freedom, 1 - POWER, critical)
    return np.where(noncentrality < _MOST_NONCENTRAL, np.sqrt(noncentrality) * error, np.nan)


def residuals(basis: Floats, values: Floats) -> Floats:
    """Remove the span of an orthonormal basis from each column. One that lies in it becomes zeros."""
    return without_rounding(project_out(basis, values), values)


class RowBlock:
    """Rows with fixed effects of their own, reduced to the few numbers that the likelihood needs.

    Those are the least-squares coefficients of `tested`, the residuals along the directions that a random
    effect can reach, and the sum of squares of all other residuals, which is pure noise.

    Args:
        adjusters: An orthonormal basis of the other fixed effects, of shape (rows, any).
        tested: The columns whose coefficients are wanted. They must not follow from the adjusters.
        random: The columns of each variance component, by its name.
        noise: The name of the residual variance.

    Attributes:
        names: The names of the variance components, of which the noise is the last.
        size: The number of tested coefficients.
        noise_count: The degrees of freedom of the pure noise.
        degrees_of_freedom: Those of each component.
        patterns: What a variance of 1 in each component adds to the covariance of the coefficients and the
            residuals, of shape (components, size + directions, size + directions).
        residual_patterns: The residuals' part of that.
    """

    def __init__(
        self, adjusters: Floats, tested: Floats, random: Mapping[Hashable, Floats], noise: Hashable
    ) -> None:
        self.names = [*random, noise]
        self.size = tested.shape[1]
        adjusted = residuals(adjusters, tested)
        self._least_squares = np.linalg.pinv(adjusted)
        self._fixed_basis = np.column_stack([adjusters, orthonormal(adjusted)])
        beyond_fixed = [residuals(self._fixed_basis, columns) for columns in random.values()]
        self._random_basis = orthonormal(np.column_stack([tested[:, :0], *beyond_fixed]))

        residual_count = len(tested) - self._fixed_basis.shape[1]
        self.noise_count = residual_count - self._random_basis.shape[1]
        ranks = [orthonormal(columns).shape[1] for columns in beyond_fixed]
        self.degrees_of_freedom = np.array([*ranks, residual_count])

        patterns = []
        for columns, beyond in zip(random.values(), beyond_fixed, strict=True):
            loadings = np.vstack([self._least_squares @ columns, self._random_basis.T @ beyond])
            patterns.append(loadings @ loadings.T)
        noise_pattern = np.eye(self.size + self._random_basis.shape[1])
        noise_pattern[: self.size, : self.size] = self._least_squares @ self._least_squares.T
        self.patterns = np.array([*patterns, noise_pattern])
        self.residual_patterns = self.patterns[:, self.size :, self.size :].copy()

    def reduce(self, values: Floats) -> "_Reduced":
        """Reduce one measure's values to their sufficient statistics."""
        beyond_fixed = project_out(self._fixed_basis, values)
        along_random = self._random_basis.T @ beyond_fixed
        noise = beyond_fixed - self._random_basis @ along_random
        return _Reduced(self._least_squares @ values, along_random, np.square(noise).sum())


@dataclass(frozen=True)
class _Reduced:
    """One measure's sufficient statistics in one `RowBlock`."""

    coefficients: Floats
    residuals: Floats
    noise_squares: float


@dataclass(frozen=True)
class _Likelihood:
    """The restricted likelihood at some variances.

    Fisher scoring moves to where `information @ variances` equals `target`.
    """

    variances: Floats
    deviance: float
    information: Floats
    target: Floats


class MixedModel:
    """A model of independent blocks of rows. A variance component is shared by all blocks that have its name.

    Attributes:
        names: The names of all variance components.
        positions: For each block, the positions of its components among those names.
        least_variances: The lower bound of each variance.
        own_degrees_of_freedom: Those of each component's own line in an analysis of variance.
    """

    def __init__(self, blocks: Sequence[RowBlock]) -> None:
        self.blocks = blocks
        self.names = list(dict.fromkeys(name for block in blocks for name in block.names))
        self.positions = [np.array([self.names.index(name) for name in block.names]) for block in blocks]
        # These variances explain everything by noise. Each fit starts from them.
        self._only_noise = np.zeros(len(self.names))
        self.own_degrees_of_freedom = np.zeros(len(self.names))
        for block, positions in zip(blocks, self.positions, strict=True):
            self._only_noise[positions[-1]] = 1
            self.own_degrees_of_freedom[positions] += block.degrees_of_freedom
        self.least_variances = _LEAST_NOISE * self._only_noise
        self._unknowable = self._unknowable_directions()

    @property
    def is_identified(self) -> bool:
        """Whether data can tell all the variances that the coefficients' errors depend on."""
        for block, positions in zip(self.blocks, self.positions, strict=True):
            gradient = np.zeros((len(self.names), 1))
            coefficient_patterns = block.patterns[:, : block.size, : block.size]
            gradient[positions, 0] = np.trace(coefficient_patterns, axis1=1, axis2=2)
            if self.is_unknowable(gradient):
                return False
        return True

    def is_unknowable(self, gradients: Floats) -> bool:
        """Tell whether no data can tell some weighted sum of the variances. Each column is one sum."""
        overlaps = np.abs(self._unknowable.T @ gradients)
        return bool((overlaps > np.sqrt(ROUNDING) * gradients.max()).any())

    def fit(self, values: Sequence[Floats]) -> list["Estimates"]:
        """Fit one measure, which has an array for each block. Return the estimates of each block."""
        joined = np.concatenate(values)
        center = joined.mean()
        # What rounding leaves of a measure that does not vary must not pass for a precise difference.
        varies = joined.std() > ROUNDING * np.abs(joined).max()
        unit = joined.std() if varies else 0
        data = []
        for block, block_values in zip(self.blocks, values, strict=True):
            standardised = (block_values - center) / (unit or np.inf)
            data.append(block.reduce(standardised))

        best = self._likelihood(self._only_noise, data)
        for _ in range(_MOST_STEPS):
            previous_deviance = best.deviance
            best = self._improve(best, data)
            if previous_deviance - best.deviance < _CONVERGED:
                break
        return [Estimates(self, number, reduced, best, unit) for number, reduced in enumerate(data)]

    def _unknowable_directions(self) -> Floats:
        """Find the changes of the variances that no data can tell: the null space of the information."""
        sizes = [block.residual_patterns.shape[1] for block in self.blocks]
        no_data = [_Reduced(np.empty(0), np.zeros(size), 0) for size in sizes]
        information = self._likelihood(self._only_noise, no_data).information
        eigenvalues, eigenvectors, scales = _decompose(information)
        null_space = eigenvectors[:, eigenvalues <= ROUNDING] / scales[:, None]
        return null_space / np.linalg.norm(null_space, axis=0)

    def _improve(self, current: _Likelihood, data: Sequence[_Reduced]) -> _Likelihood:
        """Take a step of Fisher scoring that keeps the variances positive. Halve it while it overshoots."""
        eigenvalues, eigenvectors, scales = _decompose(current.information)
        roots = np.sqrt(eigenvalues.clip(ROUNDING))
        target = (current.target - current.information @ self.least_variances) / scales
        excess, _ = optimize.nnls(roots[:, None] * eigenvectors.T, eigenvectors.T @ target / roots)
        variances = self.least_variances + excess / scales
        for _ in range(_MOST_HALVINGS):
            tried = self._likelihood(variances, data)
            if tried.deviance < current.deviance + _CONVERGED:
                return tried
            variances = (variances + current.variances) / 2
        return current

    def _likelihood(self, variances: Floats, data: Sequence[_Reduced]) -> _Likelihood:
        """Sum the blocks' deviances, their Fisher information and their targets."""
        deviance = 0.0
        information = np.zeros((len(variances), len(variances)))
        target = np.zeros(len(variances))
        for block, positions, reduced in zip(self.blocks, self.positions, data, strict=True):
            covariance = np.einsum("j,jab->ab", variances[positions], block.residual_patterns)
            precision = np.linalg.inv(covariance)
            weighted = precision @ reduced.residuals
            relative = precision @ block.residual_patterns
            deviance += np.linalg.slogdet(covariance).logabsdet + reduced.residuals @ weighted
            information[positions[:, None], positions] += np.einsum("iab,jba->ij", relative, relative) / 2
            target[positions] += block.residual_patterns @ weighted @ weighted / 2

            # The pure noise tells only of the last component.
            last = positions[-1]
            noise = variances[last]
            deviance += block.noise_count * np.log(noise) + reduced.noise_squares / noise
            information[last, last] += block.noise_count / noise**2 / 2
            target[last] += reduced.noise_squares / noise**2 / 2
        return _Likelihood(variances, deviance, information, target)


class Estimates:
    """One block's coefficients by generalised least squares, and the tests of their contrasts.

    The fit is that of a standardised measure, which `unit` turns back into its own.
    """

    def __init__(
        self, model: MixedModel, number: int, reduced: _Reduced, fit: _Likelihood, unit: float
    ) -> None:
        block = model.blocks[number]
        positions = model.positions[number]
        size = block.size
        covariance = np.einsum("j,jab->ab", fit.variances[positions], block.patterns)
        # The least-squares coefficients are freed of the error that the residuals give away.
        regression = np.linalg.solve(covariance[size:, size:], covariance[size:, :size]).T
        weights = np.column_stack([np.eye(size), -regression])
        self._coefficients = reduced.coefficients - regression @ reduced.residuals
        self._patterns = np.zeros((len(model.names), size, size))
        self._patterns[positions] = weights @ block.patterns @ weights.T
        self._model = model
        self._unit = unit

        is_above_bound = fit.variances > model.least_variances + ROUNDING
        self._variances = np.where(is_above_bound, fit.variances, 0)
        # lmerTest takes a variance that is estimated as 0 for certain, and so errs too often with few tasks.
        self._variance_covariance = _pseudo_inverse(fit.information)

    def test(self, contrasts: Floats, without: Collection[Hashable] = ()) -> WaldTest:
        """Test that the contrasts, of shape (contrasts, coefficients), are all 0.

        The components named in `without` are taken as given, and add no error.
        """
        values = contrasts @ self._coefficients
        value = values[0] * self._unit if len(values) == 1 else np.nan
        adds_error = np.array([name not in without for name in self._model.names])
        patterns = contrasts @ self._patterns @ contrasts.T * adds_error[:, None, None]
        covariance = np.einsum("j,jab->ab", self._variances, patterns)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        # How each component moves the variance of each uncorrelated contrast: (components, contrasts).
        gradients = np.einsum("ak,jab,bk->jk", eigenvectors, patterns, eigenvectors)
        if self._model.is_unknowable(gradients) or eigenvalues.min() <= ROUNDING:
            return WaldTest(value)

        precision = np.linalg.inv(covariance)
        # The first group has no coefficient of its own, and moves all the others' at once.
        least_precision = min(precision.diagonal().min(), precision.sum())
        return WaldTest(
            value=value,
            error=self._unit / np.sqrt(least_precision),
            f=float(values @ precision @ values) / len(values),
            contrasts=len(values),
            degrees_of_freedom=_joint_degrees_of_freedom(self._satterthwaite(eigenvalues, gradients)),
        )

    def _satterthwaite(self, variances: Floats, gradients: Floats) -> Floats:
        """Approximate the degrees of freedom of uncorrelated contrasts that have these variances."""
        uncertainties = np.einsum("ik,ij,jk->k", gradients, self._variance_covariance, gradients)
        # A component at 0 can take Satterthwaite's figure below that of every mean square behind it.
        is_involved = gradients.max(axis=1) > np.sqrt(ROUNDING) * gradients.max()
        fewest = self._model.own_degrees_of_freedom[is_involved].min()
        return np.maximum(2 * np.square(variances) / uncertainties, fewest)


def _joint_degrees_of_freedom(of_each: Floats) -> float:
    """Match the mean of an F to that of a sum of squared t statistics (Fai and Cornelius 1996)."""
    # With 2 or fewer, a squared t has no mean.
    if of_each.min() <= 2:
        return of_each.min()
    mean = (of_each / (of_each - 2)).sum()
    return 2 * mean / (mean - len(of_each))


def _decompose(information: Floats) -> tuple[Floats, Floats, Floats]:
    """Scale the matrix to a diagonal of 1, and return its eigenvalues, its eigenvectors and the scales."""
    scales = np.sqrt(information.diagonal().clip(0))
    scales[scales == 0] = 1
    eigenvalues, eigenvectors = np.linalg.eigh(information / np.outer(scales, scales))
    return eigenvalues, eigenvectors, scales


def _pseudo_inverse(information: Floats) -> Floats:
    """Invert the information, but for its null space."""
    eigenvalues, eigenvectors, scales = _decompose(information)
    is_kept = eigenvalues > ROUNDING
    vectors = eigenvectors[:, is_kept] / scales[:, None]
    return vectors / eigenvalues[is_kept] @ vectors.T
