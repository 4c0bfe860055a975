"""A recording's fixations: the vendor's or ours, completed from its samples."""

import math

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reading_options import SIGNALS
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.samples import each_eye
from gazeload.study.schema import LONGEST_TYPICAL_FIXATION_MS, SHORTEST_TYPICAL_FIXATION_MS
from gazeload_base.arrays import Ints, ratio
from gazeload_base.errors import InputError, argument
from gazeload_features.signals.detection import Detection, adapted, find_fixations, stretches

# A 24-inch screen at arm's length.
_USUAL_PIXELS, _USUAL_WIDTH_MM, _USUAL_DISTANCE_MM = 1920, 531, 650
_NARROW_PIXELS, _WIDE_PIXELS, _WIDEST_PIXELS = 1280, 2560, 3840


def fixations_of(
    recording: ReadRecording, samples: pd.DataFrame | None, detection: Detection
) -> pd.DataFrame:
    """A recording's fixations, sorted by trial and onset. `samples` are as `tidy_samples` gives them."""
    file, given = recording.file, recording.export.fixations
    if given is not None and detection.method in ("auto", "vendor"):
        fixations = _checked(given, file)
    elif detection.method == "vendor":
        raise InputError(
            f"{file.name} has no fixations of the vendor's. Use {argument('Detection.method', 'ivt')}."
        )
    elif given is not None and (samples is None or "x" not in samples):
        raise InputError(
            f"{file.name} has no gaze samples to detect fixations in. Leave out "
            f"{argument('Detection.method')}."
        )
    elif samples is None or not {"x", "y"} <= set(samples):
        file.note("read", "It has no gaze position, and so no fixation.")
        return pd.DataFrame({"trial": pd.Series(dtype="int64"), "onset_ms": [], "duration_ms": []})
    else:
        if given is not None:
            file.note("dropped", f"The vendor's fixations, as {argument('Detection.method')} asks for ours.")
        fixations = _detected(recording, samples, detection)
    fixations = fixations.sort_values(["trial", "onset_ms"], ignore_index=True)
    if "pupil" in fixations:
        fixations["pupil"] = fixations["pupil"].where(fixations["pupil"] > 0)
    return fixations if samples is None or fixations.empty else _completed(fixations, samples)


def _checked(fixations: pd.DataFrame, file: ExportFile) -> pd.DataFrame:
    usable = (fixations["duration_ms"] > 0) & fixations["onset_ms"].notna()
    file.count("dropped", "Fixations without an onset or a duration", (~usable).sum())
    fixations = fixations[usable].round({"onset_ms": 4})
    usual = fixations["duration_ms"].median()
    if usual < SHORTEST_TYPICAL_FIXATION_MS or usual > LONGEST_TYPICAL_FIXATION_MS:
        unit = "s" if usual < SHORTEST_TYPICAL_FIXATION_MS else "us"
        raise InputError(
            f"{file.name}: fixations typically last {usual:g} ms, so the unit of its times is wrong. "
            f"Give it, as in {argument('Reading.time_unit', unit)}."
        )
    repeated = fixations.duplicated()
    file.count("dropped", "Fixations that repeat another in every value", repeated.sum())
    fixations = fixations[~repeated]
    if (clashing := fixations.duplicated(["trial", "onset_ms"])).any():
        raise InputError(
            f"{file.name}: two fixations of one trial begin at {fixations['onset_ms'][clashing].iloc[0]:g} "
            "ms. Keep one eye's, or name the columns that tell trials apart with "
            f"{argument('Reading.columns', {'participant': 'NAME', 'task': 'NAME'})}."
        )
    return fixations


def _detected(recording: ReadRecording, samples: pd.DataFrame, detection: Detection) -> pd.DataFrame:
    scale, is_width_assumed = _pixels_per_degree(recording, detection)
    fixations, used = _filtered(samples, scale, detection)
    recording.detection = used
    how = (
        f"I-DT at {used.dispersion:g} degrees"
        if used.method == "idt"
        else f"I-VT at {used.velocity:g} degrees a second"
    )
    noise = f", after a median of {used.median_samples} samples" if (used.median_samples or 1) > 1 else ""
    recording.file.note("assumed", f"Fixations are found by {how}{noise}.")
    if is_width_assumed:
        recording.counts_by_width = {_USUAL_PIXELS: len(fixations)}
        for width in _other_widths(samples):
            others, _ = _filtered(samples, scale * width / _USUAL_PIXELS, detection)
            recording.counts_by_width[width] = len(others)
    return fixations


