"""Validating an import, by comparing each step's result with its input. The checks stand in their order."""

import re
from collections.abc import Iterable
from itertools import groupby

import numpy as np
import pandas as pd

from gazeload.importing.import_options import Stimuli, Trials
from gazeload.importing.input_files import InputFiles, note_other_files
from gazeload.importing.notes import note
from gazeload.importing.readers.export import NO_TRIAL, ExportFile
from gazeload.importing.readers.message_variables import sent_variables
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.sample_rows import MEDIA
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.ink import open_picture
from gazeload.importing.stimuli.layout import Layout
from gazeload.importing.stimuli.participant_screens import Screens
from gazeload.study.folder import Study
from gazeload.study.ids import lookalikes
from gazeload.study.recording_findings import recording_findings
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload.study.trial_measures import trial_measures
from gazeload_base.arrays import Ints
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings, warn
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.screen.trial_layout import misfit

_SEPARATORS = ",;\t|"
_BYTES_AT_ONCE = 2**22
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(e[-+]?\d+)?\s*", re.I)

_STIMULUS = re.compile(rf"(?i)([\w.-]{{1,200}}{MEDIA})\b")
# What shows a cross, a blank or an instruction is seldom meant as a trial.
_NO_TASK = re.compile(r"(?i)cross|blank|fixat|instruct|calibrat|background")
_EVENTS_HEADER = re.compile(r"(?i)\W*onset\W+duration\b")
_MOST_OUTSIDE_TRIALS = 0.25

_FORMATS_BY_OPTION = {
    "time_unit": (PLAIN_TABLE, "tobii", "tobii-sdk"),
    "sample_rate": (PLAIN_TABLE,),
    "gaze_unit": (PLAIN_TABLE, "bids", "iohub"),
    "origin": (PLAIN_TABLE, "bids", "iohub"),
    "run": ("itrace-toolkit", "itrace-export"),
}

# Two true trials can agree in a few values, as when each has one fixation of 200 ms, but not in this many.
_FEWEST_VALUES = 10
# A table that was made up to try a layout repeats one regular pattern. A recording has irregular durations.
_FEWEST_DURATIONS = 10

# A filter always gains or loses a few borderline fixations. Beyond both limits, the screen decides.
_TOLERATED_SHARE = 0.1
_TOLERATED_COUNT = 5


def check_rows(recordings: list[ReadRecording]) -> None:
    """Warn of a file's rows that its reader has neither used nor counted as left out."""
    for file, file_recordings in groupby(recordings, lambda recording: recording.file):
        # Fixations may be runs of the samples' own rows, so they count only where there are no samples.
        used = sum(len(recording.export.tables()[0]) for recording in file_recordings)
        other_eyes = [ExportFile(path) for path in sorted(file.companions) if ".tsv.gz" in path.name]
        for source in (file, *other_eyes):
            lost = _count_data_rows(source) - used - file.rows_left.total()
            if lost > 0:
                file.warn(
                    "rows",
                    f"{lost:,} rows of {source.path.name} are neither used nor left out for a known reason. "
                    "Look for stray quotes or cut rows in it.",
                )


def _count_data_rows(file: ExportFile) -> int:
    """Count, without any reader, the rows that have a digit and the commonest shape, less the header's.

    A row's shape is twice its number of separators, plus 1 if it begins with a digit, as a log's samples do.
    """
    separator = max(_SEPARATORS, key=file.head.count)
    if file.head.lstrip().startswith("<") or separator not in file.head:
        return 0
    counts = _count_shapes(file.content(), separator)
    commonest = int(counts.argmax())
    # These shapes have no separator.
    if commonest < 2:
        return 0
    header_rows = 0
    whole_rows = file.head.split("\n")[:-1] or [file.head]
    for row in whole_rows:
        shape = 2 * row.count(separator) + row[:1].isdigit()
        if shape == commonest and re.search(r"\d", row):
            numbers = [cell for cell in row.split(separator) if _NUMBER.fullmatch(cell)]
            if len(numbers) > 1:
                break
            header_rows += 1
    return int(counts[commonest]) - header_rows


