"""Cleaning one trial's pupil signal: both eyes, artefacts, blinks, gaps, smoothing and the baseline."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy  # Its submodules load on first use, and `signal` takes half a second.

from gazeload_base.arrays import Bools, Floats, mean_of_known
from gazeload_features.core.settings import PupilSettings

# Rounding keeps the filter's numerical ripple on a flat signal from counting as peaks.
_DECIMALS = 9
# A speed is taken over one sample at 60 Hz. Over less, a fast tracker's noise would hide the eyelid.
_SPEED_OVER_MS, _LONGEST_DIP_MS = 16, 200


def of_both_eyes(times: Floats, left: Floats, right: Floats) -> Floats:
    """Their mean. Pupils differ in size, so a lost eye is estimated from the other, or it would jump."""
    left, right = (np.where(eye > 0, eye, np.nan) for eye in (left, right))
    both = ~np.isnan(left + right)
    half = np.interp(times, times[both], (right - left)[both] / 2) if both.any() else 0
    return mean_of_known([left + half, right - half])


def baseline_of(times: Floats, sizes: Floats, start: float, settings: PupilSettings) -> float:
    """The median of a cleaned signal in a trial's first moments, or if those are lost, in the next ones."""
    if len(times) and start + settings.baseline_ms < times[0] <= start + settings.baseline_wait_ms:
        start = times[0]
    early = sizes[(times <= start + settings.baseline_ms) & ~np.isnan(sizes)]
    return float(np.median(early)) if len(early) else np.nan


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
    if settings.speed_mads:
        is_true = ~_too_fast(times, sizes, interval, settings.speed_mads)
        times, sizes = times[is_true], sizes[is_true]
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


def _too_fast(times: Floats, sizes: Floats, interval: float, mads: float) -> Bools:
    """Kret and Sjak-Shie's (2019) filter of dilation speed, and all between a dip's fall and its rise."""
    lag = max(1, round(_SPEED_OVER_MS / interval))
    if len(times) <= lag:
        return np.zeros(len(times), dtype=bool)
    spans, changes = times[lag:] - times[:-lag], sizes[lag:] - sizes[:-lag]
    steps, none = np.where(spans <= _LONGEST_DIP_MS, changes / spans, 0), np.zeros(lag)
    speeds = np.maximum(np.abs(np.r_[steps, none]), np.abs(np.r_[none, steps]))
    usual = np.median(speeds)
    # A signal in coarse steps has no spread of speeds, and no pupil changes by its own size in a second.
    limit = max(usual + mads * np.median(np.abs(speeds - usual)), np.median(sizes) / 1000)
    last_fall = np.maximum.accumulate(np.where(np.r_[none, steps] < -limit, times, -np.inf))
    next_rise = np.minimum.accumulate(np.where(np.r_[steps, none] > limit, times, np.inf)[::-1])[::-1]
    return (speeds > limit) | (next_rise - last_fall <= _LONGEST_DIP_MS)


def _beside_blink(
    times: Floats, before: float, after: float, interval: float, settings: PupilSettings
) -> Bools:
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
    return scipy.signal.sosfiltfilt(
        sections, signal, padlen=min(len(signal) - 1, round(rate_hz / settings.lowpass_hz))
    )


@lru_cache(maxsize=16)
def _butterworth(order: int, cutoff_hz: float, rate_hz: float) -> Floats:
    return scipy.signal.butter(order, cutoff_hz, fs=rate_hz, output="sos")


def recorded_pupil(samples: pd.DataFrame, settings: PupilSettings) -> tuple[Floats, Floats]:
    """One trial's times, rising, and its sizes before cleaning."""
    order = np.argsort(samples["time_ms"].to_numpy(dtype=float), kind="stable")
    both = ["pupil_left", "pupil_right"]
    names = both if set(both) <= set(samples) and not settings.cleaned else []
    times, sizes, *eyes = (
        samples[name].to_numpy(dtype=float, na_value=np.nan)[order] for name in ("time_ms", "pupil", *names)
    )
    # In a study of several trackers, only some trials have both eyes.
    return times, of_both_eyes(times, *eyes) if eyes and (np.array(eyes) > 0).any() else sizes
