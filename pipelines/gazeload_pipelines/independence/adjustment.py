"""Adjustment by least squares: the columns that stand for covariates, and the residuals that they leave."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.interpolate import CubicSpline

from gazeload_base.arrays import Floats, Ints, ratio

# What is left of a column below this share of its sum of squares is rounding.
ROUNDING = 1e-10
# A covariate with up to this many values has an effect for each, as its numbers may only be names.
MOST_LEVELS = 12
_FEWEST_KNOTS = 3
_MOST_KNOTS = 20
# The variances of the slopes that are tried, as multiples of a typical slope's sampling variance.
_SLOPE_VARIANCES = np.r_[0, np.geomspace(0.01, 1000, 51)]


class Adjustment:
    """A linear model with a fixed effect for each of the `blocks`, and one for each of the `columns`.

    With `time` and `labels`, each block also has a random slope of time. The variance of those slopes is the
    likeliest for the labels, so they cost no power where the blocks' slopes are alike.

    Attributes:
        block_basis: An orthonormal basis of the blocks' effects. It is sparse, as blocks can be thousands of
            lines of code.
        column_basis: An orthonormal basis of what the columns add to that.
    """

    def __init__(
        self,
        blocks: Ints,
        columns: Sequence[Floats] = (),
        time: Floats | None = None,
        labels: Floats | None = None,
    ) -> None:
        matrix = np.column_stack([np.empty((len(blocks), 0)), *columns])
        self.block_basis, _ = _basis_by_block(blocks, np.ones(len(blocks)))
        self._slope_basis = self.block_basis[:, :0]
        self._shrinkage = np.empty(0)
        self.column_basis = self._whitened_basis(matrix)
        if time is None or labels is None:
            return

        # The model without slopes tells how much they vary, and is then fitted again with them.
        label_residuals = self.residuals(labels)
        self._slope_basis, time_squares = _basis_by_block(blocks, project_out(self.block_basis, time))
        self._shrinkage = 1 - self._likeliest_variances(label_residuals, time_squares) ** -0.5
        self.column_basis = self._whitened_basis(matrix)

    @property
    def degrees_of_freedom(self) -> int:
        """The residuals' degrees of freedom."""
        rows, block_count = self.block_basis.shape
        return rows - block_count - self.column_basis.shape[1]

    def residuals(self, values: Floats) -> Floats:
        """Adjust each column of `values`. One that the model explains in full becomes zeros."""
        return without_rounding(project_out(self.column_basis, self._whiten(values)), values)

    def _whiten(self, values: Floats) -> Floats:
        """Remove each block's mean, and so much of its slope that the errors are uncorrelated."""
        slopes = self._slope_basis.T @ values
        random_part = self._slope_basis @ (self._shrinkage[:, None] * slopes)
        return project_out(self.block_basis, values) - random_part

    def _whitened_basis(self, matrix: Floats) -> Floats:
        return orthonormal(without_rounding(self._whiten(matrix), matrix))

    def _likeliest_variances(self, residuals: Floats, time_squares: Floats) -> Floats:
        """Find the variance along each block's slope, as a multiple of the noise's, by a grid search."""
        total_squares = np.square(residuals).sum(axis=0)
        if not (time_squares.any() and total_squares.all()):
            return np.ones(len(time_squares))
        # This has the shape (grid, blocks).
        variances = 1 + np.outer(_SLOPE_VARIANCES, time_squares / time_squares.mean())
        slope_squares = np.square(self._slope_basis.T @ residuals)
        whitened_squares = total_squares - (1 - 1 / variances) @ slope_squares
        log_determinants = np.log(variances).sum(axis=1)
        deviances = log_determinants + self.degrees_of_freedom * np.log(whitened_squares).mean(axis=1)
        return variances[deviances.argmin()]


def _basis_by_block(blocks: Ints, values: Floats) -> tuple[sparse.csr_array, Floats]:
    """Make a column for each block, with its values at length 1. Also return their sums of squares."""
    squares = np.bincount(blocks, np.square(values)).astype(float)
    squares = np.where(squares > ROUNDING, squares, 0)
    scaled = ratio(values, np.sqrt(squares)[blocks], 0)
    rows = np.arange(len(blocks))
    return sparse.csr_array((scaled, (rows, blocks))), squares


