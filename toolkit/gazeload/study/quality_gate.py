"""The gate through which a study goes before any command computes from it."""

from dataclasses import replace

from gazeload.study.folder import Study, tables_of
from gazeload.study.placement_findings import (
    drift_findings,
    marking_findings,
    placement_findings,
    placement_measures,
    structure_findings,
)
from gazeload.study.recording_findings import copy_findings, recording_findings
from gazeload.study.trial_measures import trial_measures
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import in_trials


def admit_study(study: Study, despite_errors: bool) -> Study:
    """Act on all findings, and return the study without the trials that must not be used."""
    findings = gate_findings(study) + analysis_findings(study)
    useless_trials = handle_findings(findings, despite_errors)
    if not useless_trials:
        return study

    kept_tables = {}
    for name, table in tables_of(study).items():
        if set(TRIAL_KEYS) <= set(table):
            kept_tables[name] = table[~in_trials(table, useless_trials)]
    if kept_tables["fixations"].empty:
        raise InputError(
            f"Every trial of {study.name} has an error. Mend the cause that they share, which `check` "
            f"explains, or give {argument('despite_errors')}."
        )
    return replace(study, **kept_tables, left_out={*study.left_out, *useless_trials})


def gate_findings(study: Study) -> list[Finding]:
    """Find what is wrong with the study as it was read, and with its recordings."""
    findings = list(study.findings)
    if study.fixations is not None:
        findings += recording_findings(trial_measures(study))
        findings += placement_findings(study, placement_measures(study))
        findings += drift_findings(study)
        findings += structure_findings(study)
    return findings


def analysis_findings(study: Study) -> list[Finding]:
    """Find what misleads an analysis of the study, and does no harm to the score of a row."""
    return [*copy_findings(study), *marking_findings(study)]
