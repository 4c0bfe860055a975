"""Adjustment by least squares, and the columns that stand for covariates."""

import numpy as np
import pandas as pd
import pytest

from gazeload_pipelines.independence.adjustment import Adjustment, covariate_columns, encode_covariate

READER, TASK = np.divmod(np.arange(60), 10)
UNITS = pd.DataFrame({"participant": READER, "task": TASK})


def is_dummy_coding(columns, cells):
    same_value = cells.to_numpy()[:, None] == cells.to_numpy()
    return np.array_equal(columns @ columns.T, same_value)


def test_residuals_are_those_of_least_squares_however_columns_repeat():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(60, 3))
    values = rng.normal(size=(60, 2))
    adjustment = Adjustment(TASK, [columns, 1e6 * columns[:, 0] + TASK])
    X = np.column_stack([np.eye(10)[TASK], columns])
    expected = values - X @ np.linalg.lstsq(X, values)[0]
    np.testing.assert_allclose(adjustment.residuals(values), expected, atol=1e-7)
    assert adjustment.degrees_of_freedom == 60 - 10 - 3
    assert not adjustment.residuals(X).any()


@pytest.mark.parametrize("dtype", [int, str])
def test_few_values_that_readers_share_are_names(dtype):
    site = pd.Series(READER % 3).astype(dtype)
    assert is_dummy_coding(encode_covariate(site), site)
    assert is_dummy_coding(covariate_columns(site, UNITS), site)


def test_the_mixed_model_gives_no_dummy_variable_to_the_number_of_a_single_reader():
    age = pd.Series(20 + READER**2)
    assert is_dummy_coding(encode_covariate(age), age)
    assert np.linalg.matrix_rank(covariate_columns(age, UNITS)) == 3


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_a_number_and_its_gaps_are_adjusted_away(dtype):
    cells = pd.Series(np.arange(60), dtype=dtype).mask(READER == 0)
    adjustment = Adjustment(np.zeros(60, dtype=int), [covariate_columns(cells, UNITS)])
    line_with_any_filling = np.where(READER == 0, -99, 2.0 * np.arange(60))
    assert not adjustment.residuals(line_with_any_filling[:, None]).any()
