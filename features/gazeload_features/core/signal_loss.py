"""How much of a signal a trial has lost, and leaving out a pupil of which too little is left."""

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_features.core.clocks import usual_interval
from gazeload_features.core.settings import PupilSettings
from gazeload_features.core.trial_runs import rows_by_trial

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