def _count_shapes(content: bytes, separator: str) -> Ints:
    """Count for each shape the rows that have it and any digit."""
    all_bytes = np.frombuffer(content, np.uint8)
    counts = np.zeros(1, dtype=np.intp)
    for first in range(0, len(all_bytes), _BYTES_AT_ONCE):
        part = all_bytes[first : first + _BYTES_AT_ONCE]
        row_starts = np.r_[0, np.flatnonzero(part[:-1] == ord("\n")) + 1]
        # Unsigned bytes below "0" wrap around.
        is_digit = part - ord("0") < 10
        separators = np.add.reduceat(part == ord(separator), row_starts, dtype=np.int32)
        shapes = 2 * separators + is_digit[row_starts]
        has_digit = np.logical_or.reduceat(is_digit, row_starts)
        part_counts = np.bincount(shapes[has_digit], minlength=len(counts))
        part_counts[: len(counts)] += counts
        counts = part_counts
    return counts


def check_cuts(recording: ReadRecording, is_cut_by_user: bool) -> None:
    """Warn where a recording's trials do not fit its gaze or its messages. Trials without any are refused."""
    file = recording.file
    tables = recording.export.tables()
    all_tasks = recording.trials["task"]
    with_gaze = list({trial for table in tables for trial in table["trial"].unique()} - {NO_TRIAL})
    if len(all_tasks) and not with_gaze:
        raise InputError(
            f"{file.name}: no sample or fixation lies in any of its {len(all_tasks):,} trials, so the "
            "times of its events seem to be on another clock. Correct them."
        )
    tasks = all_tasks.reindex(with_gaze)
    if 0 < tasks.count() < len(tasks):
        file.warn("trials", "Only some of its trials name a task. Check that each has got the right one.")
    tasks_without_gaze = all_tasks.drop(with_gaze, errors="ignore").dropna()
    if len(tasks_without_gaze):
        file.warn("trials", f"It names trials in which it has no gaze: {some(tasks_without_gaze)}.")
    share_outside = (tables[0]["trial"] == NO_TRIAL).mean()
    if share_outside > _MOST_OUTSIDE_TRIALS and not is_cut_by_user:
        file.warn("trials", f"{share_outside:.0%} of its gaze lies in no trial. Check where its trials end.")
    messages = recording.export.messages
    if messages is None:
        return
    value_counts = sent_variables(messages).groupby("name")["value"].nunique()
    if len(all_tasks) == 1 and not is_cut_by_user and (value_counts > 1).any():
        file.warn(
            "trials",
            "It is one trial, but its messages give several values to "
            f"{some(value_counts.index[value_counts > 1])}. Cut it with {argument('Trials.start')}.",
        )
    stimuli = _stimuli_named_in(messages["text"].unique())
    if len(stimuli) > max(1, len(all_tasks)):
        file.warn(
            "trials",
            f"Its messages name more stimuli than it has trials: {some(stimuli)}. Cut it at those with "
            f"{argument('Trials.start')}.",
        )


def _stimuli_named_in(texts: Iterable[str]) -> list[str]:
    names = (name for text in texts if "." in text for name in _STIMULUS.findall(text))
    return [name for name in dict.fromkeys(names) if not _NO_TASK.search(name)]


def check_options(recordings: list[ReadRecording], trials: Trials) -> None:
    """Warn of the options of reading and of trials that had no effect. No task is left out yet."""
    options = recordings[0].file.options
    formats = {recording.format for recording in recordings}
    for name, its_formats in _FORMATS_BY_OPTION.items():
        if getattr(options, name) and formats.isdisjoint(its_formats):
            _warn_of_idle_option(f"Reading.{name}", f"it is only for the formats {', '.join(its_formats)}")
    if options.missing and not any(recording.file.has_marked_rows for recording in recordings):
        _warn_of_idle_option("Reading.missing", "no plain table has such a number in its gaze")
    tasks = {task for recording in recordings for task in recording.trials["task"].dropna()}
    for pattern in trials.skip:
        skips = Trials(skip=[pattern]).skips
        if not any(skips(task) for task in tasks):
            _warn_of_idle_option("Trials.skip", "no task fits it", pattern)


def _warn_of_idle_option(option: str, reason: str, value: object = None) -> None:
    warn("idle_option", f"{argument(option, value)} had no effect, as {reason}.")


