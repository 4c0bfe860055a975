"""Findings about the recordings that only `check` looks for.

They take long to find, or other commands meet them anyway as they compute the features.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gazeload.quality.recording_findings import judged, trial_finding
from gazeload.study.config import toml_entry
from gazeload.study.corrections import correctable, estimated_correction
from gazeload.study.folder import Study
from gazeload.study.placing import offset_shifts
from gazeload_base.arguments import argument
from gazeload_base.findings import Finding, Trial
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.screen.boxes import line_pitch
from gazeload_features.signals.pupil_cleaning import baseline_of, clean_pupil, recorded_pupil

# In lines, and as a chance.
_LEAST_OFFSET, _CLEAR = 0.3, 0.95


def with_closer_measures(study: Study, measures: pd.DataFrame) -> pd.DataFrame:
    """Add each trial's `offset_px`, and whether its pupil's baseline is lost."""
    trials = list(measures[TRIAL_KEYS].itertuples(index=False, name=None))
    offsets, lost = dict(_offsets(study)), dict(_lost_baselines(study))
    return measures.assign(
        offset_px=[offsets.get(trial, np.nan) for trial in trials],
        baseline_lost=[float(lost.get(trial, np.nan)) for trial in trials],
    )


def _offsets(study: Study) -> Iterator[tuple[Trial, float]]:
    """An offset is told only where it is clear, and large enough to matter."""
    if study.fixations is None or study.boxes is None or correctable(study.fixations, study.boxes).empty:
        return
    pitches = {task: line_pitch(own) for task, own in study.boxes.groupby("task")}
    found = estimated_correction("offset", study.fixations, study.boxes).groupby(TRIAL_KEYS)
    for trial, own in found[["shift_y", "certainty"]].first().iterrows():
        is_clear = abs(own["shift_y"]) >= _LEAST_OFFSET * pitches[trial[1]] and own["certainty"] >= _CLEAR
        yield trial, own["shift_y"] if is_clear else 0.0


def _lost_baselines(study: Study) -> Iterator[tuple[Trial, bool]]:
    pupil = study.config.pupil
    if study.samples is None or "pupil" not in study.samples or pupil.cleaned or not pupil.baseline_ms:
        return
    for trial, rows in rows_by_trial(study.samples).items():
        if len(samples := study.samples.iloc[rows]) > 1:
            cleaned = clean_pupil(*recorded_pupil(samples, pupil), pupil)
            yield trial, np.isnan(baseline_of(*cleaned, samples["time_ms"].min(), pupil))


def closer_findings(study: Study, measures: pd.DataFrame) -> Iterator[Finding]:
    measures, has_code = judged(measures)
    if len(has_code) and not has_code.any():
        yield Finding(
            "warning",
            "no_lines",
            "No fixation has a line, so only whole trials can be modelled.",
            f"Import again with boxes, or with the code and {argument('Stimuli.editor')}.",
        )
    applied = offset_shifts(measures, study.config.offset)
    for trial in measures.itertuples():
        if pd.notna(trial.offset_px) and trial.offset_px:
            yield _of_offset(trial, applied[trial.Index])
        if study.samples is not None and pd.isna(trial.samples):
            message = "It has no samples, though other trials have, so it gets no pupil features."
            remedy = "Add its samples, or exclude it."
            yield trial_finding(trial, "warning", "no_samples", message, remedy, "no samples")
        if trial.baseline_lost == 1:
            message = "The pupil is lost for its whole baseline, so it gets no pupil features."
            remedy = "Lengthen pupil.baseline_wait_ms, or set pupil.baseline_ms to 0."
            yield trial_finding(trial, "warning", "lost_baseline", message, remedy)


def _of_offset(trial: Any, applied: float) -> Finding:
    ids = {"participant": trial.participant, "task": trial.task}
    return Finding(
        "warning",
        "offset",
        f"The fixations seem to lie {abs(trial.offset_px):.0f} pixels "
        f"{'above' if trial.offset_px > 0 else 'below'} the code.",
        "If its drawing shows that too, add the offset to study.toml.",
        **ids,
        toml=toml_entry("offset", **ids, y=round(float(applied + trial.offset_px), 1)),
    )
