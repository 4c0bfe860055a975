"""The steps of an import, from the files to the tables and settings of a study, in memory."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gazeload.importing.import_options import Stimuli, Trials, path_labels
from gazeload.importing.input_files import InputFiles, tell_of_other_files
from gazeload.importing.labels import read_labels
from gazeload.importing.new_study import settings_for, study_tables
from gazeload.importing.notes import note, notes_table, warnings_of
from gazeload.importing.recordings.joining import join_recordings
from gazeload.importing.recordings.read_recordings import ReadRecording, read_recordings
from gazeload.importing.recordings.samples import clean_signals, to_pixels
from gazeload.importing.recordings.trials import (
    cut_by_messages,
    join_repeats,
    leave_out_skipped,
    trial_tables,
)
from gazeload.importing.stimuli.code_files import attach_code
from gazeload.importing.stimuli.layout import Layout, lay_out
from gazeload.importing.stimuli.participant_screens import Screens
from gazeload.importing.validation import (
    check_copies,
    check_cuts,
    check_fit,
    check_rows,
    check_trials,
    check_unknown_screens,
    check_unused_events,
    idle,
    idle_options,
)
from gazeload.study.corrections import DRIFT_TABLE, drift_summary, estimated_correction
from gazeload.study.ids import lookalikes
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings, listening, warn
from gazeload_base.progress import Progress
from gazeload_base.wording import counted, some
from gazeload_features.signals.detection import Detection


@dataclass(frozen=True)
class Assembled:
    """A study that is ready to be written.

    `files` has the content for each path in the study, and `notes` the file, kind and text of each.
    """

    tables: dict[str, pd.DataFrame]
    files: dict[str, bytes]
    settings: dict[str, Any]
    notes: pd.DataFrame
    warnings: list[Finding]


def assemble_study(
    inputs: InputFiles,
    trials: Trials,
    detection: Detection,
    stimuli: Stimuli,
    progress: Progress | None,
    earlier_tasks: pd.DataFrame | None,
) -> Assembled:
    with listening(quiet=True) as told:
        labels = read_labels(inputs.labels, inputs.stray)
        recordings = read_recordings(inputs.exports, trials, progress)
        tab_sizes = {path: size for one in recordings for path, size in one.export.tab_sizes.items()}
        recordings = _whole_recordings(recordings, trials, detection)
        screens = Screens.of(recordings, labels.tables.get("participants"))
        gaze = trial_tables(recordings, detection)
        check_copies(gaze)
        layout = lay_out(*attach_code(gaze, inputs.code, labels.sources, tab_sizes), inputs, screens, stimuli)
        check_unknown_screens(recordings, layout, screens)
        _prove(layout, inputs, screens, stimuli)
        tables = study_tables(
            layout, labels.for_tasks(gaze.stimulus_names, trials), path_labels(trials), earlier_tasks
        )
        tables |= _correction(layout, stimuli, progress)
        settings = settings_for(recordings, layout, screens, _left_out(inputs, trials))
    warnings = [*warnings_of(inputs.files), *(one for one in told if one.severity != "note")]
    return Assembled(tables, layout.stimulus_files.files, settings, notes_table(inputs.files, told), warnings)


def _whole_recordings(
    recordings: list[ReadRecording], trials: Trials, detection: Detection
) -> list[ReadRecording]:
    """In pixels, joined with their other files, and cut into the trials that the user asked for."""
    check_rows(recordings)
    for recording in recordings:
        clean_signals(recording)
        to_pixels(recording, detection)
    read, recordings = recordings, join_recordings(recordings)
    for recording in recordings:
        cut_by_messages(recording, trials)
        check_cuts(recording, trials.start is not None)
        if trials.join_repeats:
            join_repeats(recording)
    handle_findings(idle_options(read, trials))
    for recording in recordings:
        leave_out_skipped(recording, trials)
    if not (recordings := [recording for recording in recordings if recording.export.tables()]):
        raise InputError(f"{argument('Trials.skip')} leaves out every task. Use a narrower pattern.")
    return recordings


def _left_out(inputs: InputFiles, trials: Trials) -> list[str]:
    left_out = []
    if trials.skip:
        left_out.append(f"any task named {' or '.join(map(repr, trials.skip))}")
    if damaged := sum(any(finding.code == "damaged" for finding in file.notes) for file in inputs.files):
        left_out.append(counted(damaged, "damaged export"))
    return left_out


def _prove(layout: Layout, inputs: InputFiles, screens: Screens, stimuli: Stimuli) -> None:
    gaze, boxes = layout.gaze, layout.boxes
    check_unused_events(tell_of_other_files(inputs), gaze.stimulus_names)
    for file in (*inputs.code, *inputs.pictures, *inputs.boxes):
        if not file.notes:
            tasks = some(gaze.stimulus_names)
            file.note("dropped", f"Its name fits no task, and no editor's log names it. The tasks: {tasks}.")
    _tell_of_lines(gaze.fixations)
    for what, ids in {"tasks": gaze.stimulus_names, "participants": list(screens.sizes)}.items():
        if twins := lookalikes(ids):
            warn("ids", f"These are different {what}, though they look alike: {twins}.")
    if stimuli.placement and not (layout.stimulus_files.images or screens.others()):
        handle_findings([idle("Stimuli.placement", "there is no screenshot, and nobody had another screen")])
    if boxes is not None:
        for is_pictured, own in boxes.groupby(boxes["task"].isin(layout.pictured_tasks)):
            check_fit(gaze.fixations, own, screens, bool(is_pictured))
    check_trials(gaze.fixations, gaze.samples, boxes)


def _correction(layout: Layout, stimuli: Stimuli, progress: Progress | None) -> dict[str, pd.DataFrame]:
    if not (stimuli.correct_drift or stimuli.correct_offset):
        return {}
    drift = estimated_correction(
        "drift" if stimuli.correct_drift else "offset", layout.gaze.fixations, layout.boxes, progress
    )
    note("assumed", f"{drift_summary(drift)} To undo that, delete {DRIFT_TABLE}.csv.")
    return {DRIFT_TABLE: drift}


def _tell_of_lines(fixations: pd.DataFrame) -> None:
    has_lines = (
        fixations.reindex(columns=["line"])["line"].notna().groupby(fixations["task"], sort=False).any()
    )
    lacking = [task for task in has_lines.index[~has_lines] if not task.startswith(OUTSIDE_TRIALS)]
    if fixations.empty:
        note(
            "read", "There is no fixation, so the study has no features. Check the gaze's columns and units."
        )
    elif lacking:
        note(
            "read",
            f"No fixation has a line in these tasks: {some(lacking)}. For lines, give each its screenshot, "
            f"its boxes, or its code and {argument('Stimuli.editor')}.",
        )