def check_copies(gaze: TrialTables) -> None:
    """Refuse trials that have the very gaze of another, whatever their names, headers and clocks are.

    A study's own check of copies compares only the rhythm of fixations. This one also knows samples, and the
    file that each trial came from.
    """
    if gaze.fixations.empty and gaze.samples is not None:
        trials = _fingerprints(gaze.samples, ["pupil", "x", "y"])
    else:
        trials = _fingerprints(gaze.fixations, ["duration_ms", "x", "y", "line", "column"])
    trials = trials.merge(gaze.spans[[*TRIAL_KEYS, "file"]])
    trials["name"] = trials["participant"] + "/" + trials["task"] + " in " + trials["file"]
    originals = trials.groupby("fingerprint")[["name", "file", "participant"]].transform("first")
    is_copy = trials["fingerprint"].duplicated()
    has_other_file = trials["file"] != originals["file"]
    has_other_participant = trials["participant"] != originals["participant"]
    is_irregular = trials["durations"] >= _FEWEST_DURATIONS
    is_refused = is_copy & (has_other_file | (has_other_participant & is_irregular))
    if is_refused.any():
        pairs = trials["name"] + " repeats " + originals["name"]
        raise InputError(
            "These trials have the very gaze of another, so a recording is there twice: "
            f"{some(pairs[is_refused])}. Remove the copy, or export the right recording in its place."
        )
    if is_copy.any():
        warn(
            "copies",
            "It has the very fixations of another trial in its file.",
            "If one recording is there twice, remove the copy.",
            trials_in(trials[is_copy]),
        )