# Projections


def orthonormal(columns: Floats) -> Floats:
    """Find an orthonormal basis of the columns' span, however often they repeat each other."""
    scaled = ratio(columns, np.linalg.norm(columns, axis=0), 0)
    eigenvalues, eigenvectors = np.linalg.eigh(scaled.T @ scaled)
    is_kept = eigenvalues > ROUNDING
    return scaled @ (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept]))


def project_out(basis: Floats | sparse.csr_array, values: Floats) -> Floats:
    """Remove the span of an orthonormal basis from the values."""
    return values - basis @ (basis.T @ values)


def without_rounding(residuals: Floats, values: Floats) -> Floats:
    """Set each column of the residuals to 0 that is only the rounding of its column of the values."""
    is_real = np.square(residuals).sum(axis=0) > ROUNDING * np.square(values).sum(axis=0)
    return residuals * is_real


# Columns for covariates


def encode_covariate(
    cells: pd.Series,
    *,
    numbers_may_be_names: bool = True,
    sample_size: int | None = None,
    pool: Callable[[Floats], Floats] = np.asarray,
) -> Floats:
    """Code a covariate as dummy variables, or a number as a spline and an indicator of missing values.

    Args:
        cells: The covariate's value in each row.
        numbers_may_be_names: Whether a number with few values gets dummy variables too.
        sample_size: What decides the number of the spline's knots. The default is the number of pooled rows.
        pool: A function that averages the rows that share a label.
    """
    is_number = pd.api.types.is_numeric_dtype(cells) and cells.notna().any()
    if not is_number or (numbers_may_be_names and cells.nunique() <= MOST_LEVELS):
        return pool(dummy_variables(cells))
    values = pool(standardise(cells.to_frame()))[:, 0]
    is_missing = pool(cells.isna().to_numpy(dtype=float))
    return np.column_stack([spline(values, sample_size), is_missing])


def covariate_columns(cells: pd.Series, units: pd.DataFrame) -> Floats:
    """Code a covariate for the mixed model. `units` names each trial's participant, task and family.

    That model compares whole participants and tasks, so it spends fewer columns than the sign-flip test. A
    value of a single participant or task gets no dummy variable, which would leave nothing to compare, and
    the knots go by the distinct values.
    """
    fewest_units_of_a_value = units.groupby(cells.to_numpy()).nunique().min()
    values_are_shared = (fewest_units_of_a_value >= units.nunique().clip(upper=2)).all()
    return encode_covariate(cells, numbers_may_be_names=values_are_shared, sample_size=cells.nunique())


def dummy_variables(cells: pd.Series, most: int | None = None) -> Floats:
    """Make a dummy variable for each of the `most` commonest values. To be missing is a value too."""
    codes, _ = pd.factorize(cells, sort=True, use_na_sentinel=False)
    commonest_first = np.argsort(-np.bincount(codes), kind="stable")
    return (codes[:, None] == commonest_first[:most]).astype(float)


def spline(values: Floats, sample_size: int | None = None) -> Floats:
    """Make the basis of a natural cubic spline, of shape (rows, knots).

    The knots lie at quantiles, and are as many as the cube root of `sample_size` or else of the rows.
    """
    cube_root = round(np.cbrt(sample_size or len(values)))
    count = int(np.clip(cube_root, _FEWEST_KNOTS, _MOST_KNOTS))
    quantiles = np.quantile(values.round(9), np.linspace(0, 1, count), method="nearest")
    knots = np.unique(quantiles)
    if len(knots) < _FEWEST_KNOTS:
        return values[:, None]
    return CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(values)


def standardise(table: pd.DataFrame) -> Floats:
    """Turn each column into z-scores. A missing value gets the median, and a constant column becomes 0."""
    values = table.to_numpy(dtype=float)
    medians = np.nan_to_num(table.median().to_numpy(dtype=float))
    values = np.where(np.isnan(values), medians, values)
    deviations = np.where(np.ptp(values, axis=0), values.std(axis=0), 0)
    return ratio(values - values.mean(axis=0), deviations, 0)
