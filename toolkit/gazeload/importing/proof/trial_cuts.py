"""Whether a recording was cut into the trials that its own messages, and the files beside it, tell of."""

import re
from collections.abc import Iterable

from gazeload.importing.readers.export import NO_TRIAL, ExportFile
from gazeload.importing.readers.sample_rows import MEDIA
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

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
