"""Gaussian process regression with a sum of kernels (Rasmussen and Williams 2006, chapters 4 and 5).

There is a kernel for reading time, for the code and for each group of gaze features. Each kernel becomes a
block of columns, so the fit is a ridge regression. The kernels' weights maximise the marginal likelihood
under the priors below, which docs/methods.md lists.
"""

from collections.abc import Mapping, Sequence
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
TIME = " time"
CODE = " code"
CODE_VECTORS = " code vectors"
IDENTITY = " identity"
# The share of the labels' variance that each is expected to explain before any label is seen.
_PRIOR_SHARES = {TIME: 0.015, CODE: 0.002, CODE_VECTORS: 0.03, IDENTITY: 0.1}
_ALL_GAZE_SHARE = 0.04
_GAZE_GROUP_SHARE = 0.0003
# A wider block is reduced to this many principal components.
_WIDEST_BLOCK = 300
_LEAST_DEVIATION = 0.3
_LEAST_EIGENVALUE = 1e-6


@dataclass(frozen=True)
class _RbfKernel:
    """A Gaussian kernel on the columns of some blocks, and its prior share of the labels' variance."""

    blocks: tuple[str, ...]
    gamma: float
    most_centers: int
    share: float


# The wide kernel bends time and code together. The narrow one recalls known code by its features.
_WIDE_KERNEL = _RbfKernel((TIME, CODE), gamma=0.5, most_centers=40, share=0.003)
_NARROW_KERNEL = _RbfKernel((CODE,), gamma=3, most_centers=200, share=0.2)


@dataclass(frozen=True)
class RbfBasis:
    """A Gaussian function around each of the `centers`, in some `columns` times their `scales`."""

    columns: Ints
    scales: Floats
    centers: Floats

    def scaled(self, X: Floats) -> Floats:
        """Move the rows into the space of the centers."""
        return X[:, self.columns] * self.scales

    def transform(self, X: Floats) -> Floats:
        """Evaluate each function on each row. The result has the shape (rows, centers)."""
        return rbf_kernel(self.scaled(X), self.centers, gamma=1.0)


@dataclass(frozen=True)
class _Term:
    """One kernel as a block of the regression, whose columns are `inputs @ projection`.

    `share` and `size` are those of its `ColumnBlock`.
    """

    inputs: Floats
    projection: Floats
    share: float
    size: float
    is_linear: bool = False
    is_gaze: bool = False


