"""Both forms of normal scores, against SciPy's ranks and quantiles."""

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from gazeload_pipelines.models.encoding import NormalScoreEncoder
from gazeload_pipelines.models.normal_scores import normal_scores

VALUES = np.array([3.0, 1, 1, 900, 7, 5])


def test_tested_columns_get_rankits_and_a_gap_gets_zero():
    scores = normal_scores(np.append(VALUES, np.nan)[:, None])[:, 0]
    np.testing.assert_allclose(scores, [*norm.ppf((rankdata(VALUES) - 0.5) / 6), 0])


def test_a_model_gets_van_der_waerden_scores_and_interpolates_for_new_values():
    encoder = NormalScoreEncoder(["x"])
    expected = norm.ppf(rankdata(VALUES) / 7)
    np.testing.assert_allclose(encoder.fit_transform(pd.DataFrame({"x": VALUES}))["x"], expected)
    new_scores = encoder.transform(pd.DataFrame({"x": [6, -50, 1e6]}))["x"]
    np.testing.assert_allclose(new_scores, [expected[4:].mean(), expected.min(), expected.max()])
