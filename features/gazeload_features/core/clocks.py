"""The clock of a trial's samples: their usual interval, and whether the fixations are on it too."""

import numpy as np
import pandas as pd

from gazeload_base.arrays import Flags, Floats
from gazeload_features.core.trial_runs import rows_by_trial

# With these shares of its fixations outside the samples' time, a trial is doubtful, or wrong.
DOUBTFUL_SHARE, WRONG_SHARE = 0.1, 0.5


def usual_interval(times: Floats) -> float:
    """Taken over several samples at a time, as timestamps are rounded, or come in bursts."""
    reach = min(12, max(1, len(times) // 4))
    over_several = float(np.median(times[reach:] - times[:-reach])) / reach
    return min(over_several, 1.25 * float(np.quantile(np.diff(times), 0.75))) or over_several


def is_unsampled(fixations: pd.DataFrame, times: Floats) -> Flags:
    onsets = fixations["onset_ms"].to_numpy()
    return (onsets + fixations["duration_ms"].to_numpy() < times.min()) | (onsets > times.max())


def off_the_clock(fixations: pd.DataFrame, samples: pd.DataFrame) -> Flags:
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
