"""Findings about how fixations were put on the code."""

from collections.abc import Iterator

from gazeload.study.corrections import DRIFT_TABLE, LEAST_CERTAINTY, correctable, drift_by_trial
from gazeload.study.folder import Study
from gazeload.study.placing import drift_of
from gazeload_base.arguments import argument
from gazeload_base.findings import Finding, toml_entry
from gazeload_features.core.levels import TRIAL_KEYS


def layout_findings(study: Study) -> Iterator[Finding]:
    if study.fixations is None or study.drift_correction is None:
        return
    applied = drift_of(correctable(study.fixations, study.boxes), study.drift_correction)
    trials = drift_by_trial(applied)
    for (participant, task), certainty in trials.loc[
        trials["certainty"] < LEAST_CERTAINTY, "certainty"
    ].items():
        yield Finding(
            "warning",
            "drift",
            participant,
            task,
            f"After the correction, only about {certainty:.0%} of the fixations are on their true line.",
            "Look at its drawings. Exclude it from results on lines if the dots don't follow the code.",
            toml_entry("exclude", participant=participant, task=task, reason="doubtful drift"),
        )
    for participant, task in applied.loc[applied["shift_y"].isna(), TRIAL_KEYS].drop_duplicates().to_numpy():
        message = f"It has fixations that {DRIFT_TABLE}.csv lacks, and these are not corrected."
        yield Finding(
            "warning", "drift", participant, task, message, f"Use {argument('correct_drift')} again."
        )
