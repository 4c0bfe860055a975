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
from gazeload_base.policy import notice, warn

_SAME_SCREEN = 0.9


def correction_of(study: Study) -> Correction | None:
    if study.drift_correction is not None:
        return kind_of_correction(study.drift_correction)
    return "offset" if study.config.offset else None


def corrected_as(correction: Correction, study: Study, remembered: pd.DataFrame | None) -> Study:
    """A study that has this correction already, or a fuller one, stays as it is."""
    if study.fixations is None or correction_of(study) in (correction, "drift"):
        return study
    fixations, trained = study.fixations, f"The model was trained on gaze that was corrected for {correction}"
    boxes = _on_same_screen(fixations, remembered) if study.boxes is None else study.boxes
    if correctable(fixations, boxes).empty:
        lack = "That needs x, y and the code's boxes, so these lines are used as they are."
        warn("uncorrected", f"{trained}. {lack}")
        return study
    drift = estimated_correction(correction, fixations, boxes)
    notice(f"{trained}, so this is too. {drift_summary(drift)}")
    return replace(study, fixations=placed(fixations, boxes, (), drift))


def _on_same_screen(fixations: pd.DataFrame, boxes: pd.DataFrame | None) -> pd.DataFrame | None:
    """The training study's boxes, for the tasks in which they give the lines that the fixations have."""
    rows = correctable(fixations, boxes)
    if boxes is None or rows.empty or "line" not in rows:
        return boxes
    lines = with_places(rows, boxes, pd.Series(True, rows.index))["line"]
    agreement = (lines.fillna(0) == rows["line"].fillna(0)).groupby(rows["task"]).mean()
    return boxes[boxes["task"].isin(agreement.index[agreement >= _SAME_SCREEN])]
