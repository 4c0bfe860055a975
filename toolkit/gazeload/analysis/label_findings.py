"""Gather a study's labels for each target, and find those that are missing, orphaned or out of balance."""

from collections import defaultdict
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
from gazeload_base.findings import Finding, Severity, listening
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS, key_columns
from gazeload_features.core.recording import Recording

# For each target and its level: the `participant`, `task`, `label` and `counts` of its rows.
# `counts` is False for a trial or a participant without a fixation that counts.
LabelsByTarget = dict[tuple[str, str], pd.DataFrame]

_BALANCE_COLUMNS = ["target", "level", "participant", "value", "rows"]
_MOST_CLASSES = 11
# A class is rare below either of these.
_SMALLEST_SHARE = 0.1
_FEWEST_ROWS = 5


def labels_by_target(study: Study, recording: Recording | None, only: str | None) -> LabelsByTarget:
    """Gather the labels of every target, or of the target `only`. Codes for no answer become missing."""
    all_labels = _ready_made_labels(study)
    if recording is not None:
        all_labels |= _recorded_labels(study, recording)
    all_labels |= _participant_labels(study, recording)

    labels = {}
    for (target, level), rows in all_labels.items():
        if only is None or normal_name(target) == normal_name(only):
            values = without_values(known_labels(rows["label"]), study.config.values_of(target).missing)
            labels[target, level] = rows.assign(label=values, counts=rows.get("counts", True))
    if only is not None and not labels:
        targets = some(target for target, _ in all_labels)
        raise InputError(f"Unknown target '{only}'. {study.name} has: {targets or 'none'}.")
    return labels


def _ready_made_labels(study: Study) -> LabelsByTarget:
    labels = {}
    for level in study.ready_made:
        table = study_table(study, level)
        for target in targets_among(list(table)):
            labels[target, level] = table[TRIAL_KEYS].assign(label=table[target])
    return labels


def _recorded_labels(study: Study, recording: Recording) -> LabelsByTarget:
    """Label each recorded trial from trials.csv, and each line that was looked at from the highlights."""
    targets = targets_by_level(study)
    counted = _fixations_that_count(recording)
    labels = {}
    for target in targets["trial"]:
        assert study.trials is not None
        sheet = study.trials[TRIAL_KEYS].assign(label=sheet_values(study.trials, target))
        trials = recording.fixations[TRIAL_KEYS].drop_duplicates().merge(sheet, how="left")
        labels[target, "trial"] = trials.assign(counts=_is_among(trials[TRIAL_KEYS], counted))
    if study.highlights is not None and "line" in counted:
        lines = counted[key_columns("line", counted.columns)].drop_duplicates()
        highlights = in_same_files(study.highlights, recording.fixations)
        for target in targets["line"]:
            is_highlighted = _is_among(lines, highlights[highlights["label"] == target])
            values = is_highlighted.astype(int).where(study.annotated.covers(lines))
            labels[target, "line"] = lines[TRIAL_KEYS].assign(label=values)
    return labels


def _participant_labels(study: Study, recording: Recording | None) -> LabelsByTarget:
    """Label each participant who has a trial from participants.csv. Their rows have an empty task."""
    targets = targets_by_level(study)[PARTICIPANT]
    if not targets:
        return {}
    if recording is not None:
        recorded, counted = recording.fixations, _fixations_that_count(recording)
    elif "trial" in study.ready_made:
        recorded = counted = study_table(study, "trial")
    else:
        return {}

    sheet = study.participants
    assert sheet is not None
    participants = recorded[[PARTICIPANT]].drop_duplicates()
    counts = _is_among(participants, counted)
    labels = {}
    for target in targets:
        by_id = sheet_values(sheet, target).set_axis(sheet[PARTICIPANT])
        values = by_id.reindex(participants[PARTICIPANT]).set_axis(participants.index)
        labels[target, PARTICIPANT] = participants.assign(task="", label=values, counts=counts)
    return labels


def class_balance(labels: LabelsByTarget) -> pd.DataFrame:
    """Count each participant's rows of each class, for the targets that have classes."""
    rows = []
    for (target, level), table in labels.items():
        if table["label"].nunique() > _MOST_CLASSES:
            continue
        for (participant, value), count in table.groupby(["participant", "label"]).size().items():
            value_text = f"{value:g}" if isinstance(value, float) else str(value)
            rows.append((target, level, participant, value_text, count))
    return pd.DataFrame(rows, columns=_BALANCE_COLUMNS)


def label_findings(study: Study, recording: Recording | None, labels: LabelsByTarget) -> Iterator[Finding]:
    """Find the labels that are doubtful, missing, out of balance, or without a recording."""
    if not labels:
        remedy = f"Add highlights.csv, trials.csv or participants.csv, or import with {argument('labels')}."
        yield Finding("warning", "missing_labels", "There are no labels, so nothing can be tuned.", remedy)

    from_highlights = []
    from_sheets = {}
    for (target, level), rows in labels.items():
        yield from placeholder_findings(rows["label"], target, study.config.values_of(target).valid)
        yield from _stray_word_findings(study, target)
        if level == "line":
            yield from _no_highlight_findings(target, rows)
        yield from _balance_findings(target, level, rows)
        if level == "line" and "line" not in study.ready_made:
            from_highlights.append(rows)
        else:
            from_sheets[target, level] = rows

    if from_highlights:
        # All kinds of highlight are unknown for the same lines.
        yield from unannotated_findings(study, from_highlights[0])
    yield from _missing_label_findings(from_sheets)
    if recording is not None:
        yield from _orphaned_label_findings(study, recording)
        yield from _unseen_highlight_findings(study, recording)


