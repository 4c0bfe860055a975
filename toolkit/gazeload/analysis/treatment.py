"""What was done to a study's data before any result, as plain data that a run keeps."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pandas as pd

from gazeload.study.code import full_recording
from gazeload.study.config import Exclusion
from gazeload.study.corrections import drift_by_trial, kind_of_correction
from gazeload.study.folder import Study
from gazeload.study.placing import offset_shifts
from gazeload.tables.given_tables import open_ready_made
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import trials_in
from gazeload_features.core.counting import fixations_that_count
from gazeload_features.core.levels import TRIAL_KEYS


def study_facts(study: Study, level: str | None = None, findings: Collection[Finding] = ()) -> dict[str, Any]:
    """Collect what was done to a study, as plain data that a run keeps.

    `findings` are those that the command has acted on. A ready-made table of the `level` owes nothing to the
    fixations.
    """
    config = study.config
    is_computed = study.fixations is not None and level not in study.ready_made
    facts = config.model_dump(include={"title", "citation", "simulated"}) | {"is_computed": is_computed}
    facts["exclude"] = [exclusion.model_dump() for exclusion in _applied_exclusions(study)]
    facts["missing"] = {
        name: list(values.missing) for name, values in config.labels.items() if values.missing
    }
    facts |= finding_facts(findings)
    if is_computed:
        assert study.fixations is not None
        facts["fixations"] = config.setup.fixations
        facts["counts"] = _fixation_counts(study, study.fixations)
        facts |= _correction_facts(study, study.fixations[TRIAL_KEYS].drop_duplicates())
    return facts


def finding_facts(findings: Collection[Finding]) -> dict[str, int]:
    """Count the trials that were used in spite of an error, and those that lost their pupil features."""
    fates = {"despite_errors": "used despite an error", "without_pupil": "gets no pupil features"}
    return {
        name: len({finding.who for finding in findings if fate in finding.message + finding.remedy})
        for name, fate in fates.items()
    }


def _applied_exclusions(study: Study) -> list[Exclusion]:
    """List each exclusion once. An entry that matches nothing has excluded nothing."""
    applied = list(study.excluded)
    for level in study.ready_made if len(applied) < len(study.config.exclude) else ():
        raw = open_ready_made(study, level)
        keys = raw.frame[[]].assign(**{key: raw.text(key) if key in raw else "" for key in TRIAL_KEYS})
        applied += [exclusion for exclusion in study.config.exclude if exclusion.matches(keys).any()]
    return list({entry.who: entry for entry in study.config.exclude if entry in applied}.values())


def _fixation_counts(study: Study, fixations: pd.DataFrame) -> dict[str, int]:
    """Count what the features leave out, by asking the code that picks their fixations."""
    used = fixations.head(0)
    # A study in which no fixation counts can still be checked.
    with listening(quiet=True), suppress(InputError):
        recording = full_recording(study, "trial")
        used = fixations_that_count(recording, "trial", recording.inputs())
    has_lines = "line" in fixations and fixations["line"].notna().any()
    off_code = int(fixations["line"].isna().sum()) if has_lines else 0
    return {
        "fixations": len(fixations),
        "off_code": off_code,
        "ignored": len(fixations) - len(used) - off_code if has_lines else 0,
        "empty_trials": len(trials_in(fixations)) - len(trials_in(used)) if has_lines else 0,
    }


def _correction_facts(study: Study, trials: pd.DataFrame) -> dict[str, Any]:
    config, drift = study.config, study.drift_correction
    facts: dict[str, Any] = {
        "offset": [
            offset.model_dump() for offset in config.offset if offset.y and offset.matches(trials).any()
        ],
        "offset_trials": int((offset_shifts(trials, config.offset) != 0).sum()),
    }
    if drift is None:
        return facts
    is_uncorrected = pd.Series(False, trials.index)
    for entry in config.uncorrected:
        is_uncorrected |= entry.matches(trials)
    facts["uncorrected"] = list(map("/".join, trials_in(trials[is_uncorrected])))
    drift = drift.merge(trials)
    if len(drift):
        kind = kind_of_correction(drift)
        sizes = drift_by_trial(drift)["drift_px"]
        moved = sizes[sizes > 0]
        facts |= {"corrects_drift": kind == "drift", "corrects_offsets": kind == "offset"}
        facts["moved"] = {
            "trials": len(moved),
            "of": len(trials),
            "pixels": moved.median() if len(moved) else 0,
        }
    return facts
