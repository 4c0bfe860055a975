"""What was done to a study's data before any result, as plain data that a run keeps."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.code import full_recording
from gazeload.study.config import Exclusion
from gazeload.study.corrections import drift_by_trial, kind_of_correction
from gazeload.study.folder import Study
from gazeload.study.label_values import known_labels, without_values
from gazeload.study.placing import offset_shifts
from gazeload.tables.given_tables import Columns, open_ready_made
from gazeload.tables.labelled_rows import LabelledRows
from gazeload.tables.target import Target
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import natural, trials_in
from gazeload_features.core.counting import fixations_that_count
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, key_columns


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


def row_facts(rows: LabelledRows, target: Target, columns: Columns) -> dict[str, Any]:
    """Collect the facts that only the labelled rows know, as plain data beside those of `study_facts`."""
    table, level = rows.table, rows.inputs.level
    labelled = table[rows.labels.notna().to_numpy()]
    without_labels = sorted(set(table[PARTICIPANT]) - set(labelled[PARTICIPANT]), key=natural)
    counts = {"unit": level, "all": len(table), "unlabelled": len(table) - len(labelled)}
    if level == PARTICIPANT:
        counts |= {"all": table[PARTICIPANT].nunique(), "unlabelled": len(without_labels)}
    elif level != ROW and table.duplicated(key_columns(level, table.columns)).any():
        # A table with keys of its own has several rows for each unit of its level.
        counts["unit"] = "row"
    counts |= {
        "unlabelled_participants": [] if level == ROW else without_labels,
        "unrecorded": _unrecorded(rows, target),
        "trials": len(trials_in(labelled)),
    }
    return {
        **finding_facts(rows.findings),
        "rows": counts,
        "missing": _missing_codes(rows, target),
        "excluded_columns": list(columns.exclude),
        "has_our_features": rows.made_with is not None,
        "has_derived_fragments": level == "fragment" and _has_derived_fragments(rows, labelled),
    }


def _missing_codes(rows: LabelledRows, target: Target) -> dict[str, list[float]]:
    """List the codes for no answer that were stated for the target and the covariates."""
    codes = {target.name: list(target.missing)}
    if rows.study is not None:
        for name in (target.name, *rows.covariates.named):
            codes[name] = [*codes.get(name, []), *rows.study.config.values_of(name).missing]
    return {name: sorted(set(map(float, values))) for name, values in codes.items() if values}


def _unrecorded(rows: LabelledRows, target: Target) -> int:
    """Count the trials or participants that have a label in the study, and no row of features."""
    study, level = rows.study, rows.inputs.level
    if study is None or level not in ("trial", PARTICIPANT):
        return 0
    sheet, keys = (study.trials, TRIAL_KEYS) if level == "trial" else (study.participants, [PARTICIPANT])
    names = [] if sheet is None else [name for name in sheet if normal_name(name) == normal_name(target.name)]
    if sheet is None or not names:
        return 0
    labels = without_values(known_labels(sheet[names[0]]), target.missing)
    labelled = pd.MultiIndex.from_frame(sheet.loc[labels.notna(), keys])
    return int((~labelled.isin(pd.MultiIndex.from_frame(rows.table[keys]))).sum())


def _has_derived_fragments(rows: LabelledRows, labelled: pd.DataFrame) -> bool:
    if rows.study is None:
        return False
    given = rows.study.fragments
    return given is None or not labelled["task"].isin(given["task"]).all()
