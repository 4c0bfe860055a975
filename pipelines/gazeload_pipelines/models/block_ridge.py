"""Ridge regression that learns how much to trust each block of columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.linalg import cholesky, lapack
from scipy.optimize import minimize

from gazeload_base.arrays import Floats, Ints

_NOISE = 0.6
# The logarithm of a block's variance has Student's t for its prior: firm for few rows, and open to many.
_PRIOR_DEGREES = 4
_LOG_VARIANCES = (-12.0, 3.0)
# The chance that some useless column is singled out.
_FALSE_ALARMS, _MOST_SINGLED_OUT = 0.01, 4
_OPEN_PRIOR_SCALE = 2.0
_USUAL_ERROR = 0.6


@dataclass(frozen=True)
class ColumnBlock:
    """Columns whose coefficients have one variance. Blocks may overlap, and their variances then add up.

    `share` is the part of the labels' variance that the block is expected to explain, and `size` the variance
    of its columns, summed.
    """

    columns: Ints
    share: float
    size: float


# scikit-learn's BayesianRidge has one variance for all columns, and its Gaussian process costs rows cubed.
def block_ridge(
    gram: Floats,
    moments: Floats,
    rows: int,
    blocks: Sequence[ColumnBlock],
    prior_scale: float,
    free: Sequence[int] = (),
) -> Floats:
    """The coefficients for standardised labels y, from X'X and X'y.

    The blocks' variances and the noise maximise the marginal likelihood under their priors, whose scale is
    `prior_scale`. That is the mean of a Gaussian process with one kernel for each block. A `free` column that
    tells more than any of so many would by luck becomes a block of its own, so that the rest don't drown it.
    """
    blocks, candidates, logs = list(blocks), np.array(free, dtype=int), np.empty(0)
    by_luck = stats.chi2.isf(_FALSE_ALARMS / max(1, len(candidates)), 1)
    for _ in range(_MOST_SINGLED_OUT + 1):
        regression = _Regression(gram, moments, rows, blocks, prior_scale)
        logs = regression.best_logs(np.r_[logs, regression.prior[len(logs) :]])
        fit = regression.fit(logs)
        # Each column's own estimate, as if it had no prior, and that estimate's squared z-score.
        settled = fit.settled[candidates].clip(1e-9, 1 - 1e-9)
        own = fit.coefficients[candidates] / settled
        evidence = np.square(own) * settled / (1 - settled) / fit.variances[candidates]
        if not len(candidates) or evidence.max() < by_luck:
            break
        best = evidence.argmax()
        blocks.append(ColumnBlock(candidates[[best]], own[best] ** 2, 1))
        # That column has made its block look better than the rest of it is.
        candidates, prior_scale = np.delete(candidates, best), max(prior_scale, _OPEN_PRIOR_SCALE)
    return fit.coefficients


class _Fit(NamedTuple):
    """`settled` is how far the data, and not the prior, decide each coefficient."""

    variances: Floats
    coefficients: Floats
    settled: Floats
    half_log_determinant: float


class _Regression:
    """Its `logs` are the logarithms of the noise's variance and then of each block's."""

    def __init__(
        self, gram: Floats, moments: Floats, rows: int, blocks: list[ColumnBlock], prior_scale: float
    ) -> None:
        self.gram, self.moments, self.rows, self.prior_scale = gram, moments, rows, prior_scale
        self.prior = np.log([_NOISE, *(block.share for block in blocks)])
        self._last: tuple[Floats, _Fit] | None = None
        self.membership = np.zeros((len(gram), len(blocks)))
        for number, block in enumerate(blocks):
            self.membership[block.columns, number] = 1 / block.size

    def fit(self, logs: Floats) -> _Fit:
        if self._last and np.array_equal(logs, self._last[0]):
            return self._last[1]
        variances = self.membership @ np.exp(logs[1:])
        scale = np.sqrt(variances / np.exp(logs[0]))
        # All is done in one array, as copies of it would take as long as the algebra.
        matrix = self.gram * scale
        matrix *= scale[:, None]
        matrix.flat[:: len(scale) + 1] += 1
        factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        half_log_determinant = np.log(factor.diagonal()).sum()
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        coefficients = scale * (inverse @ (scale * self.moments) @ inverse)
        settled = 1 - np.einsum("ij,ij->j", inverse, inverse)
        self._last = logs, _Fit(variances, coefficients, settled, half_log_determinant)
        return self._last[1]

    def best_logs(self, start: Floats) -> Floats:
        # The noise is known far more exactly than a block. In units of that, half the steps are enough.
        units = np.r_[np.sqrt(2 / self.rows), np.full(len(start) - 1, _USUAL_ERROR)]

        def cost(steps: Floats) -> tuple[float, Floats]:
            value, slopes = self._cost(steps * units)
            return value, slopes * units

        bounds, options = np.outer(1 / units, _LOG_VARIANCES), {"gtol": 0.2, "maxiter": 40}
        return (
            units
            * minimize(cost, start / units, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        )

    def _cost(self, logs: Floats) -> tuple[float, Floats]:
        """The negative logarithm of the posterior, and its slopes."""
        fit = self.fit(logs)
        misfit = (self.rows - self.moments @ fit.coefficients) / np.exp(logs[0])
        pulls = fit.settled - np.square(fit.coefficients) / fit.variances
        of_blocks = np.exp(logs[1:]) * ((pulls / fit.variances) @ self.membership)
        slopes = np.r_[self.rows - misfit - pulls.sum(), of_blocks] / 2
        away, width = logs - self.prior, _PRIOR_DEGREES * self.prior_scale**2
        penalty = (_PRIOR_DEGREES + 1) / 2 * np.log1p(np.square(away) / width).sum()
        value = (self.rows * logs[0] + misfit) / 2 + fit.half_log_determinant + penalty
        return value, slopes + (_PRIOR_DEGREES + 1) * away / (width + np.square(away))
