"""A study's targets, joined to the rows of a feature table."""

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

RESERVED = {"participant", "task", "family", "file", "line", "fragment", "onset_ms"}
_ALL_ANNOTATED = "all_annotated = true"
_NO_CONDITIONS = (*TRIAL_KEYS, "source", "image", "ignore_lines")


def targets_by_level(study: Study) -> dict[str, list[str]]:
    """The targets that the study's label tables give, coarsest code level first."""
    highlighted = [] if study.highlights is None else list(study.highlights["label"].unique())
    per_trial, per_participant = (
        [] if table is None else [name for name in table if name not in RESERVED and "__" not in name]
        for table in (study.trials, study.participants)
    )
    for name in highlighted:
        if name.casefold() in RESERVED or "__" in name:
            raise InputError(f"The highlight label '{name}' would pass for a key or a feature. Rename it.")
    return {"fragment": highlighted, "line": highlighted, "trial": per_trial, PARTICIPANT: per_participant}


def label_columns(study: Study, recording: Recording, rows: pd.DataFrame, level: str) -> pd.DataFrame:
    """One column per target of the level, for these rows."""
    names = targets_by_level(study).get(level, [])
    if not names:
        return pd.DataFrame(index=rows.index)
    if level == "trial":
        assert study.trials is not None
        return rows[TRIAL_KEYS].merge(study.trials, how="left")[names].set_axis(rows.index)
    keys = key_columns(level, rows.columns)
    marked = _highlights_that_count(study, recording, level)
    seen = pd.MultiIndex.from_frame(rows[keys])
    unseen = ~pd.MultiIndex.from_frame(marked[keys].drop_duplicates()).isin(seen)
    if unseen.any():
        notice(f"{unseen.sum():,} highlighted {level}s were never looked at, so they have no row.")
    if silent := sorted(set(rows[PARTICIPANT]) & study.annotated.participants - set(marked[PARTICIPANT])):
        notice(f"These participants highlighted nothing, so all their {level}s are negative: {some(silent)}.")
    columns = {
        name: seen.isin(pd.MultiIndex.from_frame(marked.loc[marked["label"] == name, keys])) for name in names
    }
    labels = pd.DataFrame(columns, index=rows.index).astype(int)
    if (is_annotated := study.annotated.covers(rows)).all():
        return labels
    handle_findings(unannotated_findings(study, rows))
    return labels.where(is_annotated, axis=0)


def unannotated_findings(study: Study, rows: pd.DataFrame) -> Iterator[Finding]:
    message = "There is no highlight at all, so the lines are unlabelled, and not negative."
    remedy = f"If nothing was marked on purpose, add this line at the top of {CONFIG_FILE}: {_ALL_ANNOTATED}"
    for task in sorted(set(rows["task"]) - study.annotated.tasks):
        yield Finding("warning", "missing_labels", message, remedy, task=task, toml=_ALL_ANNOTATED)
    for participant in sorted(set(rows[PARTICIPANT]) - study.annotated.participants):
        yield Finding("warning", "missing_labels", message, remedy, participant, toml=_ALL_ANNOTATED)


def participant_labels(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """One column per target of participants.csv, for these rows."""
    if study.participants is None:
        return pd.DataFrame(index=rows.index)
    names = targets_by_level(study)[PARTICIPANT]
    return rows[[PARTICIPANT]].merge(study.participants, how="left")[names].set_axis(rows.index)


def as_raw(sheet: pd.DataFrame) -> RawTable:
    """Give a sheet of the study back as a raw table, whose errors name its file and its rows."""
    return RawTable.as_named(sheet, sheet.attrs.get("name", "the table"), sheet.attrs.get("separator", ""))


def reject_stray_words(study: Study, name: str) -> None:
    """Raise if a sheet's column has a stray word among numbers. Until it is used, such a column is text."""
    for column, sheet in study_columns(study):
        if column == name:
            label_in_use(as_raw(sheet), name, read_dates=False)


def sheet_values(sheet: pd.DataFrame, name: str) -> pd.Series:
    """Read a sheet's column for an overview, without a word. Dates and a faulty column stay text."""
    with listening(quiet=True):
        try:
            return label_in_use(as_raw(sheet), name, read_dates=False)
        except InputError:
            return sheet[name]


def study_columns(study: Study) -> list[tuple[str, pd.DataFrame]]:
    """The columns of participants.csv, trials.csv and tasks.csv that may be conditions, with their tables."""
    tables = [one for one in (study.participants, study.trials, study.tasks) if one is not None]
    return [(own, table) for table in tables for own in table if own not in _NO_CONDITIONS]


def by_trial(table: pd.DataFrame, name: str, rows: pd.DataFrame) -> pd.Series:
    """Each row's value in a column of one of those tables."""
    return _joined(table, sheet_values(table, name).rename(name), rows)


def _joined(sheet: pd.DataFrame, values: pd.Series, rows: pd.DataFrame) -> pd.Series:
    keyed = sheet.filter(TRIAL_KEYS).assign(value=values)
    cells = rows[TRIAL_KEYS].merge(keyed, "left")["value"].rename(values.name)
    return known_labels(cells).set_axis(rows.index)


def study_column(study: Study, rows: pd.DataFrame, name: str, option: str) -> pd.Series:
    """Each row's value in a column of participants.csv, trials.csv or tasks.csv, which `option` names."""
    offered = study_columns(study)
    found = [(own, table) for own, table in offered if normal_name(own) == normal_name(name)]
    if not found:
        raise InputError(
            f"{option} names '{name}', which is no column of participants.csv, trials.csv or "
            f"tasks.csv. {study.name} has: {some((own for own, _ in offered), 12) or 'none'}."
        )
    columns = [_joined(table, label_in_use(as_raw(table), own).rename(own), rows) for own, table in found]
    spellings = [cells.map(class_key, na_action="ignore").fillna("") for cells in columns]
    if any((one != spellings[0]).any() for one in spellings):
        raise InputError(
            f"Several of the study's tables have '{name}', with other values. Rename one of them."
        )
    return columns[0]


def _highlights_that_count(study: Study, recording: Recording, level: str) -> pd.DataFrame:
    assert study.highlights is not None
    marked = in_same_files(study.highlights, recording.fixations)
    marked = marked[~recording.code.is_ignored(marked)]
    return marked.assign(fragment=recording.code.fragment_of(marked)) if level == "fragment" else marked
