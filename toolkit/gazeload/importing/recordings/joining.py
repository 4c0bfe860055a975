"""Joining the files of one recording, and iTrace's lines to what iMotions recorded."""

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import NO_TRIAL
from gazeload.importing.readers.sample_rows import sampling_interval
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.samples import gaze_point
from gazeload.importing.recordings.trials import cut_into
from gazeload_base.errors import InputError, argument
from gazeload_features.signals.alignment import clock_offset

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


_FURTHEST_SAMPLE_MS = 50


def with_editor_lines(recordings: list[ReadRecording]) -> list[ReadRecording]:
    """An iTrace recording that is found within one of iMotions gives it its lines, and is then left out."""
    sampled = [
        (recording, recording.export.samples)
        for recording in recordings
        if recording.export.samples is not None
    ]
    trackers = [recording for recording, _ in sampled if recording.format == "imotions"]
    editors = [
        recording for recording, rows in sampled if recording.format.startswith("itrace") and "line" in rows
    ]
    joined: dict[ReadRecording, list[tuple[ReadRecording, pd.DataFrame]]] = {}
    for editor in editors if trackers else []:
        namesakes = [one for one in trackers if one.participant.casefold() == editor.participant.casefold()]
        for tracker in namesakes or trackers:
            if (rows := _on_clock_of(tracker, editor)) is not None:
                joined.setdefault(tracker, []).append((editor, rows))
                break
        else:
            if namesakes:
                raise InputError(
                    f"The gaze in {editor.file.name} is nowhere in {namesakes[0].file.name}, though both "
                    f"are of {editor.participant}. Name the column with iTrace's ids "
                    f"({argument('Reading.columns', {'event_id': 'NAME'})}), or import them apart."
                )
            editor.file.note("assumed", "Its gaze is in no iMotions file, so it is a recording of its own.")
    for tracker, found in joined.items():
        _add_lines(tracker, found)
    used = [editor for found in joined.values() for editor, _ in found]
    return [recording for recording in recordings if recording not in used]


def _on_clock_of(tracker: ReadRecording, editor: ReadRecording) -> pd.DataFrame | None:
    ours, theirs = (recording.export.samples for recording in (tracker, editor))
    assert ours is not None
    assert theirs is not None
    ours, theirs = ours.sort_values("time_ms"), theirs.sort_values("time_ms")
    if "event_id" in ours:
        times = ours.dropna(subset="event_id").drop_duplicates("event_id").set_index("event_id")["time_ms"]
        offsets = (theirs["event_id"].astype("str").map(times) - theirs["time_ms"]).astype(float)
        if offsets.notna().any():
            editor.file.note("read", f"Its lines are joined to {tracker.file.name} by the gazes' ids.")
            return theirs.assign(time_ms=theirs["time_ms"] + offsets.ffill().bfill())
    offset = clock_offset(*((rows["time_ms"].to_numpy(), gaze_point(rows)) for rows in (ours, theirs)))
    if offset is None:
        return None
    start = theirs["time_ms"].iloc[0] + offset
    editor.file.note(
        "assumed", f"Its gaze matches {tracker.file.name} from {start:,.0f} ms on, which gets its lines."
    )
    return theirs.assign(time_ms=theirs["time_ms"] + offset)


def _add_lines(tracker: ReadRecording, found: list[tuple[ReadRecording, pd.DataFrame]]) -> None:
    assert tracker.export.samples is not None
    samples = tracker.export.samples.sort_values("time_ms", kind="stable")
    places = pd.concat(rows for _, rows in found).sort_values("time_ms")[["time_ms", *_PLACE]]
    reach = min(max(sampling_interval(one["time_ms"]) for one in (samples, places)), _FURTHEST_SAMPLE_MS)
    joined = pd.merge_asof(samples, places, on="time_ms", direction="nearest", tolerance=reach)
    tracker.export.samples = joined.set_axis(samples.index)
    tracker.export.screen = tracker.export.screen or found[0][0].export.screen
    spans = pd.DataFrame(
        [
            (rows["time_ms"].min(), rows["time_ms"].max(), editor.trials["task"].iloc[0])
            for editor, rows in found
        ],
        columns=["start_ms", "end_ms", "task"],
    ).sort_values("start_ms", ignore_index=True)
    middles = samples["time_ms"].searchsorted((spans["start_ms"] + spans["end_ms"]) / 2)
    shown = tracker.trials["task"].reindex(samples["trial"].to_numpy()[np.minimum(middles, len(samples) - 1)])
    # One screen recording can span several of iTrace's tasks.
    if shown.isna().any() or shown.index.duplicated().any():
        tracker.file.note(
            "assumed", "Its stimuli don't tell iTrace's recordings apart, so those are the trials."
        )
        cut_into(tracker, spans.astype({"task": "str"}))
