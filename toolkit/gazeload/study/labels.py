"""A study's targets and conditions, joined to the rows of a feature table.

A sheet is one of the tables that hold the user's own columns: participants.csv, trials.csv or tasks.csv.
"""

from collections.abc import Iterator

import pandas as pd

from gazeload.io.raw_table import RawTable, normal_name
from gazeload.study.config import CONFIG_FILE
from gazeload.study.file_matching import in_same_files
from gazeload.study.folder import Study
from gazeload.study.label_values import class_key, known_labels, label_in_use
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, handle_findings, listening, notice
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS, key_columns
from gazeload_features.core.recording import Recording

# The names of keys, which no target may have.
RESERVED = {"participant", "task", "family", "file", "line", "fragment", "onset_ms"}
_ALL_ANNOTATED = "all_annotated = true"
_NO_CONDITIONS = (*TRIAL_KEYS, "source", "image", "ignore_lines")


# Targets


def targets_by_level(study: Study) -> dict[str, list[str]]:
    """List the targets that the study's label tables give at each level, with fragments before lines."""
    highlighted = []
    if study.highlights is not None:
        highlighted = list(study.highlights["label"].unique())
    for name in highlighted:
        if name.casefold() in RESERVED or "__" in name:
            raise InputError(f"The highlight label '{name}' would pass for a key or a feature. Rename it.")
    return {
        "fragment": highlighted,
        "line": highlighted,
        "trial": _targets_in_sheet(study.trials),
        PARTICIPANT: _targets_in_sheet(study.participants),
    }


def label_columns(study: Study, recording: Recording, rows: pd.DataFrame, level: str) -> pd.DataFrame:
    """Make a column for each target of the level, for these rows."""
    names = targets_by_level(study).get(level, [])
    if not names:
        return pd.DataFrame(index=rows.index)
    if level == "trial":
        return rows[TRIAL_KEYS].merge(study.trials, how="left")[names].set_axis(rows.index)

    labels = _highlight_columns(study, recording, rows, level, names)
    is_annotated = study.annotated.covers(rows)
    if is_annotated.all():
        return labels
    handle_findings(unannotated_findings(study, rows))
    return labels.where(is_annotated, axis=0)


