"""A recording's fixations: the vendor's or ours, completed from its samples."""

import math
from itertools import chain

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reading_options import SIGNALS
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.samples import gaze_of_each_eye, screen_geometry
from gazeload.study.schema import LONGEST_TYPICAL_FIXATION_MS, SHORTEST_TYPICAL_FIXATION_MS
from gazeload_base.arrays import Ints, ratio
from gazeload_base.errors import InputError, argument
from gazeload_features.signals.detection import (
    Detection,
    adapt_to_noise,
    find_fixations,
    split_into_stretches,
)

# A 24-inch screen at arm's length.
_USUAL_PIXELS = 1920
_USUAL_WIDTH_MM = 531
_USUAL_DISTANCE_MM = 650

_OTHER_COMMON_PIXELS = (1280, 2560)
_WIDEST_PIXELS = 3840


def fixations_of(
    recording: ReadRecording, samples: pd.DataFrame | None, detection: Detection
) -> pd.DataFrame:
    """Take the vendor's fixations or detect ours, sorted by trial and onset.

    `samples` are as `tidy_samples` gives them.
    """
    file = recording.file
    vendor_fixations = recording.export.fixations
    if vendor_fixations is not None and detection.method in ("auto", "vendor"):
        fixations = _usable_fixations(vendor_fixations, file)
    elif detection.method == "vendor":
        raise InputError(
            f"{file.name} has no fixations of the vendor's. Use {argument('Detection.method', 'ivt')}."
        )
    elif vendor_fixations is not None and (samples is None or "x" not in samples):
        raise InputError(
            f"{file.name} has no gaze samples to detect fixations in. Leave out "
            f"{argument('Detection.method')}."
        )
    elif samples is None or not {"x", "y"} <= set(samples):
        file.note("read", "It has no gaze position, and so no fixation.")
        return pd.DataFrame({"trial": pd.Series(dtype="int64"), "onset_ms": [], "duration_ms": []})
    else:
        if vendor_fixations is not None:
            file.note("dropped", f"The vendor's fixations, as {argument('Detection.method')} asks for ours.")
        fixations = _detect(recording, samples, detection)

    fixations = fixations.sort_values(["trial", "onset_ms"], ignore_index=True)
    if "pupil" in fixations:
        fixations["pupil"] = fixations["pupil"].where(fixations["pupil"] > 0)
    if samples is None or fixations.empty:
        return fixations
    fixation_of_sample = _fixation_of_samples(fixations, samples)
    _fill_signals(fixations, samples, fixation_of_sample)
    if "line" in samples and "line" not in fixations:
        return fixations.join(_majority_places(samples, fixation_of_sample))
    return fixations


def _usable_fixations(fixations: pd.DataFrame, file: ExportFile) -> pd.DataFrame:
    """Drop the vendor's untimed and repeated fixations, and refuse times that can't be right."""
    is_timed = (fixations["duration_ms"] > 0) & fixations["onset_ms"].notna()
    file.count("dropped", "Fixations without an onset or a duration", (~is_timed).sum())
    fixations = fixations[is_timed].round({"onset_ms": 4})
    usual_ms = fixations["duration_ms"].median()
    if usual_ms < SHORTEST_TYPICAL_FIXATION_MS or usual_ms > LONGEST_TYPICAL_FIXATION_MS:
        likely_unit = "s" if usual_ms < SHORTEST_TYPICAL_FIXATION_MS else "us"
        raise InputError(
            f"{file.name}: fixations typically last {usual_ms:g} ms, so the unit of its times is wrong. "
            f"Give it, as in {argument('Reading.time_unit', likely_unit)}."
        )
    is_repeat = fixations.duplicated()
    file.count("dropped", "Fixations that repeat another in every value", is_repeat.sum())
    fixations = fixations[~is_repeat]
    clashing_onsets = fixations.loc[fixations.duplicated(["trial", "onset_ms"]), "onset_ms"]
    if len(clashing_onsets):
        raise InputError(
            f"{file.name}: two fixations of one trial begin at {clashing_onsets.iloc[0]:g} ms. "
            "Keep one eye's, or name the columns that tell trials apart with "
            f"{argument('Reading.columns', {'participant': 'NAME', 'task': 'NAME'})}."
        )
    return fixations


def _detect(recording: ReadRecording, samples: pd.DataFrame, detection: Detection) -> pd.DataFrame:
    """Detect the fixations. If the screen's width is assumed, also count those that other widths give."""
    pixels_per_degree, is_width_assumed = _pixels_per_degree(recording, detection)
    fixations, settings = _run_filter(samples, pixels_per_degree, detection)
    recording.detection = settings
    if settings.method == "idt":
        method = f"I-DT at {settings.dispersion:g} degrees"
    else:
        method = f"I-VT at {settings.velocity:g} degrees a second"
    if (settings.median_samples or 1) > 1:
        method += f", after a median of {settings.median_samples} samples"
    recording.file.note("assumed", f"Fixations are found by {method}.")
    if is_width_assumed:
        recording.counts_by_width = {_USUAL_PIXELS: len(fixations)}
        for width in _other_widths(samples):
            other_fixations, _ = _run_filter(samples, pixels_per_degree * width / _USUAL_PIXELS, detection)
            recording.counts_by_width[width] = len(other_fixations)
    return fixations


