"""Joining the files of one recording, and iTrace's lines to what iMotions recorded."""

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import NO_TRIAL
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.sample_rows import sampling_interval
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.samples import gaze_point
from gazeload.importing.recordings.trials import cut_into
from gazeload_base.errors import InputError, argument
from gazeload_features.signals.alignment import clock_offset

_PLACE = ["line", "column", "file"]
_FURTHEST_SAMPLE_MS = 50

# An iTrace recording, with its samples on the clock of an iMotions recording.
_AlignedEditor = tuple[ReadRecording, pd.DataFrame]


def join_recordings(recordings: list[ReadRecording]) -> list[ReadRecording]:
    """Let each recording take in what its other files add, and return those that remain."""
    _match_stray_editor_logs(recordings)
    by_id: dict[str, list[ReadRecording]] = {}
    for recording in recordings:
        if recording.export.recording:
            by_id.setdefault(recording.export.recording, []).append(recording)
    absorbed = []
    for group in by_id.values():
        absorbed += _join_group(group)
    recordings = [recording for recording in recordings if recording not in absorbed]

    # These formats may have the samples and the fixations of the same trials in two files.
    for recording in recordings:
        if recording.export.fixations is None and recording.format in (PLAIN_TABLE, "dataviewer"):
            for other in recordings:
                _take_fixations(recording, other)
    recordings = [recording for recording in recordings if recording.export.tables()]
    return _join_editors_to_imotions(recordings)


def _samples(recording: ReadRecording) -> pd.DataFrame:
    assert recording.export.samples is not None
    return recording.export.samples


def _has_lines(recording: ReadRecording) -> bool:
    return recording.export.samples is not None and "line" in recording.export.samples


def _is_editor_log(recording: ReadRecording) -> bool:
    return recording.format == "itrace" and _has_lines(recording)


def _match_stray_editor_logs(recordings: list[ReadRecording]) -> None:
    """Give an editor's log the id of the recording that has its gazes. Some plugins write another."""
    cores = []
    for recording in recordings:
        has_gazes = recording.format.startswith("itrace") and recording.export.samples is not None
        if has_gazes and not _is_editor_log(recording) and "event_id" in _samples(recording):
            recording.export.recording = recording.export.recording or recording.file.name
            cores.append(recording)
    known_ids = {core.export.recording for core in cores}
    for log in filter(_is_editor_log, recordings):
        if log.export.recording in known_ids:
            continue
        for core in cores:
            if _samples(log)["event_id"].isin(_samples(core)["event_id"]).any():
                log.export.recording = core.export.recording
                break


def _join_group(group: list[ReadRecording]) -> list[ReadRecording]:
    """Join the recordings that share an id, and return those that are no longer needed."""
    editor_logs = [recording for recording in group if _is_editor_log(recording)]
    others = [recording for recording in group if recording not in editor_logs]
    with_samples = [recording for recording in others if recording.export.samples is not None]
    if not with_samples:
        for log in editor_logs[1:]:
            first = editor_logs[0]
            first.export.samples = pd.concat([_samples(first), _samples(log)])
            log.file.note("read", f"It is joined to {first.file.name}, of the same recording.")
        return editor_logs[1:]

    main = max(with_samples, key=lambda recording: len(recording.export.tables()))
    repeats = [other for other in others if other not in with_samples or other.format != main.format]
    for repeat in repeats:
        repeat.file.note("dropped", f"It repeats the recording in {main.file.name}, which is used.")
    if editor_logs:
        _add_places(main, editor_logs)
    return [*editor_logs, *repeats]


def _add_places(core: ReadRecording, editor_logs: list[ReadRecording]) -> None:
    """Give the samples of iTrace Core their line, column and file from the editors' logs, by their ids."""
    samples = _samples(core)
    for log in editor_logs:
        is_matched = _samples(log)["event_id"].isin(samples["event_id"])
        on_lines = (is_matched & _samples(log)["line"].notna()).sum()
        log.file.note("read", f"{on_lines:,} samples of {core.file.name} are joined to a line.")
        log.file.drop(is_matched.index[~is_matched], "Gazes that the core's log lacks")
    gazes = pd.concat([_samples(log) for log in editor_logs])
    places = gazes.dropna(subset="line").drop_duplicates("event_id").set_index("event_id")[_PLACE]
    core.export.samples = samples.drop(columns=_PLACE, errors="ignore").join(places, on="event_id")


def _take_fixations(recording: ReadRecording, other: ReadRecording) -> None:
    """Move the fixations of the same trials over from `other`, if that has no samples of its own."""
    fixations = other.export.fixations
    if fixations is None or other.export.samples is not None:
        return
    if other.format != recording.format or other.participant != recording.participant:
        return
    positions = _showings(recording.trials).get_indexer(_showings(other.trials))
    positions = pd.Series(positions, other.trials.index)
    new_numbers = positions[positions >= 0].map(dict(enumerate(recording.trials.index)))
    trial = fixations["trial"].map(new_numbers).fillna(NO_TRIAL).astype("int64")
    is_shared = trial != NO_TRIAL
    if not is_shared.any():
        return
    moved = fixations.assign(trial=trial)[is_shared]
    recording.export.fixations = pd.concat([recording.export.fixations, moved])
    shared_trials = other.trials.loc[new_numbers.index].set_axis(new_numbers.to_numpy())
    recording.trials = recording.trials.combine_first(shared_trials)
    other.export.fixations = None if is_shared.all() else fixations[~is_shared]
    other.file.note("read", f"Its fixations are joined to the samples in {recording.file.name}.")


