"""`check`: judge a study's quality, mend it if asked, and write the page."""

from dataclasses import fields
from pathlib import Path

import pandas as pd
import tomlkit

from gazeload.analysis.check import CheckResult, check_study
from gazeload.io.destination import Destination
from gazeload.io.staging import staged_folder
from gazeload.io.table_reading import PathArg, decode
from gazeload.io.writing import write_table
from gazeload.reports.check_page import check_page
from gazeload.study.config import CONFIG_FILE
from gazeload.study.corrections import DRIFT_TABLE, drift_summary, estimated_correction
from gazeload.study.folder import Study, StudyArg, as_study, find_tables, study_files
from gazeload.study.placing import offset_shifts
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_features.core.levels import TRIAL_KEYS

CHECK_PAGE = "check.html"
_TABLE_FILES = {field.name: f"check_{field.name}.csv" for field in fields(CheckResult)}


def check(
    study: StudyArg,
    *,
    target: str | None = None,
    out: PathArg | None = None,
    correct_drift: bool = False,
    exclude_errors: bool = False,
) -> CheckResult:
    """Check the quality of a study's recordings, code and labels. The study changes only if you ask.

    Args:
        study: A study folder, a `Study`, or a dict of a study's tables.
        target: The one target whose labels are checked. By default, all are.
        out: A folder for the tables, and for a page that draws each trial's fixations over its code.
        correct_drift: Whether to estimate the drift first, and write it to the study's drift_correction.csv.
        exclude_errors: Whether to add an exclusion to study.toml for each trial that has an error. The result
            then tells of the study without them.

    Returns:
        A `CheckResult`.

    Examples:
        >>> checked = gazeload.check(gazeload.simulate("sound", participants=3, tasks=2))
        >>> checked.participants["errors"].tolist()
        [0, 0, 0]
    """
    destination = None
    if out is not None:
        destination = Destination(Path(out), (CHECK_PAGE, *_TABLE_FILES.values()), study_files(study))
    study = as_study(study)
    if correct_drift or exclude_errors:
        study = _mend(study, target, correct_drift, exclude_errors)
    checked = check_study(study, target)
    if destination:
        with destination.replaced() as folder:
            for name, file_name in _TABLE_FILES.items():
                write_table(getattr(checked.result, name), folder / file_name)
            (folder / CHECK_PAGE).write_text(check_page(checked), encoding="utf-8")
    return checked.result


def _mend(study: Study, target: str | None, correct_drift: bool, exclude_errors: bool) -> Study:
    """Write the correction and the exclusions into the study's folder, and read the study again."""
    folder = study.folder
    if folder is None:
        raise InputError("Corrections and exclusions are written into a study's folder. Give a folder.")
    # Checking first shows any mistake in the arguments before the study is changed.
    findings = check_study(study, target).result.findings
    if correct_drift:
        _write_drift(study, folder)
        study = as_study(folder)
    if exclude_errors:
        if correct_drift:
            findings = check_study(study, target).result.findings
        _write_exclusions(study, findings, folder / CONFIG_FILE)
        study = as_study(folder)
    return study


def _write_drift(study: Study, folder: Path) -> None:
    """Estimate the drift from the fixations as they were recorded, and replace any earlier correction."""
    fixations = study.fixations
    if fixations is None:
        raise InputError(f"{study.name} has no fixations, so there is no drift to correct.")
    if "recorded_y" in fixations:
        offsets = offset_shifts(fixations, study.config.offset)
        fixations = fixations.assign(y=fixations["recorded_y"] + offsets)
    drift = estimated_correction("drift", fixations, study.boxes)
    file_name = find_tables(folder).get(DRIFT_TABLE, Path(f"{DRIFT_TABLE}.csv")).name
    with staged_folder(folder) as scratch:
        write_table(drift, scratch / file_name)
    for entry in study.config.uncorrected:
        drift.loc[entry.matches(drift), "shift_y"] = 0
    notice(f"{drift_summary(drift)} To undo that, delete {folder / file_name}.")


def _write_exclusions(study: Study, findings: pd.DataFrame, path: Path) -> None:
    """Exclude each trial that has an error, once. The rest of study.toml stays as it is, comments too."""
    offers_exclusion = findings["toml"].str.startswith("[[exclude]]")
    errors = findings[(findings["severity"] == "error") & offers_exclusion].drop_duplicates(TRIAL_KEYS)
    if errors.empty:
        return
    if study.fixations is not None:
        trials = study.fixations[TRIAL_KEYS].drop_duplicates()
        if len(trials.merge(errors)) == len(trials):
            raise InputError("Every trial has an error, so none is excluded. Mend the cause that they share.")

    config = tomlkit.parse(decode(path.read_bytes(), str(path)) if path.exists() else "")
    exclusions = config.setdefault("exclude", tomlkit.aot())
    for entry in errors["toml"]:
        exclusions.append(tomlkit.parse(entry).unwrap()["exclude"][0])
    with staged_folder(path.parent) as scratch:
        (scratch / CONFIG_FILE).write_text(tomlkit.dumps(config), encoding="utf-8", newline="")
    notice(f"Trials with an error that {path} now excludes: {len(errors):,}.")
