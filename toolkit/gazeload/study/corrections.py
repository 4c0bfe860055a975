"""Estimating a study's vertical errors, as a table with a shift for each fixation."""

from typing import Literal

import numpy as np
import pandas as pd

from gazeload_base.errors import InputError, argument
from gazeload_base.progress import Progress
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import rows_by_trial

DRIFT_TABLE = "drift_correction"
Correction = Literal["drift", "offset"]
# A trial is doubtful if, by the estimate's own account, a third of its fixations are on a wrong line.
LEAST_CERTAINTY = 2 / 3


def correctable(fixations: pd.DataFrame, boxes: pd.DataFrame | None) -> pd.DataFrame:
    """The fixations that have pixels, in the tasks that have boxes."""
    if boxes is None or not {"x", "y"} <= set(fixations):
        return fixations.head(0)
    return fixations[fixations["task"].isin(boxes["task"]) & fixations["y"].notna()]


def estimated_correction(
    kind: Correction, fixations: pd.DataFrame, boxes: pd.DataFrame | None, progress: Progress | None = None
) -> pd.DataFrame:
    """Each fixation's key and `y`, the pixels to add to that, and the chance that its line is then right."""
    rows = correctable(fixations, boxes).sort_values([*TRIAL_KEYS, "onset_ms"])
    if boxes is None or rows.empty:
        raise InputError(
            f"{argument(f'Stimuli.correct_{kind}')} needs fixations in pixels, and screenshots, boxes or "
            f"{argument('Stimuli.editor')}. Give them, or leave it out."
        )
    of_task = dict(iter(boxes.groupby("task")))
    trials = [(reader, of_task[task], rows.iloc[own]) for (reader, task), own in rows_by_trial(rows).items()]
    # It loads parts of SciPy that no other reading of a study needs.
    from gazeload_features.screen.drift import drift_corrections, offset_corrections

    found = drift_corrections(trials, progress) if kind == "drift" else offset_corrections(trials)
    shifts, certainty = map(np.concatenate, zip(*found, strict=True))
    table = rows[[*TRIAL_KEYS, "onset_ms", "y"]].reset_index(drop=True)
    return table.assign(shift_y=shifts.round(1) + 0, certainty=certainty.round(3))


def kind_of_correction(drift: pd.DataFrame) -> Correction:
    """A correction of drift has a certainty of its own for each fixation, also where it moves none."""
    varies = drift.groupby(TRIAL_KEYS)[list(drift.filter(["shift_y", "certainty"]))].nunique() > 1
    return "drift" if varies.any(axis=None) else "offset"


def drift_by_trial(drift: pd.DataFrame) -> pd.DataFrame:
    """How far each trial's fixations are moved on average, and their mean certainty."""
    sizes = drift.reindex(columns=[*TRIAL_KEYS, "certainty"]).assign(drift_px=drift["shift_y"].abs())
    return sizes.groupby(TRIAL_KEYS)[["drift_px", "certainty"]].mean()


def drift_summary(drift: pd.DataFrame) -> str:
    trials = drift_by_trial(drift)
    moved = trials.loc[trials["drift_px"] > 0, "drift_px"]
    size = f", typically by {moved.median():.0f} pixels" if len(moved) else ""
    return (
        f"{kind_of_correction(drift).capitalize()} is corrected in {len(moved):,} of {len(trials):,} trials"
        f"{size}. Still doubtful: {(trials['certainty'] < LEAST_CERTAINTY).sum():,}."
    )
