import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeload_features.core.statistics import STATISTICS, window_statistics


@given(st.lists(st.floats(-100, 100), max_size=12), st.integers(0, 12), st.integers(0, 12))
def test_window_statistics_are_those_of_pandas(numbers, first_end, second_end):
    start, stop = np.sort([first_end, second_end]).clip(max=len(numbers))
    # The second window is longer, so that the first is padded.
    statistics = window_statistics(np.array(numbers), np.array([start, 0]), np.array([stop, len(numbers)]))
    for name in STATISTICS:
        expected = pd.Series(numbers[start:stop], dtype=float).agg(name)
        assert statistics[name][0] == pytest.approx(expected, nan_ok=True, abs=1e-9)
