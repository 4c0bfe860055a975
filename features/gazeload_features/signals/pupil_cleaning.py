"""Cleaning one trial's pupil signal: both eyes, artefacts, blinks, gaps, smoothing and the baseline."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy  # Its submodules load on first use, and `signal` takes half a second.

from gazeload_base.arrays import Bools, Floats, mean_of_known
from gazeload_features.core.settings import PupilSettings
from gazeload_features.core.signal_quality import last_time_when, next_time_when

# Rounding keeps the filter's numerical ripple on a flat signal from counting as peaks.
_DECIMALS = 9
# A speed is taken over one sample at 60 Hz. Over less, a fast tracker's noise would hide the eyelid.
_SPEED_SPAN_MS = 16
_LONGEST_DIP_MS = 200


def recorded_pupil(samples: pd.DataFrame, settings: PupilSettings) -> tuple[Floats, Floats]:
    """Take one trial's times, rising, and its sizes before cleaning. Two eyes are averaged."""
    order = np.argsort(samples["time_ms"].to_numpy(dtype=float), kind="stable")

    def sorted_column(name: str) -> Floats:
        return samples[name].to_numpy(dtype=float, na_value=np.nan)[order]

    times = sorted_column("time_ms")
    if not settings.cleaned and "pupil_left" in samples and "pupil_right" in samples:
        left = sorted_column("pupil_left")
        right = sorted_column("pupil_right")
        # In a study of several trackers, only some trials have both eyes.
        if (left > 0).any() or (right > 0).any():
            return times, average_eyes(times, left, right)
    return times, sorted_column("pupil")


def average_eyes(times: Floats, left: Floats, right: Floats) -> Floats:
    """Average the sizes of both pupils.

    Pupils differ in size, so a lost eye is estimated from the other. Otherwise the mean would jump.
    """
    left = np.where(left > 0, left, np.nan)
    right = np.where(right > 0, right, np.nan)
    has_both = ~np.isnan(left + right)
    half_difference = np.zeros(len(times))
    if has_both.any():
        half_difference = np.interp(times, times[has_both], (right - left)[has_both] / 2)
    return mean_of_known([left + half_difference, right - half_difference])


def clean_pupil(times: Floats, sizes: Floats, settings: PupilSettings) -> tuple[Floats, Floats]:
    """Remove artefacts, blinks and outliers from a signal, fill its short gaps, and smooth it.

    A sample is lost when its size is missing or not above 0, or when its row is absent.

    Returns:
        Times and sizes on an even grid at the recording's own rate, with a NaN after each unbroken stretch.
        Both are empty if nothing is left.
    """
    if len(times) < 2:
        return np.empty(0), np.empty(0)
    interval = float(np.median(np.diff(times)))
    times, sizes = _valid_samples(times, sizes, interval, settings)
    if len(times) == 0:
        return np.empty(0), np.empty(0)

    long_gaps = np.flatnonzero(np.diff(times) > settings.max_gap_ms + 1.5 * interval) + 1
    grids = []
    signals = []
    for first, stop in pairwise([0, *long_gaps, len(times)]):
        start_ms, end_ms = times[first], times[stop - 1]
        grid = np.linspace(start_ms, end_ms, round((end_ms - start_ms) / interval) + 1)
        resampled = np.interp(grid, times[first:stop], sizes[first:stop])
        smoothed = _low_pass(resampled, 1000 / interval, settings)
        grids.append(np.append(grid, grid[-1]))
        signals.append(np.append(smoothed.round(_DECIMALS), np.nan))
    return np.concatenate(grids), np.concatenate(signals)


def baseline_of(times: Floats, sizes: Floats, start: float, settings: PupilSettings) -> float:
    """Take the median of a cleaned signal in the first moments after the trial's `start`.

    If those are lost, the baseline begins with the signal, unless that comes too late. Then it is NaN.
    """
    if len(times) and start + settings.baseline_ms < times[0] <= start + settings.baseline_wait_ms:
        start = times[0]
    early_sizes = sizes[(times <= start + settings.baseline_ms) & ~np.isnan(sizes)]
    if len(early_sizes) == 0:
        return np.nan
    return float(np.median(early_sizes))


