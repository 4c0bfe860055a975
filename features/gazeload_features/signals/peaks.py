"""Peaks and their prominences, as in `scipy.signal`, whose import takes longer than a study's features."""

import math

import numpy as np

from gazeload_base.arrays import Floats, Ints, starts_run


def peaks_of(signal: Floats) -> tuple[Ints, Floats]:
    """A flat peak lies at its middle. A gap ends a peak's slope, as the end of the signal does."""
    walled = np.where(np.isnan(signal), np.inf, signal)
    starts = np.flatnonzero(starts_run(walled))
    levels = walled[starts]
    tops = np.flatnonzero((levels[1:-1] > levels[:-2]) & (levels[1:-1] > levels[2:])) + 1
    heights, valleys = levels[tops].tolist(), np.minimum.reduceat(levels, np.append(0, tops)).tolist()
    bases = np.maximum(_bases(heights, valleys), _bases(heights[::-1], valleys[::-1])[::-1])
    tops, bases = (values[np.isfinite(levels[tops])] for values in (tops, bases))
    return (starts[tops] + starts[tops + 1] - 1) // 2, levels[tops] - bases


def _bases(heights: list[float], valleys: list[float]) -> list[float]:
    """For each peak, the lowest valley since the last higher one."""
    bases, higher = [], [(math.nan, math.nan)]
    for height, lowest in zip(heights, valleys, strict=False):
        while higher[-1][0] <= height:
            lowest = min(lowest, higher.pop()[1])
        higher.append((height, lowest))
        bases.append(lowest)
    return bases
