"""Findings about the labels: missing, orphaned, or out of balance."""

from collections.abc import Iterator

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.file_matching import in_same_files
from gazeload.study.folder import Study
from gazeload.study.label_values import known_labels, placeholder_findings, without_values
from gazeload.study.labels import reject_stray_words, sheet_values, targets_by_level, unannotated_findings
from gazeload.tables.features import study_table
from gazeload.tables.given_tables import targets_among
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS, key_columns
from gazeload_features.core.recording import Recording

BALANCE_COLUMNS = ["target", "level", "participant", "value", "rows"]
_MOST_CLASSES, _SMALLEST_SHARE, _FEWEST_ROWS = 11, 0.1, 5
_SPELLING = "Check the ids' spelling, or remove the rows."


def labelled_rows(
    study: Study, recording: Recording | None, only: str | None
) -> dict[tuple[str, str], pd.DataFrame]:
    """For each target and its level: the participant, task and `label` of its rows.

    A trial or a participant without a fixation that counts has a row too, in which `counts` is False.
    """
    found: dict[tuple[str, str], pd.DataFrame] = {}
    for level in study.ready_made:
        table = study_table(study, level)
        found |= {
            (name, level): table[TRIAL_KEYS].assign(label=table[name]) for name in targets_among(list(table))
        }
    if recording is not None:
        targets, counted = targets_by_level(study), _counted(recording)
        for name in targets["trial"]:
            assert study.trials is not None
            labels = study.trials[TRIAL_KEYS].assign(label=sheet_values(study.trials, name))
            recorded = recording.fixations[TRIAL_KEYS].drop_duplicates().merge(labels, how="left")
            found[name, "trial"] = recorded.assign(counts=_among(recorded[TRIAL_KEYS], counted))
        if study.highlights is not None and "line" in counted:
            lines = counted[key_columns("line", counted.columns)].drop_duplicates()
            marked = in_same_files(study.highlights, recording.fixations)
            for name in targets["line"]:
                is_marked = _among(lines, marked[marked["label"] == name])
                found[name, "line"] = lines[TRIAL_KEYS].assign(
                    label=is_marked.astype(int).where(study.annotated.covers(lines))
                )
    if targets_by_level(study)[PARTICIPANT] and (recording is not None or "trial" in study.ready_made):
        trials = study_table(study, "trial") if recording is None else recording.fixations
        readers = trials[[PARTICIPANT]].drop_duplicates()
        counts = _among(readers, trials if recording is None else _counted(recording))
        assert study.participants is not None
        for name in targets_by_level(study)[PARTICIPANT]:
            values = sheet_values(study.participants, name).set_axis(study.participants[PARTICIPANT])
            labels = values.reindex(readers[PARTICIPANT]).set_axis(readers.index)
            found[name, PARTICIPANT] = readers.assign(task="", label=labels, counts=counts)
    chosen = {
        key: rows.assign(
            label=without_values(known_labels(rows["label"]), study.config.values_of(key[0]).missing),
            counts=rows.get("counts", True),
        )
        for key, rows in found.items()
        if only is None or normal_name(key[0]) == normal_name(only)
    }
    if only is not None and not chosen:
        raise InputError(
            f"Unknown target '{only}'. {study.name} has: {some(name for name, _ in found) or 'none'}."
        )
    return chosen


