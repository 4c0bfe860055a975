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


def study_facts(study: Study, level: str | None = None) -> dict[str, Any]:
    """Collect what was excluded, corrected and left out of a study.

    If the study has a ready-made table of the `level`, what was done to its fixations does not matter.
    """
    config = study.config
    fixations = None if level in study.ready_made else study.fixations
    facts = config.model_dump(include={"title", "citation", "simulated"})
    facts["is_computed"] = fixations is not None
    facts["exclude"] = [exclusion.model_dump() for exclusion in _applied_exclusions(study)]
    facts["missing"] = {
        name: list(values.missing) for name, values in config.labels.items() if values.missing
    }
    if fixations is not None:
        trials = fixations[TRIAL_KEYS].drop_duplicates()
        facts["fixations"] = config.setup.fixations
        facts["counts"] = _fixation_counts(study, fixations)
        facts |= _offset_facts(study, trials)
        facts |= _drift_facts(study, trials)
    return facts


def finding_facts(findings: Collection[Finding]) -> dict[str, int]:
    """Count the trials that were used in spite of an error, and those that lost their pupil features."""

    # A finding's code names the cause, and one cause such as `data_loss` has several outcomes.
    # Only its words tell which outcome it had.
    def count_trials(outcome: str) -> int:
        return len({finding.who for finding in findings if outcome in finding.message + finding.remedy})

    return {
        "despite_errors": count_trials("used despite an error"),
        "without_pupil": count_trials("gets no pupil features"),
    }


def _applied_exclusions(study: Study) -> list[Exclusion]:
    """List each exclusion once. An entry that matches nothing has excluded nothing."""
    entries = study.config.exclude
    applied = list(study.excluded)
    if len(applied) < len(entries):
        for level in study.ready_made:
            raw = open_ready_made(study, level)
            keys = raw.frame[[]].assign(**{key: raw.text(key) if key in raw else "" for key in TRIAL_KEYS})
            applied += [exclusion for exclusion in entries if exclusion.matches(keys).any()]
    by_ids = {exclusion.who: exclusion for exclusion in entries if exclusion in applied}
    return list(by_ids.values())


def _fixation_counts(study: Study, fixations: pd.DataFrame) -> dict[str, int]:
    """Count what the features leave out, by asking the code that picks their fixations."""
    used = fixations.head(0)
    # A study in which no fixation counts can still be checked.
    with listening(quiet=True), suppress(InputError):
        recording = full_recording(study, "trial")
        used = fixations_that_count(recording, "trial", recording.inputs())
    counts = {"fixations": len(fixations), "off_code": 0, "ignored": 0, "empty_trials": 0}
    if "line" in fixations and fixations["line"].notna().any():
        counts["off_code"] = int(fixations["line"].isna().sum())
        counts["ignored"] = len(fixations) - len(used) - counts["off_code"]
        counts["empty_trials"] = len(trials_in(fixations)) - len(trials_in(used))
    return counts


def _offset_facts(study: Study, trials: pd.DataFrame) -> dict[str, Any]:
    """List the offsets of study.toml that move any of the trials, and count the moved trials."""
    offsets = study.config.offset
    applied = [offset for offset in offsets if offset.y and offset.matches(trials).any()]
    is_moved = offset_shifts(trials, offsets) != 0
    return {"offset": [offset.model_dump() for offset in applied], "offset_trials": int(is_moved.sum())}


def _drift_facts(study: Study, trials: pd.DataFrame) -> dict[str, Any]:
    """Tell which trials the estimated correction spared, and how far it moved the others."""
    if study.drift_correction is None:
        return {}
    is_uncorrected = pd.Series(False, trials.index)
    for entry in study.config.uncorrected:
        is_uncorrected |= entry.matches(trials)
    facts: dict[str, Any] = {"uncorrected": ["/".join(trial) for trial in trials_in(trials[is_uncorrected])]}

    correction = study.drift_correction.merge(trials)
    if len(correction):
        kind = kind_of_correction(correction)
        pixels = drift_by_trial(correction)["drift_px"]
        pixels = pixels[pixels > 0]
        facts["corrects_drift"] = kind == "drift"
        facts["corrects_offsets"] = kind == "offset"
        median = pixels.median() if len(pixels) else 0
        facts["moved"] = {"trials": len(pixels), "of": len(trials), "pixels": median}
    return facts
