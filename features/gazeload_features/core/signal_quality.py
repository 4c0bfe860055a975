"""The clock of a trial's samples, and how much of each signal the trial has lost."""

import numpy as np
import pandas as pd

from gazeload_base.arrays import Bools, Floats
from gazeload_features.core.settings import PupilSettings
from gazeload_features.core.trial_runs import rows_by_trial

# With these shares of its fixations outside the samples' time, a trial's clock is doubtful, or wrong.
DOUBTFUL_SHARE = 0.1
WRONG_SHARE = 0.5
# With these shares of its samples lost, a trial's signal is doubtful, or useless.
DOUBTFUL_LOSS = 0.2
USELESS_LOSS = 0.5


def usual_interval(times: Floats) -> float:
    """Estimate the sampling interval from two or more rising times."""
    # Timestamps are rounded, or come in bursts, so the interval is measured over several samples.
    lag = min(12, max(1, len(times) // 4))
    averaged = float(np.median(times[lag:] - times[:-lag])) / lag
    # Frequent gaps would stretch that, so the single steps set a limit, unless most of them are 0.
    limit = 1.25 * float(np.quantile(np.diff(times), 0.75))
    if limit == 0:
        return averaged
    return min(averaged, limit)


def last_time_when(flags: Bools, times: Floats) -> Floats:
    """Give each sample the latest flagged time at or before its own, or -inf."""
    return np.maximum.accumulate(np.where(flags, times, -np.inf))


def next_time_when(flags: Bools, times: Floats) -> Floats:
    """Give each sample the earliest flagged time at or after its own, or inf."""
    flagged_times = np.where(flags, times, np.inf)
    return np.minimum.accumulate(flagged_times[::-1])[::-1]


def is_unsampled(fixations: pd.DataFrame, times: Floats) -> Bools:
    """Flag the fixations that end before the first of the samples' times, or begin after the last."""
    onsets = fixations["onset_ms"].to_numpy()
    ends = onsets + fixations["duration_ms"].to_numpy()
    return (ends < times.min()) | (onsets > times.max())


def off_the_clock(fixations: pd.DataFrame, samples: pd.DataFrame) -> Bools:
    """Flag the fixations that their trial's samples say nothing about.

    Where most lie outside the samples' time, the others only meet the samples of some other moment, so the
    whole trial is flagged.
    """
    sample_rows = rows_by_trial(samples)
    times = samples["time_ms"].to_numpy()
    spans = fixations[["onset_ms", "duration_ms"]]
    is_off = np.zeros(len(fixations), dtype=bool)
    for trial, rows in rows_by_trial(fixations).items():
        if trial not in sample_rows:
            continue
        is_outside = is_unsampled(spans.iloc[rows], times[sample_rows[trial]])
        share_outside = is_outside.mean()
        if share_outside >= WRONG_SHARE:
            is_off[rows] = True
        elif share_outside >= DOUBTFUL_SHARE:
            is_off[rows] = is_outside
    return is_off


def lost_share(times: Floats, recorded: int) -> float:
    """Compare the number of `recorded` values with the samples that these two or more rising times span."""
    # Some trackers write no row for a sample that they lost.
    spanned = round(np.ptp(times) / usual_interval(times)) + 1
    return 1 - recorded / max(len(times), spanned)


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
        trial_times = np.sort(times[rows])
        if len(trial_times) > 1:
            loss = pupil_loss(trial_times, samples["pupil"].iloc[rows], settings)
            is_useless[rows] = loss >= USELESS_LOSS
    if not is_useless.any():
        return samples
    pupils = samples.filter(["pupil", "pupil_left", "pupil_right"])
    return samples.assign(**{name: sizes.mask(is_useless) for name, sizes in pupils.items()})
