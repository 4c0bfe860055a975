"""Estimating a study's vertical errors, as offsets for study.toml or as a table of drift."""

from typing import Any

import pandas as pd

from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.progress import Progress
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.screen.drift import drift_corrections
from gazeload_features.screen.offset import vertical_offset

DRIFT_TABLE = "drift_correction"
# A trial whose fixations have a lower mean chance of being on their true line is doubtful.
LEAST_CERTAINTY = 0.85


def correctable(fixations: pd.DataFrame, boxes: pd.DataFrame | None) -> pd.DataFrame:
    """The fixations that have pixels, in the tasks that have boxes."""
    if boxes is None or not {"x", "y"} <= set(fixations):
        return fixations.head(0)
    return fixations[fixations["task"].isin(boxes["task"]) & fixations["y"].notna()]


def estimated_offsets(fixations: pd.DataFrame, boxes: pd.DataFrame | None) -> list[dict[str, Any]]:
    rows, of_task = _required(fixations, boxes, "Stimuli.correct_offset")
    return [
        {"participant": participant, "task": task, "y": shift}
        for (participant, task), own in rows.groupby(TRIAL_KEYS)
        if (shift := vertical_offset(of_task[task], own))
    ]


def estimated_drift(
    fixations: pd.DataFrame, boxes: pd.DataFrame | None, progress: Progress | None = None
) -> pd.DataFrame:
    """Each fixation's key and `y`, the pixels to add to that, and the chance that its line is then right."""
    rows, of_task = _required(fixations, boxes, "Stimuli.correct_drift")
    participants, parts = rows.sort_values("onset_ms").groupby("participant"), []
    for done, (_, own) in enumerate(participants, 1):
        trials = [(of_task[task], trial) for task, trial in own.groupby("task")]
        for (_, trial), found in zip(trials, drift_corrections(trials), strict=True):
            keys = trial[[*TRIAL_KEYS, "onset_ms", "y"]]
            parts.append(keys.assign(shift_y=found.shifts.round(1) + 0, certainty=found.certainty.round(3)))
        if progress:
            progress("Correcting drift", done, participants.ngroups)
    return pd.concat(parts, ignore_index=True)


def drift_by_trial(drift: pd.DataFrame) -> pd.DataFrame:
    """How far each trial's fixations are moved on average, and their mean certainty."""
    sizes = drift.reindex(columns=[*TRIAL_KEYS, "certainty"]).assign(drift_px=drift["shift_y"].abs())
    return sizes.groupby(TRIAL_KEYS)[["drift_px", "certainty"]].mean()


def drift_summary(drift: pd.DataFrame) -> str:
    trials = drift_by_trial(drift)
    moved = trials.loc[trials["drift_px"] > 0, "drift_px"]
    size = f", typically by {moved.median():.0f} pixels" if len(moved) else ""
    return (
        f"Drift is corrected in {len(moved):,} of {len(trials):,} trials{size}. "
        f"Still doubtful: {(trials['certainty'] < LEAST_CERTAINTY).sum():,}."
    )


def _required(
    fixations: pd.DataFrame, boxes: pd.DataFrame | None, option: str
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    rows = correctable(fixations, boxes)
    if boxes is None or rows.empty:
        raise InputError(
            f"{argument(option)} needs fixations in pixels, and screenshots, boxes or "
            f"{argument('Stimuli.editor')}. Give them, or leave it out."
        )
    return rows, dict(iter(boxes.groupby("task")))
