"""A linear mixed model with crossed variance components, fitted by restricted maximum likelihood (REML).

The variances are found by Fisher scoring. Contrasts are tested as in R's lmerTest (Kuznetsova, Brockhoff and
Christensen 2017), with Satterthwaite's degrees of freedom.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from gazeload_base.arrays import Floats
from gazeload_pipelines.independence.adjustment import ROUNDING, orthonormal, without_rounding

# The noise is kept above this share of the measure's variance, so that the covariance has an inverse.
_LEAST_NOISE = 1e-8
_MOST_STEPS, _MOST_HALVINGS, _CONVERGED = 100, 20, 1e-7
_POWER = 0.8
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
        return float(special.fdtrc(self.contrasts, self.degrees_of_freedom, self.f))

    def interval(self, level: float) -> tuple[float, float]:
        margin = special.stdtrit(self.degrees_of_freedom, 1 - level / 2) * self.error
        return self.value - margin, self.value + margin


def detectable(error: Floats, contrasts: Floats, degrees_of_freedom: Floats, level: Floats) -> Floats:
    """Compute the effect that a test at this level finds 4 times in 5."""
    critical = stats.f.isf(level, contrasts, degrees_of_freedom)
    noncentrality = special.ncfdtrinc(contrasts, degrees_of_freedom, 1 - _POWER, critical)
    return np.where(noncentrality < _MOST_NONCENTRAL, np.sqrt(noncentrality) * error, np.nan)


def residuals(basis: Floats, values: Floats) -> Floats:
    """Remove the span of an orthonormal basis from each column. One that lies in it becomes zeros."""
    return without_rounding(values - basis @ (basis.T @ values), values)


class RowBlock:
    """Rows with fixed effects of their own, reduced to the few numbers that the likelihood needs.

    Those are the least-squares coefficients of `tested`, the residuals along the directions that a random
    effect can reach, and the sum of squares of all other residuals, which is pure noise.

    Args:
        adjusters: An orthonormal basis of the other fixed effects, of shape (rows, any).
        tested: The columns whose coefficients are wanted. They must not follow from the adjusters.
        random: The columns of each variance component, by its name.
        noise: The name of the residual variance.
    """

    def __init__(
        self, adjusters: Floats, tested: Floats, random: Mapping[Hashable, Floats], noise: Hashable
    ) -> None:
        self.names = [*random, noise]
        self.size = tested.shape[1]
        adjusted = residuals(adjusters, tested)
        self._weights = np.linalg.pinv(adjusted).T
        self._fixed = np.column_stack([adjusters, orthonormal(adjusted)])
        beyond_fixed = [residuals(self._fixed, columns) for columns in random.values()]
        self._directions = orthonormal(np.column_stack([tested[:, :0], *beyond_fixed]))
        self.noise_count = len(tested) - self._fixed.shape[1] - self._directions.shape[1]

        ranks = [orthonormal(columns).shape[1] for columns in beyond_fixed]
        self.degrees_of_freedom = np.array([*ranks, len(tested) - self._fixed.shape[1]])

        patterns = []
        for columns, beyond in zip(random.values(), beyond_fixed, strict=True):
            loadings = np.vstack([self._weights.T @ columns, self._directions.T @ beyond])
            patterns.append(loadings @ loadings.T)
        of_noise = np.eye(self.size + self._directions.shape[1])
        of_noise[: self.size, : self.size] = self._weights.T @ self._weights
        # What a variance of 1 in each component adds to the covariance of coefficients and residuals.
        self.patterns = np.array([*patterns, of_noise])
        self.residual_patterns = self.patterns[:, self.size :, self.size :].copy()

    def reduce(self, values: Floats) -> "_Reduced":
        left = values - self._fixed @ (self._fixed.T @ values)
        along = self._directions.T @ left
        noise_squares = np.square(left - self._directions @ along).sum()
        return _Reduced(self._weights.T @ values, along, noise_squares)


@dataclass(frozen=True)
class _Reduced:
    coefficients: Floats
    residuals: Floats
    noise_squares: float


@dataclass(frozen=True)
class _Likelihood:
    """At some variances. Fisher scoring moves to where `information @ variances` equals `target`."""

    variances: Floats
    deviance: float
    information: Floats
    target: Floats


class MixedModel:
    """Independent blocks of rows. A variance component is shared by all blocks that have its name."""

    def __init__(self, blocks: Sequence[RowBlock]) -> None:
        self.blocks = blocks
        self.names = list(dict.fromkeys(name for block in blocks for name in block.names))
        self.places = [np.array([self.names.index(name) for name in block.names]) for block in blocks]
        self._is_noise = np.zeros(len(self.names))
        self._is_noise[[places[-1] for places in self.places]] = 1
        self.least_variances = _LEAST_NOISE * self._is_noise

        # The degrees of freedom of each component's own line in an analysis of variance.
        self.own_degrees_of_freedom = np.zeros(len(self.names))
        for block, places in zip(blocks, self.places, strict=True):
            self.own_degrees_of_freedom[places] += block.degrees_of_freedom

        # No data can tell a change of the variances in these directions. Each is a column.
        no_data = [_Reduced(np.empty(0), np.zeros(block.residual_patterns.shape[1]), 0) for block in blocks]
        eigenvalues, eigenvectors, scales = _decompose(self._likelihood(self._is_noise, no_data).information)
        unknowable = eigenvectors[:, eigenvalues <= ROUNDING] / scales[:, None]
        self._unknowable = unknowable / np.linalg.norm(unknowable, axis=0)

    @property
    def is_identified(self) -> bool:
        """Whether data can tell all the variances that the coefficients' errors depend on."""
        for block, places in zip(self.blocks, self.places, strict=True):
            gradient = np.zeros((len(self.names), 1))
            gradient[places, 0] = np.einsum("jaa->j", block.patterns[:, : block.size, : block.size])
            if self.is_unknowable(gradient):
                return False
        return True

    def is_unknowable(self, gradients: Floats) -> bool:
        """Whether no data can tell a sum of the variances with these weights, which are a column each."""
        return bool((np.abs(self._unknowable.T @ gradients) > np.sqrt(ROUNDING) * gradients.max()).any())

    def fit(self, values: Sequence[Floats]) -> list["Estimates"]:
        """Fit one measure, which has an array for each block. Return the estimates of each block."""
        joined = np.concatenate(values)
        center = joined.mean()
        # What rounding leaves of a measure that does not vary must not pass for a precise difference.
        scale = joined.std() if joined.std() > ROUNDING * np.abs(joined).max() else np.inf
        data = [block.reduce((own - center) / scale) for block, own in zip(self.blocks, values, strict=True)]
        best = self._likelihood(self._is_noise, data)
        for _ in range(_MOST_STEPS):
            previous, best = best, self._improve(best, data)
            if previous.deviance - best.deviance < _CONVERGED:
                break
        unit = scale if np.isfinite(scale) else 0
        return [Estimates(self, number, reduced, best, unit) for number, reduced in enumerate(data)]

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
        deviance = 0.0
        information = np.zeros((len(variances), len(variances)))
        target = np.zeros(len(variances))
        for block, places, reduced in zip(self.blocks, self.places, data, strict=True):
            covariance = np.einsum("j,jab->ab", variances[places], block.residual_patterns)
            precision = np.linalg.inv(covariance)
            weighted = precision @ reduced.residuals
            relative = precision @ block.residual_patterns
            deviance += np.linalg.slogdet(covariance)[1] + reduced.residuals @ weighted
            information[places[:, None], places] += np.einsum("iab,jba->ij", relative, relative) / 2
            target[places] += block.residual_patterns @ weighted @ weighted / 2

            last = places[-1]
            noise = variances[last]
            deviance += block.noise_count * np.log(noise) + reduced.noise_squares / noise
            information[last, last] += block.noise_count / noise**2 / 2
            target[last] += reduced.noise_squares / noise**2 / 2
        return _Likelihood(variances, deviance, information, target)


