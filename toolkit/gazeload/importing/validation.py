"""Validating an import, by comparing each step's result with its input."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from gazeload.importing.import_options import Trials
from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.sample_rows import MEDIA
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.ink import open_picture
from gazeload.importing.stimuli.layout import Layout
from gazeload.importing.stimuli.participant_screens import Screens
from gazeload.study.folder import Study
from gazeload.study.recording_findings import recording_findings
from gazeload.study.trial_measures import trial_measures
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings, warn
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.screen.trial_layout import misfit

_SEPARATORS = ",;\t|"
_BYTES_AT_ONCE = 2**22
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(e[-+]?\d+)?\s*", re.I)


def check_rows(recordings: list[ReadRecording]) -> None:
    """The recordings are as their readers gave them."""
    for file, own in groupby(recordings, lambda one: one.file):
        _check_file(file, [one.export for one in own])


def _check_file(file: ExportFile, exports: list[Export]) -> None:
    # Fixations may be runs of the samples' own rows, so they count only where there are no samples.
    used = sum(len(tables[0]) for one in exports if (tables := one.tables()))
    others = [ExportFile(path) for path in sorted(file.companions) if ".tsv.gz" in path.name]
    for one in (file, *others):
        if (lost := _data_rows(one) - used - file.rows_left.total()) > 0:
            file.warn(
                "rows",
                f"{lost:,} rows of {one.path.name} are neither used nor left out for a known reason. Look "
                "for stray quotes or cut rows in it.",
            )


def _data_rows(file: ExportFile) -> int:
    """The rows that have a digit and the commonest shape, less any such rows of the header.

    A shape is the number of cells, and whether the row begins with a digit, as a log's samples do.
    """
    head = file.head.split("\n")[:-1] or [file.head]
    separator = max(_SEPARATORS, key=file.head.count)
    if file.head.lstrip().startswith("<") or separator not in file.head:
        return 0
    content, shapes = np.frombuffer(file.content(), np.uint8), np.zeros(1, dtype=int)
    for first in range(0, len(content), _BYTES_AT_ONCE):
        part = content[first : first + _BYTES_AT_ONCE]
        starts, is_digit = np.r_[0, np.flatnonzero(part[:-1] == ord("\n")) + 1], part - ord("0") < 10
        own = 2 * np.add.reduceat(part == ord(separator), starts, dtype=np.int32) + is_digit[starts]
        found = np.bincount(own[np.logical_or.reduceat(is_digit, starts)], minlength=len(shapes))
        shapes = found + np.pad(shapes, (0, len(found) - len(shapes)))
    if (shape := int(shapes.argmax())) < 2:
        return 0
    alike = [
        row for row in head if 2 * row.count(separator) + row[:1].isdigit() == shape and re.search(r"\d", row)
    ]
    is_data = (sum(bool(_NUMBER.fullmatch(cell)) for cell in row.split(separator)) > 1 for row in alike)
    return int(shapes[shape]) - next((number for number, found in enumerate(is_data) if found), len(alike))


# Two true trials can agree in a few values, as when each has one fixation of 200 ms, but not in this many.
_FEWEST_VALUES = 10

# A table that was made up to try a layout repeats one regular pattern. A recording has irregular durations.
_FEWEST_DURATIONS = 10


def check_copies(gaze: TrialTables) -> None:
    """Refuse trials that have the very gaze of another, whatever their names, headers and clocks are."""
    trials = _fingerprints(gaze.fixations, ["duration_ms", "x", "y", "line", "column"])
    if gaze.fixations.empty and gaze.samples is not None:
        trials = _fingerprints(gaze.samples, ["pupil", "x", "y"])
    trials = trials.merge(gaze.spans[[*TRIAL_KEYS, "file"]])
    trials["name"] = trials["participant"] + "/" + trials["task"] + " in " + trials["file"]
    originals = trials.groupby("fingerprint")[["name", "file", "participant"]].transform("first")
    is_copy = trials["fingerprint"].duplicated()
    is_another_reader = (trials["participant"] != originals["participant"]) & (
        trials["durations"] >= _FEWEST_DURATIONS
    )
    is_refused = is_copy & ((trials["file"] != originals["file"]) | is_another_reader)
    if is_refused.any():
        pairs = trials["name"] + " repeats " + originals["name"]
        raise InputError(
            "These trials have the very gaze of another, so a recording is there twice: "
            f"{some(pairs[is_refused])}. Remove the copy, or export the right recording in its place."
        )
    if is_copy.any():
        message = "It has the very fixations of another trial in its file."
        warn(
            "copies", message, "If one recording is there twice, remove the copy.", trials_in(trials[is_copy])
        )


def _fingerprints(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Hash each trial that has enough different values to be known by them, and count its `durations`."""
    values = rows.filter(columns).astype(float).round(1)
    trials = [rows[key] for key in TRIAL_KEYS]
    hashes = pd.util.hash_pandas_object(values, index=False).groupby(trials, sort=False).sum()
    distinct = values.groupby(trials, sort=False).nunique()
    table = pd.DataFrame({"fingerprint": hashes, "durations": distinct.get("duration_ms", 0)})
    return table[distinct.sum(axis=1) >= _FEWEST_VALUES].reset_index()


