"""The steps of an import, from the files to the tables and settings of a study, in memory."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gazeload.importing.import_options import Stimuli, Trials, path_labels
from gazeload.importing.input_files import InputFiles
from gazeload.importing.labels import read_labels
from gazeload.importing.new_study import study_settings, study_tables
from gazeload.importing.notes import file_warnings, note, notes_table, warnings_among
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
from gazeload.importing.stimuli.participant_screens import Screens, adopt_stated_screens
from gazeload.importing.validation import check_copies, check_cuts, check_layout, check_options, check_rows
from gazeload.study.corrections import DRIFT_TABLE, drift_summary, estimated_correction
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, listening
from gazeload_base.progress import Progress
from gazeload_base.wording import counted
from gazeload_features.signals.detection import Detection


@dataclass(frozen=True)
class AssembledStudy:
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
) -> AssembledStudy:
    """Read, cut, place and check all that an import is given. Nothing is written.

    `earlier_tasks` is the table of tasks of a study that the import will replace.
    """
    with listening(quiet=True) as findings:
        labels = read_labels(inputs.labels, inputs.stray_labels)
        recordings = read_recordings(inputs.exports, trials, progress)
        tab_sizes = {}
        for recording in recordings:
            tab_sizes.update(recording.export.tab_sizes)
        scalings = adopt_stated_screens(recordings, labels.tables.get("participants"))
        recordings = _prepare_recordings(recordings, trials, detection)
        screens = Screens.of(recordings, scalings)
        gaze = trial_tables(recordings, detection)
        check_copies(gaze)

        gaze, stimulus_files = attach_code(gaze, inputs.code, labels.sources, tab_sizes)
        layout = lay_out(gaze, stimulus_files, inputs, screens, stimuli)
        check_layout(layout, recordings, inputs, screens, stimuli)

        labels = labels.for_tasks(gaze.stimulus_names, trials)
        tables = study_tables(layout, labels, path_labels(trials), earlier_tasks)
        if stimuli.correct_drift or stimuli.correct_offset:
            tables[DRIFT_TABLE] = _estimate_correction(layout, stimuli, progress)
        settings = study_settings(recordings, layout, screens, _describe_left_out(inputs, trials))
    notes = notes_table(inputs.files, findings)
    warnings = file_warnings(inputs.files) + warnings_among(findings)
    return AssembledStudy(tables, stimulus_files.files, settings, notes, warnings)


def _prepare_recordings(
    recordings: list[ReadRecording], trials: Trials, detection: Detection
) -> list[ReadRecording]:
    """Convert the recordings to pixels, join their files, and cut them into the trials that are wanted."""
    check_rows(recordings)
    for recording in recordings:
        clean_signals(recording)
        to_pixels(recording, detection)
    joined = join_recordings(recordings)
    for recording in joined:
        cut_by_messages(recording, trials)
        check_cuts(recording, is_cut_by_user=trials.start is not None)
        if trials.join_repeats:
            join_repeats(recording)
    check_options(recordings, trials)
    for recording in joined:
        leave_out_skipped(recording, trials)
    remaining = [recording for recording in joined if recording.export.tables()]
    if not remaining:
        raise InputError(f"{argument('Trials.skip')} leaves out every task. Use a narrower pattern.")
    return remaining


def _estimate_correction(layout: Layout, stimuli: Stimuli, progress: Progress | None) -> pd.DataFrame:
    correction = estimated_correction(
        "drift" if stimuli.correct_drift else "offset", layout.gaze.fixations, layout.boxes, progress
    )
    note("assumed", f"{drift_summary(correction)} To undo that, delete {DRIFT_TABLE}.csv.")
    return correction


def _describe_left_out(inputs: InputFiles, trials: Trials) -> list[str]:
    """Name what the user had the import leave out, for the methods text."""
    left_out = []
    if trials.skip:
        left_out.append(f"any task named {' or '.join(map(repr, trials.skip))}")
    damaged = [file for file in inputs.files if any(finding.code == "damaged" for finding in file.notes)]
    if damaged:
        left_out.append(counted(len(damaged), "damaged export"))
    return left_out