def _filtered(samples: pd.DataFrame, scale: float, detection: Detection) -> tuple[pd.DataFrame, Detection]:
    """Find the fixations at `scale` pixels a degree. Also return the settings that the noise led to."""
    parts = {
        trial: stretches(rows["time_ms"].to_numpy(), [eye / scale for eye in each_eye(rows)], detection)
        for trial, rows in samples.groupby("trial")
    }
    used = adapted(detection, [part for found in parts.values() for part in found])
    found = [
        pd.DataFrame(find_fixations(own, used), columns=["onset_ms", "duration_ms"]).assign(trial=trial)
        for trial, own in parts.items()
    ]
    return pd.concat(found).round(4), used


def _other_widths(samples: pd.DataFrame) -> list[int]:
    """List the other common screens that are wide enough for the gaze."""
    reach = samples["x"].quantile(0.99)
    return [width for width in (_NARROW_PIXELS, _WIDE_PIXELS) if not reach > width] or [_WIDEST_PIXELS]


def _pixels_per_degree(recording: ReadRecording, detection: Detection) -> tuple[float, bool]:
    """Work out the scale of angles, and tell whether it rests on an assumed width in pixels."""
    export = recording.export
    if export.pixels_per_degree and not (detection.screen_mm or detection.distance_mm):
        return export.pixels_per_degree, False
    screen = recording.file.options.screen or export.screen
    pixels = screen[0] if screen else _USUAL_PIXELS
    density = pixels / detection.screen_mm if detection.screen_mm else export.pixels_per_mm
    distance = detection.distance_mm or export.distance_mm
    # Fractions of the screen give the same angles for any number of pixels.
    is_width_known = bool(screen or recording.is_on_usual_screen or (density and not detection.screen_mm))
    guesses = {}
    if not is_width_known:
        guesses[f"{pixels} pixels across"] = "Reading.screen"
    if not density:
        guesses[f"{_USUAL_WIDTH_MM} mm wide"] = "Detection.screen_mm"
    if not distance:
        guesses[f"{_USUAL_DISTANCE_MM} mm away"] = "Detection.distance_mm"
    recording.guesses = list(guesses)
    if guesses:
        stated = ", ".join(f"{guess} ({argument(option)})" for guess, option in guesses.items())
        recording.file.note("assumed", f"For angles, the screen is {stated}.")
    if export.distance_mm and not detection.distance_mm:
        recording.file.note("read", f"The eyes were {export.distance_mm:.0f} mm from the screen.")
    distance_in_pixels = (density or pixels / _USUAL_WIDTH_MM) * (distance or _USUAL_DISTANCE_MM)
    return distance_in_pixels * math.tan(math.radians(1)), not is_width_known


def _completed(fixations: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """What a fixation lacks is its samples' mean, and its place is the one that most of them have."""
    owner = _owners(fixations, samples)
    for signal in samples.columns.intersection(SIGNALS):
        values = samples[signal].to_numpy()
        counted = (owner >= 0) & ~np.isnan(values)
        sums, counts = (np.bincount(owner[counted], one, len(fixations)) for one in (values[counted], None))
        means = pd.Series(ratio(sums, counts))
        fixations[signal] = fixations[signal].fillna(means) if signal in fixations else means
    if "line" not in samples or "line" in fixations:
        return fixations
    keys = [name for name in ("file", "line") if name in samples]
    placed = samples.filter([*keys, "column", "word"]).assign(owner=owner)[
        (owner >= 0) & (samples["line"] >= 1)
    ]
    votes = placed.groupby(["owner", *keys], dropna=False, sort=False)["line"].transform("size")
    winners = (
        placed.assign(votes=votes)
        .sort_values("votes", ascending=False, kind="stable")
        .drop_duplicates("owner")
    )
    on_the_line = placed.merge(winners[["owner", *keys]]).sort_values(
        "column" if "column" in placed else "line"
    )
    by_owner = on_the_line.groupby("owner")
    is_middle = by_owner.cumcount() == (by_owner["line"].transform("size") - 1) // 2
    return fixations.join(on_the_line[is_middle].set_index("owner"))


def _owners(fixations: pd.DataFrame, samples: pd.DataFrame) -> Ints:
    """For each sample, the position of the fixation that it is in, or -1."""
    owner, times = np.full(len(samples), -1), samples["time_ms"].to_numpy()
    onsets = fixations["onset_ms"].to_numpy()
    ends = onsets + fixations["duration_ms"].to_numpy()
    for trial, rows in fixations.groupby("trial").indices.items():
        own = slice(*samples["trial"].searchsorted([trial, trial + 1]))
        latest = onsets[rows].searchsorted(times[own], "right") - 1
        owner[own] = np.where((latest >= 0) & (times[own] < ends[rows][latest]), rows[latest], -1)
    return owner
