import numpy as np
import pytest

from gazeload_features.pupil_cleaning import clean_pupil
from gazeload_features.settings import PupilSettings


@pytest.mark.parametrize("rate", [60, 1000])
def test_a_blink_and_its_margins_are_repaired_at_any_rate(rate):
    times = np.arange(0, 3000, 1000 / rate)
    sizes = 3 + 0.1 * np.sin(times / 500)
    blinked = np.where(abs(times - 1500) < 130, sizes - 0.15, sizes)
    blinked[abs(times - 1500) < 50] = 0
    grid, cleaned = clean_pupil(times, blinked, PupilSettings())
    np.testing.assert_allclose(cleaned[:-1], 3 + 0.1 * np.sin(grid[:-1] / 500), atol=0.005)


def test_a_long_gap_stays_missing():
    times = np.arange(0, 7000, 10.0)
    sizes = np.select([times < 1000, times >= 6000], [3.0, 4.0], np.nan)
    grid, cleaned = clean_pupil(times, sizes, PupilSettings())
    assert not ((grid > 1000) & (grid < 6000)).any()
    assert set(cleaned[~np.isnan(cleaned)]) == {3, 4}


def test_noise_and_outliers_go_and_the_slow_response_stays():
    times = np.arange(0, 5000, 4.0)
    slow = 3 + 0.2 * np.sin(2 * np.pi * times / 2500)
    sizes = slow + 0.05 * np.sin(2 * np.pi * times / 40)
    sizes[600] = 9
    np.testing.assert_allclose(
        clean_pupil(times, sizes, PupilSettings())[1][100:-101], slow[100:-100], atol=0.005
    )


def test_a_trial_that_is_all_lost_gives_nothing():
    assert len(clean_pupil(np.arange(5.0), np.full(5, np.nan), PupilSettings())[1]) == 0
