"""Cleaning one trial's pupil signal: blinks with margins, outliers, short gaps, then a low-pass filter."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.signal import butter, sosfiltfilt

from gazeload_features.arrays import Flags, Floats
from gazeload_features.settings import PupilSettings

# Rounding keeps the filter's numerical ripple on a flat signal from counting as peaks.
_DECIMALS = 9


def clean_pupil(times: Floats, sizes: Floats, settings: PupilSettings) -> tuple[Floats, Floats]:
    """Times and sizes on an even grid at the recording's own rate, with a NaN after each unbroken stretch.

    A sample is lost when its size is missing or not above 0, or when its row is absent.
    """
    nothing = np.empty(0), np.empty(0)
    if len(times) < 2:
        return nothing
    interval = float(np.median(np.diff(times)))
    start, end = times[0], times[-1]
    times, sizes = times[sizes > 0], sizes[sizes > 0]
    keep = ~_beside_blink(times, start - interval, end + interval, interval, settings)
    if not keep.any():
        return nothing
    keep &= np.abs(sizes - sizes[keep].mean()) <= settings.outlier_sd * sizes[keep].std() + 10.0**-_DECIMALS
    if not keep.any():
        return nothing
    times, sizes = times[keep], sizes[keep]

    breaks = np.flatnonzero(np.diff(times) > settings.max_gap_ms + 1.5 * interval) + 1
    grids, signals = [], []
    for first, stop in pairwise([0, *breaks, len(times)]):
        span = times[first], times[stop - 1]
        grid = np.linspace(*span, round((span[1] - span[0]) / interval) + 1)
        signal = _low_pass(np.interp(grid, times[first:stop], sizes[first:stop]), 1000 / interval, settings)
        grids.append(np.append(grid, grid[-1]))
        signals.append(np.append(signal.round(_DECIMALS), np.nan))
    return np.concatenate(grids), np.concatenate(signals)


def _beside_blink(
    times: Floats, before: float, after: float, interval: float, settings: PupilSettings
) -> Flags:
    """The eyelid distorts the valid samples on both sides of a blink."""
    edges = np.concatenate([[before], times, [after]])
    lost_ms = np.diff(edges) - interval
    is_blink = lost_ms >= max(settings.blink_min_ms, interval / 2)
    last_reopening = np.maximum.accumulate(np.where(is_blink[:-1], times, -np.inf))
    next_closing = np.minimum.accumulate(np.where(is_blink[1:], times, np.inf)[::-1])[::-1]
    return np.minimum(times - last_reopening, next_closing - times) < settings.blink_margin_ms


def _low_pass(signal: Floats, rate_hz: float, settings: PupilSettings) -> Floats:
    if settings.lowpass_hz >= rate_hz / 2:
        return signal
    sections = _butterworth(settings.lowpass_order, settings.lowpass_hz, rate_hz)
    return sosfiltfilt(sections, signal, padlen=min(len(signal) - 1, round(rate_hz / settings.lowpass_hz)))


@lru_cache(maxsize=16)
def _butterworth(order: int, cutoff_hz: float, rate_hz: float) -> Floats:
    return butter(order, cutoff_hz, fs=rate_hz, output="sos")
