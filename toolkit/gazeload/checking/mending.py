"""The two changes that `check` makes to a study's folder when it is asked to."""

from pathlib import Path

import pandas as pd
import tomlkit

from gazeload.io.staging import staged_folder
from gazeload.io.table_reading import decode
from gazeload.io.writing import write_table
from gazeload.study.config import CONFIG_FILE
from gazeload.study.corrections import DRIFT_TABLE, drift_summary, estimated_correction
from gazeload.study.folder import Study, find_tables
from gazeload.study.placing import offset_shifts
from gazeload_base.errors import InputError
from gazeload_base.findings import notice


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
