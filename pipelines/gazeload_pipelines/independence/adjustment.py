"""Freeing columns of what is adjusted for, by least squares."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.special import ndtri

from gazeload_base.arrays import Floats, Ints, ratio

# What is left of a column below this share of its sum of squares is rounding.
ROUNDING = 1e-10
_FEWEST_KNOTS, _MOST_KNOTS = 3, 20
# A covariate with up to this many values has an effect for each, as its numbers may only be names.
MOST_LEVELS = 12
# The variances of the slopes that are tried, as multiples of a typical slope's sampling variance.
_SLOPE_VARIANCES = np.r_[0, np.geomspace(0.01, 1000, 51)]


class Adjustment:
    """A linear model with a fixed effect for each of the `blocks`, and one for each of the `columns`.

    With `time` and `labels`, each block also has a random slope of time. The variance of those slopes is the
    likeliest for the labels, so they cost no power where the blocks' slopes are alike.
    """

    def __init__(
        self,
        blocks: Ints,
        columns: Sequence[Floats] = (),
        time: Floats | None = None,
        labels: Floats | None = None,
    ) -> None:
        # Blocks can be thousands of lines of code, so they are kept sparse, and their effects are means.
        self.levels, _ = _unit_vectors(blocks, np.ones(len(blocks)))
        self._slopes, self._shrinkage = self.levels[:, :0], np.empty(0)
        given = np.column_stack([np.empty((len(blocks), 0)), *columns])
        self.basis = self._basis_of(given)
        if time is not None and labels is not None:
            plain = self.residuals(labels)
            self._slopes, sizes = _unit_vectors(blocks, time - self.levels @ (self.levels.T @ time))
            self._shrinkage = 1 - self._likeliest_variances(plain, sizes) ** -0.5
            self.basis = self._basis_of(given)

    @property
    def freedom(self) -> int:
        """The residuals' degrees of freedom."""
        return len(self.basis) - self.levels.shape[1] - self.basis.shape[1]

    def residuals(self, values: Floats) -> Floats:
        """`values` has a column for each variable. One that the model explains in full becomes zeros."""
        whitened = self._whitened(values)
        return without_rounding(whitened - self.basis @ (self.basis.T @ whitened), values)

    def _whitened(self, values: Floats) -> Floats:
        sloped = self._slopes @ (self._shrinkage[:, None] * (self._slopes.T @ values))
        return values - self.levels @ (self.levels.T @ values) - sloped

    def _basis_of(self, columns: Floats) -> Floats:
        return orthonormal(without_rounding(self._whitened(columns), columns))

    def _likeliest_variances(self, residuals: Floats, sizes: Floats) -> Floats:
        """The variance along each block's slope, as a multiple of the noise's."""
        total = np.square(residuals).sum(axis=0)
        if not (sizes.any() and total.all()):
            return np.ones(len(sizes))
        tried = 1 + np.outer(_SLOPE_VARIANCES, sizes / sizes.mean())
        left = total - (1 - 1 / tried) @ np.square(self._slopes.T @ residuals)
        deviance = np.log(tried).sum(axis=1) + self.freedom * np.log(left).mean(axis=1)
        return tried[deviance.argmin()]


def without_rounding(left: Floats, whole: Floats) -> Floats:
    return left * (np.square(left).sum(axis=0) > ROUNDING * np.square(whole).sum(axis=0))


def orthonormal(columns: Floats) -> Floats:
    """A basis of the columns' span, however often they repeat each other."""
    scaled = ratio(columns, np.linalg.norm(columns, axis=0), 0)
    strengths, directions = np.linalg.eigh(scaled.T @ scaled)
    kept = strengths > ROUNDING
    return scaled @ (directions[:, kept] / np.sqrt(strengths[kept]))


def normal_scores(values: Floats) -> Floats:
    """Each column's values as the normal quantiles of their middle ranks. A missing value gets 0."""
    table = pd.DataFrame(values)
    return np.nan_to_num(ndtri(((table.rank() - 0.5) / table.count()).to_numpy()))


def flags(cells: pd.Series, most: int | None = None) -> Floats:
    """A column for each value, the commonest first. To be missing is a value too."""
    codes = pd.factorize(cells, sort=True, use_na_sentinel=False)[0]
    return (codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:most]).astype(float)


def covariate_columns(cells: pd.Series, units: pd.DataFrame) -> Floats:
    """A number is adjusted for by a curve, unless it has so few values that they may only be names.

    A value of a single participant or task is no such name: its flag would leave nothing to compare.
    """
    if not pd.api.types.is_numeric_dtype(cells) or cells.isna().all():
        return flags(cells)
    shared = units.groupby(cells).nunique().min() >= units.nunique().clip(upper=2)
    if cells.nunique() <= MOST_LEVELS and shared.all():
        return flags(cells)
    filled = cells.fillna(cells.median()).to_numpy(dtype=float)
    return np.column_stack(
        [spline(ratio(filled - filled.mean(), filled.std(), 0), cells.nunique()), cells.isna()]
    )


def spline(values: Floats, units: int | None = None) -> Floats:
    """A natural cubic spline with knots at quantiles, as many as the cube root of the rows or `units`."""
    count = int(np.clip(round(np.cbrt(units or len(values))), _FEWEST_KNOTS, _MOST_KNOTS))
    knots = np.unique(np.quantile(values.round(9), np.linspace(0, 1, count), method="nearest"))
    if len(knots) < _FEWEST_KNOTS:
        return values[:, None]
    return CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(values)


def _unit_vectors(blocks: Ints, values: Floats) -> tuple[sparse.csr_array, Floats]:
    """A column for each block with its values at length 1, and the squared lengths that they had."""
    sizes = np.bincount(blocks, np.square(values)).astype(float)
    sizes = np.where(sizes > ROUNDING, sizes, 0)
    scaled = ratio(values, np.sqrt(sizes)[blocks], 0)
    return sparse.csr_array((scaled, (np.arange(len(blocks)), blocks))), sizes
