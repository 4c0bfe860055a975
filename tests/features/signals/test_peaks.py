import numpy as np
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeload_features.signals.peaks import find_peaks


@settings(max_examples=300)
@given(st.lists(st.sampled_from([1.0, 2.0, 3.0, 4.5, np.nan]), min_size=1, max_size=25).map(np.array))
def test_peaks_are_scipys(signal):
    # A gap ends a slope, as a wall would, but is no peak itself.
    walled = np.where(np.isnan(signal), np.inf, signal)
    expected = scipy.signal.find_peaks(walled)[0]
    expected = expected[np.isfinite(walled[expected])]
    peaks, prominences = find_peaks(signal)
    np.testing.assert_array_equal(peaks, expected)
    np.testing.assert_array_equal(prominences, scipy.signal.peak_prominences(walled, expected)[0])
