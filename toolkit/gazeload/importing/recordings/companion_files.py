"""Bringing together the files of one recording."""

import pandas as pd

from gazeload.importing.readers.export import NO_TRIAL
from gazeload.importing.recordings.read_recordings import ReadRecording

_PLACE = ["line", "column", "file"]


def paired(recordings: list[ReadRecording]) -> list[ReadRecording]:
    """The recordings that remain when each has taken in what the other files of its recording add."""
    by_id: dict[str, list[ReadRecording]] = {}
    for recording in recordings:
        if recording.export.recording:
            by_id.setdefault(recording.export.recording, []).append(recording)
    absorbed = [recording for group in by_id.values() for recording in _absorb(group)]
    recordings = [recording for recording in recordings if recording not in absorbed]
    for recording in recordings:
        if recording.export.fixations is None and recording.format in ("table", "dataviewer"):
            _take_fixations(recording, recordings)
    return [recording for recording in recordings if recording.export.tables()]


def _is_editor_log(recording: ReadRecording) -> bool:
    samples = recording.export.samples
    return recording.format == "itrace" and samples is not None and "line" in samples


def _absorb(group: list[ReadRecording]) -> list[ReadRecording]:
    logs = [recording for recording in group if _is_editor_log(recording)]
    whole = [
        recording for recording in group if recording.export.samples is not None and recording not in logs
    ]
    if not whole:
        for log in logs[1:]:
            logs[0].export.samples = pd.concat([logs[0].export.samples, log.export.samples])
            log.file.note("read", f"It is joined to {logs[0].file.name}, of the same recording.")
        return logs[1:]
    main = max(whole, key=lambda recording: len(recording.export.tables()))
    repeats = [
        recording
        for recording in group
        if recording not in (main, *logs) and (recording not in whole or recording.format != main.format)
    ]
    for recording in repeats:
        recording.file.note("dropped", f"It repeats the recording in {main.file.name}, which is used.")
    if logs:
        _add_places(main, logs)
    return [*logs, *repeats]


def _add_places(core: ReadRecording, logs: list[ReadRecording]) -> None:
    assert core.export.samples is not None
    samples = core.export.samples
    for log in logs:
        assert log.export.samples is not None
        matched = log.export.samples["event_id"].isin(samples["event_id"])
        on_lines = (matched & log.export.samples["line"].notna()).sum()
        log.file.note("read", f"{on_lines:,} samples of {core.file.name} are joined to a line.")
        log.file.drop(matched.index[~matched], "Gazes that the core's log lacks")
    places = pd.concat([log.export.samples for log in logs]).dropna(subset="line").drop_duplicates("event_id")
    core.export.samples = samples.drop(columns=_PLACE, errors="ignore").join(
        places.set_index("event_id")[_PLACE], on="event_id"
    )


def _take_fixations(recording: ReadRecording, recordings: list[ReadRecording]) -> None:
    """From a table that has the fixations of the same trials, and no samples."""
    for other in recordings:
        fixations = other.export.fixations
        if fixations is None or other.export.samples is not None:
            continue
        if (other.format, other.participant) != (recording.format, recording.participant):
            continue
        own, theirs = (pd.MultiIndex.from_arrays(_keys(one.trials)) for one in (recording, other))
        position = pd.Series(own.get_indexer(theirs), other.trials.index)
        numbers = position[position >= 0].map(dict(enumerate(recording.trials.index)))
        trial = fixations["trial"].map(numbers).fillna(NO_TRIAL).astype("int64")
        if (shared := trial != NO_TRIAL).any():
            recording.export.fixations = pd.concat(
                [recording.export.fixations, fixations.assign(trial=trial)[shared]]
            )
            recording.trials = recording.trials.combine_first(
                other.trials.loc[numbers.index].set_axis(numbers.to_numpy())
            )
            other.export.fixations = None if shared.all() else fixations[~shared]
            other.file.note("read", f"Its fixations are joined to the samples in {recording.file.name}.")


def _keys(trials: pd.DataFrame) -> list[pd.Series]:
    tasks = trials["task"].fillna("")
    return [tasks, tasks.groupby(tasks).cumcount()]
