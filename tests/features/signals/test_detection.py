import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gazeload import Detection
from gazeload_features.signals.detection import adapt_to_noise, find_fixations, split_into_stretches

ONSETS = np.array([0, 340, 580, 1120])
PLACES = np.array([[0, 4, 4, -3], [0, 0, 3, 1]])
DURATIONS = [300, 200, 500, 280]


def simulated_gaze(rate, jitter=0.0, noise=0.02, seed=0):
    """Four fixations, with saccades of 40 ms between them. Places are degrees."""
    rng = np.random.default_rng(seed)
    interval = 1000 / rate
    times = np.arange(0, 1400, interval)
    times += rng.uniform(-jitter, jitter, len(times)) * interval
    corners = np.column_stack([ONSETS, ONSETS + DURATIONS]).ravel()
    points = np.array([np.interp(times, corners, axis.repeat(2)) for axis in PLACES])
    return times, points + rng.normal(0, noise, points.shape)


def detect(times, *eyes, **settings):
    parts = split_into_stretches(times, eyes, Detection(**settings))
    return find_fixations(parts, adapt_to_noise(Detection(**settings), parts))


@pytest.mark.parametrize("method", ["ivt", "idt"])
@given(rate=st.integers(30, 2000), jitter=st.floats(0, 0.4), seed=st.integers(0, 99))
@example(rate=1498, jitter=0.0, seed=0)
def test_the_same_fixations_at_any_rate_and_with_jitter(method, rate, jitter, seed):
    onsets, durations = detect(*simulated_gaze(rate, jitter, seed=seed), method=method).T
    assert onsets == pytest.approx(ONSETS, abs=15 + 1500 / rate)
    assert durations == pytest.approx(DURATIONS, abs=25 + 2500 / rate)


@pytest.mark.parametrize("as_rows", [True, False])
@pytest.mark.parametrize(("gap", "count"), [(60, 4), (120, 5)])
def test_only_a_short_gap_is_filled(gap, count, as_rows):
    times, points = simulated_gaze(250)
    lost = (times > 700) & (times <= 700 + gap)
    gaze = (times, np.where(lost, np.nan, points)) if as_rows else (times[~lost], points[:, ~lost])
    assert len(detect(*gaze, merge_ms=0)) == count


def test_an_eye_that_drops_out_makes_no_saccade():
    times, points = simulated_gaze(120)
    flickering = np.where(np.arange(len(times)) % 9 == 4, np.nan, points + 1.5)
    assert len(detect(times, points, flickering, merge_ms=0)) == 4


def test_a_spike_is_smoothed_or_merged_over():
    times, points = simulated_gaze(100)
    points[0, 80] += 3
    assert len(detect(times, points, merge_ms=0)) == 5
    assert len(detect(times, points)) == 4
    assert len(detect(times, points, merge_ms=0, median_samples=3)) == 4


def test_short_fixations_are_discarded():
    assert detect(*simulated_gaze(500), min_duration_ms=250)[:, 0] == pytest.approx([0, 580, 1120], abs=10)


def test_a_noisy_tracker_gets_a_higher_threshold():
    gaze = simulated_gaze(60, noise=0.6)
    assert detect(*gaze, velocity=30, median_samples=1)[:, 1].sum() < 400
    assert detect(*gaze)[:, 1].sum() > 1100
