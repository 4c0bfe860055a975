"""Findings about the recordings that only `check` looks for.

Other commands meet them anyway as they compute the features.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gazeload.study.folder import Study
from gazeload.study.recording_findings import judged, trial_finding
from gazeload_base.errors import argument
from gazeload_base.findings import Finding, Trial
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.signals.pupil_cleaning import baseline_of, clean_pupil, recorded_pupil


def with_closer_measures(study: Study, measures: pd.DataFrame, placement: pd.DataFrame) -> pd.DataFrame:
    """Add each trial's `offset_px`, and whether its pupil's baseline is lost."""
    trials = list(measures[TRIAL_KEYS].itertuples(index=False, name=None))
    offsets = placement.set_index(TRIAL_KEYS)["offset_px"].to_dict()
    lost = dict(_lost_baselines(study))
    return measures.assign(
        offset_px=[offsets.get(trial, np.nan) for trial in trials],
        baseline_lost=[float(lost.get(trial, np.nan)) for trial in trials],
    )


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
    for trial in measures.itertuples():
        if study.samples is not None and pd.isna(trial.samples):
            message = "It has no samples, though other trials have, so it gets no pupil features."
            remedy = "Add its samples, or exclude it."
            yield trial_finding(trial, "warning", "no_samples", message, remedy, "no samples")
        if trial.baseline_lost == 1:
            message = "The pupil is lost for its whole baseline, so it gets no pupil features."
            remedy = "Lengthen pupil.baseline_wait_ms, or set pupil.baseline_ms to 0."
            yield trial_finding(trial, "warning", "lost_baseline", message, remedy)
