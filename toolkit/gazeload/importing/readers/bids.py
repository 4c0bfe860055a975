"""Eye-tracking recordings in the Brain Imaging Data Structure (BIDS): a table an eye, with JSON beside it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazeload.files.containers import read_bytes
from gazeload.files.raw_table import RawTable
from gazeload.files.table_reading import Header, decode, parse_rows, read_table
from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, MS_PER_UNIT
from gazeload.importing.readers.sample_rows import sampling_interval, screen_size, without_picture_suffix
from gazeload.importing.readers.spans import trial_at
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError

_RECORDING = re.compile(r"(?P<run>sub-(?P<subject>[^_]+).*?)_recording-(?P<eye>[^_]+)_physio\.tsv(\.gz)?")
_SIGNALS = {"x": "x_coordinate", "y": "y_coordinate", "pupil": "pupil_size"}
_GAZE_UNITS = {"pixel": "px", "pixels": "px", "px": "px", "deg": "deg", "degree": "deg", "degrees": "deg"}
_ORIGINS = {("top", "left"): "top-left", ("bottom", "left"): "bottom-left", ("center", "center"): "centre"}
_FOLDERS_UP = 4


def _is_recording(file: ExportFile) -> bool:
    return bool(_RECORDING.fullmatch(file.path.name)) and "x_coordinate" in _sidecar(file.path, "physio").get(
        "Columns", []
    )


@reader("bids", recognises=_is_recording)
def read_bids(file: ExportFile) -> Iterator[Export]:
    """The file of the first eye brings the other eye's with it."""
    name = _RECORDING.fullmatch(file.path.name)
    if name is None:
        raise NoRecordingError(f"{file.name} is not named as BIDS names a recording of an eye.")
    paths = sorted(
        path
        for path in file.path.parent.iterdir()
        if (one := _RECORDING.fullmatch(path.name))
        and one["run"] == name["run"]
        and _is_recording(ExportFile(path))
    )
    if paths[0].name != file.path.name:
        file.note("read", f"It is read with {paths[0].name}, of the same recording.")
        return
    about, eyes = _sidecar(file.path, "physio"), [_samples(path) for path in paths]
    samples = eyes[0]
    for other in eyes[1:]:
        added = other[["time_ms", *other.columns.difference(samples.columns)]]
        samples = pd.merge_asof(
            samples,
            added,
            on="time_ms",
            direction="nearest",
            tolerance=sampling_interval(samples["time_ms"]) or None,
        )
    events = file.path.with_name(f"{name['run']}_events.tsv")
    spans = _spans(file, events) if events.is_file() else None
    task = re.search(r"_task-([^_]+)", name["run"])
    shown = {**about, **_sidecar(events, "events")}.get("StimulusPresentation", {})
    screen = (
        screen_size(*shown["ScreenResolution"][:2])
        if isinstance(shown.get("ScreenResolution"), list)
        else None
    )
    unit, origin = _unit_and_origin(file, about, shown)
    yield Export(
        participant=f"sub-{name['subject']}",
        samples=samples.assign(task=task and task[1])
        if spans is None
        else samples.assign(trial=trial_at(spans, samples["time_ms"])),
        trials=None if spans is None else spans.drop(columns=["start_ms", "end_ms"]),
        screen=screen,
        pixels_per_mm=screen[0] / 1000 / shown["ScreenSize"][0]
        if screen and isinstance(shown.get("ScreenSize"), list)
        else None,
        distance_mm=1000 * shown["ScreenDistance"]
        if isinstance(shown.get("ScreenDistance"), int | float)
        else None,
        pupil_unit=about.get("pupil_size", {}).get("Units"),
        gaze_unit=unit,
        origin=origin,
    )


