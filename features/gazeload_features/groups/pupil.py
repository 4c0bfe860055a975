"""The pupil's response, from pupil.window_start_ms to pupil.window_end_ms after an onset, ends included."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.signal import find_peaks, peak_prominences

from gazeload_features.arrays import Floats, Ints
from gazeload_features.gaze import Gaze
from gazeload_features.levels import TRIAL_KEYS
from gazeload_features.pupil_cleaning import clean_pupil
from gazeload_features.registry import measure
from gazeload_features.sources import ICPC_2022
from gazeload_features.statistics import STATISTICS, over_windows

_measure = partial(measure, group="pupil", inputs=["onset_ms", "samples.pupil"], source=ICPC_2022)
_SUBJECTS = {"size": "the pupil's size", "peak_amplitude": "the prominence of the peaks"}
_WINDOW_MEASURES = [f"{subject}_{statistic}" for subject in _SUBJECTS for statistic in STATISTICS]


@_measure(unit="count")
def peak_count(gaze: Gaze) -> Floats:
    """Local maxima of the trial's cleaned signal in the window."""
    return gaze.once(_window_measures)["peak_count"]


def _register_statistic(name: str) -> None:
    subject, _, statistic = name.rpartition("_")
    description = f"The {statistic} of {_SUBJECTS[subject]} in the window."
    _measure(name=name, unit="as recorded", description=description)(
        lambda gaze: gaze.once(_window_measures)[name]
    )


for _name in _WINDOW_MEASURES:
    _register_statistic(_name)


def _window_measures(gaze: Gaze) -> dict[str, Floats]:
    """Every pupil measure. All stay missing in a trial that has no usable sample."""
    onsets, settings = gaze["onset_ms"], gaze.settings.pupil
    result = {name: np.full(len(onsets), np.nan) for name in ("peak_count", *_WINDOW_MEASURES)}
    for rows, times, sizes in _trial_signals(gaze):
        known = ~np.isnan(sizes)
        if not known.any():
            continue
        peaks, amplitudes = _peaks(sizes)
        for subject, at, values in (
            ("size", times[known], sizes[known]),
            ("peak_amplitude", times[peaks], amplitudes),
        ):
            starts = at.searchsorted(onsets[rows] + settings.window_start_ms)
            stops = at.searchsorted(onsets[rows] + settings.window_end_ms, "right")
            for statistic, column in over_windows(values, starts, stops).items():
                result[f"{subject}_{statistic}"][rows] = column
            if subject == "peak_amplitude":
                result["peak_count"][rows] = stops - starts
    return result


def _trial_signals(gaze: Gaze) -> Iterator[tuple[Ints, Floats, Floats]]:
    """For each trial with samples: its fixations' positions, and its cleaned times and sizes."""
    assert gaze.samples is not None
    all_times = gaze.samples["time_ms"].to_numpy(dtype=float)
    all_sizes = gaze.samples["pupil"].to_numpy(dtype=float, na_value=np.nan)
    samples_of = gaze.samples.groupby(TRIAL_KEYS, sort=False).indices
    for trial, rows in gaze.fixations.groupby(TRIAL_KEYS, sort=False).indices.items():
        if trial not in samples_of:
            continue
        order = samples_of[trial][np.argsort(all_times[samples_of[trial]], kind="stable")]
        times, sizes = all_times[order], all_sizes[order]
        if not gaze.settings.pupil.cleaned:
            times, sizes = clean_pupil(times, sizes, gaze.settings.pupil)
        yield rows, times, sizes


def _peaks(sizes: Floats) -> tuple[Ints, Floats]:
    # An infinite wall in each gap ends a peak's slope there, as the end of the signal does.
    walled = np.where(np.isnan(sizes), np.inf, sizes)
    peaks = find_peaks(walled)[0]
    peaks = peaks[np.isfinite(walled[peaks])]
    return peaks, peak_prominences(walled, peaks)[0]
