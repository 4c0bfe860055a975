"""Joining iTrace's lines to the fixations and pupil that iMotions recorded from the same tracker."""

import numpy as np
import pandas as pd

from gazeload.importing.readers.sample_rows import sampling_interval
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.tidy_samples import gaze_point
from gazeload.importing.recordings.trial_cutting import cut_into
from gazeload_base.errors import InputError, argument
from gazeload_features.signals.alignment import clock_offset

_PLACE = ["line", "column", "file"]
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
