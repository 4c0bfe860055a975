"""Finding fixations in one trial's gaze samples, at any sampling rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from gazeload_base.arrays import Bools, Floats, mean_of_known
from gazeload_base.errors import InputError
from gazeload_features.core.signal_quality import usual_interval

Method = Literal["auto", "vendor", "ivt", "idt"]
USUAL_VELOCITY = 30.0
# Eyes rest most of the time, so the median speed is that of the noise, whose tail is long.
_NOISE_HEADROOM = 6
_FASTEST_SACCADE = 1000


@dataclass(frozen=True, kw_only=True)
class Detection:
    """How fixations are found among gaze samples. Angles are degrees of visual angle, and the defaults are
    Tobii's.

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
            may_be_zero = name in ("max_gap_ms", "merge_ms", "merge_angle", "min_duration_ms")
            if (
                name != "method"
                and value is not None
                and not (0 < value <= 10_000 or (may_be_zero and value == 0))
            ):
                raise InputError(f"The detection's {name} is {value}. Give a positive number up to 10,000.")

    @property
    def shortest_ms(self) -> float:
        usual = 100 if self.method == "idt" else 60
        return usual if self.min_duration_ms is None else self.min_duration_ms


@dataclass(frozen=True)
class Stretch:
    """Unbroken gaze on an even grid, which takes the jitter out of the times. `points` are degrees."""

    times: Floats
    points: Floats
    interval: float

    def calmed(self, samples: int) -> "Stretch":
        if samples <= 1:
            return self
        points = [median_filter(axis, int(samples) | 1, mode="nearest") for axis in self.points]
        return Stretch(self.times, np.array(points), self.interval)

    def speeds(self, window_ms: float) -> Floats:
        steps, index = max(1, round(window_ms / self.interval)), np.arange(len(self.times))
        before, after = (index - (steps + 1) // 2).clip(0), (index + steps // 2).clip(max=index[-1])
        distances = np.hypot(*(self.points[:, after] - self.points[:, before]))
        return 1000 * distances / (np.maximum(after - before, 1) * self.interval)


# No tracker is slower, so nothing is known of the gaze between samples that lie further apart.
LONGEST_INTERVAL_MS = 400


def stretches(times: Floats, eyes: Sequence[Floats], detection: Detection) -> list[Stretch]:
    """Cut a trial's samples into stretches of unbroken gaze.

    `times` rise, and each eye has a row of x and one of y. A lost sample is NaN, or absent.
    """
    if len(times) < 2:
        return []
    interval = usual_interval(times)
    expected = min(interval, LONGEST_INTERVAL_MS)
    longest_step = expected + max(detection.max_gap_ms, expected / 2)
    # Each eye is filled in first, or the mean of the two would jump whenever one drops out.
    points = mean_of_known([_filled(times, eye, longest_step) for eye in eyes])
    valid = ~np.isnan(points).any(axis=0)
    times, points = times[valid], points[:, valid]
    found = []
    for first, stop in pairwise([0, *np.flatnonzero(np.diff(times) > longest_step) + 1, len(times)]):
        if stop - first > 1:
            span = times[stop - 1] - times[first]
            grid = np.linspace(times[first], times[stop - 1], max(1, round(span / interval)) + 1)
            even = [np.interp(grid, times[first:stop], axis[first:stop]) for axis in points]
            found.append(Stretch(grid, np.array(even), interval))
    return found


def _filled(times: Floats, points: Floats, longest_step: float) -> Floats:
    valid = ~np.isnan(points).any(axis=0)
    if not valid.any():
        return np.full_like(points, np.nan)
    before = np.maximum.accumulate(np.where(valid, times, -np.inf))
    after = np.minimum.accumulate(np.where(valid, times, np.inf)[::-1])[::-1]
    filled = [np.interp(times, times[valid], axis[valid]) for axis in points]
    return np.where(after - before <= longest_step, filled, np.nan)


def adapted(detection: Detection, parts: list[Stretch]) -> Detection:
    """The settings with the noise reduction and the threshold that one recording needs, unless the user set
    them.
    """

    def noise(median_samples: int) -> float:
        speeds = [part.calmed(median_samples).speeds(detection.window_ms) for part in parts]
        return float(np.median(np.concatenate(speeds))) if speeds else 0

    width, velocity = detection.median_samples, detection.velocity
    is_noisy = noise(1) >= (velocity or USUAL_VELOCITY)
    if width is None:
        width = 3 if is_noisy or detection.method == "idt" else 1
    if velocity is None:
        needed = round(_NOISE_HEADROOM * noise(width)) if is_noisy else 0
        velocity = min(max(USUAL_VELOCITY, needed), _FASTEST_SACCADE)
    return replace(detection, median_samples=width, velocity=velocity)


def find_fixations(parts: list[Stretch], detection: Detection) -> Floats:
    """The onset and duration of each fixation. Its borders lie halfway between two samples."""
    found: list[_Rest] = []
    for part in (part.calmed(detection.median_samples or 1) for part in parts):
        borders = np.concatenate(
            [part.times[:1], part.times[1:] - part.interval / 2, part.times[-1:] + part.interval]
        )
        for first, stop in (_compact_runs if detection.method == "idt" else _slow_runs)(part, detection):
            x, y = part.points[:, first:stop].mean(axis=1)
            found.append(_Rest(borders[first], borders[stop], complex(x, y)))
            while _merge_last(found, detection):
                pass
    spans = np.array([(rest.start, rest.end - rest.start) for rest in found]).reshape(-1, 2)
    return spans[spans[:, 1].round(6) >= detection.shortest_ms]


class _Rest(NamedTuple):
    start: float
    end: float
    centre: complex


def _merge_last(found: list[_Rest], detection: Detection) -> bool:
    """Noise can put a stray run between two parts of one fixation, so all the recent runs are candidates."""
    last = found[-1]
    for index in reversed(range(len(found) - 1)):
        earlier = found[index]
        if last.start - earlier.end > detection.merge_ms:
            break
        if abs(last.centre - earlier.centre) <= detection.merge_angle:
            share = (last.end - last.start) / (last.end - last.start + earlier.end - earlier.start)
            found[index:] = [
                _Rest(earlier.start, last.end, earlier.centre + share * (last.centre - earlier.centre))
            ]
            return True
    return False


def _slow_runs(part: Stretch, detection: Detection) -> Iterator[tuple[int, int]]:
    """I-VT, after Olsen (2012)."""
    is_slow: Bools = part.speeds(detection.window_ms) < (detection.velocity or USUAL_VELOCITY)
    edges = np.flatnonzero(np.diff(is_slow, prepend=False, append=False))
    return zip(edges[::2], edges[1::2], strict=True)


def _compact_runs(part: Stretch, detection: Detection) -> Iterator[tuple[int, int]]:
    """I-DT, after Salvucci and Goldberg (2000)."""
    count, width = len(part.times), max(2, int(np.ceil(detection.shortest_ms / part.interval - 1e-6)))
    ahead = {"size": width, "origin": -(width // 2)}
    spreads = (maximum_filter1d(part.points, **ahead) - minimum_filter1d(part.points, **ahead)).sum(axis=0)
    candidates = np.flatnonzero(spreads[: max(0, count - width + 1)] <= detection.dispersion)
    stop = 0
    while (position := candidates.searchsorted(stop)) < len(candidates):
        first, reach = int(candidates[position]), width
        while True:
            reach *= 4
            window = part.points[:, first : first + reach]
            grown = (np.maximum.accumulate(window, axis=1) - np.minimum.accumulate(window, axis=1)).sum(
                axis=0
            )
            stop = first + int(grown.searchsorted(detection.dispersion, "right"))
            if stop < first + reach:
                break
        # A saccade's tail may have used up the dispersion, so that mere noise ended the run. A rest that is
        # too short to open a window of its own would be lost.
        rest = part.points[:, stop : stop + width] - np.median(part.points[:, first:stop], axis=1)[:, None]
        near = int(np.cumprod(np.abs(rest).sum(axis=0) <= detection.dispersion / 4).sum())
        stop += near if near < width else 0
        yield first, stop
