"""Writing and editing the study folder `study` in a test's working folder, and loading its rows."""

import shutil
from pathlib import Path

import pandas as pd

from gazeload import Columns, Search, Target
from gazeload.tables.labelled_rows import load_rows

STUDY = Path("study")


def write_study(tables):
    STUDY.mkdir()
    for name, table in tables.items():
        table.to_csv(STUDY / f"{name}.csv", index=False)
    return STUDY


def copy_study(folder):
    """Copy a study without its samples, which take most of the time to read."""
    return shutil.copytree(folder, STUDY, ignore=shutil.ignore_patterns("samples.*"))


def edit_table(name, edit):
    path = STUDY / f"{name}.csv"
    edit(pd.read_csv(path)).to_csv(path, index=False)


def set_config(text):
    (STUDY / "study.toml").write_text(text)


def add_to_config(text):
    with (STUDY / "study.toml").open("a") as file:
        file.write(f"\n{text}\n")


def offered_config(refusal):
    """Take the lines for study.toml that follow a refusal's message."""
    return str(refusal.value).partition("\n")[2]


def labelled_rows(data, target, covariates=(), despite_errors=False, settings=None, **columns):
    """Load the rows as `tune` and `evidence` do, before they compute anything."""
    if isinstance(target, str):
        target = Target(target)
    return load_rows(
        data,
        target,
        level=None,
        columns=Columns(**columns),
        search=Search(),
        settings=settings,
        covariates=covariates,
        despite_errors=despite_errors,
    )
