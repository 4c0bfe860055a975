"""Eye-tracking recordings in the Brain Imaging Data Structure (BIDS): a table an eye, with JSON beside it."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile, NoRecordingError, short_paths
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, MS_PER_UNIT
from gazeload.importing.readers.sample_rows import (
    sampling_interval,
    screen_size,
    trial_at,
    without_picture_suffix,
)
from gazeload.io.containers import read_bytes
from gazeload.io.raw_table import RawTable
from gazeload.io.table_reading import Header, decode, parse_rows, read_table
from gazeload_base.arrays import Ints
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

_NAMING = ("task", "stim_file", "trial_type")


def spans_of_events(file: ExportFile, path: Path) -> pd.DataFrame | None:
    """The events that name a task, with their other columns as trial variables."""
    own = {"task": file.options.columns["task"]} if "task" in file.options.columns else {}
    raw = read_table(path, ["onset", "duration", *_NAMING], own)
    raw.require(["onset", "duration", *own], "BIDS has the first two in every table of events.")
    cells = pd.DataFrame({name: raw.text(name) for name in raw.frame}).replace("n/a", None)
    others = cells.drop(columns=["onset", "duration"]).dropna(axis=1, how="all")
    if (column := next((name for name in _NAMING if name in others), None)) is None:
        if others.empty:
            return None
        raise InputError(
            f"{path} has no column stim_file or trial_type. Say which one names the task, as in "
            f"{argument('Reading.columns', {'task': others.columns[0]})}. It has: {some(others, 12)}."
        )
    # Stimuli of one name in several folders are different ones.
    tasks = others.pop(column).map(short_paths(cells[column].dropna())).map(without_picture_suffix, "ignore")
    starts, durations = (1000 * raw.numbers(name) for name in ("onset", "duration"))
    spans = others.assign(task=tasks, start_ms=starts, end_ms=starts + durations - 1e-6)
    spans = spans[tasks.notna() & starts.notna()]
    lasts = spans["end_ms"] > spans["start_ms"]
    # Events that have no duration at all mark where each stimulus begins.
    spans = spans[lasts] if lasts.any() else spans.assign(end_ms=np.inf)
    spans = spans.sort_values(["start_ms", "end_ms"], ascending=[True, False])
    is_nested = (spans["end_ms"] <= spans["end_ms"].cummax().shift()) & lasts.any()
    if unused := len(cells) - (~is_nested).sum():
        file.note("read", f"Events of {path.name} that name no task, or lie within a trial: {unused:,}.")
    return spans[~is_nested].reset_index(drop=True) if len(spans) else None


_RECORDING = re.compile(r"(?P<run>sub-(?P<subject>[^_]+).*?)_recording-(?P<eye>[^_]+)_physio\.tsv(\.gz)?")

_SIGNALS = {"x": "x_coordinate", "y": "y_coordinate", "pupil": "pupil_size"}

_GAZE_UNITS = {"pixel": "px", "pixels": "px", "px": "px", "deg": "deg", "degree": "deg", "degrees": "deg"}

_ORIGINS: dict[tuple[str, ...], str] = {
    ("top", "left"): "top-left",
    ("bottom", "left"): "bottom-left",
    ("center", "center"): "centre",
}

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
    if paths[0].name != file.path.name or _is_derived_copy(file):
        return
    about, samples = (
        _sidecar(file.path, "physio", file),
        _of_both_eyes([_samples(one, file) for one in paths]),
    )
    file.companions |= set(paths[1:])
    events = file.path.with_name(f"{name['run']}_events.tsv")
    shown = {**about, **_sidecar(events, "events", file)}.get("StimulusPresentation") or {}
    tables = _applicable(events, "events", ".tsv")[-1:]
    file.companions |= set(tables)
    spans = spans_of_events(file, tables[0]) if tables else None
    if spans is None:
        task = re.search(r"_task-([^_]+)", name["run"])
        spans = pd.DataFrame({"task": [task and task[1]], "start_ms": -np.inf, "end_ms": np.inf})
    if session := re.search(r"_ses-([^_]+)", name["run"]):
        spans["session"] = session[1]
    resolution, size, distance = (
        _numbers(shown.get(f"Screen{one}")) for one in ("Resolution", "Size", "Distance")
    )
    screen = screen_size(*resolution[:2]) if len(resolution) > 1 else None
    unit, origin = _unit_and_origin(file, about, shown)
    yield Export(
        participant=f"sub-{name['subject']}",
        samples=samples.assign(trial=_trials(file, samples, spans)),
        trials=spans.drop(columns=["start_ms", "end_ms"]),
        screen=screen,
        pixels_per_mm=screen[0] / 1000 / size[0] if screen and size and size[0] > 0 else None,
        # A distance may be given as the three sides between the eye and the screen.
        distance_mm=1000 * math.hypot(*distance) or None,
        pupil_unit=(about.get("pupil_size") or {}).get("Units"),
        gaze_unit=unit,
        origin=origin,
    )


def _is_derived_copy(file: ExportFile) -> bool:
    """A data set may keep processed copies of its recordings under `derivatives`, by the same names."""
    parts = file.path.absolute().parts
    at = len(parts) - 1 - parts[::-1].index("derivatives") if "derivatives" in parts else 0
    subject = next((number for number in range(at, len(parts)) if parts[number].startswith("sub-")), 0)
    original = Path(*parts[:at], *parts[subject:])
    if is_copy := bool(at) and original.resolve() in file.imported_with:
        file.note(
            "dropped", f"It is derived from {original.name}, which is used. To use it, import it alone."
        )
    return is_copy


def _numbers(value: object) -> list[float]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, int | float)]


def _applicable(path: Path, kind: str, suffix: str) -> list[Path]:
    """The files that apply to one, the nearest last. Those of the folders above are inherited."""
    entities = set(path.name.split("_")[:-1])
    return [
        one
        for folder in reversed(path.absolute().parents[:_FOLDERS_UP])
        for one in sorted(folder.glob(f"*{kind}{suffix}"), key=lambda one: len(one.name))
        if one.stem.split("_")[-1] == kind and set(one.stem.split("_")[:-1]) <= entities
    ]


def _sidecar(path: Path, kind: str, user: ExportFile | None = None) -> dict[str, Any]:
    about: dict[str, Any] = {}
    for one in _applicable(path, kind, ".json"):
        try:
            about |= json.loads(decode(one.read_bytes(), str(one)))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{one} is not a JSON object: {error}. Correct it.") from None
        if user:
            user.companions.add(one)
    return about


def _of_both_eyes(eyes: list[pd.DataFrame]) -> pd.DataFrame:
    """Either eye may have been recorded for longer."""
    samples = eyes[0]
    for other in eyes[1:]:
        added = other[["time_ms", *other.columns.difference(samples.columns)]].assign(own=range(len(other)))
        reach = sampling_interval(samples["time_ms"]) / 2 or None
        samples = pd.merge_asof(samples, added, on="time_ms", direction="nearest", tolerance=reach)
        alone = other[~added["own"].isin(samples.pop("own"))]
        samples = pd.concat([samples, alone]).sort_values("time_ms", ignore_index=True)
    return samples


def _trials(file: ExportFile, samples: pd.DataFrame, spans: pd.DataFrame) -> Ints:
    """Events count from StartTime. Converters also time them by the tracker's clock, or from its start."""
    times = samples["time_ms"]
    clocks = {
        "": times,
        "the tracker's own clock": samples["stamp_ms"],
        "the first sample": times - times.min(),
    }
    for origin, own in clocks.items():
        if ((trials := trial_at(spans, own)) != NO_TRIAL).any():
            if origin:
                file.note("assumed", f"By StartTime, no sample lies in an event. So they go by {origin}.")
            return trials
    return trials


