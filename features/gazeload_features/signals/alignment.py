"""Finding one recording of a gaze within another, whose clock differs."""

import numpy as np
from scipy.signal import correlate

from gazeload_base.arrays import Floats, ratio

# Rising times of the shape (samples,), and points of the shape (2, samples).
Track = tuple[Floats, Floats]

_STEP_MS = 20
_LONGEST_TRACK_MS = 24 * 3_600_000
_FEWEST_POINTS = 25
_LEAST_OVERLAP = 0.5
_FURTHEST_SAMPLE_MS = 60
# Two records of one gaze differ by far less than the gaze itself moves.
_LARGEST_RESIDUAL = 0.2


def clock_offset(whole: Track, part: Track) -> float | None:
    """Find what to add to the times of `part` to get those of `whole`, or None if it is not in there.

    Cross-correlation finds the offset to within a step, and a search around that finds the millisecond.
    """
    whole = _without_losses(whole)
    part = _without_losses(part)
    for times, _ in (whole, part):
        if len(times) < _FEWEST_POINTS or np.ptp(times) > _LONGEST_TRACK_MS:
            return None
    rough_offset = _rough_offset(whole, part)
    if rough_offset is None:
        return None

    candidates = rough_offset + np.arange(-_STEP_MS, _STEP_MS + 1.0)
    best_offset = min(candidates, key=lambda offset: _distances(whole, part, offset).mean())

    residual = np.quantile(_distances(whole, part, best_offset), 0.75)
    _, points = part
    centre = np.median(points, axis=1, keepdims=True)
    movement = np.hypot(*(points - centre)).mean()
    if residual < _LARGEST_RESIDUAL * movement:
        return float(best_offset)
    return None


def _without_losses(track: Track) -> Track:
    times, points = track
    is_known = ~np.isnan(points).any(axis=0)
    return times[is_known], points[:, is_known]


def _rough_offset(whole: Track, part: Track) -> float | None:
    """Find the best offset among whole steps, or None if the tracks never overlap enough."""
    whole_points = _resampled(whole)
    part_points = _resampled(part)
    costs = _mean_squared_distances(whole_points, part_points)
    if np.isnan(costs).all():
        return None
    # At the first shift, the last point of the part meets the first of the whole.
    shift = np.nanargmin(costs) - part_points.shape[1] + 1
    whole_times, _ = whole
    part_times, _ = part
    return whole_times[0] - part_times[0] + shift * _STEP_MS


def _distances(whole: Track, part: Track, offset: float) -> Floats:
    """Measure how far the shifted part's points lie from the whole's. Without any overlap, give [inf]."""
    times, points = part
    distances = np.hypot(*(_points_at(whole, times + offset) - points))
    if np.isnan(distances).all():
        return np.array([np.inf])
    return distances[~np.isnan(distances)]


def _resampled(track: Track) -> Floats:
    times, _ = track
    return _points_at(track, np.arange(times[0], times[-1] + _STEP_MS, _STEP_MS))


def _points_at(track: Track, times: Floats) -> Floats:
    """Interpolate a track's points at these times. They are NaN where no sample is near."""
    sample_times, points = track
    following = sample_times.searchsorted(times).clip(1, len(sample_times) - 1)
    to_next = np.abs(sample_times[following] - times)
    to_previous = np.abs(times - sample_times[following - 1])
    is_near = np.minimum(to_next, to_previous) <= _FURTHEST_SAMPLE_MS
    interpolated = [np.interp(times, sample_times, axis) for axis in points]
    return np.where(is_near, interpolated, np.nan)


def _mean_squared_distances(whole: Floats, part: Floats) -> Floats:
    """Compare two arrays of points at every shift of the part, over the times at which both have a point.

    The result is NaN for the shifts at which too few points meet.
    """
    whole_known = 1.0 - np.isnan(whole[0])
    part_known = 1.0 - np.isnan(part[0])
    whole = np.nan_to_num(whole)
    part = np.nan_to_num(part)

    # (a - b)² is a² + b² - 2ab, and the sum of each term is a cross-correlation.
    whole_squares = correlate((whole**2).sum(axis=0), part_known)
    part_squares = correlate(whole_known, (part**2).sum(axis=0))
    products = correlate(whole[0], part[0]) + correlate(whole[1], part[1])
    sums = whole_squares + part_squares - 2 * products

    overlap = correlate(whole_known, part_known).round()
    shorter_length = min(whole_known.sum(), part_known.sum())
    least_overlap = max(_LEAST_OVERLAP * shorter_length, _FEWEST_POINTS)
    return np.where(overlap >= least_overlap, ratio(sums, overlap), np.nan)