def _fingerprints(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Hash each trial that has enough different values to be known by them, and count its `durations`."""
    values = rows.filter(columns).astype(float).round(1)
    trials = [rows[key] for key in TRIAL_KEYS]
    hashes = pd.util.hash_pandas_object(values, index=False).groupby(trials, sort=False).sum()
    distinct = values.groupby(trials, sort=False).nunique()
    table = pd.DataFrame({"fingerprint": hashes, "durations": distinct.get("duration_ms", 0)})
    return table[distinct.sum(axis=1) >= _FEWEST_VALUES].reset_index()


def check_layout(
    layout: Layout, recordings: list[ReadRecording], inputs: InputFiles, screens: Screens, options: Stimuli
) -> None:
    """Check the placed gaze against the screens, the files that are left over, the boxes and its samples."""
    gaze = layout.gaze
    _check_assumed_width([recording for recording in recordings if not screens.sizes[recording.participant]])
    for recording in recordings:
        if recording.is_on_usual_screen:
            _check_usual_screen(recording, layout, screens)
    _check_unused_files(inputs, gaze.stimulus_names)
    _note_tasks_without_lines(gaze.fixations)
    for what, ids in (("tasks", gaze.stimulus_names), ("participants", list(screens.sizes))):
        twins = lookalikes(ids)
        if twins:
            warn("ids", f"These are different {what}, though they look alike: {twins}.")
    if options.placement and not layout.stimulus_files.images and not screens.others():
        _warn_of_idle_option("Stimuli.placement", "there is no screenshot, and nobody had another screen")
    if layout.boxes is not None:
        for is_pictured, boxes in layout.boxes.groupby(layout.boxes["task"].isin(layout.pictured_tasks)):
            _check_gaze_fits_boxes(gaze.fixations, boxes, screens, bool(is_pictured))
    if len(gaze.fixations):
        study = Study(name="the import", fixations=gaze.fixations, samples=gaze.samples, boxes=layout.boxes)
        handle_findings(recording_findings(trial_measures(study)), fate="is left out by later commands")


def _check_assumed_width(recordings: list[ReadRecording]) -> None:
    """Refuse an assumed screen if other common ones would give other fixations.

    All recordings are compared together, each on the screen that changes its fixations most.
    """
    recordings = [recording for recording in recordings if recording.counts_by_width]
    total = 0
    changed = 0
    for recording in recordings:
        usual_count, *other_counts = recording.counts_by_width.values()
        total += usual_count
        changed += max(abs(count - usual_count) for count in other_counts)
    if changed > max(_TOLERATED_SHARE * total, _TOLERATED_COUNT):
        names = some(dict.fromkeys(recording.file.name for recording in recordings))
        raise InputError(
            f"{names}: no file states the screen, and the fixations depend on it. Of the {total:,} that a "
            f"usual screen gives, another common one adds or removes {changed:,}. "
            f"Give {argument('Reading.screen')}."
        )


def _check_usual_screen(recording: ReadRecording, layout: Layout, screens: Screens) -> None:
    """Refuse gaze on an unknown screen if the recording's lines depend on its size."""
    tasks = [task for participant, task in layout.placed_trials if participant == recording.participant]
    usual = recording.export.usual_screen
    if screens.is_assumed:
        # Fractions of the screen are fractions of a screenshot that fills it, whatever its pixels are.
        if layout.placement == "stretch" and recording.has_fractions:
            tasks = [task for task in tasks if task not in layout.pictured_tasks]
        tasks = [task for task in tasks if _screenshot_size(layout, task) != usual]
    elif screens.size == usual:
        # The other recordings bear the usual screen out.
        return
    if tasks:
        raise InputError(
            f"{recording.file.name} gives the gaze relative to a screen whose size it does not state. "
            f"The lines in {some(tasks)} depend on that size. Give {argument('Reading.screen')}."
        )


def _screenshot_size(layout: Layout, task: str) -> tuple[int, int] | None:
    path = layout.stimulus_files.images.get(layout.gaze.stimuli[task])
    return None if path is None else open_picture(layout.stimulus_files.files[path], path).size


def _check_unused_files(inputs: InputFiles, tasks: list[str]) -> None:
    """Note each file that nothing has used, and warn of one that seems to tell the trials."""
    for file in note_other_files(inputs):
        is_table = file.path.suffix.lower() in (".csv", ".tsv")
        stimuli = _stimuli_named_in([file.head]) if is_table else []
        if len(stimuli) > 1 and not any(_is_in_a_task(name, tasks) for name in stimuli):
            file.warn("trials", f"It is not used, but names stimuli that are no tasks: {some(stimuli)}.")
        elif len(tasks) == 1 and _EVENTS_HEADER.match(file.head):
            file.warn("trials", "It is not used, but lists events, and the gaze is not cut into trials.")
    for file in (*inputs.code, *inputs.pictures, *inputs.boxes):
        if not file.notes:
            file.note(
                "dropped", f"Its name fits no task, and no editor's log names it. The tasks: {some(tasks)}."
            )


def _is_in_a_task(file_name: str, tasks: list[str]) -> bool:
    stem = file_name.rpartition(".")[0].casefold()
    return bool(re.search(rf"\b{re.escape(stem)}\b", " ".join(tasks).casefold()))


def _note_tasks_without_lines(fixations: pd.DataFrame) -> None:
    """Tell the user what a task needs for its fixations to get lines."""
    if fixations.empty:
        note(
            "read", "There is no fixation, so the study has no features. Check the gaze's columns and units."
        )
        return
    lines = fixations.reindex(columns=["line"])["line"]
    has_lines = lines.notna().groupby(fixations["task"], sort=False).any()
    tasks = [task for task in has_lines.index[~has_lines] if not task.startswith(OUTSIDE_TRIALS)]
    if tasks:
        note(
            "read",
            f"No fixation has a line in these tasks: {some(tasks)}. For lines, give each its screenshot, "
            f"its boxes, or its code and {argument('Stimuli.editor')}.",
        )


def _check_gaze_fits_boxes(
    fixations: pd.DataFrame, boxes: pd.DataFrame, screens: Screens, is_pictured: bool
) -> None:
    """Warn if the gaze misses the boxes, and refuse that if an unknown screen may be the cause.

    `is_pictured` tells that these boxes come from screenshots, whose place depends on the screen.
    """
    if not {"x", "y"} <= set(fixations):
        return
    problem = misfit(fixations, boxes)
    if not problem:
        return
    screen_option = argument("Reading.screen")
    if screens.is_assumed or (is_pictured and screens.size is None):
        remedy = f"The lines depend on the screen, which no file states. Give {screen_option}."
        handle_findings([Finding("error", "screen", problem, remedy)])
    else:
        remedy = f"Check {screen_option} and {argument('Stimuli.placement')}, and the drawings of `check`."
        warn("screen", problem, remedy)
