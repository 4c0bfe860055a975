"""The HDF5 data store of PsychoPy's ioHub, which has a table for each kind of event."""

import json
from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile, NoRecordingError
from gazeload.importing.readers.hdf5_files import is_hdf5, opened_hdf5, record_frame
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, USUAL_SCREEN
from gazeload.importing.readers.sample_rows import fixations_of_one_eye, positive_median, without_lost_eyes
from gazeload_base.errors import InputError, argument

_TRACKER = "data_collection/events/eyetracker"
_SAMPLE_TABLES = ("BinocularEyeSampleEvent", "MonocularEyeSampleEvent", "GazepointSampleEvent")
_SIGNALS = {"x": "gaze_x", "y": "gaze_y", "pupil": "pupil_measure1"}
_EYE_CODES = {21: "left", 22: "right"}
# A sample's status is the sum of 20 if the left eye is lost and 2 if the right one is.
_ONE_EYE_LOST = {"left": 20, "right": 2}
_WIDEST_DEGREES = 45
_WIDEST_PUPIL_MM = 10


@reader("iohub", recognises=lambda file: is_hdf5(file) and b"data_collection" in file.first_bytes)
def read_iohub(file: ExportFile) -> Iterator[Export]:
    """Read each session's samples, fixations and messages, whose places count from the centre."""
    with opened_hdf5(file) as store:
        tables = [record_frame(store.get(f"{_TRACKER}/{name}")) for name in _SAMPLE_TABLES]
        all_samples = max(tables, key=len)
        all_fixations = record_frame(store.get(f"{_TRACKER}/FixationEndEvent"))
        all_messages = record_frame(store.get("data_collection/events/experiment/MessageEvent"))
        sessions = record_frame(store.get("data_collection/session_meta_data"))
        if len(store.get("data_collection/condition_variables", ())):
            file.note("dropped", "Its condition variables are not read. Give them as a table of labels.")
    if "time" not in all_samples or all_samples.empty:
        raise NoRecordingError(
            f"{file.name} has no eye samples. Record with ioHub's eye tracker switched on."
        )

    session_ids = _session_ids(all_samples).unique()
    for session in session_ids:
        samples = _samples(all_samples[_session_ids(all_samples) == session])
        messages = all_messages[_session_ids(all_messages) == session].reindex(columns=["time", "text"])
        usual_pupil = positive_median(samples.filter(like="pupil").max(axis=1))
        yield Export(
            participant=_participant(sessions[_session_ids(sessions) == session], len(session_ids) > 1),
            samples=samples,
            fixations=_fixations(file, all_fixations[_session_ids(all_fixations) == session]),
            messages=pd.DataFrame(
                {"time_ms": 1000 * messages["time"], "text": messages["text"].astype("str")}
            ),
            pupil_unit="mm" if usual_pupil and usual_pupil <= _WIDEST_PUPIL_MM else None,
            gaze_unit=_gaze_unit(file, samples),
            origin="centre",
            usual_screen=USUAL_SCREEN,
        )


def _session_ids(events: pd.DataFrame) -> pd.Series:
    return events["session_id"] if "session_id" in events else pd.Series(1, events.index)


def _signals(events: pd.DataFrame, prefix: str, suffix: str = "") -> dict[str, pd.Series]:
    """Read those of the signals that the events have, under the prefix of an eye or of a statistic."""
    return {
        ours + suffix: events[prefix + theirs].astype(float)
        for ours, theirs in _SIGNALS.items()
        if prefix + theirs in events
    }


def _samples(events: pd.DataFrame) -> pd.DataFrame:
    """Read the samples of one eye or of both, and blank those that their status calls lost."""
    samples = pd.DataFrame({"time_ms": 1000 * events["time"].astype(float), **_signals(events, "")})
    status = events.get("status", pd.Series(0, events.index))
    lost = {}
    for eye, other_eye in (EYES, EYES[::-1]):
        signals = _signals(events, f"{eye}_", f"_{eye}")
        samples = samples.assign(**signals)
        only_other_is_lost = (status == _ONE_EYE_LOST[other_eye]) & bool(signals)
        lost[eye] = (status != 0) & ~only_other_is_lost
    return without_lost_eyes(samples, lost)


def _fixations(file: ExportFile, events: pd.DataFrame) -> pd.DataFrame | None:
    """Read the tracker's fixations from the events that end them."""
    if events.empty or not {"time", "duration"} <= set(events):
        return None
    durations = 1000 * events["duration"].astype(float)
    onsets = 1000 * events["time"].astype(float) - durations
    places = _signals(events, "average_")
    # A tracker that does not know a value leaves it at 0.
    places = {name: values for name, values in places.items() if values.any()}
    fixations = pd.DataFrame({"onset_ms": onsets, "duration_ms": durations, "trial": NO_TRIAL, **places})
    eyes = events.reindex(columns=["eye"])["eye"].map(_EYE_CODES)
    return fixations_of_one_eye(file, fixations, eyes).drop(columns="trial")


def _participant(session: pd.DataFrame, has_others: bool) -> str | None:
    """Take the participant from a session's variables, or else its code if the file has several sessions."""
    if session.empty:
        return None
    entry = session.iloc[0]
    with suppress(KeyError, TypeError, ValueError):
        return str(json.loads(entry["user_variables"])["participant"])
    return entry.get("code") if has_others else None


def _gaze_unit(file: ExportFile, samples: pd.DataFrame) -> str:
    """Take the user's unit, or else pixels if the gaze reaches far enough. The file does not state it."""
    reach = samples.filter(regex="^[xy]").abs().quantile(0.95).max()
    if not file.options.gaze_unit and reach <= _WIDEST_DEGREES:
        raise InputError(
            f"{file.name}: the gaze positions reach only {reach:.3g}, so they are in the units of PsychoPy's "
            f"window. Give {argument('Reading.gaze_unit', 'height')}, or norm or deg, and "
            f"{argument('Reading.screen')}."
        )
    return file.options.gaze_unit or "px"
