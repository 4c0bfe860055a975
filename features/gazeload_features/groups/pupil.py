"""The pupil's response, from pupil.window_start_ms to pupil.window_end_ms after an onset, ends included."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints
from gazeload_base.findings import warn
from gazeload_base.wording import trials_in
from gazeload_features.core.gaze import Gaze, reuse_across_settings
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.registry import ICPC_2022, OWN, measure
from gazeload_features.core.statistics import STATISTICS, window_statistics
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.signals.peaks import find_peaks
from gazeload_features.signals.pupil_cleaning import baseline_of, clean_pupil, recorded_pupil

_measure = partial(measure, group="pupil", inputs=["onset_ms", "samples.pupil"], source=ICPC_2022)
_of_fixations = partial(
    measure,
    group="pupil",
    inputs=["pupil"],
    instead_of="samples.pupil",
    statistics=[name for name in STATISTICS if name != "sum"],
    source=OWN,
)
# The two series of a trial that a window's statistics are taken of.
_SERIES = {"size": "the pupil's size", "peak_amplitude": "the prominence of the peaks"}


@_measure(title="number of pupil peaks", unit="count")
def peak_count(gaze: Gaze) -> Floats:
    """Local maxima of the trial's cleaned signal in the window."""
    return gaze.once(_window_measures)["peak_count"]


def _register_window_statistic(series: str, statistic: str) -> None:
    """Register the measure that is one statistic of one of the `_SERIES` in the window."""
    name = f"{series}_{statistic}"
    title = f"pupil {series.replace('_', ' ')}"
    if statistic == "std":
        # The spread within a window is another matter than the level, and may go the other way.
        title = f"fluctuation of {title}"
    description = f"The {statistic} of {_SERIES[series]} in the window."

    @_measure(name=name, title=title, unit="as recorded", description=description)
    def compute(gaze: Gaze) -> Floats:
        return gaze.once(_window_measures)[name]


for _series, _statistic in product(_SERIES, STATISTICS):
    _register_window_statistic(_series, _statistic)


@_of_fixations(title="pupil size", unit="as recorded")
def fixation_size(gaze: Gaze) -> Floats:
    """The pupil's size during the fixation, where there are no pupil samples."""
    return np.where(gaze["pupil"] > 0, gaze["pupil"], np.nan)


@_of_fixations(title="pupil dilation", unit="ratio")
def fixation_dilation(gaze: Gaze) -> Floats:
    """The same, as a change from the median of the trial's fixations."""
    sizes = pd.Series(fixation_size(gaze))
    trial_medians = sizes.groupby(gaze.trial).transform("median")
    return (sizes / trial_medians - 1).to_numpy()


class _TrialSeries(NamedTuple):
    """One of the `_SERIES` in one trial, and the positions of that trial's fixations."""

    name: str
    rows: Ints
    times: Floats
    values: Floats


def _window_measures(gaze: Gaze) -> dict[str, Floats]:
    """Compute every measure of the samples. All stay missing in a trial that has no usable sample."""
    onsets = gaze["onset_ms"]
    settings = gaze.settings.pupil
    names = [f"{series}_{statistic}" for series, statistic in product(_SERIES, STATISTICS)]
    measures = {name: np.full(len(onsets), np.nan) for name in ("peak_count", *names)}

    # Cleaning is the slow part, and a search over windows need not repeat it.
    cleaning_settings = settings.model_dump_json(exclude={"window_start_ms", "window_end_ms"})
    for series in reuse_across_settings(gaze, cleaning_settings, _trial_series(gaze)):
        starts = series.times.searchsorted(onsets[series.rows] + settings.window_start_ms)
        stops = series.times.searchsorted(onsets[series.rows] + settings.window_end_ms, "right")
        for statistic, column in window_statistics(series.values, starts, stops).items():
            measures[f"{series.name}_{statistic}"][series.rows] = column
        if series.name == "peak_amplitude":
            measures["peak_count"][series.rows] = stops - starts
    return measures


def _trial_series(gaze: Gaze) -> Iterator[_TrialSeries]:
    """Yield the sizes and the peaks of each trial that has a usable sample."""
    for rows, times, sizes in _cleaned_signals(gaze):
        is_known = ~np.isnan(sizes)
        if is_known.any():
            peaks, prominences = find_peaks(sizes)
            yield _TrialSeries("size", rows, times[is_known], sizes[is_known])
            yield _TrialSeries("peak_amplitude", rows, times[peaks], prominences)


def _cleaned_signals(gaze: Gaze) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield, for each trial with samples, its fixations' positions and its cleaned times and sizes."""
    assert gaze.samples is not None
    settings = gaze.settings.pupil
    samples = gaze.samples.filter(["time_ms", "pupil", "pupil_left", "pupil_right"])
    sample_rows = rows_by_trial(gaze.samples)
    rows_without_baseline = []
    for trial, rows in gaze.fixations.groupby(TRIAL_KEYS, sort=False).indices.items():
        if trial not in sample_rows:
            continue
        times, sizes = recorded_pupil(samples.iloc[sample_rows[trial]], settings)
        if not settings.cleaned:
            trial_start = times[0]
            times, sizes = clean_pupil(times, sizes, settings)
            if settings.baseline_ms and len(times):
                baseline = baseline_of(times, sizes, trial_start, settings)
                sizes = sizes - baseline if settings.baseline == "subtract" else sizes / baseline
                if np.isnan(baseline):
                    rows_without_baseline.append(rows[0])
        yield rows, times, sizes
    if rows_without_baseline:
        warn(
            "lost_baseline",
            "The pupil is lost for its whole baseline, so it gets no pupil features.",
            "A longer pupil.baseline_wait_ms may reach it.",
            trials_in(gaze.fixations.iloc[rows_without_baseline]),
        )
