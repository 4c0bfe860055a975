"""The significance tests of the FSE paper's Table 3, which are t-tests of the folds' AUCs."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from gazeload.datasets.papers.fse2024_published import PUBLISHED, PUBLISHED_MARKS

# A target, a scheme and a model.
Setting = tuple[str, str, str]
_LEVEL = 0.05


def significance(setting: Setting, aucs: Mapping[Setting, list[pd.Series]]) -> dict[str, object]:
    """One model against chance, and fold by fold against the best of the paper's models.

    `aucs` has the folds' AUCs of each grouping. Groupings share their trials, so they can't be pooled as more
    evidence. Each is tested alone, and the median p-value is given.
    """
    target, scheme, model = setting
    means = {
        name: np.mean([one.mean() for one in own])
        for (*of, name), own in aucs.items()
        if of == [target, scheme]
    }
    best = max(PUBLISHED[target, scheme], key=means.__getitem__)
    leads = [own - theirs for own, theirs in zip(aucs[setting], aucs[target, scheme, best], strict=True)]
    above = _median_p([own - 0.5 for own in aucs[setting]], "greater")
    apart = _median_p(leads, "two-sided")
    return {
        "p_above_chance": above,
        "best_model": best,
        "p_against_best": apart,
        "marks": "*" * (above < _LEVEL) + "†" * bool(apart < _LEVEL and means[model] < means[best]),
        "published_marks": PUBLISHED_MARKS[target, scheme].get(model, ""),
    }


def _median_p(groupings: list[pd.Series], alternative: str) -> float:
    # Folds that are all alike have no test, and SciPy would warn of each.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = [stats.ttest_1samp(one.dropna(), 0, alternative=alternative).pvalue for one in groupings]
        return float(np.nanmedian(found))
