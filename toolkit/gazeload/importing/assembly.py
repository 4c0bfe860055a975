"""The steps of an import, from the files to the tables and settings of a study, in memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.importing.earlier_study import OTHER_VARIABLES
from gazeload.importing.import_options import Stimuli, Trials
from gazeload.importing.input_files import InputFiles
from gazeload.importing.labels.label_files import read_labels, with_trial_variables
from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reading_options import PLACES
from gazeload.importing.recordings.companion_files import paired
from gazeload.importing.recordings.editor_join import with_editor_lines
from gazeload.importing.recordings.gaze_places import to_pixels
from gazeload.importing.recordings.read_recordings import (
    ReadRecording,
    cut_by_messages,
    join_repeats,
    leave_out_skipped,
    read_recordings,
)
from gazeload.importing.recordings.trial_tables import TrialTables
from gazeload.importing.stimuli.code_files import Shown, find_code, tell_of_unused, with_short_file_names
from gazeload.importing.stimuli.editor_columns import count_tabs_once
from gazeload.importing.stimuli.participant_screens import move_to_screen, study_screen
from gazeload.importing.stimuli.task_boxes import boxes_by_task, find_boxes, on_boxes, on_screenshot
from gazeload.importing.stimuli.task_files import by_task
from gazeload.importing.study_settings import settings_for
from gazeload.study.corrections import DRIFT_TABLE, drift_summary, estimated_correction
from gazeload.study.ids import lookalikes
from gazeload.study.schema import OUTSIDE_TRIALS, SCHEMAS
from gazeload.study.trial_order import ORDER_TABLE, order_of
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.listing import some
from gazeload_base.progress import Progress
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.signals.detection import Detection


@dataclass
class Assembled:
    """A study that is ready to be written.

    `files` has the content for each path in the study, and `notes` the file, kind and text of each.
    """

    tables: dict[str, pd.DataFrame]
    files: dict[str, bytes]
    settings: dict[str, Any]
    notes: pd.DataFrame


def assemble_study(
    inputs: InputFiles,
    trials: Trials,
    detection: Detection,
    stimuli: Stimuli,
    progress: Progress | None,
    earlier_tasks: pd.DataFrame | None,
) -> Assembled:
    report, labels = ExportFile(Path()), read_labels(inputs.labels, inputs.stray)
    recordings, recorded = read_recordings(inputs.exports, trials, progress), TrialTables()
    tab_sizes = {path: size for recording in recordings for path, size in recording.export.tab_sizes.items()}
    recordings = _whole_recordings(recordings, trials, detection)
    for recording in recordings:
        recorded.add(recording, detection)
    parts = [
        pd.concat(tables, ignore_index=True) for tables in (recorded.fixations, recorded.samples) if tables
    ]
    recorded.samples.clear()
    (fixations, *samples), full_paths = with_short_file_names(parts)
    move_to_screen(
        [fixations, *samples], recordings, labels.tables.get("participants"), stimuli.placement, report
    )
    names = [name for name in dict.fromkeys(recorded.stimuli.values()) if name != OUTSIDE_TRIALS]
    labels.name_tasks_as(names, trials)
    shown_as = fixations["task"].map(recorded.stimuli).astype("str")
    sources = {name: path for name, path in labels.sources.items() if name in names}
    shown, elsewhere = find_code(fixations, shown_as, names, full_paths, inputs.code, sources)
    tab_sizes = {name: tab_sizes[path] for name, path in full_paths.items() if path in tab_sizes}
    for table in (fixations, *samples) if tab_sizes else ():
        count_tabs_once(table, table["task"].map(recorded.stimuli), shown, tab_sizes, report)
    if elsewhere.any():
        files = some(fixations.loc[elsewhere, "file"].unique())
        report.note(
            "assumed",
            f"{elsewhere.sum():,} fixations on files that were not given are off the code: {files}.",
        )
        fixations.loc[elsewhere, fixations.columns.intersection(PLACES)] = None
    pictures = by_task(inputs.pictures, names)
    for name, picture in pictures.items():
        shown.add_image(name, picture)
        picture.note("read", f"It is the screenshot of {name}.")
    drawn = find_boxes(recorded, inputs.boxes, shown, stimuli.editor, names, report)
    seen = dict(iter(fixations.reindex(columns=["x", "y", "line"]).groupby(shown_as)))
    for name in pictures.keys() & seen.keys():
        found = on_screenshot(
            pictures[name],
            drawn.get(name),
            shown.texts.get(name),
            seen[name],
            study_screen(recordings),
            stimuli.placement,
        )
        drawn |= {} if found is None else {name: found}
    boxes = boxes_by_task(drawn, recorded.stimuli)
    fixations = fixations if boxes is None else on_boxes(fixations, boxes)
    tell_of_unused([*inputs.code, *inputs.pictures, *inputs.boxes], names)
    _tell_of_lines(fixations, report)
    for what, ids in {
        "tasks": names,
        "participants": {recording.participant for recording in recordings},
    }.items():
        if twins := lookalikes(ids):
            report.note("assumed", f"These are different {what}, though they look alike: {twins}.")
    by_trial, others = with_trial_variables(
        labels.tables.get("trials"), pd.concat(recorded.trials, ignore_index=True)
    )
    if others is not None:
        unfit = some(others.columns.difference(TRIAL_KEYS))
        report.note(
            "assumed",
            "Variables that mix words and numbers, or have a label's name, are in "
            f"{OTHER_VARIABLES}.csv: {unfit}.",
        )
    tables = {
        "fixations": _in_schema("fixations", fixations),
        "samples": samples[0] if samples else None,
        "trials": by_trial,
        "participants": labels.tables.get("participants"),
        ORDER_TABLE: order_of(pd.concat(recorded.spans, ignore_index=True)),
        "highlights": labels.tables.get("highlights"),
        "tasks": _tasks(recorded.stimuli, shown, labels.tables.get("tasks"), earlier_tasks),
        "fragments": _for_repeats(labels.tables.get("fragments"), recorded.stimuli),
        "boxes": None if boxes is None else _in_schema("boxes", boxes),
        OTHER_VARIABLES: others,
    }
    if stimuli.correct_drift or stimuli.correct_offset:
        tables[DRIFT_TABLE] = drift = estimated_correction(
            "drift" if stimuli.correct_drift else "offset", fixations, boxes, progress
        )
        report.note("assumed", f"{drift_summary(drift)} To undo that, delete {DRIFT_TABLE}.csv.")
    settings = settings_for(recordings, tables, shown.files, stimuli, report)
    notes = [
        (file.name if file is not report else "", note.code, note.message)
        for file in (*inputs.files, report)
        for note in file.notes
    ]
    present = {name: table for name, table in tables.items() if table is not None}
    return Assembled(present, shown.files, settings, pd.DataFrame(notes, columns=["file", "kind", "note"]))


def _whole_recordings(
    recordings: list[ReadRecording], trials: Trials, detection: Detection
) -> list[ReadRecording]:
    for recording in recordings:
        to_pixels(recording, detection)
    recordings = with_editor_lines(paired(recordings))
    for recording in recordings:
        cut_by_messages(recording, trials)
        if trials.join_repeats:
            join_repeats(recording)
        leave_out_skipped(recording, trials)
    if not (recordings := [recording for recording in recordings if recording.export.tables()]):
        raise InputError(f"{argument('Trials.skip')} leaves out every task. Use a narrower pattern.")
    return recordings


def _in_schema(name: str, table: pd.DataFrame) -> pd.DataFrame:
    schema = SCHEMAS[name]
    kept = [*schema.required, *(one for one in schema.optional if one in table and table[one].notna().any())]
    return table[kept]


def _tell_of_lines(fixations: pd.DataFrame, report: ExportFile) -> None:
    has_lines = (
        fixations.reindex(columns=["line"])["line"].notna().groupby(fixations["task"], sort=False).any()
    )
    lacking = [task for task in has_lines.index[~has_lines] if not task.startswith(OUTSIDE_TRIALS)]
    if fixations.empty:
        report.note(
            "read", "There is no fixation, so the study has no features. Check the gaze's columns and units."
        )
    elif lacking:
        report.note(
            "read",
            f"No fixation has a line in these tasks: {some(lacking)}. For lines, give each its screenshot, "
            f"its boxes, or its code and {argument('Stimuli.editor')}.",
        )


def _tasks(
    stimuli: dict[str, str], shown: Shown, given: pd.DataFrame | None, earlier: pd.DataFrame | None
) -> pd.DataFrame | None:
    """A repeat is of one family with its first showing, so that they share a fold.

    An `earlier` study's table keeps each of its columns that this import does not bring.
    """
    names = pd.Series(stimuli, dtype="str")
    table = pd.DataFrame({"source": names.map(shown.sources), "image": names.map(shown.images)})
    table = table.dropna(axis=1, how="all")
    for other in (
        given if given is None else given.drop(columns=["source", "image"], errors="ignore"),
        earlier,
    ):
        if other is not None:
            own = other.drop(columns=table.columns, errors="ignore").set_index("task")
            table = table.join(
                own.reindex(names.index).combine_first(own.reindex(names).set_axis(names.index))
            )
    if (is_repeated := names.duplicated(keep=False)).any():
        table["family"] = (
            table.reindex(columns=["family"])["family"].astype("str").fillna(names.where(is_repeated))
        )
    table = table.dropna(how="all").dropna(axis=1, how="all")
    return table.rename_axis("task").reset_index() if len(table) else None


def _for_repeats(fragments: pd.DataFrame | None, stimuli: dict[str, str]) -> pd.DataFrame | None:
    if fragments is None:
        return None
    repeats = [task for task in stimuli if task not in set(fragments["task"])]
    copies = [fragments[fragments["task"] == stimuli[task]].assign(task=task) for task in repeats]
    return pd.concat([fragments, *copies])
