"""Correcting new gaze in the way that a model's training study was corrected."""

from dataclasses import replace

import pandas as pd

from gazeload.study.corrections import (
    Correction,
    correctable,
    drift_summary,
    estimated_correction,
    kind_of_correction,
)
from gazeload.study.folder import Study
from gazeload.study.placing import placed, with_places
from gazeload_base.findings import notice, warn
from gazeload_features.core.levels import TRIAL_KEYS

_SAME_SCREEN = 0.9


def correction_of(study: Study) -> Correction | None:
    if study.drift_correction is not None:
        return kind_of_correction(study.drift_correction)
    return "offset" if study.config.offset else None


def corrected_as(correction: Correction, study: Study, remembered: pd.DataFrame | None) -> Study:
    """Correct each trial by itself. A study that has this correction, or a fuller one, stays as it is."""
    if study.fixations is None or correction_of(study) in (correction, "drift"):
        return study
    trained = f"The model was trained on gaze that was corrected for {correction}"
    boxes = remembered if study.boxes is None else study.boxes
    trials = [trial for _, trial in correctable(study.fixations, boxes).groupby(TRIAL_KEYS)]
    if study.boxes is None and remembered is not None:
        trials = [trial for trial in trials if _is_on_screen(trial, remembered)]
    if not trials:
        lack = "That needs x, y and the code's boxes, so these lines are used as they are."
        warn("uncorrected", f"{trained}. {lack}")
        return study
    # Estimated together, a trial's lines and scores would depend on which other trials came with it.
    drift = pd.concat([estimated_correction(correction, trial, boxes) for trial in trials], ignore_index=True)
    notice(f"{trained}, so this is too. {drift_summary(drift)}")
    return replace(study, fixations=placed(study.fixations, boxes, (), drift))


def _is_on_screen(trial: pd.DataFrame, boxes: pd.DataFrame) -> bool:
    """Tell whether these boxes give the lines that the trial's fixations have."""
    if "line" not in trial:
        return True
    lines = with_places(trial, boxes, pd.Series(True, trial.index))["line"]
    return bool((lines.fillna(0) == trial["line"].fillna(0)).mean() >= _SAME_SCREEN)