class Estimates:
    """One block's coefficients by generalised least squares, and the tests of their contrasts."""

    def __init__(
        self, model: MixedModel, number: int, reduced: _Reduced, fit: _Likelihood, unit: float
    ) -> None:
        block, places = model.blocks[number], model.places[number]
        size = block.size
        covariance = np.einsum("j,jab->ab", fit.variances[places], block.patterns)
        # The least-squares coefficients are freed of the error that the residuals give away.
        regression = np.linalg.solve(covariance[size:, size:], covariance[size:, :size]).T
        weights = np.column_stack([np.eye(size), -regression])
        self._coefficients = reduced.coefficients - regression @ reduced.residuals
        self._patterns = np.zeros((len(model.names), size, size))
        self._patterns[places] = weights @ block.patterns @ weights.T
        self._model = model
        self._unit = unit

        self._variances = fit.variances * (fit.variances > model.least_variances + ROUNDING)
        # lmerTest takes a variance that is estimated as 0 for certain, and so errs too often with few tasks.
        self._variance_covariance = _pseudo_inverse(fit.information)

    def test(self, contrasts: Floats, without: Collection[Hashable] = ()) -> WaldTest:
        """Test that the contrasts, of shape (contrasts, coefficients), are all 0.

        The components named in `without` are taken as given, and add no error.
        """
        values = contrasts @ self._coefficients
        value = values[0] * self._unit if len(values) == 1 else np.nan
        counts = np.array([name not in without for name in self._model.names])
        patterns = contrasts @ self._patterns @ contrasts.T * counts[:, None, None]
        covariance = np.einsum("j,jab->ab", self._variances, patterns)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        # How each component moves the variance of each uncorrelated contrast: (components, contrasts).
        gradients = np.einsum("ak,jab,bk->jk", eigenvectors, patterns, eigenvectors)
        if self._model.is_unknowable(gradients) or eigenvalues.min() <= ROUNDING:
            return WaldTest(value)

        uncertainties = np.einsum("ik,ij,jk->k", gradients, self._variance_covariance, gradients)
        # A variance at 0 can take Satterthwaite's figure below that of every mean square behind it.
        is_involved = gradients.max(axis=1) > np.sqrt(ROUNDING) * gradients.max()
        fewest = self._model.own_degrees_of_freedom[is_involved].min()
        degrees_of_freedom = np.maximum(2 * np.square(eigenvalues) / uncertainties, fewest)
        precision = np.linalg.inv(covariance)
        # The first group has no coefficient of its own, and moves all the others' at once.
        least_precision = min(precision.diagonal().min(), precision.sum())
        return WaldTest(
            value=value,
            error=self._unit / np.sqrt(least_precision),
            f=float(values @ precision @ values) / len(values),
            contrasts=len(values),
            degrees_of_freedom=_joint_degrees_of_freedom(degrees_of_freedom),
        )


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
    eigenvalues, eigenvectors, scales = _decompose(information)
    is_kept = eigenvalues > ROUNDING
    vectors = eigenvectors[:, is_kept] / scales[:, None]
    return vectors / eigenvalues[is_kept] @ vectors.T
