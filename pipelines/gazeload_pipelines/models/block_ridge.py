"""Ridge regression that learns how much to trust each block of columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize

from gazeload_base.arrays import Floats, Ints

_NOISE = 0.6
# The logarithm of a block's variance has Student's t for its prior: firm for few rows, and open to many.
_PRIOR_DEGREES = 4
_LOG_VARIANCES = (-12.0, 3.0)


@dataclass(frozen=True)
class Block:
    """Columns whose coefficients have one variance. Blocks may overlap, and their variances then add up.

    `share` is the part of the labels' variance that the block is expected to explain, and `size` the variance
    of its columns, summed.
    """

    columns: Ints
    share: float
    size: float


# scikit-learn's BayesianRidge has one variance for all columns, and its Gaussian process costs rows cubed.
def block_ridge(gram: Floats, moments: Floats, rows: int, blocks: Sequence[Block], leeway: float) -> Floats:
    """The coefficients for standardised labels y, from X'X and X'y.

    The blocks' variances and the noise maximise the marginal likelihood under their priors. That is the mean
    of a Gaussian process with one kernel for each block. `leeway` is the scale of those priors.
    """
    membership = np.zeros((len(gram), len(blocks)))
    for number, block in enumerate(blocks):
        membership[block.columns, number] = 1 / block.size
    prior = np.log([*(block.share for block in blocks), _NOISE])

    def solved(logs: Floats) -> tuple[Floats, Floats, Floats]:
        variances = membership @ np.exp(logs[:-1])
        scale = np.sqrt(variances / np.exp(logs[-1]))
        factor = cholesky(gram * np.outer(scale, scale) + np.eye(len(gram)), lower=True, check_finite=False)
        return variances, factor, scale * cho_solve((factor, True), scale * moments, check_finite=False)

    def cost(logs: Floats) -> tuple[float, Floats]:
        variances, factor, coefficients = solved(logs)
        noise, unexplained = np.exp(logs[-1]), rows - moments @ coefficients
        # How far the data, and not the prior, settle each coefficient.
        settled = 1 - np.square(lapack.dtrtri(factor, lower=True)[0]).sum(axis=0)
        pulls = settled - np.square(coefficients) / variances
        slopes = np.r_[np.exp(logs[:-1]) * ((pulls / variances) @ membership), 0] / 2
        slopes[-1] = (rows - unexplained / noise - pulls.sum()) / 2
        away, width = logs - prior, _PRIOR_DEGREES * leeway**2
        penalty = (_PRIOR_DEGREES + 1) / 2 * np.log1p(np.square(away) / width).sum()
        value = (rows * logs[-1] + unexplained / noise) / 2 + np.log(factor.diagonal()).sum()
        return value + penalty, slopes + (_PRIOR_DEGREES + 1) * away / (width + np.square(away))

    bounds, options = [_LOG_VARIANCES] * len(prior), {"gtol": 0.3, "maxiter": 40}
    return solved(minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)[2]