def participant_labels(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Make a column for each target of participants.csv, for these rows."""
    if study.participants is None:
        return pd.DataFrame(index=rows.index)
    names = targets_by_level(study)[PARTICIPANT]
    return rows[[PARTICIPANT]].merge(study.participants, how="left")[names].set_axis(rows.index)


def unannotated_findings(study: Study, rows: pd.DataFrame) -> Iterator[Finding]:
    """Find the tasks and the participants among these rows whose highlights are unknown."""
    message = "There is no highlight at all, so the lines are unlabelled, and not negative."
    remedy = f"If nothing was marked on purpose, add this line at the top of {CONFIG_FILE}: {_ALL_ANNOTATED}"
    for task in sorted(set(rows["task"]) - study.annotated.tasks):
        yield Finding("warning", "missing_labels", message, remedy, task=task, toml=_ALL_ANNOTATED)
    for participant in sorted(set(rows[PARTICIPANT]) - study.annotated.participants):
        yield Finding("warning", "missing_labels", message, remedy, participant, toml=_ALL_ANNOTATED)


def _targets_in_sheet(sheet: pd.DataFrame | None) -> list[str]:
    if sheet is None:
        return []
    return [name for name in sheet if name not in RESERVED and "__" not in name]


def _highlight_columns(
    study: Study, recording: Recording, rows: pd.DataFrame, level: str, names: list[str]
) -> pd.DataFrame:
    """Give a line or a fragment 1 for each label that it was marked with, and else 0."""
    assert study.highlights is not None
    marks = in_same_files(study.highlights, recording.fixations)
    marks = marks[~recording.code.is_ignored(marks)]
    if level == "fragment":
        marks = marks.assign(fragment=recording.code.fragment_of(marks))

    keys = key_columns(level, rows.columns)
    row_keys = pd.MultiIndex.from_frame(rows[keys])
    marked_keys = pd.MultiIndex.from_frame(marks[keys].drop_duplicates())
    unseen_count = (~marked_keys.isin(row_keys)).sum()
    if unseen_count:
        notice(f"{unseen_count:,} highlighted {level}s were never looked at, so they have no row.")
    annotators = set(rows[PARTICIPANT]) & study.annotated.participants
    without_marks = sorted(annotators - set(marks[PARTICIPANT]))
    if without_marks:
        notice(
            f"These participants highlighted nothing, so all their {level}s are negative: "
            f"{some(without_marks)}."
        )

    columns = {}
    for name in names:
        label_marks = marks.loc[marks["label"] == name, keys]
        columns[name] = row_keys.isin(pd.MultiIndex.from_frame(label_marks))
    return pd.DataFrame(columns, index=rows.index).astype(int)


# The columns of the sheets


def study_columns(study: Study) -> list[tuple[str, pd.DataFrame]]:
    """List the sheets' columns that may be conditions, each with its sheet."""
    sheets = [sheet for sheet in (study.participants, study.trials, study.tasks) if sheet is not None]
    return [(column, sheet) for sheet in sheets for column in sheet if column not in _NO_CONDITIONS]


def study_column(study: Study, rows: pd.DataFrame, name: str, option: str) -> pd.Series:
    """Look up each row's value in the column of a sheet that the user has named with this `option`."""
    offered = study_columns(study)
    matches = [(column, sheet) for column, sheet in offered if normal_name(column) == normal_name(name)]
    if not matches:
        listed = some((column for column, _ in offered), 12) or "none"
        raise InputError(
            f"{option} names '{name}', which is no column of participants.csv, trials.csv or "
            f"tasks.csv. {study.name} has: {listed}."
        )

    candidates = []
    for column, sheet in matches:
        values = label_in_use(as_raw(sheet), column).rename(column)
        candidates.append(_values_for_rows(sheet, values, rows))
    first, *others = [cells.map(class_key, na_action="ignore").fillna("") for cells in candidates]
    if any((other != first).any() for other in others):
        raise InputError(
            f"Several of the study's tables have '{name}', with other values. Rename one of them."
        )
    return candidates[0]


def sheet_column_for_rows(sheet: pd.DataFrame, name: str, rows: pd.DataFrame) -> pd.Series:
    """Look up each row's value in a sheet's column, which is read leniently."""
    return _values_for_rows(sheet, sheet_values(sheet, name).rename(name), rows)


def sheet_values(sheet: pd.DataFrame, name: str) -> pd.Series:
    """Read a sheet's column for an overview, without a word. Dates and a faulty column stay text."""
    with listening(quiet=True):
        try:
            return label_in_use(as_raw(sheet), name, read_dates=False)
        except InputError:
            return sheet[name]


def reject_stray_words(study: Study, name: str) -> None:
    """Raise if a sheet's column has a stray word among numbers. Until it is used, such a column is text."""
    for column, sheet in study_columns(study):
        if column == name:
            label_in_use(as_raw(sheet), name, read_dates=False)


def as_raw(sheet: pd.DataFrame) -> RawTable:
    """Give a sheet of the study back as a raw table, whose errors name its file and its rows."""
    return RawTable.as_named(sheet, sheet.attrs.get("name", "the table"), sheet.attrs.get("separator", ""))


def _values_for_rows(sheet: pd.DataFrame, values: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Join a sheet's `values` to the rows, by the participant, the task or both."""
    keyed_values = sheet.filter(TRIAL_KEYS).assign(value=values)
    cells = rows[TRIAL_KEYS].merge(keyed_values, how="left")["value"]
    return known_labels(cells.rename(values.name)).set_axis(rows.index)