def _stray_word_findings(study: Study, target: str) -> list[Finding]:
    """Warn of a column that a command would refuse. It may be notes, or steps such as "5+" with an order."""
    with listening(quiet=True):
        try:
            reject_stray_words(study, target)
        except InputError as error:
            remedy = "Until then, the column can't be used as numbers."
            return [Finding("warning", "odd_labels", str(error), remedy)]
    return []


def _no_highlight_findings(target: str, lines: pd.DataFrame) -> Iterator[Finding]:
    """Warn of each participant who has no positive line, where others have."""
    if set(lines["label"].dropna()) != {0, 1}:
        return
    has_none = lines.groupby("participant")["label"].max() == 0
    for participant in has_none.index[has_none]:
        message = f"No line that they looked at is highlighted as '{target}', so all count as negative."
        remedy = "Add their highlights, or exclude them if they gave none."
        yield Finding("warning", "missing_labels", message, remedy, participant)


def _balance_findings(target: str, level: str, rows: pd.DataFrame) -> Iterator[Finding]:
    """Tell of a target that has fewer than two classes among the rows that count, or a rare second one."""
    sizes = rows.loc[rows["counts"], "label"].value_counts()
    value_count = rows["label"].nunique()
    if len(sizes) < 2 <= value_count:
        message = (
            f"'{target}' has {value_count:,} values, but can't be a target yet: only {sizes.sum():,} of its "
            f"{rows['label'].count():,} {level}s can be modelled, as the others have no fixation on the code."
        )
        remedy = "Import again with the boxes or the code of the other tasks."
        yield Finding("warning", "class_balance", message, remedy)
    elif len(sizes) < 2:
        classes = "only one class" if len(sizes) else "no label"
        message = f"'{target}' has {classes} among the {level}s, so it can't be a target."
        remedy = "If it is meant as one, check its values and ids."
        # A column of a sheet may be a mere condition, but a highlight is always meant as a target.
        severity: Severity = "warning" if level in ("trial", PARTICIPANT) else "error"
        yield Finding(severity, "class_balance", message, remedy)
    elif len(sizes) == 2 and sizes.min() < max(_SMALLEST_SHARE * sizes.sum(), _FEWEST_ROWS):
        message = f"The rarer class of '{target}' has only {sizes.min():,} of {sizes.sum():,} {level}s."
        remedy = "Read average precision against chance, and expect wide intervals."
        yield Finding("warning", "class_balance", message, remedy)


def _missing_label_findings(labels: LabelsByTarget) -> Iterator[Finding]:
    """Warn once of each trial or participant that lacks labels which others have."""
    lacking_targets = defaultdict(list)
    for (target, _), rows in labels.items():
        if rows["label"].isna().all():
            continue
        is_missing = rows["label"].isna() & rows["counts"]
        lacks_any = is_missing.groupby([rows[key] for key in TRIAL_KEYS]).any()
        for trial in lacks_any.index[lacks_any]:
            lacking_targets[trial].append(target)
    for (participant, task), targets in sorted(lacking_targets.items()):
        message = f"Its label is missing for {some(map(repr, targets))}, so it is not scored there."
        remedy = f"Fill it in, if it is known. {argument('target')} checks one target alone."
        yield Finding("warning", "missing_labels", message, remedy, participant, task or None)


def _orphaned_label_findings(study: Study, recording: Recording) -> Iterator[Finding]:
    """Warn of each trial and participant that has labels, and no fixations."""
    remedy = "Check the ids' spelling, or remove the rows."
    recorded = recording.fixations[TRIAL_KEYS].drop_duplicates()
    for file_name, table in (("trials.csv", study.trials), ("highlights.csv", study.highlights)):
        if table is None:
            continue
        trials = table[TRIAL_KEYS].drop_duplicates()
        for participant, task in trials[~_is_among(trials, recorded)].to_numpy():
            message = f"{file_name} has orphaned labels: this trial has no fixations."
            yield Finding("warning", "orphaned_labels", message, remedy, participant, task)
    if study.participants is not None:
        for participant in sorted(set(study.participants[PARTICIPANT]) - set(recorded[PARTICIPANT])):
            message = "participants.csv has orphaned labels: this participant has no fixations."
            yield Finding("warning", "orphaned_labels", message, remedy, participant)


def _unseen_highlight_findings(study: Study, recording: Recording) -> Iterator[Finding]:
    """Note each recorded trial's highlighted lines that have no fixation that counts."""
    if study.highlights is None or "line" not in recording.fixations:
        return
    recorded = recording.fixations[TRIAL_KEYS].drop_duplicates()
    highlights = in_same_files(study.highlights, recording.fixations)
    highlights = highlights[_is_among(highlights[TRIAL_KEYS], recorded)]
    places = highlights[key_columns("line", highlights.columns)]
    unseen = highlights[~_is_among(places, _fixations_that_count(recording))]
    for (participant, task), lines in unseen.groupby(TRIAL_KEYS)["line"]:
        message = f"Highlighted lines are ignored or were never looked at: {some(sorted(set(lines)))}."
        remedy = "If there are many, check that highlights and fixations count lines alike."
        yield Finding("note", "orphaned_labels", message, remedy, participant, task)


def _fixations_that_count(recording: Recording) -> pd.DataFrame:
    """Select the fixations on lines that are not ignored. Without a column of lines, all count."""
    fixations = recording.fixations
    if "line" not in fixations:
        return fixations
    on_code = fixations[fixations["line"].notna()].astype({"line": "int64"})
    return on_code[~recording.code.is_ignored(on_code)]


def _is_among(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """Tell for each row whether one of `others` has the same values in the columns of `rows`."""
    other_keys = pd.MultiIndex.from_frame(others[list(rows)])
    return pd.Series(pd.MultiIndex.from_frame(rows).isin(other_keys), rows.index)