_STIMULUS = re.compile(rf"(?i)([\w.-]{{1,200}}{MEDIA})\b")

# What shows a cross, a blank or an instruction is seldom meant as a trial.
_NO_TASK = re.compile(r"(?i)cross|blank|fixat|instruct|calibrat|background")

_EVENTS_HEADER = re.compile(r"(?i)\W*onset\W+duration\b")

_MOST_OUTSIDE_TRIALS = 0.25


def check_cuts(recording: ReadRecording, is_cut_by_user: bool) -> None:
    file, tables = recording.file, recording.export.tables()
    trials = {trial for table in tables for trial in table["trial"].unique()} - {NO_TRIAL}
    if not trials and len(recording.trials):
        raise InputError(
            f"{file.name}: no sample or fixation lies in any of its {len(recording.trials):,} trials, so the "
            "times of its events seem to be on another clock. Correct them."
        )
    tasks, messages = recording.trials["task"].reindex(list(trials)), recording.export.messages
    if 0 < tasks.count() < len(tasks):
        file.warn("trials", "Only some of its trials name a task. Check that each has got the right one.")
    if len(empty := recording.trials["task"].drop(list(trials), errors="ignore").dropna()):
        file.warn("trials", f"It names trials in which it has no gaze: {some(empty)}.")
    if not is_cut_by_user and (outside := (tables[0]["trial"] == NO_TRIAL).mean()) > _MOST_OUTSIDE_TRIALS:
        file.warn("trials", f"{outside:.0%} of its gaze lies in no trial. Check where its trials end.")
    texts = [] if messages is None else messages["text"].unique()
    if len(shown := _stimuli_in(texts)) > max(1, len(recording.trials)):
        file.warn(
            "trials",
            f"Its messages name more stimuli than it has trials: {some(shown)}. Cut it at those with "
            f"{argument('Trials.start')}.",
        )


def check_unused_events(unused: Iterable[ExportFile], tasks: list[str]) -> None:
    known = " ".join(tasks).casefold()
    for file in unused:
        shown = _stimuli_in([file.head]) if file.path.suffix.lower() in (".csv", ".tsv") else []
        if len(shown) > 1 and not any(
            re.search(rf"\b{re.escape(name.rpartition('.')[0].casefold())}\b", known) for name in shown
        ):
            file.warn("trials", f"It is not used, but names stimuli that are no tasks: {some(shown)}.")
        elif len(tasks) == 1 and _EVENTS_HEADER.match(file.head):
            file.warn("trials", "It is not used, but lists events, and the gaze is not cut into trials.")


def _stimuli_in(texts: Iterable[str]) -> list[str]:
    names = (name for text in texts if "." in text for name in _STIMULUS.findall(text))
    return [name for name in dict.fromkeys(names) if not _NO_TASK.search(name)]


# A filter always gains or loses a few borderline fixations. Beyond both limits, the screen decides.
_TOLERATED_SHARE, _TOLERATED_COUNT = 0.1, 5


def check_unknown_screens(recordings: list[ReadRecording], layout: Layout, screens: Screens) -> None:
    """Refuse an assumed screen if another common one would give other fixations or other lines."""
    _check_fixations([recording for recording in recordings if screens.sizes[recording.participant] is None])
    for recording in recordings:
        if recording.is_on_usual_screen:
            _check_lines(recording, layout, screens)


