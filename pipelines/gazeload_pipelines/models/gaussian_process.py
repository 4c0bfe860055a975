"""Gaussian process regression with a sum of kernels (Rasmussen and Williams 2006, chapters 4 and 5).

There is a kernel for reading time, for the code and for each group of gaze features. The kernels' weights
maximise the marginal likelihood under the priors below, which docs/methods.md lists.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.extmath import randomized_svd

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.models.block_ridge import ColumnBlock, block_ridge
from gazeload_pipelines.models.encoding import commonest_units
from gazeload_pipelines.models.estimators import BinaryClassifierMixin

# The blocks with a meaning of their own. Any other is a group of gaze features.
TIME, CODE, CODE_VECTORS, IDENTITY = " time", " code", " code vectors", " identity"
# The share of the labels' variance that each is expected to explain before any label is seen.
_SHARES = {TIME: 0.015, CODE: 0.002, CODE_VECTORS: 0.03, IDENTITY: 0.1}
_ALL_GAZE_SHARE = 0.04
_GAZE_GROUP_SHARE = 0.0003
_WIDEST_BLOCK = 300
_LEAST_DEVIATION = 0.3


@dataclass(frozen=True)
class _RbfKernel:
    blocks: tuple[str, ...]
    gamma: float
    most_centers: int
    share: float


# The wide kernel bends time and code together. The narrow one recalls known code by its features.
_WIDE = _RbfKernel((TIME, CODE), gamma=0.5, most_centers=40, share=0.003)
_NARROW = _RbfKernel((CODE,), gamma=3, most_centers=200, share=0.2)


@dataclass(frozen=True)
class RbfBasis:
    """A Gaussian function around each of some training rows, in these `columns` times their `scales`."""

    columns: Ints
    scales: Floats
    centers: Floats

    def scaled(self, X: Floats) -> Floats:
        return X[:, self.columns] * self.scales

    def transform(self, X: Floats) -> Floats:
        return rbf_kernel(self.scaled(X), self.centers, gamma=1.0)


@dataclass(frozen=True)
class _Term:
    """Some inputs of the regression, as `inputs @ mixing`. `mixing` turns coefficients back into theirs."""

    inputs: Floats
    mixing: Floats
    share: float
    size: float
    is_linear: bool = False
    is_gaze: bool = False


class AdditiveGaussianProcess(BaseEstimator):
    """A sum of a linear part, radial basis functions, and an effect for each known unit.

    Args:
        blocks: The block of each column, by the column's name. All other columns form one block.
        prior_scale: How far the blocks' weights may stray from what is expected, as a logarithm.
        random_state: The seed by which the centres of the basis functions are drawn.
    """

    def __init__(
        self, blocks: Mapping[str, str] | None = None, prior_scale: float = 0.5, random_state: int = 0
    ) -> None:
        self.blocks = blocks
        self.prior_scale = prior_scale
        self.random_state = random_state

    def fit(self, X: Any, y: Any, new_units: Sequence[Ints] = (), code_is_new: bool = False) -> Self:
        """Fit the model. `new_units` numbers each row's reader or code, for each kind that will be new."""
        block_of_column = np.array([(self.blocks or {}).get(name, "") for name in pd.DataFrame(X).columns])
        X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
        scales = 1 / X.std(axis=0).clip(_LEAST_DEVIATION)
        linear = {block: np.flatnonzero(block_of_column == block) for block in dict.fromkeys(block_of_column)}
        self.identities_ = linear.pop(IDENTITY, np.empty(0, dtype=int))
        bases = list(self._bases(X, scales, linear, [_WIDE] if code_is_new else [_WIDE, _NARROW]))

        terms = [
            self._linear_term(X[:, columns], scales[columns], block) for block, columns in linear.items()
        ]
        terms += [_nystroem_term(basis, X, share) for basis, share in bases]
        units = list(X[:, self.identities_].T.astype(int))
        # The units that will be new soak up what is peculiar to them, or features would be used to recall it.
        units += [pd.Index(commonest_units(pd.Series(codes))).get_indexer(codes) for codes in new_units]
        coefficients = iter(_regress(terms, units, (y - y.mean()) / y.std(), self.prior_scale))

        center, unit = self._output_scale(y)
        self.slopes_ = np.zeros(X.shape[1])
        for columns in linear.values():
            self.slopes_[columns] = unit * next(coefficients)
        self.bases_ = [(basis, unit * next(coefficients)) for basis, _ in bases]
        # The last effect is that of a new unit, whose number is -1.
        self.effects_ = [np.append(unit * next(coefficients), 0) for _ in self.identities_]
        self.intercept_ = 0.0
        self.intercept_ = float(center - self._smooth_part(X).mean())
        return self

    def _output_scale(self, y: Floats) -> tuple[float, float]:
        """Give the centre and the unit that turn a prediction of the standardised labels into the output."""
        return y.mean(), y.std()

    def _linear_term(self, X: Floats, scales: Floats, block: str) -> _Term:
        mixing = np.diag(scales)
        if len(scales) > _WIDEST_BLOCK:
            centered = (X - X.mean(axis=0)) * scales
            _, _, axes = randomized_svd(centered, _WIDEST_BLOCK, n_iter=2, random_state=self.random_state)
            mixing = scales[:, None] * axes.T
        share = _SHARES.get(block, _GAZE_GROUP_SHARE)
        return _Term(X, mixing, share, len(scales), is_linear=True, is_gaze=block not in _SHARES)

    def _bases(
        self, X: Floats, scales: Floats, linear: dict[str, Ints], kernels: list[_RbfKernel]
    ) -> Iterator[tuple[RbfBasis, float]]:
        """Make the basis and give the share of each kernel whose blocks are there."""
        for kernel in kernels:
            blocks = [linear[block] for block in kernel.blocks if block in linear]
            if not blocks:
                continue
            columns = np.concatenate(blocks)
            gammas = [np.full(len(block), kernel.gamma / len(block) / len(blocks)) for block in blocks]
            basis_scales = scales[columns] * np.sqrt(np.concatenate(gammas))
            rows = np.random.default_rng(self.random_state).permutation(np.unique(X[:, columns], axis=0))
            yield RbfBasis(columns, basis_scales, rows[: kernel.most_centers] * basis_scales), kernel.share

    def _smooth_part(self, X: Floats) -> Floats:
        total = X @ self.slopes_ + self.intercept_
        for basis, weights in self.bases_:
            total += basis.transform(X) @ weights
        return total

    def _latent(self, X: Any) -> Floats:
        X = np.asarray(X, dtype=float)
        total = self._smooth_part(X)
        for column, effects in zip(self.identities_, self.effects_, strict=True):
            total += effects[X[:, column].astype(int)]
        return total


