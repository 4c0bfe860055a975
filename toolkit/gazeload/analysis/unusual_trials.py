"""How far each trial lies from the others, so that a fault without a finding still comes to light."""

import numpy as np
import pandas as pd

# These are compared as logarithms, and count whether they are high or low.
_AMOUNTS = ("seconds", "fixations")
# Of these, only more than usual counts.
_SHARES = ("off_code", "gaze_loss", "pupil_loss", "implausible")
_FEWEST_TRIALS_OF_A_TASK = 5
# The median absolute deviation of a normal distribution, in standard deviations.
_NORMAL_MAD = 0.6745
# Where most trials are alike, a smaller spread would make any trifle unusual.
_LEAST_SPREAD_OF_LOGARITHMS = 0.2
_LEAST_SPREAD_OF_SHARES = 0.05


def with_unusualness(trials: pd.DataFrame) -> pd.DataFrame:
    """Add each trial's largest modified z-score (Iglewicz and Hoaglin), and the measure that has it.

    They are `unusual` and `unusual_in`. A trial is set against the median of its task, if that has enough
    trials, and else against that of the study.
    """
    values = trials[[*_AMOUNTS, *_SHARES]].astype(float)
    values[list(_AMOUNTS)] = np.log(values[list(_AMOUNTS)].clip(lower=0.1))
    by_task = values.groupby(trials["task"])
    medians = by_task.transform("median").where(by_task.transform("count") >= _FEWEST_TRIALS_OF_A_TASK)
    deviations = values - medians.fillna(values.median())

    least_spreads = [_LEAST_SPREAD_OF_LOGARITHMS] * len(_AMOUNTS) + [_LEAST_SPREAD_OF_SHARES] * len(_SHARES)
    spreads = np.fmax(deviations.abs().median() / _NORMAL_MAD, least_spreads)
    scores = deviations / spreads
    scores[list(_AMOUNTS)] = scores[list(_AMOUNTS)].abs()
    scores = scores.fillna(0).clip(lower=0)
    largest = scores.max(axis=1)
    measures = pd.Series(scores.columns[scores.to_numpy().argmax(axis=1)], trials.index)
    return trials.assign(unusual=largest, unusual_in=measures.where(largest > 0))
