"""The clock of a trial's samples, and how much of each signal the trial has lost."""

import numpy as np
import pandas as pd

from gazeload_base.arrays import Bools, Floats
from gazeload_features.core.settings import PupilSettings
from gazeload_features.core.trial_runs import rows_by_trial

# With these shares of its fixations outside the samples' time, a trial is doubtful, or wrong.
DOUBTFUL_SHARE, WRONG_SHARE = 0.1, 0.5


def usual_interval(times: Floats) -> float:
    """Taken over several samples at a time, as timestamps are rounded, or come in bursts."""
    reach = min(12, max(1, len(times) // 4))
    over_several = float(np.median(times[reach:] - times[:-reach])) / reach
    return min(over_several, 1.25 * float(np.quantile(np.diff(times), 0.75))) or over_several


def is_unsampled(fixations: pd.DataFrame, times: Floats) -> Bools:
    onsets = fixations["onset_ms"].to_numpy()
    return (onsets + fixations["duration_ms"].to_numpy() < times.min()) | (onsets > times.max())


def off_the_clock(fixations: pd.DataFrame, samples: pd.DataFrame) -> Bools:
    """The fixations that the samples say nothing about.

    Where most lie outside the samples' time, the others only meet the samples of some other moment.
    """
    flags, sampled = np.zeros(len(fixations), dtype=bool), rows_by_trial(samples)
    times, spans = samples["time_ms"].to_numpy(), fixations[["onset_ms", "duration_ms"]]
    for trial, rows in rows_by_trial(fixations).items():
        if trial in sampled:
            outside = is_unsampled(spans.iloc[rows], times[sampled[trial]])
            flags[rows] = outside & (outside.mean() >= DOUBTFUL_SHARE) | (outside.mean() >= WRONG_SHARE)
    return flags


# With these shares of its samples lost, a trial's signal is doubtful, or useless.
DOUBTFUL_LOSS, USELESS_LOSS = 0.2, 0.5


def lost_share(times: Floats, recorded: int) -> float:
    """Compare the number of `recorded` values with the samples that these two or more rising times span."""
    # Some trackers write no row for a sample that they lost.
    expected = max(len(times), round(np.ptp(times) / usual_interval(times)) + 1)
    return 1 - recorded / expected


def pupil_loss(times: Floats, sizes: pd.Series, settings: PupilSettings) -> float:
    """Find the share of a trial's pupil that is lost. Only a cleaned signal may have true sizes of 0."""
    recorded = sizes.count() if settings.cleaned else (sizes > 0).sum()
    return lost_share(times, recorded)


def without_useless_pupil(samples: pd.DataFrame | None, settings: PupilSettings) -> pd.DataFrame | None:
    """Empty the pupil of each trial that has lost too much of it, so that no measure is made from it."""
    if samples is None or "pupil" not in samples:
        return samples
    times = samples["time_ms"].to_numpy(dtype=float)
    is_useless = np.zeros(len(samples), dtype=bool)
    for rows in rows_by_trial(samples).values():
        own_times = np.sort(times[rows])
        if len(own_times) > 1:
            is_useless[rows] = pupil_loss(own_times, samples["pupil"].iloc[rows], settings) >= USELESS_LOSS
    if not is_useless.any():
        return samples
    pupils = samples.filter(["pupil", "pupil_left", "pupil_right"])
    return samples.assign(**{name: sizes.mask(is_useless) for name, sizes in pupils.items()})