def _check_fixations(recordings: list[ReadRecording]) -> None:
    """Compare all recordings together, each on the screen that changes its fixations most."""
    counts = [
        list(recording.counts_by_width.values()) for recording in recordings if recording.counts_by_width
    ]
    found = sum(assumed for assumed, *_ in counts)
    changed = sum(max(abs(other - assumed) for other in others) for assumed, *others in counts)
    if changed > max(_TOLERATED_SHARE * found, _TOLERATED_COUNT):
        names = some(
            dict.fromkeys(recording.file.name for recording in recordings if recording.counts_by_width)
        )
        raise InputError(
            f"{names}: no file states the screen, and the fixations depend on it. Of the {found:,} that a "
            f"usual screen gives, another common one adds or removes {changed:,}. "
            f"Give {argument('Reading.screen')}."
        )


def _check_lines(recording: ReadRecording, layout: Layout, screens: Screens) -> None:
    tasks = [task for participant, task in layout.placed_trials if participant == recording.participant]
    usual = recording.export.usual_screen
    if screens.is_assumed:
        # Fractions of the screen are fractions of a screenshot that fills it, whatever its pixels are.
        tasks = [
            task for task in tasks if not (task in layout.pictured_tasks and layout.placement == "stretch")
        ]
        tasks = [task for task in tasks if _screenshot_size(layout, task) != usual]
    elif screens.size == usual:
        # The other recordings bear the usual screen out.
        return
    if tasks:
        raise InputError(
            f"{recording.file.name} gives the gaze as fractions of a screen whose size it does not state. "
            f"The lines in {some(tasks)} depend on that size. Give {argument('Reading.screen')}."
        )


def _screenshot_size(layout: Layout, task: str) -> tuple[int, int] | None:
    path = layout.stimulus_files.images.get(layout.gaze.stimuli[task])
    return None if path is None else open_picture(layout.stimulus_files.files[path], path).size


def check_trials(fixations: pd.DataFrame, samples: pd.DataFrame | None, boxes: pd.DataFrame | None) -> None:
    """These are the findings on which later commands will act."""
    if len(fixations):
        study = Study(name="the import", fixations=fixations, samples=samples, boxes=boxes)
        handle_findings(recording_findings(trial_measures(study)), fate="is left out by later commands")


def check_fit(fixations: pd.DataFrame, boxes: pd.DataFrame, screens: Screens, is_pictured: bool) -> None:
    """`is_pictured` tells that these boxes come from screenshots, whose place depends on the screen."""
    if not {"x", "y"} <= set(fixations) or not (how := misfit(fixations, boxes)):
        return
    screen = argument("Reading.screen")
    if screens.is_assumed or (is_pictured and screens.size is None):
        remedy = f"The lines depend on the screen, which no file states. Give {screen}."
        handle_findings([Finding("error", "screen", how, remedy)])
    remedy = f"Check {screen} and {argument('Stimuli.placement')}, and the drawings of `check`."
    handle_findings([Finding("warning", "screen", how, remedy)])


_FORMATS_WITH = {
    "time_unit": (PLAIN_TABLE, "tobii", "tobii-sdk"),
    "gaze_unit": (PLAIN_TABLE, "bids"),
    "origin": (PLAIN_TABLE, "bids"),
    "run": ("itrace-toolkit", "itrace-export"),
}


def idle(option: str, why: str, value: object = None) -> Finding:
    return Finding("warning", "idle_option", f"{argument(option, value)} had no effect, as {why}.")


def idle_options(recordings: list[ReadRecording], trials: Trials) -> Iterator[Finding]:
    """The recordings are as they were before any task was left out."""
    options, formats = recordings[0].file.options, {one.format for one in recordings}
    for name in (
        name for name, own in _FORMATS_WITH.items() if getattr(options, name) and not formats & {*own}
    ):
        yield idle(f"Reading.{name}", f"it is only for the formats {', '.join(_FORMATS_WITH[name])}")
    if options.missing and not any(one.file.has_marked_rows for one in recordings):
        yield idle("Reading.missing", "no plain table has such a number in its gaze")
    tasks = {task for one in recordings for task in one.trials["task"].dropna()}
    for pattern in trials.skip:
        if not any(map(Trials(skip=[pattern]).skips, tasks)):
            yield idle("Trials.skip", "no task fits it", pattern)
