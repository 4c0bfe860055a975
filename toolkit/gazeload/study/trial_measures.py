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

SHORTEST_MS, LONGEST_MS, FURTHEST_PX = 50, 2000, 100
_OVERLAP_MS = 20
# A trial that spends this share of its time in such pauses has no length that could be trusted.
PAUSE_MS, MOST_PAUSED = 60_000, 0.5
_SAMPLED = ("samples", "rate_hz", "gaze_loss", "pupil_loss", "unsampled", "unseen", "misplaced")


def trial_measures(study: Study) -> pd.DataFrame:
    """A row for each trial with fixations or samples. Shares are from 0 to 1, and missing where unknown."""
    fixations, samples = (
        {} if table is None else rows_by_trial(table) for table in (study.fixations, study.samples)
    )
    boxed = [] if study.boxes is None else study.boxes["task"].unique()
    rows = []
    for trial in sorted(fixations.keys() | samples.keys()):
        row: dict[str, object] = {**dict(zip(TRIAL_KEYS, trial, strict=True)), "fixations": 0}
        own = None
        if study.fixations is not None and trial in fixations:
            own = study.fixations.iloc[fixations[trial]].sort_values("onset_ms")
            row |= _of_fixations(own)
        if study.samples is not None and trial in samples:
            row |= _of_samples(study.samples.iloc[samples[trial]], own, study.config.pupil)
        rows.append(row)
    columns = [
        *TRIAL_KEYS,
        "fixations",
        "seconds",
        "off_code",
        "implausible",
        "overlapping",
        "doubled",
        "paused",
        *_SAMPLED,
    ]
    table = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[3:], float))
    # Nobody is off the code on a screen that is not known to have any.
    has_code = (table["off_code"] < 1).groupby(table["task"]).transform("any") | table["task"].isin(boxed)
    return table.assign(off_code=table["off_code"].where(has_code))


def trial_seconds(fixations: pd.DataFrame) -> pd.Series:
    """Measure each trial from its first fixation to its last. One that is mostly pauses has no length."""
    measures = trial_measures(Study(name="the fixations", fixations=fixations)).set_index(TRIAL_KEYS)
    return measures["seconds"].where(measures["paused"] < MOST_PAUSED)


def harm_by_trial(trials: pd.DataFrame) -> dict[tuple[str | None, str | None], float]:
    """The largest share of each trial's recording that is lost to any one fault."""
    faults = ["gaze_loss", "pupil_loss", "off_code", "implausible", "unsampled", "doubled", "paused"]
    shares = trials.set_index(TRIAL_KEYS)[faults]
    return shares.max(axis=1).mask(trials["fixations"].to_numpy() == 0, 1).fillna(0).to_dict()


def _of_fixations(fixations: pd.DataFrame) -> dict[str, float]:
    onsets, durations = fixations["onset_ms"].to_numpy(), fixations["duration_ms"].to_numpy()
    ends = onsets + durations
    span = ends.max() - onsets.min()
    gaps = onsets[1:] - np.maximum.accumulate(ends[:-1])
    overlaps = ends[:-1] > onsets[1:] + _OVERLAP_MS
    # The other eye's fixation begins at about the same time. A duration that is too long only laps over.
    begins_with_last = onsets[1:] < onsets[:-1] + durations[:-1] / 4
    return {
        "fixations": len(fixations),
        "seconds": span / 1000,
        "off_code": fixations["line"].isna().mean() if "line" in fixations else np.nan,
        "implausible": np.mean((durations < SHORTEST_MS) | (durations > LONGEST_MS)),
        "overlapping": overlaps.sum() / len(ends),
        "doubled": (overlaps & begins_with_last).sum() / len(ends),
        "paused": gaps[gaps >= PAUSE_MS].sum() / max(span, 1),
    }


def _of_samples(
    samples: pd.DataFrame, fixations: pd.DataFrame | None, pupil: PupilSettings
) -> dict[str, float]:
    times = np.sort(samples["time_ms"].to_numpy())
    if len(times) < 2:
        return {"samples": len(times)}
    interval = usual_interval(times)
    found = {"samples": len(times), "rate_hz": 1000 / interval}
    if "x" in samples:
        found["gaze_loss"] = lost_share(times, samples["x"].count())
    if "pupil" in samples:
        found["pupil_loss"] = pupil_loss(times, samples["pupil"], pupil)
    if fixations is not None:
        found["unsampled"] = is_unsampled(fixations, times).mean()
    if fixations is not None and {"x", "y"} <= set(samples) and samples["x"].notna().any():
        found |= _of_both(fixations, samples, min(interval, LONGEST_INTERVAL_MS))
    return found


def _of_both(fixations: pd.DataFrame, samples: pd.DataFrame, interval: float) -> dict[str, float]:
    """The shares of fixations in which most gaze is lost or absent, and whose samples lie elsewhere."""
    gaze = np.column_stack([samples[name] for name in ("time_ms", "x", "y")])
    times, gaze = gaze[:, 0], gaze[~np.isnan(gaze).any(axis=1)]
    gaze = gaze[np.argsort(gaze[:, 0], kind="stable")]
    onsets, durations = fixations["onset_ms"].to_numpy(), fixations["duration_ms"].to_numpy()
    first, stop = gaze[:, 0].searchsorted(onsets), gaze[:, 0].searchsorted(onsets + durations, "right")
    is_covered = (onsets >= times.min() - interval) & (onsets + durations <= times.max() + 2 * interval)
    found = {"unseen": np.mean(is_covered & (stop - first + 1 < durations / interval / 2))}
    if {"x", "y"} <= set(fixations):
        sums = np.vstack([[0, 0], gaze[:, 1:].cumsum(axis=0)])
        means = ratio(sums[stop] - sums[first], (stop - first)[:, None])
        places = np.column_stack([fixations["x"], fixations.get("recorded_y", fixations["y"])])
        found["misplaced"] = np.mean(np.hypot(*(places - means).T) > FURTHEST_PX)
    return found