def _sidecar(path: Path, kind: str) -> dict[str, Any]:
    """All JSON that applies to a file. That of a folder above is inherited, and the nearer wins."""
    entities, about = set(path.name.split("_")[:-1]), dict[str, Any]()
    for folder in reversed(path.absolute().parents[:_FOLDERS_UP]):
        found = [
            one
            for one in folder.glob(f"*{kind}.json")
            if one.stem.split("_")[-1] == kind and set(one.stem.split("_")[:-1]) <= entities
        ]
        for one in sorted(found, key=lambda one: len(one.name)):
            try:
                about |= json.loads(decode(one.read_bytes(), str(one)))
            except (TypeError, ValueError, RecursionError) as error:
                raise InputError(f"{one} is not a JSON object: {error}. Correct it.") from None
    return about


def _samples(path: Path) -> pd.DataFrame:
    """One eye, timed as the events are."""
    about = _sidecar(path, "physio")
    frame = parse_rows(read_bytes(path), Header("\t", about["Columns"], 0, 0), str(path))
    raw, rate = RawTable.as_named(frame, str(path), "\t"), about.get("SamplingFrequency")
    if raw.frame.empty:
        raise NoRecordingError(f"{path} has no rows. Export it again.")
    if not (isinstance(rate, int | float) and rate > 0):
        raise InputError(f"{path} has no SamplingFrequency in its JSON. Add it.")
    times = np.arange(len(raw.frame)) * 1000 / rate
    if "timestamp" in raw and (step := sampling_interval(stamps := raw.ungrouped_numbers("timestamp"))):
        # A recording may pause, which only its own clock tells. The rate tells that clock's unit.
        scale = min(MS_PER_UNIT.values(), key=lambda one: abs(np.log(step * one * rate / 1000)))
        times = ((stamps - stamps.min()) * scale).to_numpy()
    end = f"_{about['RecordedEye']}" if about.get("RecordedEye") in EYES else ""
    signals = {
        ours + end: raw.ungrouped_numbers(theirs) for ours, theirs in _SIGNALS.items() if theirs in raw
    }
    table = pd.DataFrame(signals).assign(time_ms=times + 1000 * about.get("StartTime", 0))
    return table.dropna(subset="time_ms").sort_values("time_ms", kind="stable")


def _spans(file: ExportFile, path: Path) -> pd.DataFrame | None:
    """The events that name a task and last some time, with their other columns as trial variables."""
    own = {"task": file.options.columns["task"]} if "task" in file.options.columns else {}
    raw = read_table(path, ["onset", "duration", "task", "stim_file", "trial_type"], own)
    raw.require(["onset", "duration", *own], "BIDS has the first two in every table of events.")
    cells = pd.DataFrame({name: raw.text(name) for name in raw.frame}).replace("n/a", None)
    column = next(
        (name for name in ("task", "stim_file", "trial_type") if name in cells and cells[name].notna().any()),
        None,
    )
    if column is None:
        return None
    tasks = cells[column].str.replace(r".*/", "", regex=True).map(without_picture_suffix, "ignore")
    starts, durations = (1000 * raw.numbers(name) for name in ("onset", "duration"))
    spans = cells.drop(columns=["onset", "duration", column]).assign(
        task=tasks, start_ms=starts, end_ms=starts + durations - 1e-6
    )
    spans = spans[tasks.notna() & (durations > 0) & starts.notna()].sort_values("start_ms", ignore_index=True)
    return spans if len(spans) else None


def _unit_and_origin(
    file: ExportFile, about: dict[str, Any], shown: dict[str, Any]
) -> tuple[str | None, str | None]:
    if about.get("SampleCoordinateSystem", "gaze-on-screen") != "gaze-on-screen":
        raise InputError(
            f"{file.name}: its places are {about['SampleCoordinateSystem']}, and not on the screen."
        )
    stated, corner = (
        str(about.get("x_coordinate", {}).get("Units", "pixel")),
        tuple(shown.get("ScreenOrigin", ("top", "left"))),
    )
    unit, origin = _GAZE_UNITS.get(stated.casefold()), _ORIGINS.get(corner)
    if not ((unit or file.options.gaze_unit) and (origin or file.options.origin)):
        raise InputError(
            f"{file.name}: its places are in {stated}, with the origin {' '.join(corner)}. "
            f"Say what that means with "
            f"{argument('Reading.gaze_unit')} and {argument('Reading.origin')}."
        )
    return unit, origin
