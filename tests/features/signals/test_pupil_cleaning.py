import numpy as np
import pandas as pd
import pytest

from gazeload import extract_features
from gazeload_features.core.settings import PupilSettings
from gazeload_features.signals.pupil_cleaning import average_eyes, clean_pupil
from support import fixations


@pytest.mark.parametrize("rate", [60, 1000])
def test_a_blink_and_its_margins_are_repaired_at_any_rate(rate):
    times = np.arange(0, 3000, 1000 / rate)
    sizes = 3 + 0.1 * np.sin(times / 500)
    blinked = np.where(abs(times - 1500) < 130, sizes - 0.15, sizes)
    blinked[abs(times - 1500) < 50] = 0
    grid, cleaned = clean_pupil(times, blinked, PupilSettings())
    np.testing.assert_allclose(cleaned[:-1], 3 + 0.1 * np.sin(grid[:-1] / 500), atol=0.005)


@pytest.mark.parametrize("rate", [60, 300, 1000])
@pytest.mark.parametrize(
    "shape", [np.ones_like, lambda phase: np.cos(phase * np.pi / 2)], ids=["step", "arc"]
)
def test_a_dip_of_the_eyelid_is_removed(rate, shape):
    times = np.arange(0, 5000, 1000 / rate)
    slow = 4 + 0.5 * np.sin(times / 700)
    phase = (times - 2200) / 50
    dip = np.where(abs(phase) < 1, shape(phase), 0)
    recorded = slow - dip + np.random.default_rng(rate).normal(0, 0.005, len(times))

    def largest_error(speed_mads):
        grid, cleaned = clean_pupil(times, recorded, PupilSettings(speed_mads=speed_mads))
        return np.nanmax(np.abs(cleaned - 4 - 0.5 * np.sin(grid / 700)))

    assert largest_error(speed_mads=16) < 0.05
    assert largest_error(speed_mads=0) > 0.4


def test_a_trial_whose_first_moments_are_lost_keeps_its_features():
    times = np.arange(0, 4000, 10)
    sizes = np.where(times < 420, np.nan, 3 + np.clip(times - 1500, 0, 500) / 1000)
    samples = pd.DataFrame({"participant": "p", "task": "t", "time_ms": times, "pupil": sizes})
    study = {"fixations": fixations([1], onsets=[2200]), "samples": samples}
    features = extract_features(study, "line", settings={"pupil": {"baseline_ms": 500}})
    assert features.loc[0, "pupil__size_mean__mean"] == pytest.approx(0.5, abs=0.01)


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


def test_the_mean_of_two_eyes_does_not_jump_when_one_is_lost():
    left, right = np.array([3, 3, np.nan, 3, 0]), np.array([4, -1, 4, 4, np.nan])
    assert average_eyes(np.arange(5.0), left, right) == pytest.approx([3.5] * 4 + [np.nan], nan_ok=True)


@pytest.mark.parametrize(("baseline", "expected"), [("subtract", 1), ("divide", 1.25)])
def test_both_eyes_against_their_baseline(baseline, expected):
    times = np.arange(0, 4000, 10)
    samples = pd.DataFrame(
        {"participant": "p", "task": "t", "time_ms": times, "pupil_left": 3.5 + (times > 1500)}
    )
    samples["pupil_right"] = (samples["pupil_left"] + 1).where(times < 2800)
    settings = {"pupil": {"baseline_ms": 500, "baseline": baseline}}
    features = extract_features(
        {"fixations": fixations([1], onsets=[2200]), "samples": samples}, "line", settings=settings
    )
    assert features.loc[0, ["pupil__size_min__mean", "pupil__size_max__mean"]].tolist() == pytest.approx(
        [expected] * 2, abs=1e-3
    )


def test_a_value_per_fixation_stands_in_for_samples_under_its_own_names():
    study = {"fixations": fixations([1, 2, 2, 3], pupil=[400, 500, 0, 600])}
    features = extract_features(study, "line").filter(like="pupil__")
    assert features["pupil__fixation_size__mean"].tolist() == [400, 500, 600]
    assert features["pupil__fixation_dilation__mean"].tolist() == pytest.approx([-0.2, 0, 0.2])
    assert features.columns.str.startswith("pupil__fixation_").all()
    study["samples"] = pd.DataFrame(
        {"participant": "p", "task": "t", "time_ms": range(0, 4000, 10), "pupil": 3.0}
    )
    assert extract_features(study, "line").filter(like="pupil__fixation_").empty
