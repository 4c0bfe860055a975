"""Which of the searched settings mattered."""

import numpy as np
from optuna.distributions import FloatDistribution, distribution_to_json

from gazeload_pipelines.search.setting_importance import setting_importance


def simulated_search(rng, level):
    """Twenty trials, whose value depends on `a` twenty times as much as on `b`."""
    space = distribution_to_json(FloatDistribution(0, 1))
    return [
        {"state": "complete", "value": level + a + b / 20, "suggested": {"a": [a, space], "b": [b, space]}}
        for a, b in rng.random((20, 2))
    ]


def test_the_setting_that_decides_is_the_important_one():
    rng = np.random.default_rng(0)
    table = setting_importance([simulated_search(rng, level) for level in range(4)])
    assert list(table["setting"]) == ["a", "b"]
    assert table["importance"][0] > 0.7


def test_a_few_trials_give_no_importance():
    trials = simulated_search(np.random.default_rng(0), level=0)
    assert setting_importance([trials[:5]]) is None
