"""The gate through which a study goes before any command computes from it."""

from dataclasses import replace

from gazeload.study.folder import Study
from gazeload.study.placement_findings import (
    drift_findings,
    marking_findings,
    placement_findings,
    placement_measures,
    structure_findings,
)
from gazeload.study.recording_findings import copied_trials, recording_findings
from gazeload.study.schema import SCHEMAS
from gazeload.study.trial_measures import trial_measures
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import in_trials


def gate_findings(study: Study) -> list[Finding]:
    """Find what is wrong with the study as it was read, and with its recordings."""
    if study.fixations is None:
        return list(study.findings)
    return [
        *study.findings,
        *recording_findings(trial_measures(study)),
        *placement_findings(study, placement_measures(study)),
        *drift_findings(study),
        *structure_findings(study),
    ]


def analysis_findings(study: Study) -> list[Finding]:
    """Find what misleads an analysis of the study, and does no harm to the score of a row."""
    return [*copied_trials(study), *marking_findings(study)]


def admitted(study: Study, despite_errors: bool) -> Study:
    """Act on all findings, and return the study without the trials that must not be used."""
    findings = gate_findings(study)
    if study.fixations is not None:
        findings += analysis_findings(study)
    if not (useless := handle_findings(findings, despite_errors)):
        return study
    tables = {name: table for name in SCHEMAS if (table := getattr(study, name)) is not None}
    kept = {
        name: table[~in_trials(table, useless)] for name, table in tables.items() if {*TRIAL_KEYS} <= {*table}
    }
    if kept["fixations"].empty:
        raise InputError(
            f"Every trial of {study.name} has an error. Mend the cause that they share, which `check` "
            f"explains, or give {argument('despite_errors')}."
        )
    return replace(study, **kept, left_out={*study.left_out, *useless})
