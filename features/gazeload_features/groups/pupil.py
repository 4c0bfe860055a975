"""The pupil's response, from pupil.window_start_ms to pupil.window_end_ms after an onset, ends included."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints
from gazeload_base.findings import warn
from gazeload_base.wording import trials_in
from gazeload_features.core.gaze import Gaze, kept
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.registry import ICPC_2022, OWN, measure
from gazeload_features.core.statistics import STATISTICS, over_windows
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.signals.peaks import peaks_of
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
_SUBJECTS = {"size": "the pupil's size", "peak_amplitude": "the prominence of the peaks"}
_WINDOW_MEASURES = [f"{subject}_{statistic}" for subject in _SUBJECTS for statistic in STATISTICS]


@_measure(title="number of pupil peaks", unit="count")
def peak_count(gaze: Gaze) -> Floats:
    """Local maxima of the trial's cleaned signal in the window."""
    return gaze.once(_window_measures)["peak_count"]


def _register_statistic(name: str) -> None:
    subject, _, statistic = name.rpartition("_")
    description = f"The {statistic} of {_SUBJECTS[subject]} in the window."
    # The spread within a window is another matter than the level, and may go the other way.
    title = f"{'fluctuation of ' * (statistic == 'std')}pupil {subject}".replace("_", " ")
    _measure(name=name, title=title, unit="as recorded", description=description)(
        lambda gaze: gaze.once(_window_measures)[name]
    )


for _name in _WINDOW_MEASURES:
    _register_statistic(_name)


@_of_fixations(title="pupil size", unit="as recorded")
def fixation_size(gaze: Gaze) -> Floats:
    """The pupil's size during the fixation, where there are no pupil samples."""
    return np.where(gaze["pupil"] > 0, gaze["pupil"], np.nan)


@_of_fixations(title="pupil dilation", unit="ratio")
def fixation_dilation(gaze: Gaze) -> Floats:
    """The same, as a change from the median of the trial's fixations."""
    sizes = pd.Series(fixation_size(gaze))
    return (sizes / sizes.groupby(gaze.trial).transform("median") - 1).to_numpy()


def _window_measures(gaze: Gaze) -> dict[str, Floats]:
    """Every pupil measure. All stay missing in a trial that has no usable sample."""
    onsets, settings = gaze["onset_ms"], gaze.settings.pupil
    result = {name: np.full(len(onsets), np.nan) for name in ("peak_count", *_WINDOW_MEASURES)}
    cleaning = settings.model_dump_json(exclude={"window_start_ms", "window_end_ms"})
    for rows, subject, at, values in kept(gaze, cleaning, _subjects(gaze)):
        starts = at.searchsorted(onsets[rows] + settings.window_start_ms)
        stops = at.searchsorted(onsets[rows] + settings.window_end_ms, "right")
        for statistic, column in over_windows(values, starts, stops).items():
            result[f"{subject}_{statistic}"][rows] = column
        if subject == "peak_amplitude":
            result["peak_count"][rows] = stops - starts
    return result


def _subjects(gaze: Gaze) -> Iterator[tuple[Ints, str, Floats, Floats]]:
    """For each trial and subject: the fixations' positions, the subject, and its times and values."""
    for rows, times, sizes in _trial_signals(gaze):
        if (known := ~np.isnan(sizes)).any():
            peaks, amplitudes = peaks_of(sizes)
            yield rows, "size", times[known], sizes[known]
            yield rows, "peak_amplitude", times[peaks], amplitudes


def _trial_signals(gaze: Gaze) -> Iterator[tuple[Ints, Floats, Floats]]:
    """For each trial with samples: its fixations' positions, and its cleaned times and sizes."""
    assert gaze.samples is not None
    settings, without_baseline = gaze.settings.pupil, []
    signals = gaze.samples.filter(["time_ms", "pupil", "pupil_left", "pupil_right"])
    samples_of = rows_by_trial(gaze.samples)
    for trial, rows in gaze.fixations.groupby(TRIAL_KEYS, sort=False).indices.items():
        if trial not in samples_of:
            continue
        times, sizes = recorded_pupil(signals.iloc[samples_of[trial]], settings)
        if not settings.cleaned:
            start = times[0]
            times, sizes = clean_pupil(times, sizes, settings)
            if settings.baseline_ms and len(times):
                baseline = baseline_of(times, sizes, start, settings)
                sizes = sizes - baseline if settings.baseline == "subtract" else sizes / baseline
                without_baseline += [rows[0]] if np.isnan(baseline) else []
        yield rows, times, sizes
    if without_baseline:
        warn(
            "lost_baseline",
            "The pupil is lost for its whole baseline, so it gets no pupil features.",
            "A longer pupil.baseline_wait_ms may reach it.",
            trials_in(gaze.fixations.iloc[without_baseline]),
        )
