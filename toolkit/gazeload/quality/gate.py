"""The gate through which a study goes before any command computes from it."""

from dataclasses import replace

from gazeload.quality.drift_findings import drift_findings
from gazeload.quality.recording_findings import recording_findings
from gazeload.quality.trial_measures import trial_measures
from gazeload.study.folder import Study
from gazeload.study.schema import SCHEMAS
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding
from gazeload_base.policy import heed
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import in_trials


def gate_findings(study: Study, level: str | None = None) -> list[Finding]:
    """What reading found, and what is wrong with the recordings, unless a ready-made table replaces them."""
    if study.fixations is None or level in study.ready_made:
        return list(study.findings)
    return [*study.findings, *recording_findings(trial_measures(study)), *drift_findings(study)]


def admitted(study: Study, despite_errors: bool, level: str | None = None) -> Study:
    """The study without the trials that must not be used."""
    if not (useless := heed(gate_findings(study, level), despite_errors)):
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
    return replace(study, **kept)
