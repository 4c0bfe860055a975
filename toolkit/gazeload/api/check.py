"""`check`: judge a study's quality, mend it if asked, and write the page."""

from pathlib import Path

import pandas as pd
import tomlkit

from gazeload.analysis.check import CheckResult, check_study
from gazeload.io.destination import Destination
from gazeload.io.staging import staged_folder
from gazeload.io.table_reading import PathArg, decode
from gazeload.io.writing import write_table
from gazeload.reports.check_page import check_page, drawings
from gazeload.study.config import CONFIG_FILE
from gazeload.study.corrections import DRIFT_TABLE, drift_summary, estimated_correction
from gazeload.study.folder import Study, StudyArg, as_study, find_tables, study_files
from gazeload.study.placing import offset_shifts
from gazeload_base.errors import InputError
from gazeload_base.findings import notice

CHECK_PAGE = "check.html"
_FILES = (
    CHECK_PAGE,
    *(f"check_{name}.csv" for name in ("findings", "trials", "participants", "balance", "fixations")),
)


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
    destination = None if out is None else Destination(Path(out), _FILES, study_files(study))
    study = as_study(study)
    if correct_drift or exclude_errors:
        # Any mistake in the arguments shows before the study is changed.
        folder, before = folder_of(study), check(study, target=target)
        if correct_drift:
            write_drift(study)
        if exclude_errors:
            study = as_study(folder) if correct_drift else study
            write_exclusions(study, (check(study, target=target) if correct_drift else before).findings)
        study = as_study(folder)
    checked = check_study(study, target)
    if destination:
        with destination.replaced() as folder:
            for name, table in vars(checked.result).items():
                write_table(table, folder / f"check_{name}.csv")
            (folder / CHECK_PAGE).write_text(
                check_page(study, vars(checked.result), checked.labelled, drawings(study, checked.sources)),
                encoding="utf-8",
            )
    return checked.result


def folder_of(study: Study) -> Path:
    if study.folder is None:
        raise InputError("Corrections and exclusions are written into a study's folder. Give a folder.")
    return study.folder


def write_drift(study: Study) -> None:
    """An earlier correction is replaced, and is no part of the new one."""
    folder, fixations = folder_of(study), study.fixations
    if fixations is None:
        raise InputError(f"{study.name} has no fixations, so there is no drift to correct.")
    if "recorded_y" in fixations:
        fixations = fixations.assign(
            y=fixations["recorded_y"] + offset_shifts(fixations, study.config.offset)
        )
    drift = estimated_correction("drift", fixations, study.boxes)
    name = find_tables(folder).get(DRIFT_TABLE, Path(f"{DRIFT_TABLE}.csv")).name
    with staged_folder(folder) as scratch:
        write_table(drift, scratch / name)
    notice(f"{drift_summary(drift)} To undo that, delete {folder / name}.")


def write_exclusions(study: Study, findings: pd.DataFrame) -> None:
    """Exclude each trial that has an error, once. The rest of study.toml stays as it is, comments too."""
    path = folder_of(study) / CONFIG_FILE
    is_remedy = (findings["severity"] == "error") & findings["toml"].str.startswith("[[exclude]]")
    entries = findings[is_remedy].drop_duplicates(["participant", "task"])
    if entries.empty:
        return
    if study.fixations is not None:
        trials = study.fixations[["participant", "task"]].drop_duplicates()
        if len(trials.merge(entries)) == len(trials):
            raise InputError("Every trial has an error, so none is excluded. Mend the cause that they share.")
    config = tomlkit.parse(decode(path.read_bytes(), str(path)) if path.exists() else "")
    listed = config.setdefault("exclude", tomlkit.aot())
    for text in entries["toml"]:
        listed.append(tomlkit.parse(text).unwrap()["exclude"][0])
    with staged_folder(path.parent) as scratch:
        (scratch / CONFIG_FILE).write_text(tomlkit.dumps(config), encoding="utf-8", newline="")
    notice(f"Trials with an error that {path} now excludes: {len(entries):,}.")
