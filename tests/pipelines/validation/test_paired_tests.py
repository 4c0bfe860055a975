import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gazeload import Validation
from gazeload_base.arrays import holm_adjusted
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.paired_tests import paired_test, variance_inflation
from gazeload_pipelines.validation.plan import make_plan
from support import dataset, feature_table


@pytest.mark.parametrize("repeats", [1, 2])
def test_the_variance_grows_by_nadeau_and_bengios_factor(repeats):
    plan = make_plan(dataset(feature_table()), Validation(folds=3, repeats=repeats))
    assert variance_inflation(plan) == pytest.approx(1 + 3 / 2)


def test_for_a_mean_it_is_the_paired_t_test_with_that_factor():
    first, second = np.random.default_rng(0).normal([[0.5], [0]], size=(2, 20))
    bootstrap = Bootstrap(pd.DataFrame({"participant": range(20)}), seed=0)
    draws = bootstrap.draws(lambda weights: {"first": weights @ first / 20, "second": weights @ second / 20})
    plain = stats.ttest_rel(first, second)

    assert paired_test(*draws.values(), bootstrap, inflation=1).p == pytest.approx(plain.pvalue, abs=0.02)
    widened = paired_test(*draws.values(), bootstrap, inflation=4)
    assert widened.high - widened.low == pytest.approx(2 * np.ptp(plain.confidence_interval()), rel=0.05)
    assert paired_test(draws["first"], draws["first"], bootstrap, inflation=1).p == 1


def test_holms_adjustment():
    adjusted = holm_adjusted(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    assert adjusted == pytest.approx([0.12, np.nan, 0.05, 0.12, 1], nan_ok=True)
