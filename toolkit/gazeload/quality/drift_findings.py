"""Findings about the correction of drift."""

from collections.abc import Iterator

from gazeload.study.config import toml_entry
from gazeload.study.corrections import DRIFT_TABLE, LEAST_CERTAINTY, correctable, drift_by_trial
from gazeload.study.folder import Study
from gazeload_base.arguments import argument
from gazeload_base.findings import Finding
from gazeload_base.listing import trials_in


def drift_findings(study: Study) -> Iterator[Finding]:
    if study.fixations is None or study.drift_correction is None:
        return
    certainties = drift_by_trial(study.drift_correction)["certainty"].to_dict()
    for participant, task in trials_in(correctable(study.fixations, study.boxes)):
        if (certainty := certainties.get((participant, task))) is None:
            message = f"{DRIFT_TABLE}.csv lacks it, so it is not corrected as the other trials are."
            remedy = f"To correct it too, run `check` with {argument('correct_drift')} again."
            yield Finding("warning", "drift", message, remedy, participant, task)
        elif certainty < LEAST_CERTAINTY:
            yield Finding(
                "warning",
                "drift",
                f"After the correction, only about {certainty:.0%} of the fixations are on their true line.",
                "Look at its drawings in `check`, and exclude it if the dots don't follow the code.",
                participant,
                task,
                toml_entry("exclude", participant=participant, task=task, reason="doubtful drift"),
            )
