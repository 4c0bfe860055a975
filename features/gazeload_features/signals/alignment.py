"""Finding one recording of a gaze within another, whose clock differs."""

import numpy as np
from scipy.signal import correlate

from gazeload_base.arrays import Floats, ratio

Track = tuple[Floats, Floats]
_STEP_MS, _LONGEST_MS = 20, 24 * 3_600_000
_FEWEST_POINTS, _LEAST_OVERLAP = 25, 0.5
_FURTHEST_SAMPLE_MS = 60
# Two records of one gaze differ by far less than the gaze itself moves.
_LARGEST_RESIDUE = 0.2


def clock_offset(whole: Track, part: Track) -> float | None:
    """What to add to the times of `part` to get those of `whole`, or None if it is not in there.

    A track has rising times, and a row of x and one of y.
    """
    whole, part = (
        (times[~np.isnan(points).any(axis=0)], points[:, ~np.isnan(points).any(axis=0)])
        for times, points in (whole, part)
    )
    if any(len(times) < _FEWEST_POINTS or np.ptp(times) > _LONGEST_MS for times, _ in (whole, part)):
        return None
    ours, theirs = (
        _at(track, np.arange(track[0][0], track[0][-1] + _STEP_MS, _STEP_MS)) for track in (whole, part)
    )
    costs = _mean_squared_distances(ours, theirs)
    if np.isnan(costs).all():
        return None
    rough = whole[0][0] - part[0][0] + (np.nanargmin(costs) - theirs.shape[1] + 1) * _STEP_MS

    def distances(offset: float) -> Floats:
        found = np.hypot(*(_at(whole, part[0] + offset) - part[1]))
        return found[~np.isnan(found)] if not np.isnan(found).all() else np.array([np.inf])

    best = min(rough + np.arange(-_STEP_MS, _STEP_MS + 1.0), key=lambda offset: distances(offset).mean())
    spread = np.hypot(*(part[1] - np.median(part[1], axis=1, keepdims=True))).mean()
    return float(best) if np.quantile(distances(best), 0.75) < _LARGEST_RESIDUE * spread else None


def _at(track: Track, times: Floats) -> Floats:
    known, points = track
    after = known.searchsorted(times).clip(1, len(known) - 1)
    nearest = np.minimum(np.abs(known[after] - times), np.abs(times - known[after - 1]))
    return np.where(
        nearest <= _FURTHEST_SAMPLE_MS, [np.interp(times, known, axis) for axis in points], np.nan
    )


def _mean_squared_distances(ours: Floats, theirs: Floats) -> Floats:
    """For every shift of `theirs` along `ours`, over the times at which both have a point."""
    ours_known, theirs_known = (1.0 - np.isnan(one[0]) for one in (ours, theirs))
    ours, theirs = np.nan_to_num(ours), np.nan_to_num(theirs)
    total = correlate((ours**2).sum(axis=0), theirs_known) + correlate(ours_known, (theirs**2).sum(axis=0))
    total -= 2 * sum(correlate(one, other) for one, other in zip(ours, theirs, strict=True))
    overlap = correlate(ours_known, theirs_known).round()
    least = max(_LEAST_OVERLAP * min(ours_known.sum(), theirs_known.sum()), _FEWEST_POINTS)
    return np.where(overlap >= least, ratio(total, overlap), np.nan)
