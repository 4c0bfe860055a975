"""Testing whether two searches differ in their held-out scores on the same rows and folds.

This is the corrected resampled t-test (Nadeau and Bengio 2003), with the held-out participants or tasks as
its resampled units, and Holm's (1979) adjustment for the number of pairs.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from gazeload_base.arrays import Floats
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.plan import Plan

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class PairedTest:
    """A difference of two scores, with the 95% interval and the two-sided p-value of this pair alone."""

    difference: float
    low: float
    high: float
    p: float


def variance_inflation(plan: Plan) -> float:
    """Compute Nadeau and Bengio's factor, which for K equal folds is 1 + K / (K - 1).

    Resampling the held-out units keeps the fitted models as they are. But of two equally good methods, one
    is always luckier with its training rows, and the folds share most of those.
    """
    ratios = [len(fold.test) / len(plan.training_labels(fold)) for fold in plan.folds]
    return 1 + sum(ratios) / plan.validation.repeats


def paired_test(first: Floats, second: Floats, bootstrap: Bootstrap, inflation: float) -> PairedTest:
    """Test the difference of two scores, each given as its draws from this bootstrap."""
    draws = first - second
    difference = float(draws[0])
    spread = bootstrap.spread(draws)
    if np.isnan(difference) or len(spread) < 2:
        return PairedTest(difference, np.nan, np.nan, np.nan)

    degrees_of_freedom = bootstrap.units - 1
    # A bootstrap's variance is too small by the factor (n - 1) / n.
    variance = spread.var() * bootstrap.units / degrees_of_freedom
    standard_error = float(np.sqrt(inflation * variance))
    if standard_error == 0:
        return PairedTest(difference, difference, difference, p=float(difference == 0))
    margin = standard_error * stats.t.ppf((1 + _CONFIDENCE) / 2, degrees_of_freedom)
    p = 2 * stats.t.sf(abs(difference) / standard_error, degrees_of_freedom)
    return PairedTest(difference, difference - margin, difference + margin, float(p))