def _valid_samples(
    times: Floats, sizes: Floats, interval: float, settings: PupilSettings
) -> tuple[Floats, Floats]:
    """Drop the samples that are lost, change too fast, lie beside a blink, or are outliers."""
    before_first = times[0] - interval
    after_last = times[-1] + interval
    is_recorded = sizes > 0
    times, sizes = times[is_recorded], sizes[is_recorded]

    if settings.speed_mads:
        is_artefact = _too_fast(times, sizes, interval, settings.speed_mads)
        times, sizes = times[~is_artefact], sizes[~is_artefact]

    is_distorted = _beside_blink(times, before_first, after_last, interval, settings)
    times, sizes = times[~is_distorted], sizes[~is_distorted]
    if len(times) == 0:
        return times, sizes

    limit = settings.outlier_sd * sizes.std() + 10.0**-_DECIMALS
    is_usual = np.abs(sizes - sizes.mean()) <= limit
    return times[is_usual], sizes[is_usual]


def _too_fast(times: Floats, sizes: Floats, interval: float, mads: float) -> Bools:
    """Flag outliers of dilation speed (Kret and Sjak-Shie 2019), and all from a dip's fall to its rise."""
    lag = max(1, round(_SPEED_SPAN_MS / interval))
    if len(times) <= lag:
        return np.zeros(len(times), dtype=bool)
    spans = times[lag:] - times[:-lag]
    changes = sizes[lag:] - sizes[:-lag]
    slopes = np.where(spans <= _LONGEST_DIP_MS, changes / spans, 0)
    slopes_before = np.concatenate([np.zeros(lag), slopes])
    slopes_after = np.concatenate([slopes, np.zeros(lag)])
    speeds = np.maximum(np.abs(slopes_after), np.abs(slopes_before))

    median_speed = np.median(speeds)
    median_deviation = np.median(np.abs(speeds - median_speed))
    # A signal in coarse steps has no spread of speeds, and no pupil changes by its own size in a second.
    limit = max(median_speed + mads * median_deviation, np.median(sizes) / 1000)

    last_fall = last_time_when(slopes_before < -limit, times)
    next_rise = next_time_when(slopes_after > limit, times)
    is_in_dip = next_rise - last_fall <= _LONGEST_DIP_MS
    return (speeds > limit) | is_in_dip


def _beside_blink(
    times: Floats, before_first: float, after_last: float, interval: float, settings: PupilSettings
) -> Bools:
    """Flag the samples on both sides of a blink, which the eyelid distorts.

    The two times just outside the recording let a loss at its start or its end count as a blink.
    """
    edges = np.concatenate([[before_first], times, [after_last]])
    lost_ms = np.diff(edges) - interval
    is_blink = lost_ms >= max(settings.blink_min_ms, interval / 2)
    since_blink = times - last_time_when(is_blink[:-1], times)
    until_blink = next_time_when(is_blink[1:], times) - times
    return np.minimum(since_blink, until_blink) < settings.blink_margin_ms


def _low_pass(signal: Floats, rate_hz: float, settings: PupilSettings) -> Floats:
    """Apply a zero-phase Butterworth filter, unless the rate is too low for its cut-off."""
    if settings.lowpass_hz >= rate_hz / 2:
        return signal
    sections = _butterworth(settings.lowpass_order, settings.lowpass_hz, rate_hz)
    padding = min(len(signal) - 1, round(rate_hz / settings.lowpass_hz))
    return scipy.signal.sosfiltfilt(sections, signal, padlen=padding)


@lru_cache(maxsize=16)
def _butterworth(order: int, cutoff_hz: float, rate_hz: float) -> Floats:
    return scipy.signal.butter(order, cutoff_hz, fs=rate_hz, output="sos")