def _run_filter(
    samples: pd.DataFrame, pixels_per_degree: float, detection: Detection
) -> tuple[pd.DataFrame, Detection]:
    """Find the fixations of all trials. Also return the settings that the recording's noise led to."""
    stretches_by_trial = {}
    for trial, rows in samples.groupby("trial"):
        degrees = [gaze / pixels_per_degree for gaze in gaze_of_each_eye(rows)]
        stretches_by_trial[trial] = split_into_stretches(rows["time_ms"].to_numpy(), degrees, detection)
    settings = adapt_to_noise(detection, list(chain.from_iterable(stretches_by_trial.values())))
    tables = []
    for trial, trial_stretches in stretches_by_trial.items():
        times = find_fixations(trial_stretches, settings)
        tables.append(pd.DataFrame(times, columns=["onset_ms", "duration_ms"]).assign(trial=trial))
    return pd.concat(tables).round(4), settings


def _other_widths(samples: pd.DataFrame) -> list[int]:
    """List the other common screens that are wide enough for the gaze."""
    reach = samples["x"].quantile(0.99)
    return [width for width in _OTHER_COMMON_PIXELS if not reach > width] or [_WIDEST_PIXELS]


def _pixels_per_degree(recording: ReadRecording, detection: Detection) -> tuple[float, bool]:
    """Work out the scale of angles, and tell whether it rests on an assumed width in pixels."""
    export = recording.export
    if export.pixels_per_degree and not (detection.screen_mm or detection.distance_mm):
        return export.pixels_per_degree, False
    screen = recording.screen
    width = screen[0] if screen else _USUAL_PIXELS
    pixels_per_mm, distance_mm = screen_geometry(export, detection, width)
    # Fractions of the screen give the same angles for any number of pixels, as does the export's own density.
    has_own_density = pixels_per_mm and not detection.screen_mm
    is_width_assumed = not (screen or recording.has_fractions or has_own_density)

    option_by_guess = {}
    if is_width_assumed:
        option_by_guess[f"{width} pixels across"] = "Reading.screen"
    if not pixels_per_mm:
        pixels_per_mm = width / _USUAL_WIDTH_MM
        option_by_guess[f"{_USUAL_WIDTH_MM} mm wide"] = "Detection.screen_mm"
    if not distance_mm:
        distance_mm = _USUAL_DISTANCE_MM
        option_by_guess[f"{_USUAL_DISTANCE_MM} mm away"] = "Detection.distance_mm"
    recording.guesses = list(option_by_guess)
    if option_by_guess:
        guesses = ", ".join(f"{guess} ({argument(option)})" for guess, option in option_by_guess.items())
        recording.file.note("assumed", f"For angles, the screen is {guesses}.")
    if export.distance_mm and not detection.distance_mm:
        recording.file.note("read", f"The eyes were {export.distance_mm:.0f} mm from the screen.")
    return pixels_per_mm * distance_mm * math.tan(math.radians(1)), is_width_assumed


def _fixation_of_samples(fixations: pd.DataFrame, samples: pd.DataFrame) -> Ints:
    """Find for each sample the position of the fixation that it lies in, or -1. Both tables are sorted."""
    onsets = fixations["onset_ms"].to_numpy()
    ends = onsets + fixations["duration_ms"].to_numpy()
    all_times = samples["time_ms"].to_numpy()
    fixation_of_sample = np.full(len(samples), -1)
    for trial, positions in fixations.groupby("trial").indices.items():
        first, stop = samples["trial"].searchsorted([trial, trial + 1])
        times = all_times[first:stop]
        latest = onsets[positions].searchsorted(times, "right") - 1
        is_inside = (latest >= 0) & (times < ends[positions][latest])
        fixation_of_sample[first:stop] = np.where(is_inside, positions[latest], -1)
    return fixation_of_sample


def _fill_signals(fixations: pd.DataFrame, samples: pd.DataFrame, fixation_of_sample: Ints) -> None:
    """Fill in each x, y and pupil that a fixation lacks with the mean of its samples."""
    for signal in samples.columns.intersection(SIGNALS):
        values = samples[signal].to_numpy()
        is_counted = (fixation_of_sample >= 0) & ~np.isnan(values)
        positions = fixation_of_sample[is_counted]
        sums = np.bincount(positions, weights=values[is_counted], minlength=len(fixations))
        counts = np.bincount(positions, minlength=len(fixations))
        means = pd.Series(ratio(sums, counts))
        fixations[signal] = fixations[signal].fillna(means) if signal in fixations else means


def _majority_places(samples: pd.DataFrame, fixation_of_sample: Ints) -> pd.DataFrame:
    """Find for each fixation the line that most of its samples have, and their median column on it."""
    line_keys = [name for name in ("file", "line") if name in samples]
    places = samples.filter([*line_keys, "column", "word"]).assign(fixation=fixation_of_sample)
    places = places[(fixation_of_sample >= 0) & (samples["line"] >= 1)]
    votes = places.groupby(["fixation", *line_keys], dropna=False, sort=False)["line"].transform("size")
    ranked = places.assign(votes=votes).sort_values("votes", ascending=False, kind="stable")
    winners = ranked.drop_duplicates("fixation")[["fixation", *line_keys]]
    on_the_line = places.merge(winners).sort_values("column" if "column" in places else "line")
    by_fixation = on_the_line.groupby("fixation")
    middle = (by_fixation["line"].transform("size") - 1) // 2
    return on_the_line[by_fixation.cumcount() == middle].set_index("fixation")
