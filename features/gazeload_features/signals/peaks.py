"""Peaks and their prominences, equal to those of `scipy.signal.find_peaks`.

SciPy's is not used for two measured reasons. A study whose pupil is cleaned already needs nothing else of
`scipy.signal`, whose import adds 0.4 s to the 0.9 s of `gazeload features` on ICPC's sample. And SciPy's
search for prominences is slow on a drifting signal: 0.54 s against 0.10 s for ten noisy minutes at 1,000 Hz.
"""

import numpy as np

from gazeload_base.arrays import Floats, Ints, starts_run


def find_peaks(signal: Floats) -> tuple[Ints, Floats]:
    """Find the positions of a signal's local maxima, and their prominences.

    A flat peak lies at its middle. A gap (NaN) ends a peak's slope, as the end of the signal does.
    """
    # A gap becomes an infinitely high peak, which no search passes, and which is dropped at the end.
    signal = np.where(np.isnan(signal), np.inf, signal)
    plateau_starts = np.flatnonzero(starts_run(signal))
    plateaus = signal[plateau_starts]
    inner = plateaus[1:-1]
    peaks = np.flatnonzero((inner > plateaus[:-2]) & (inner > plateaus[2:])) + 1

    heights = plateaus[peaks]
    # There is a valley before each peak, and one after the last.
    valleys = np.minimum.reduceat(plateaus, np.append(0, peaks))
    left_bases = _left_bases(heights, valleys[:-1])
    right_bases = _left_bases(heights[::-1], valleys[:0:-1])[::-1]
    bases = np.maximum(left_bases, right_bases)

    is_real = np.isfinite(heights)
    middles = (plateau_starts[peaks] + plateau_starts[peaks + 1] - 1) // 2
    return middles[is_real], heights[is_real] - bases[is_real]


def _left_bases(heights: Floats, valleys_before: Floats) -> list[float]:
    """Find, for each peak, the lowest valley since the last higher peak."""
    bases = []
    # The height and the base of each peak that no later one has reached so far.
    stack: list[tuple[float, float]] = []
    for height, base in zip(heights.tolist(), valleys_before.tolist(), strict=True):
        while stack and stack[-1][0] <= height:
            _, earlier_base = stack.pop()
            base = min(base, earlier_base)
        stack.append((height, base))
        bases.append(base)
    return bases