def balance_of(labelled: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    """The rows of each class, by participant, for the targets that have classes."""
    rows = [
        (target, level, participant, f"{value:g}" if isinstance(value, float) else str(value), count)
        for (target, level), table in labelled.items()
        if table["label"].nunique() <= _MOST_CLASSES
        for (participant, value), count in table.groupby(["participant", "label"]).size().items()
    ]
    return pd.DataFrame(rows, columns=BALANCE_COLUMNS)


def label_findings(
    study: Study, recording: Recording | None, labelled: dict[tuple[str, str], pd.DataFrame]
) -> Iterator[Finding]:
    if not labelled:
        remedy = f"Add highlights.csv, trials.csv or participants.csv, or import with {argument('labels')}."
        yield Finding("warning", "missing_labels", "There are no labels, so nothing can be tuned.", remedy)
    for (target, level), rows in labelled.items():
        yield from placeholder_findings(rows["label"], target, study.config.values_of(target).valid)
        yield from _stray_words(study, target)
        yield from _unhighlighted(target, level, rows)
        yield from _balance(target, level, rows)
    highlighted = {
        key: rows for key, rows in labelled.items() if key[1] == "line" and "line" not in study.ready_made
    }
    yield from unannotated_findings(study, next(iter(highlighted.values()))) if highlighted else ()
    yield from _unlabelled({key: rows for key, rows in labelled.items() if key not in highlighted})
    if recording is not None:
        yield from _orphans(study, recording)


def _stray_words(study: Study, target: str) -> Iterator[Finding]:
    """Warn of a column that a command would refuse. It may be notes, or steps such as "5+" with an order."""
    with listening(quiet=True):
        try:
            reject_stray_words(study, target)
        except InputError as error:
            fault = str(error)
        else:
            return
    yield Finding("warning", "odd_labels", fault, "Until then, the column can't be used as numbers.")


def _unlabelled(labelled: dict[tuple[str, str], pd.DataFrame]) -> Iterator[Finding]:
    lacking: dict[tuple[str, str], list[str]] = {}
    for (target, _), rows in labelled.items():
        is_missing = (rows["label"].isna() & rows["counts"]).groupby([rows[key] for key in TRIAL_KEYS]).any()
        for trial in is_missing.index[is_missing] if rows["label"].notna().any() else []:
            lacking.setdefault(trial, []).append(target)
    for (participant, task), targets in sorted(lacking.items()):
        message = f"Its label is missing for {some(map(repr, targets))}, so it is not scored there."
        remedy = f"Fill it in, if it is known. {argument('target')} checks one target alone."
        yield Finding("warning", "missing_labels", message, remedy, participant, task or None)


def _unhighlighted(target: str, level: str, rows: pd.DataFrame) -> Iterator[Finding]:
    if level == "line" and set(rows["label"].dropna()) == {0, 1}:
        silent = rows.groupby("participant")["label"].max() == 0
        for participant in silent.index[silent]:
            message = f"No line that they looked at is highlighted as '{target}', so all count as negative."
            remedy = "Add their highlights, or exclude them if they gave none."
            yield Finding("warning", "missing_labels", message, remedy, participant)


def _balance(target: str, level: str, rows: pd.DataFrame) -> Iterator[Finding]:
    counts = rows.loc[rows["counts"], "label"].value_counts()
    if len(counts) < 2 <= rows["label"].nunique():
        message = (
            f"'{target}' has {rows['label'].nunique():,} values, but can't be a target yet: only "
            f"{counts.sum():,} of its {rows['label'].count():,} {level}s can be modelled, as the others have "
            "no fixation on the code."
        )
        remedy = "Import again with the boxes or the code of the other tasks."
        yield Finding("warning", "class_balance", message, remedy)
    elif len(counts) < 2:
        message = (
            f"'{target}' has {'only one class' if len(counts) else 'no label'} among the {level}s, so it "
            "can't be a target."
        )
        remedy = "If it is meant as one, check its values and ids."
        yield Finding(
            "warning" if level in ("trial", PARTICIPANT) else "error",
            "class_balance",
            message,
            remedy,
        )
    elif len(counts) == 2 and (counts.min() < _SMALLEST_SHARE * counts.sum() or counts.min() < _FEWEST_ROWS):
        message = f"The rarer class of '{target}' has only {counts.min():,} of {counts.sum():,} {level}s."
        remedy = "Read average precision against chance, and expect wide intervals."
        yield Finding("warning", "class_balance", message, remedy)


def _orphans(study: Study, recording: Recording) -> Iterator[Finding]:
    recorded = recording.fixations[TRIAL_KEYS].drop_duplicates()
    for name, table in (("trials.csv", study.trials), ("highlights.csv", study.highlights)):
        labelled = recorded.head(0) if table is None else table[TRIAL_KEYS].drop_duplicates()
        for participant, task in labelled[~_among(labelled, recorded)].to_numpy():
            message = f"{name} has orphaned labels: this trial has no fixations."
            yield Finding("warning", "orphaned_labels", message, _SPELLING, participant, task)
    if study.participants is not None:
        for participant in sorted(set(study.participants[PARTICIPANT]) - set(recorded[PARTICIPANT])):
            message = "participants.csv has orphaned labels: this participant has no fixations."
            yield Finding("warning", "orphaned_labels", message, _SPELLING, participant)
    if study.highlights is None or "line" not in recording.fixations:
        return
    marked = in_same_files(study.highlights, recording.fixations)
    marked = marked[_among(marked[TRIAL_KEYS], recorded)]
    lost = marked[~_among(marked[key_columns("line", marked.columns)], _counted(recording))]
    for (participant, task), lines in lost.groupby(TRIAL_KEYS)["line"]:
        message = f"Highlighted lines are ignored or were never looked at: {some(sorted(set(lines)))}."
        remedy = "If there are many, check that highlights and fixations count lines alike."
        yield Finding("note", "orphaned_labels", message, remedy, participant, task)


def _counted(recording: Recording) -> pd.DataFrame:
    fixations = recording.fixations
    if "line" not in fixations:
        return fixations
    on_code = fixations[fixations["line"].notna()].astype({"line": "int64"})
    return on_code[~recording.code.is_ignored(on_code)]


def _among(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    return pd.Series(
        pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(others[list(rows)])), rows.index
    )
