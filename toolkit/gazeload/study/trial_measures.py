"""The figures by which each trial's recording is judged."""

import numpy as np
import pandas as pd

from gazeload.study.folder import Study
from gazeload_base.arrays import ratio
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.settings import PupilSettings
from gazeload_features.core.signal_quality import is_unsampled, lost_share, pupil_loss, usual_interval
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.signals.detection import LONGEST_INTERVAL_MS

# The plausible durations of a fixation, and how far it may lie from its own samples.
SHORTEST_MS = 50
LONGEST_MS = 2000
FURTHEST_PX = 100
# A trial that spends this share of its time in such pauses has no length that could be trusted.
PAUSE_MS = 60_000
MOST_PAUSED = 0.5
_OVERLAP_MS = 20

_FIXATION_MEASURES = ("seconds", "off_code", "implausible", "overlapping", "doubled", "paused")
_SAMPLE_MEASURES = ("samples", "rate_hz", "gaze_loss", "pupil_loss", "unsampled", "unseen", "misplaced")
_FAULTS = ["gaze_loss", "pupil_loss", "off_code", "implausible", "unsampled", "doubled", "paused"]


def trial_measures(study: Study) -> pd.DataFrame:
    """Measure each trial that has fixations or samples. Shares are from 0 to 1, and missing where unknown."""
    fixation_rows = {} if study.fixations is None else rows_by_trial(study.fixations)
    sample_rows = {} if study.samples is None else rows_by_trial(study.samples)
    rows = []
    for trial in sorted(fixation_rows.keys() | sample_rows.keys()):
        participant, task = trial
        row: dict[str, object] = {"participant": participant, "task": task, "fixations": 0}
        fixations = None
        if study.fixations is not None and trial in fixation_rows:
            fixations = study.fixations.iloc[fixation_rows[trial]].sort_values("onset_ms")
            row.update(_measure_fixations(fixations))
        if study.samples is not None and trial in sample_rows:
            samples = study.samples.iloc[sample_rows[trial]]
            row.update(_measure_samples(samples, fixations, study.config.pupil))
        rows.append(row)

    float_columns = _FIXATION_MEASURES + _SAMPLE_MEASURES
    table = pd.DataFrame(rows, columns=[*TRIAL_KEYS, "fixations", *float_columns])
    table = table.astype(dict.fromkeys(float_columns, float))

    # Nobody is off the code on a screen that is not known to have any.
    has_code = (table["off_code"] < 1).groupby(table["task"]).transform("any")
    if study.boxes is not None:
        has_code |= table["task"].isin(study.boxes["task"].unique())
    return table.assign(off_code=table["off_code"].where(has_code))


def trial_seconds(fixations: pd.DataFrame) -> pd.Series:
    """Measure each trial from its first fixation to its last. One that is mostly pauses has no length."""
    measures = trial_measures(Study(name="the fixations", fixations=fixations)).set_index(TRIAL_KEYS)
    return measures["seconds"].where(measures["paused"] < MOST_PAUSED)


def harm_by_trial(trials: pd.DataFrame) -> dict[tuple[str | None, str | None], float]:
    """Find the largest share of each trial that is lost to any one fault. Without fixations, that is all."""
    trials = trials.set_index(TRIAL_KEYS)
    worst_shares = trials[_FAULTS].max(axis=1).fillna(0)
    return worst_shares.mask(trials["fixations"] == 0, 1).to_dict()


def _measure_fixations(fixations: pd.DataFrame) -> dict[str, float]:
    """Measure one trial's fixations, which are in the order of their onsets."""
    onsets = fixations["onset_ms"].to_numpy()
    durations = fixations["duration_ms"].to_numpy()
    ends = onsets + durations
    span = ends.max() - onsets.min()
    gaps = onsets[1:] - np.maximum.accumulate(ends[:-1])
    is_implausible = (durations < SHORTEST_MS) | (durations > LONGEST_MS)
    overlaps_previous = ends[:-1] > onsets[1:] + _OVERLAP_MS
    # The other eye's fixation begins at about the same time. A duration that is too long only laps over.
    begins_with_previous = onsets[1:] < onsets[:-1] + durations[:-1] / 4
    return {
        "fixations": len(fixations),
        "seconds": span / 1000,
        "off_code": fixations["line"].isna().mean() if "line" in fixations else np.nan,
        "implausible": np.mean(is_implausible),
        "overlapping": overlaps_previous.sum() / len(fixations),
        "doubled": (overlaps_previous & begins_with_previous).sum() / len(fixations),
        "paused": gaps[gaps >= PAUSE_MS].sum() / max(span, 1),
    }


def _measure_samples(
    samples: pd.DataFrame, fixations: pd.DataFrame | None, pupil_settings: PupilSettings
) -> dict[str, float]:
    """Measure one trial's sampling rate and lost data, and how well its samples bear out its fixations."""
    times = np.sort(samples["time_ms"].to_numpy())
    if len(times) < 2:
        return {"samples": len(times)}
    interval = usual_interval(times)
    measures = {"samples": len(times), "rate_hz": 1000 / interval}
    if "x" in samples:
        measures["gaze_loss"] = lost_share(times, samples["x"].count())
    if "pupil" in samples:
        measures["pupil_loss"] = pupil_loss(times, samples["pupil"], pupil_settings)
    if fixations is None:
        return measures

    measures["unsampled"] = is_unsampled(fixations, times).mean()
    has_gaze = {"x", "y"} <= set(samples) and samples["x"].notna().any()
    if has_gaze:
        measures.update(_compare_with_gaze(fixations, samples, min(interval, LONGEST_INTERVAL_MS)))
    return measures


def _compare_with_gaze(fixations: pd.DataFrame, samples: pd.DataFrame, interval: float) -> dict[str, float]:
    """Find the shares of fixations whose gaze is mostly lost (`unseen`), or lies elsewhere (`misplaced`)."""
    gaze = np.column_stack([samples["time_ms"], samples["x"], samples["y"]])
    recording_start = gaze[:, 0].min()
    recording_end = gaze[:, 0].max()
    gaze = gaze[~np.isnan(gaze).any(axis=1)]
    gaze = gaze[np.argsort(gaze[:, 0], kind="stable")]
    gaze_times, gaze_points = gaze[:, 0], gaze[:, 1:]

    onsets = fixations["onset_ms"].to_numpy()
    durations = fixations["duration_ms"].to_numpy()
    ends = onsets + durations
    first_samples = gaze_times.searchsorted(onsets)
    stop_samples = gaze_times.searchsorted(ends, "right")
    sample_counts = stop_samples - first_samples

    is_in_recording = (onsets >= recording_start - interval) & (ends <= recording_end + 2 * interval)
    is_mostly_lost = sample_counts + 1 < durations / interval / 2
    shares = {"unseen": np.mean(is_in_recording & is_mostly_lost)}
    if {"x", "y"} <= set(fixations):
        running_sums = np.vstack([[0, 0], gaze_points.cumsum(axis=0)])
        sums = running_sums[stop_samples] - running_sums[first_samples]
        mean_points = ratio(sums, sample_counts[:, None])
        # Offsets and drift correction move the fixations, but not the samples.
        recorded_y = fixations.get("recorded_y", fixations["y"])
        dx, dy = (np.column_stack([fixations["x"], recorded_y]) - mean_points).T
        shares["misplaced"] = np.mean(np.hypot(dx, dy) > FURTHEST_PX)
    return shares
