"""Bayesian ridge regression that learns a prior variance for each block of columns.

This is type II maximum likelihood (MacKay 1992), with a prior on each variance. The result is the mean of a
Gaussian process with a linear kernel for each block. scikit-learn's `BayesianRidge` has one variance for all
columns, and its Gaussian process costs rows cubed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.linalg import cholesky, lapack
from scipy.optimize import minimize

from gazeload_base.arrays import Floats, Ints

# The share of the labels' variance that is expected to be noise.
_NOISE_SHARE = 0.6
# Each log-variance has Student's t for its prior: firm for few rows, and open to many.
_PRIOR_DEGREES_OF_FREEDOM = 4
_LOG_VARIANCE_BOUNDS = (-12.0, 3.0)
# The usual standard error of a block's log-variance.
_BLOCK_STANDARD_ERROR = 0.6
# The chance that some useless column is singled out.
_FALSE_ALARM_RATE = 0.01
_MOST_SINGLED_OUT = 4
_WIDE_PRIOR_SCALE = 2.0


@dataclass(frozen=True)
class ColumnBlock:
    """Columns whose coefficients have one prior variance. Where blocks overlap, their variances add up.

    Attributes:
        columns: The positions of the columns.
        share: The part of the labels' variance that the block is expected to explain.
        size: The sum of the columns' variances.
    """

    columns: Ints
    share: float
    size: float


def block_ridge(
    gram: Floats,
    moments: Floats,
    rows: int,
    blocks: Sequence[ColumnBlock],
    prior_scale: float,
    candidates: Sequence[int] = (),
) -> Floats:
    """Compute the posterior mean of the coefficients of X, for standardised labels y.

    Args:
        gram: X'X, of shape (columns, columns).
        moments: X'y, of shape (columns,).
        rows: The number of rows of X.
        blocks: Sets of columns, which together hold all.
        prior_scale: How far a log-variance may stray from what is expected.
        candidates: Columns that may be singled out. One that tells more than any of so many would by luck
            becomes a block of its own, so that the rest of its block does not drown it.
    """
    blocks = list(blocks)
    remaining = np.array(candidates, dtype=int)
    critical_value = stats.chi2.isf(_FALSE_ALARM_RATE / max(1, len(remaining)), 1)
    log_variances = np.empty(0)
    for _ in range(_MOST_SINGLED_OUT + 1):
        regression = _Regression(gram, moments, rows, blocks, prior_scale)
        of_new_blocks = regression.prior_centers[len(log_variances) :]
        log_variances = regression.optimise(start=np.r_[log_variances, of_new_blocks])
        posterior = regression.posterior(log_variances)

        estimates, squared_z_scores = posterior.unshrunk(remaining)
        if not len(remaining) or squared_z_scores.max() < critical_value:
            break
        best = squared_z_scores.argmax()
        blocks.append(ColumnBlock(remaining[[best]], share=estimates[best] ** 2, size=1))
        remaining = np.delete(remaining, best)
        # That column has made its block look better than the rest of it is.
        prior_scale = max(prior_scale, _WIDE_PRIOR_SCALE)
    return posterior.coefficients


@dataclass(frozen=True)
class _Posterior:
    """The coefficients' posterior under fixed variances. Each array has the shape (columns,).

    `determined` is how far the data, and not the prior, decide each coefficient: MacKay's gamma.
    """

    log_variances: Floats
    prior_variances: Floats
    coefficients: Floats
    determined: Floats
    half_log_determinant: float

    def unshrunk(self, columns: Ints) -> tuple[Floats, Floats]:
        """Estimate each of these coefficients as if it had no prior. Also return the squared z-scores."""
        determined = self.determined[columns].clip(1e-9, 1 - 1e-9)
        estimates = self.coefficients[columns] / determined
        squared_z_scores = (
            np.square(estimates) * determined / (1 - determined) / self.prior_variances[columns]
        )
        return estimates, squared_z_scores


class _Regression:
    """The regression on fixed blocks. Its `log_variances` are those of the noise and then of each block."""

    def __init__(
        self, gram: Floats, moments: Floats, rows: int, blocks: list[ColumnBlock], prior_scale: float
    ) -> None:
        self.gram = gram
        self.moments = moments
        self.rows = rows
        self.prior_scale = prior_scale
        self.prior_centers = np.log([_NOISE_SHARE, *(block.share for block in blocks)])
        # What a variance of 1 in each block adds to each coefficient's prior variance.
        self.membership = np.zeros((len(gram), len(blocks)))
        for number, block in enumerate(blocks):
            self.membership[block.columns, number] = 1 / block.size
        self._latest: _Posterior | None = None

    def optimise(self, start: Floats) -> Floats:
        """Find the most probable log-variances."""
        # The noise is known far more exactly than a block. In standard errors, half the steps are enough.
        standard_errors = np.full(len(start), _BLOCK_STANDARD_ERROR)
        standard_errors[0] = np.sqrt(2 / self.rows)

        def scaled_cost(scaled: Floats) -> tuple[float, Floats]:
            cost, gradient = self._cost(scaled * standard_errors)
            return cost, gradient * standard_errors

        result = minimize(
            scaled_cost,
            start / standard_errors,
            jac=True,
            method="L-BFGS-B",
            bounds=np.outer(1 / standard_errors, _LOG_VARIANCE_BOUNDS),
            options={"gtol": 0.2, "maxiter": 40},
        )
        return standard_errors * result.x

    def posterior(self, log_variances: Floats) -> _Posterior:
        """Solve for the coefficients. The latest solution is kept, as the optimum is asked for again."""
        if self._latest and np.array_equal(log_variances, self._latest.log_variances):
            return self._latest
        prior_variances = self.membership @ np.exp(log_variances[1:])
        scales = np.sqrt(prior_variances / np.exp(log_variances[0]))

        # I + S X'X S is made, factored and inverted in one array, as copies take as long as the algebra.
        matrix = self.gram * scales
        matrix *= scales[:, None]
        matrix.flat[:: len(scales) + 1] += 1
        factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        half_log_determinant = np.log(factor.diagonal()).sum()
        inverse_factor, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)

        coefficients = scales * (inverse_factor @ (scales * self.moments) @ inverse_factor)
        determined = 1 - np.einsum("ij,ij->j", inverse_factor, inverse_factor)
        self._latest = _Posterior(
            log_variances, prior_variances, coefficients, determined, half_log_determinant
        )
        return self._latest

    def _cost(self, log_variances: Floats) -> tuple[float, Floats]:
        """Compute the negative log-posterior of the log-variances, and its gradient."""
        likelihood_cost, likelihood_gradient = self._negative_log_likelihood(log_variances)
        prior_cost, prior_gradient = self._negative_log_prior(log_variances)
        return likelihood_cost + prior_cost, likelihood_gradient + prior_gradient

    def _negative_log_likelihood(self, log_variances: Floats) -> tuple[float, Floats]:
        """Compute the negative log marginal likelihood, and its gradient."""
        posterior = self.posterior(log_variances)
        misfit = (self.rows - self.moments @ posterior.coefficients) / np.exp(log_variances[0])
        cost = (self.rows * log_variances[0] + misfit) / 2 + posterior.half_log_determinant

        by_column = posterior.determined - np.square(posterior.coefficients) / posterior.prior_variances
        by_block = np.exp(log_variances[1:]) * ((by_column / posterior.prior_variances) @ self.membership)
        by_noise = self.rows - misfit - by_column.sum()
        return cost, np.r_[by_noise, by_block] / 2

    def _negative_log_prior(self, log_variances: Floats) -> tuple[float, Floats]:
        """Compute the negative log-density of Student's t, and its gradient."""
        deviations = log_variances - self.prior_centers
        width = _PRIOR_DEGREES_OF_FREEDOM * self.prior_scale**2
        squares = np.square(deviations)
        cost = (_PRIOR_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squares / width).sum()
        gradient = (_PRIOR_DEGREES_OF_FREEDOM + 1) * deviations / (width + squares)
        return cost, gradient