def _samples(path: Path, user: ExportFile) -> pd.DataFrame:
    """One eye, timed as the events are, and under `stamp_ms` by its own clock."""
    about = _sidecar(path, "physio", user)
    frame = parse_rows(read_bytes(path), Header("\t", about["Columns"], 0, 0), str(path))
    raw, rate = RawTable.as_named(frame, str(path), "\t"), about.get("SamplingFrequency")
    if raw.frame.empty:
        raise NoRecordingError(f"{path} has no rows. Export it again.")
    if not (isinstance(rate, int | float) and rate > 0):
        raise InputError(f"{path} has no SamplingFrequency in its JSON. Add it.")
    stamps = np.arange(len(raw.frame)) * 1000 / rate
    if "timestamp" in raw and (step := sampling_interval(own := raw.ungrouped_numbers("timestamp"))):
        # A recording may pause, which only its own clock tells. The rate tells that clock's unit.
        scale = min(MS_PER_UNIT.values(), key=lambda one: abs(np.log(step * one * rate / 1000)))
        stamps = (own * scale).to_numpy()
    eye, start = str(about.get("RecordedEye")).casefold(), 1000 * sum(_numbers(about.get("StartTime")))
    end = f"_{eye}" if eye in EYES else ""
    signals = {
        ours + end: raw.ungrouped_numbers(theirs) for ours, theirs in _SIGNALS.items() if theirs in raw
    }
    table = pd.DataFrame(signals).assign(time_ms=stamps - np.nanmin(stamps) + start, stamp_ms=stamps)
    return table.dropna(subset="time_ms").sort_values("time_ms", kind="stable")


def _unit_and_origin(
    file: ExportFile, about: dict[str, Any], shown: dict[str, Any]
) -> tuple[str | None, str | None]:
    if about.get("SampleCoordinateSystem", "gaze-on-screen") != "gaze-on-screen":
        raise InputError(
            f"{file.name}: its places are {about['SampleCoordinateSystem']}, and not on the screen."
        )
    stated, corner = (
        str((about.get("x_coordinate") or {}).get("Units") or "pixel"),
        tuple(map(str, shown.get("ScreenOrigin") or ("top", "left"))),
    )
    unit, origin = _GAZE_UNITS.get(stated.casefold()), _ORIGINS.get(corner)
    if not ((unit or file.options.gaze_unit) and (origin or file.options.origin)):
        raise InputError(
            f"{file.name}: its places are in {stated}, with the origin {' '.join(corner)}. "
            f"Say what that means with "
            f"{argument('Reading.gaze_unit')} and {argument('Reading.origin')}."
        )
    return unit, origin
