"""Finding fixations in one trial's gaze samples, at any sampling rate.

The steps are `split_into_stretches` of unbroken gaze, `adapt_to_noise`, and `find_fixations` with I-VT or
I-DT.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from gazeload_base.arrays import Floats, mean_of_known
from gazeload_base.errors import InputError
from gazeload_features.core.signal_quality import last_time_when, next_time_when, usual_interval

Method = Literal["auto", "vendor", "ivt", "idt"]

# No tracker is slower, so nothing is known of the gaze between samples that lie further apart.
LONGEST_INTERVAL_MS = 400
# In degrees a second.
_USUAL_VELOCITY = 30.0
_FASTEST_SACCADE = 1000
# Eyes rest most of the time, so the median speed is that of the noise, whose tail is long.
_NOISE_HEADROOM = 6
_MAY_BE_ZERO = ("max_gap_ms", "merge_ms", "merge_angle", "min_duration_ms")


@dataclass(frozen=True, kw_only=True)
class Detection:
    """How fixations are found among gaze samples.

    Angles are degrees of visual angle, and the defaults are Tobii's.

    Args:
        method: "ivt" goes by velocity, "idt" by dispersion, and "vendor" takes the export's own fixations.
            "auto" takes the vendor's where there are any, and otherwise uses I-VT.
        max_gap_ms: Losses of gaze that are shorter than this are filled in.
        median_samples: The width of the moving median that reduces noise. By default, it is 3 where noise
            alone reaches the threshold, and otherwise there is none.
        velocity: The threshold of I-VT in degrees a second. By default it is 30, or more where noise alone
            reaches that.
        window_ms: The time over which velocity is measured.
        dispersion: The threshold of I-DT, for a fixation's width plus its height.
        merge_ms: Two fixations are merged if they are this close in time, and within `merge_angle`.
        merge_angle: How close in place two fixations must be to be merged.
        min_duration_ms: Shorter fixations are discarded. The default is 60 for I-VT, and 100 for I-DT.
        screen_mm: The screen's width, which is needed to turn pixels into degrees.
        distance_mm: The screen's distance from the eyes.
    """

    method: Method = "auto"
    max_gap_ms: float = 75
    median_samples: int | None = None
    velocity: float | None = None
    window_ms: float = 20
    dispersion: float = 1
    merge_ms: float = 75
    merge_angle: float = 0.5
    min_duration_ms: float | None = None
    screen_mm: float | None = None
    distance_mm: float | None = None

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"Unknown method '{self.method}'. Use one of: {', '.join(get_args(Method))}.")
        for name, value in vars(self).items():
            if name == "method" or value is None or (value == 0 and name in _MAY_BE_ZERO):
                continue
            if not 0 < value <= 10_000:
                raise InputError(f"The detection's {name} is {value}. Give a positive number up to 10,000.")

    @property
    def shortest_ms(self) -> float:
        if self.min_duration_ms is not None:
            return self.min_duration_ms
        return 100 if self.method == "idt" else 60


@dataclass(frozen=True)
class Stretch:
    """Unbroken gaze on an even grid, which takes the jitter out of the times.

    `points` are in degrees, and have the shape (2, samples). `interval` is the trial's sampling interval.
    """

    times: Floats
    points: Floats
    interval: float

    def median_filtered(self, samples: int) -> "Stretch":
        """Apply a moving median over this many samples, rounded up to an odd number."""
        if samples <= 1:
            return self
        odd_width = int(samples) | 1
        points = [median_filter(axis, odd_width, mode="nearest") for axis in self.points]
        return Stretch(self.times, np.array(points), self.interval)

    def speeds(self, window_ms: float) -> Floats:
        """Measure the speed at each sample in degrees a second, between the ends of a window around it."""
        steps = max(1, round(window_ms / self.interval))
        positions = np.arange(len(self.times))
        before = (positions - (steps + 1) // 2).clip(0)
        after = (positions + steps // 2).clip(max=positions[-1])
        distances = np.hypot(*(self.points[:, after] - self.points[:, before]))
        spans_ms = np.maximum(after - before, 1) * self.interval
        return 1000 * distances / spans_ms


class _Fixation(NamedTuple):
    """A fixation that may yet be merged or discarded. Its centre is x + yj."""

    start: float
    end: float
    centre: complex


def split_into_stretches(times: Floats, eyes: Sequence[Floats], detection: Detection) -> list[Stretch]:
    """Cut a trial's samples into stretches of unbroken gaze.

    `times` rise, and each eye's points have the shape (2, samples). A lost sample is NaN, or absent.
    """
    if len(times) < 2:
        return []
    interval = usual_interval(times)
    expected_step = min(interval, LONGEST_INTERVAL_MS)
    longest_step = expected_step + max(detection.max_gap_ms, expected_step / 2)

    # Each eye is filled in first, or the mean of the two would jump whenever one drops out.
    points = mean_of_known([_fill_short_gaps(times, eye, longest_step) for eye in eyes])
    is_known = ~np.isnan(points).any(axis=0)
    times, points = times[is_known], points[:, is_known]

    long_gaps = np.flatnonzero(np.diff(times) > longest_step) + 1
    return [
        _on_even_grid(times[first:stop], points[:, first:stop], interval)
        for first, stop in pairwise([0, *long_gaps, len(times)])
        if stop - first > 1
    ]


def adapt_to_noise(detection: Detection, parts: list[Stretch]) -> Detection:
    """Choose the noise reduction and the threshold that a recording needs, unless the user has set them."""

    def noise_speed(median_samples: int) -> float:
        if not parts:
            return 0
        speeds = [part.median_filtered(median_samples).speeds(detection.window_ms) for part in parts]
        return float(np.median(np.concatenate(speeds)))

    is_noisy = noise_speed(1) >= (detection.velocity or _USUAL_VELOCITY)
    median_samples = detection.median_samples
    if median_samples is None:
        median_samples = 3 if is_noisy or detection.method == "idt" else 1

    velocity = detection.velocity
    if velocity is None:
        velocity = _USUAL_VELOCITY
        if is_noisy:
            above_noise = round(_NOISE_HEADROOM * noise_speed(median_samples))
            velocity = min(max(velocity, above_noise), _FASTEST_SACCADE)
    return replace(detection, median_samples=median_samples, velocity=velocity)


def find_fixations(parts: list[Stretch], detection: Detection) -> Floats:
    """Find a trial's fixations, merge the close ones, and discard the short ones.

    Returns:
        Onsets and durations, in the shape (fixations, 2). A fixation's borders lie halfway between samples.
    """
    find_runs = _idt_runs if detection.method == "idt" else _ivt_runs
    fixations: list[_Fixation] = []
    for part in parts:
        smoothed = part.median_filtered(detection.median_samples or 1)
        inner_borders = part.times[1:] - part.interval / 2
        borders = np.concatenate([part.times[:1], inner_borders, part.times[-1:] + part.interval])
        for first, stop in find_runs(smoothed, detection):
            x, y = smoothed.points[:, first:stop].mean(axis=1)
            fixations.append(_Fixation(borders[first], borders[stop], complex(x, y)))
            while _merge_last(fixations, detection):
                pass
    spans = np.array([(start, end - start) for start, end, _ in fixations]).reshape(-1, 2)
    durations = spans[:, 1]
    return spans[durations.round(6) >= detection.shortest_ms]


def _fill_short_gaps(times: Floats, points: Floats, longest_step: float) -> Floats:
    """Interpolate the lost points whose known neighbours are at most `longest_step` apart."""
    x, y = points
    is_known = ~np.isnan(x) & ~np.isnan(y)
    if not is_known.any():
        return np.full_like(points, np.nan)
    previous_known = last_time_when(is_known, times)
    next_known = next_time_when(is_known, times)
    filled = [np.interp(times, times[is_known], axis[is_known]) for axis in points]
    return np.where(next_known - previous_known <= longest_step, filled, np.nan)


def _on_even_grid(times: Floats, points: Floats, interval: float) -> Stretch:
    steps = max(1, round((times[-1] - times[0]) / interval))
    grid = np.linspace(times[0], times[-1], steps + 1)
    resampled = [np.interp(grid, times, axis) for axis in points]
    return Stretch(grid, np.array(resampled), interval)


def _merge_last(fixations: list[_Fixation], detection: Detection) -> bool:
    """Merge the last fixation into an earlier one that is close in time and place, and tell if there was one.

    Noise can put a stray run between two parts of one fixation, so all the recent ones are candidates.
    """
    last = fixations[-1]
    for position in reversed(range(len(fixations) - 1)):
        earlier = fixations[position]
        if last.start - earlier.end > detection.merge_ms:
            break
        if abs(last.centre - earlier.centre) <= detection.merge_angle:
            last_duration = last.end - last.start
            last_weight = last_duration / (last_duration + earlier.end - earlier.start)
            centre = earlier.centre + last_weight * (last.centre - earlier.centre)
            fixations[position:] = [_Fixation(earlier.start, last.end, centre)]
            return True
    return False


def _ivt_runs(part: Stretch, detection: Detection) -> Iterator[tuple[int, int]]:
    """Find the start and stop of each run of slow samples. This is I-VT, after Olsen (2012)."""
    is_slow = part.speeds(detection.window_ms) < (detection.velocity or _USUAL_VELOCITY)
    edges = np.flatnonzero(np.diff(is_slow, prepend=False, append=False))
    return zip(edges[::2], edges[1::2], strict=True)


def _idt_runs(part: Stretch, detection: Detection) -> Iterator[tuple[int, int]]:
    """Find the start and stop of each run of close samples. This is I-DT (Salvucci and Goldberg 2000)."""
    width = max(2, int(np.ceil(detection.shortest_ms / part.interval - 1e-6)))
    # With this origin, a sample's window begins at the sample.
    origin = -(width // 2)
    maxima = maximum_filter1d(part.points, width, origin=origin)
    minima = minimum_filter1d(part.points, width, origin=origin)
    window_count = max(0, len(part.times) - width + 1)
    dispersions = (maxima - minima).sum(axis=0)[:window_count]
    compact_starts = np.flatnonzero(dispersions <= detection.dispersion)

    position = 0
    while position < len(compact_starts):
        first = int(compact_starts[position])
        stop = first + _compact_length(part.points[:, first:], width, detection.dispersion)

        # A saccade's tail may have used up the dispersion, so that mere noise ended the run. A rest that is
        # too short to open a window of its own would be lost, and is taken in.
        centre = np.median(part.points[:, first:stop], axis=1)[:, None]
        distances = np.abs(part.points[:, stop : stop + width] - centre).sum(axis=0)
        rest_length = int(np.cumprod(distances <= detection.dispersion / 4).sum())
        if rest_length < width:
            stop += rest_length
        yield first, stop
        position = int(compact_starts.searchsorted(stop))


def _compact_length(points: Floats, width: int, dispersion: float) -> int:
    """Count the first points that stay within the dispersion. A growing window spares a pass over all."""
    while True:
        width *= 4
        window = points[:, :width]
        extents = np.maximum.accumulate(window, axis=1) - np.minimum.accumulate(window, axis=1)
        length = int(extents.sum(axis=0).searchsorted(dispersion, "right"))
        if length < width:
            return length
