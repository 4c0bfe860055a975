"""Forward selection against selection by correlation."""

import numpy as np

from gazeload_pipelines.models.selection import ForwardSelection, MostCorrelated


def test_forward_selection_passes_over_echoes_and_stops_at_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 100))
    X[:, 10:20] = X[:, [3]] + rng.normal(0, 0.5, (400, 10))
    y = 2 * X[:, 3] - 0.5 * X[:, 70] + rng.normal(size=400)
    assert list(ForwardSelection(8).fit(X, y).columns_) == [3, 70]
    assert 70 not in MostCorrelated(8).fit(X, y).columns_
