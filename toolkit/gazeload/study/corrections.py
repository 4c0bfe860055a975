"""Estimating each trial's vertical error, as a table with a shift for each fixation."""

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from gazeload_base.errors import InputError, argument
from gazeload_base.progress import Progress
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import rows_by_trial

if TYPE_CHECKING:
    from gazeload_features.screen.trial_layout import TrialLayout

DRIFT_TABLE = "drift_correction"
# An offset is one shift for a whole trial, and drift one for each fixation.
Correction = Literal["drift", "offset"]
# A trial is doubtful if, by the estimate's own account, a third of its fixations are on a wrong line. One
# with two alignments that are about equally likely is not moved, and has a certainty of a half or less.
LEAST_CERTAINTY = 2 / 3


def estimated_correction(
    kind: Correction, fixations: pd.DataFrame, boxes: pd.DataFrame | None, progress: Progress | None = None
) -> pd.DataFrame:
    """Estimate how far each fixation has to be moved down. No trial's result depends on another.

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
    from gazeload_features.screen.drift import drift_correction, offset_correction

    correct = drift_correction if kind == "drift" else offset_correction
    layouts = trial_layouts(fixations, boxes)
    estimates = []
    for layout in layouts.values():
        estimates.append(correct(layout))
        if progress:
            progress(f"Correcting {kind}", len(estimates), len(layouts))
    shifts = np.concatenate([shift for shift, _ in estimates])
    certainties = np.concatenate([certainty for _, certainty in estimates])

    table = fixations[[*TRIAL_KEYS, "onset_ms", "y"]].reset_index(drop=True)
    # Adding 0 turns -0.0 into 0.0.
    return table.assign(shift_y=shifts.round(1) + 0, certainty=certainties.round(3))


def trial_layouts(fixations: pd.DataFrame, boxes: pd.DataFrame) -> dict[tuple[str, str], "TrialLayout"]:
    """Put each trial's fixations, which are sorted by trial and onset, among its task's lines."""
    # It loads parts of SciPy that a study without boxes does not need.
    from gazeload_features.screen.trial_layout import TrialLayout

    shown_boxes = boxes[boxes["task"].isin(fixations["task"].unique())]
    lines_by_task = {task: TrialLayout.of(task_boxes) for task, task_boxes in shown_boxes.groupby("task")}
    points = fixations[["x", "y"]].to_numpy(dtype=float)
    return {
        (participant, task): lines_by_task[task].with_gaze(*points[rows].T)
        for (participant, task), rows in rows_by_trial(fixations).items()
    }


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