def _showings(trials: pd.DataFrame) -> pd.MultiIndex:
    """Identify each trial by its task, and by how often that was shown before."""
    tasks = trials["task"].fillna("")
    return pd.MultiIndex.from_arrays([tasks, tasks.groupby(tasks).cumcount()])


def _join_editors_to_imotions(recordings: list[ReadRecording]) -> list[ReadRecording]:
    """Give an iMotions recording the lines of each iTrace recording within it, and leave those out."""
    trackers = [
        recording
        for recording in recordings
        if recording.format == "imotions" and recording.export.samples is not None
    ]
    if not trackers:
        return recordings
    editors_by_tracker: dict[ReadRecording, list[_AlignedEditor]] = {}
    remaining = []
    for recording in recordings:
        is_editor = recording.format.startswith("itrace") and _has_lines(recording)
        match = _find_tracker(recording, trackers) if is_editor else None
        if match is None:
            remaining.append(recording)
        else:
            tracker, aligned_samples = match
            editors_by_tracker.setdefault(tracker, []).append((recording, aligned_samples))
    for tracker, editors in editors_by_tracker.items():
        _add_lines(tracker, editors)
        _cut_by_editors(tracker, editors)
    return remaining


def _find_tracker(
    editor: ReadRecording, trackers: list[ReadRecording]
) -> tuple[ReadRecording, pd.DataFrame] | None:
    """Find the recording that holds the editor's gaze. Also return the editor's samples on its clock."""
    participant = editor.participant.casefold()
    namesakes = [tracker for tracker in trackers if tracker.participant.casefold() == participant]
    for tracker in namesakes or trackers:
        aligned_samples = _on_clock_of(tracker, editor)
        if aligned_samples is not None:
            return tracker, aligned_samples
    if namesakes:
        raise InputError(
            f"The gaze in {editor.file.name} is nowhere in {namesakes[0].file.name}, though both "
            f"are of {editor.participant}. Name the column with iTrace's ids "
            f"({argument('Reading.columns', {'event_id': 'NAME'})}), or import them apart."
        )
    editor.file.note("assumed", "Its gaze is in no iMotions file, so it is a recording of its own.")
    return None


def _on_clock_of(tracker: ReadRecording, editor: ReadRecording) -> pd.DataFrame | None:
    """Put the editor's samples on the tracker's clock: by the gazes' ids, or else by matching their paths."""
    tracker_samples = _samples(tracker).sort_values("time_ms")
    editor_samples = _samples(editor).sort_values("time_ms")
    editor_times = editor_samples["time_ms"]
    if "event_id" in tracker_samples:
        with_ids = tracker_samples.dropna(subset="event_id").drop_duplicates("event_id")
        time_by_id = with_ids.set_index("event_id")["time_ms"]
        tracker_times = editor_samples["event_id"].astype("str").map(time_by_id)
        offsets = (tracker_times - editor_times).astype(float)
        if offsets.notna().any():
            editor.file.note("read", f"Its lines are joined to {tracker.file.name} by the gazes' ids.")
            return editor_samples.assign(time_ms=editor_times + offsets.ffill().bfill())
    offset = clock_offset(
        (tracker_samples["time_ms"].to_numpy(), gaze_point(tracker_samples)),
        (editor_times.to_numpy(), gaze_point(editor_samples)),
    )
    if offset is None:
        return None
    start = editor_times.iloc[0] + offset
    editor.file.note(
        "assumed", f"Its gaze matches {tracker.file.name} from {start:,.0f} ms on, which gets its lines."
    )
    return editor_samples.assign(time_ms=editor_times + offset)


def _add_lines(tracker: ReadRecording, editors: list[_AlignedEditor]) -> None:
    """Sort the tracker's samples, and give each the place of the editors' nearest gaze."""
    samples = _samples(tracker).sort_values("time_ms", kind="stable")
    places = pd.concat(rows for _, rows in editors).sort_values("time_ms")[["time_ms", *_PLACE]]
    interval = max(sampling_interval(samples["time_ms"]), sampling_interval(places["time_ms"]))
    tolerance = min(interval, _FURTHEST_SAMPLE_MS)
    joined = pd.merge_asof(samples, places, on="time_ms", direction="nearest", tolerance=tolerance)
    tracker.export.samples = joined.set_axis(samples.index)
    first_editor, _ = editors[0]
    tracker.export.screen = tracker.export.screen or first_editor.export.screen


def _cut_by_editors(tracker: ReadRecording, editors: list[_AlignedEditor]) -> None:
    """Make iTrace's recordings the trials, unless each lies in a trial of the tracker's own."""
    rows = [
        (samples["time_ms"].min(), samples["time_ms"].max(), editor.trials["task"].iloc[0])
        for editor, samples in editors
    ]
    spans = pd.DataFrame(rows, columns=["start_ms", "end_ms", "task"])
    spans = spans.sort_values("start_ms", ignore_index=True)
    samples = _samples(tracker)
    middles = samples["time_ms"].searchsorted((spans["start_ms"] + spans["end_ms"]) / 2)
    trials = samples["trial"].to_numpy()[np.minimum(middles, len(samples) - 1)]
    tasks = tracker.trials["task"].reindex(trials)
    # One screen recording can span several of iTrace's tasks.
    if tasks.isna().any() or tasks.index.duplicated().any():
        tracker.file.note(
            "assumed", "Its stimuli don't tell iTrace's recordings apart, so those are the trials."
        )
        cut_into(tracker, spans.astype({"task": "str"}))