class AdditiveGaussianProcess(BaseEstimator):
    """A sum of a linear part, radial basis functions, and an effect for each known reader or place.

    Args:
        blocks: The block of each column, by the column's name. All other columns form one block.
        prior_scale: How far the blocks' weights may stray from what is expected, as a logarithm.
        random_state: The seed by which the centers of the basis functions are drawn.

    Attributes:
        intercept_: The constant of the output.
        slopes_: The coefficient of each column.
        bases_: Each RBF basis, with the weights of its functions.
        identities_: The positions of the columns that hold the number of a unit, such as a reader.
        effects_: The units' effects, with an array for each of those columns.
    """

    def __init__(
        self, blocks: Mapping[str, str] | None = None, prior_scale: float = 0.5, random_state: int = 0
    ) -> None:
        self.blocks = blocks
        self.prior_scale = prior_scale
        self.random_state = random_state

    def fit(self, X: Any, y: Any, new_units: Sequence[Ints] = (), code_is_new: bool = False) -> Self:
        """Fit the model.

        Args:
            X: The encoded rows, whose columns are named as in `blocks`.
            y: The labels.
            new_units: Each row's reader or code as a number, for each kind of unit that will be new.
            code_is_new: Whether the rows to be scored are on other code, which then can't be recalled.
        """
        block_columns = self._columns_by_block(X)
        self.identities_ = block_columns.pop(IDENTITY, np.empty(0, dtype=int))
        X = np.asarray(X, dtype=float)
        y = np.asarray(y, dtype=float)
        scales = 1 / X.std(axis=0).clip(_LEAST_DEVIATION)

        terms = []
        for block, columns in block_columns.items():
            terms.append(self._linear_term(X[:, columns], scales[columns], block))
        bases = []
        for kernel in _usable_kernels(block_columns, code_is_new):
            basis = self._draw_basis(kernel, X, scales, block_columns)
            bases.append(basis)
            terms.append(_nystroem_term(basis, X, kernel.share))
        units = list(X[:, self.identities_].T.astype(int))
        # The units that will be new soak up what is peculiar to them, or features would be used to recall it.
        units += [_number_commonest(codes) for codes in new_units]

        standardised = (y - y.mean()) / y.std()
        center, scale = self._output_scale(y)
        solution = _regress(terms, units, standardised, self.prior_scale)
        # They come in the order of the terms and the units.
        coefficients = (scale * part for part in solution)
        self.slopes_ = np.zeros(X.shape[1])
        for columns in block_columns.values():
            self.slopes_[columns] = next(coefficients)
        self.bases_ = [(basis, next(coefficients)) for basis in bases]
        # The last effect is that of a new unit, whose number is -1.
        self.effects_ = [np.append(next(coefficients), 0) for _ in self.identities_]
        self.intercept_ = float(center - self._smooth_part(X, intercept=0.0).mean())
        return self

    def _columns_by_block(self, X: Any) -> dict[str, Ints]:
        """Find the positions of each block's columns."""
        blocks = self.blocks or {}
        block_of_column = np.array([blocks.get(name, "") for name in pd.DataFrame(X).columns])
        return {block: np.flatnonzero(block_of_column == block) for block in dict.fromkeys(block_of_column)}

    def _linear_term(self, X: Floats, scales: Floats, block: str) -> _Term:
        """Make the term of a linear kernel on one block's columns."""
        projection = np.diag(scales)
        if len(scales) > _WIDEST_BLOCK:
            centered = (X - X.mean(axis=0)) * scales
            _, _, axes = randomized_svd(centered, _WIDEST_BLOCK, n_iter=2, random_state=self.random_state)
            projection = scales[:, None] * axes.T
        share = _PRIOR_SHARES.get(block, _GAZE_GROUP_SHARE)
        return _Term(X, projection, share, len(scales), is_linear=True, is_gaze=block not in _PRIOR_SHARES)

    def _draw_basis(
        self, kernel: _RbfKernel, X: Floats, scales: Floats, block_columns: dict[str, Ints]
    ) -> RbfBasis:
        """Draw a kernel's centers from the distinct rows. Each block counts alike in a distance."""
        blocks = [block_columns[block] for block in kernel.blocks if block in block_columns]
        columns = np.concatenate(blocks)
        widths = np.array([len(block) for block in blocks])
        gammas = np.repeat(kernel.gamma / widths / len(blocks), widths)
        basis_scales = scales[columns] * np.sqrt(gammas)
        distinct_rows = np.unique(X[:, columns], axis=0)
        shuffled = np.random.default_rng(self.random_state).permutation(distinct_rows)
        return RbfBasis(columns, basis_scales, shuffled[: kernel.most_centers] * basis_scales)

    def _output_scale(self, y: Floats) -> tuple[float, float]:
        """Give the center and the scale that turn a prediction of the standardised labels into the output."""
        return y.mean(), y.std()

    def _smooth_part(self, X: Floats, intercept: float) -> Floats:
        """Compute the output without the units' effects."""
        total = X @ self.slopes_ + intercept
        for basis, weights in self.bases_:
            total += basis.transform(X) @ weights
        return total

    def _posterior_mean(self, X: Any) -> Floats:
        X = np.asarray(X, dtype=float)
        total = self._smooth_part(X, self.intercept_)
        for column, effects in zip(self.identities_, self.effects_, strict=True):
            total += effects[X[:, column].astype(int)]
        return total


class AdditiveGaussianProcessRegressor(RegressorMixin, AdditiveGaussianProcess):
    """The Gaussian process of a number."""

    def predict(self, X: Any) -> Floats:
        return self._posterior_mean(X)


class AdditiveGaussianProcessClassifier(BinaryClassifierMixin, AdditiveGaussianProcess):
    """The Gaussian process of a binary label, which it regresses as a number on a scale near to log-odds."""

    def _output_scale(self, y: Floats) -> tuple[float, float]:
        return logit(y.mean()), 1 / y.std()

    def positive_probability(self, X: Any) -> Floats:
        return expit(self._posterior_mean(X))


