"""Estimating a study's vertical errors, as a table with a shift for each fixation."""

from typing import Literal

import numpy as np
import pandas as pd

from gazeload_base.errors import InputError, argument
from gazeload_base.progress import Progress
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import rows_by_trial

DRIFT_TABLE = "drift_correction"
# An offset is one shift for a whole trial, and drift one for each fixation.
Correction = Literal["drift", "offset"]
# A trial is doubtful if, by the estimate's own account, a third of its fixations are on a wrong line.
LEAST_CERTAINTY = 2 / 3


def estimated_correction(
    kind: Correction, fixations: pd.DataFrame, boxes: pd.DataFrame | None, progress: Progress | None = None
) -> pd.DataFrame:
    """Estimate how far each fixation has to be moved down.

    Returns:
        Each fixation's key and `y`, the pixels to add to that (`shift_y`), and the chance that its line is
        then right (`certainty`).
    """
    fixations = correctable_fixations(fixations, boxes).sort_values([*TRIAL_KEYS, "onset_ms"])
    if boxes is None or fixations.empty:
        option = argument(f"Stimuli.correct_{kind}")
        raise InputError(
            f"{option} needs fixations in pixels, and screenshots, boxes or {argument('Stimuli.editor')}. "
            "Give them, or leave it out."
        )
    # It loads parts of SciPy that no other reading of a study needs.
    from gazeload_features.screen.drift import drift_corrections, offset_corrections

    boxes_by_task = dict(iter(boxes.groupby("task")))
    trials = [
        (participant, boxes_by_task[task], fixations.iloc[rows])
        for (participant, task), rows in rows_by_trial(fixations).items()
    ]
    estimates = drift_corrections(trials, progress) if kind == "drift" else offset_corrections(trials)
    shifts = np.concatenate([shift for shift, _ in estimates])
    certainties = np.concatenate([certainty for _, certainty in estimates])

    table = fixations[[*TRIAL_KEYS, "onset_ms", "y"]].reset_index(drop=True)
    # Adding 0 turns -0.0 into 0.0.
    return table.assign(shift_y=shifts.round(1) + 0, certainty=certainties.round(3))


def correctable_fixations(fixations: pd.DataFrame, boxes: pd.DataFrame | None) -> pd.DataFrame:
    """Select the fixations that have pixels, in the tasks that have boxes."""
    if boxes is None or not {"x", "y"} <= set(fixations):
        return fixations.head(0)
    return fixations[fixations["task"].isin(boxes["task"]) & fixations["y"].notna()]


def kind_of_correction(drift: pd.DataFrame) -> Correction:
    """Tell drift from offsets. Drift has a certainty for each fixation, also where it moves none."""
    columns = list(drift.filter(["shift_y", "certainty"]))
    varies_within_trial = drift.groupby(TRIAL_KEYS)[columns].nunique() > 1
    return "drift" if varies_within_trial.any(axis=None) else "offset"


def drift_by_trial(drift: pd.DataFrame) -> pd.DataFrame:
    """Average each trial's absolute shift (`drift_px`) and its `certainty`, which a table may lack."""
    table = drift.reindex(columns=[*TRIAL_KEYS, "certainty"])
    table["drift_px"] = drift["shift_y"].abs()
    return table.groupby(TRIAL_KEYS)[["drift_px", "certainty"]].mean()


def drift_summary(drift: pd.DataFrame) -> str:
    """Say in how many trials a correction moves fixations, how far, and how many stay doubtful."""
    trials = drift_by_trial(drift)
    distances = trials.loc[trials["drift_px"] > 0, "drift_px"]
    doubtful = (trials["certainty"] < LEAST_CERTAINTY).sum()
    kind = kind_of_correction(drift).capitalize()
    summary = f"{kind} is corrected in {len(distances):,} of {len(trials):,} trials"
    if len(distances):
        summary += f", typically by {distances.median():.0f} pixels"
    return f"{summary}. Still doubtful: {doubtful:,}."