class AdditiveGaussianProcessRegressor(RegressorMixin, AdditiveGaussianProcess):
    def predict(self, X: Any) -> Floats:
        return self._latent(X)


class AdditiveGaussianProcessClassifier(BinaryClassifierMixin, AdditiveGaussianProcess):
    """Regresses a binary label as a number, on a scale that is near to log-odds."""

    def _output_scale(self, y: Floats) -> tuple[float, float]:
        return logit(y.mean()), 1 / y.std()

    def positive_probability(self, X: Any) -> Floats:
        return expit(self._latent(X))


def _nystroem_term(basis: RbfBasis, X: Floats, share: float) -> _Term:
    """Make Nystroem's features, whose products are the Gaussian kernel."""
    eigenvalues, eigenvectors = np.linalg.eigh(rbf_kernel(basis.centers, gamma=1.0))
    is_kept = eigenvalues > 1e-6
    return _Term(basis.transform(X), eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept]), share, 1)


def _regress(terms: list[_Term], units: list[Ints], y: Floats, prior_scale: float) -> list[Floats]:
    """Return the coefficients of each term's inputs, and then the effects of each kind of unit."""
    centered = [(term.inputs - term.inputs.mean(axis=0)) @ term.mixing for term in terms]
    dense = np.hstack([np.empty((len(y), 0)), *centered])
    dummies = sparse.hstack([sparse.csr_array((len(y), 0)), *map(_dummies, units)], format="csr")
    across = dummies.T @ dense
    gram = np.block([[dense.T @ dense, across.T], [across, (dummies.T @ dummies).toarray()]])

    widths = [term.mixing.shape[1] for term in terms] + [codes.max() + 1 for codes in units]
    places = np.split(np.arange(len(gram)), np.cumsum(widths)[:-1])
    placed_terms = list(zip(terms, places, strict=False))
    unit_places = places[len(terms) :]
    blocks = [ColumnBlock(columns, term.share, term.size) for term, columns in placed_terms]
    gaze = [block for block, term in zip(blocks, terms, strict=True) if term.is_gaze]
    if gaze:
        all_gaze = np.concatenate([block.columns for block in gaze])
        blocks.append(ColumnBlock(all_gaze, _ALL_GAZE_SHARE, sum(block.size for block in gaze)))
    blocks += [ColumnBlock(columns, _SHARES[IDENTITY], 1) for columns in unit_places]

    linear = [column for term, columns in placed_terms if term.is_linear for column in columns]
    moments = np.concatenate([y @ dense, dummies.T @ y])
    found = block_ridge(gram, moments, len(y), blocks, prior_scale, linear)
    of_terms = [term.mixing @ found[columns] for term, columns in placed_terms]
    return of_terms + [found[columns] for columns in unit_places]


def _dummies(codes: Ints) -> sparse.csr_array:
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), codes.max() + 1))