def _usable_kernels(block_columns: dict[str, Ints], code_is_new: bool) -> list[_RbfKernel]:
    """List the Gaussian kernels that can help, and for which there are columns."""
    kernels = [_WIDE_KERNEL]
    if not code_is_new:
        kernels.append(_NARROW_KERNEL)
    return [kernel for kernel in kernels if any(block in block_columns for block in kernel.blocks)]


def _nystroem_term(basis: RbfBasis, X: Floats, share: float) -> _Term:
    """Make Nystroem's features, whose products approximate the Gaussian kernel."""
    eigenvalues, eigenvectors = np.linalg.eigh(rbf_kernel(basis.centers, gamma=1.0))
    is_kept = eigenvalues > _LEAST_EIGENVALUE
    whitening = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
    return _Term(basis.transform(X), whitening, share, size=1)


def _number_commonest(codes: Ints) -> Ints:
    """Number the commonest units from 0, and give all others -1."""
    return pd.Index(commonest_units(pd.Series(codes))).get_indexer(codes)


def _regress(terms: list[_Term], units: list[Ints], y: Floats, prior_scale: float) -> list[Floats]:
    """Return the coefficients of each term's inputs, and then the effects of each kind of unit."""
    gram, moments = _normal_equations(terms, units, y)
    widths = [term.projection.shape[1] for term in terms]
    widths += [codes.max() + 1 for codes in units]
    positions = np.split(np.arange(len(gram)), np.cumsum(widths)[:-1])
    term_columns = list(zip(terms, positions, strict=False))
    unit_columns = positions[len(terms) :]

    blocks = _prior_blocks(term_columns, unit_columns)
    linear_columns = [column for term, columns in term_columns if term.is_linear for column in columns]
    coefficients = block_ridge(gram, moments, len(y), blocks, prior_scale, linear_columns)

    of_terms = [term.projection @ coefficients[columns] for term, columns in term_columns]
    of_units = [coefficients[columns] for columns in unit_columns]
    return of_terms + of_units


def _normal_equations(terms: list[_Term], units: list[Ints], y: Floats) -> tuple[Floats, Floats]:
    """Compute X'X and X'y, where X has the terms' centered columns and then the units' dummy variables."""
    dense_parts = [np.empty((len(y), 0))]
    for term in terms:
        centered = term.inputs - term.inputs.mean(axis=0)
        dense_parts.append(centered @ term.projection)
    dense = np.hstack(dense_parts)
    dummies = sparse.hstack([sparse.csr_array((len(y), 0)), *map(_dummy_variables, units)], format="csr")

    cross_products = dummies.T @ dense
    dummy_products = (dummies.T @ dummies).toarray()
    gram = np.block([[dense.T @ dense, cross_products.T], [cross_products, dummy_products]])
    moments = np.concatenate([y @ dense, dummies.T @ y])
    return gram, moments


def _prior_blocks(term_columns: list[tuple[_Term, Ints]], unit_columns: list[Ints]) -> list[ColumnBlock]:
    """Make a block of each term, one of all gaze together, and one of each kind of unit."""
    blocks = []
    gaze_blocks = []
    for term, columns in term_columns:
        block = ColumnBlock(columns, term.share, term.size)
        blocks.append(block)
        if term.is_gaze:
            gaze_blocks.append(block)
    if gaze_blocks:
        gaze_columns = np.concatenate([block.columns for block in gaze_blocks])
        gaze_size = sum(block.size for block in gaze_blocks)
        blocks.append(ColumnBlock(gaze_columns, _ALL_GAZE_SHARE, gaze_size))
    blocks += [ColumnBlock(columns, _PRIOR_SHARES[IDENTITY], size=1) for columns in unit_columns]
    return blocks


def _dummy_variables(codes: Ints) -> sparse.csr_array:
    """Make a column for each code from 0. A row whose code is -1 has only zeros."""
    rows = np.flatnonzero(codes >= 0)
    shape = len(codes), codes.max() + 1
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape)
