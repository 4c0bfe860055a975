"""Findings about the correction of drift."""

from collections.abc import Iterator

from gazeload.study.config import toml_entry
from gazeload.study.corrections import DRIFT_TABLE, LEAST_CERTAINTY, correctable, drift_by_trial
from gazeload.study.folder import Study
from gazeload_base.errors import argument
from gazeload_base.findings import Finding
from gazeload_base.wording import trials_in
from gazeload_features.core.levels import TRIAL_KEYS


def drift_findings(study: Study) -> Iterator[Finding]:
    if study.fixations is None or study.drift_correction is None:
        return
    certainties = drift_by_trial(study.drift_correction)["certainty"].to_dict()
    trials = correctable(study.fixations, study.boxes)[TRIAL_KEYS].drop_duplicates()
    for kept_as_is in study.config.uncorrected:
        trials = trials[~kept_as_is.matches(trials)]
    for participant, task in trials_in(trials):
        if (certainty := certainties.get((participant, task))) is None:
            message = f"{DRIFT_TABLE}.csv lacks it, so it is not corrected as the other trials are."
            remedy = f"To correct it too, run `check` with {argument('correct_drift')} again."
            yield Finding("warning", "drift", message, remedy, participant, task)
        elif certainty < LEAST_CERTAINTY:
            yield Finding(
                "warning",
                "drift",
                f"Its correction is doubtful, with a certainty of {certainty:.0%}.",
                "Look at its drawing in `check`. Keep it uncorrected if that fits the code better, and "
                "exclude it if neither fits.",
                participant,
                task,
                toml_entry("uncorrected", participant=participant, task=task),
            )
