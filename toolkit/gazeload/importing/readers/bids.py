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
from gazeload_base.arrays import Floats, Ints
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

_RECORDING = re.compile(r"(?P<run>sub-(?P<subject>[^_]+).*?)_recording-(?P<eye>[^_]+)_physio\.tsv(\.gz)?")
_SIGNALS = {"x": "x_coordinate", "y": "y_coordinate", "pupil": "pupil_size"}
_GAZE_UNITS = {"pixel": "px", "pixels": "px", "px": "px", "deg": "deg", "degree": "deg", "degrees": "deg"}
_ORIGINS: dict[tuple[str, ...], str] = {
    ("top", "left"): "top-left",
    ("bottom", "left"): "bottom-left",
    ("center", "center"): "centre",
}
# The columns of the events that may name a task, the preferred one first.
_TASK_COLUMNS = ("task", "stim_file", "trial_type")
_FOLDERS_UP = 4


def _is_recording(file: ExportFile) -> bool:
    if not _RECORDING.fullmatch(file.path.name):
        return False
    return "x_coordinate" in _read_sidecar(file.path, "physio").get("Columns", [])


@reader("bids", recognises=_is_recording)
def read_bids(file: ExportFile) -> Iterator[Export]:
    """Read one run. The file of its first eye brings the other eye's and the events with it."""
    name = _RECORDING.fullmatch(file.path.name)
    if name is None:
        raise NoRecordingError(f"{file.name} is not named as BIDS names a recording of an eye.")
    run = name["run"]
    eye_paths = _eye_paths(file.path.parent, run)
    if eye_paths[0].name != file.path.name or _is_derived_copy(file):
        return
    sidecar = _read_sidecar(file.path, "physio", file)
    samples = _merge_eyes([_read_eye(path, file) for path in eye_paths])
    file.companions |= set(eye_paths[1:])

    events_path = file.path.with_name(f"{run}_events.tsv")
    events_sidecar = _read_sidecar(events_path, "events", file)
    presentation = (sidecar | events_sidecar).get("StimulusPresentation") or {}
    spans = _trial_spans(file, events_path, run)
    resolution = _json_numbers(presentation.get("ScreenResolution"))
    metres = _json_numbers(presentation.get("ScreenSize"))
    # A distance may be given as the three sides between the eye and the screen.
    distance = math.hypot(*_json_numbers(presentation.get("ScreenDistance")))
    screen = screen_size(*resolution[:2]) if len(resolution) > 1 else None
    unit, origin = _unit_and_origin(file, sidecar, presentation)
    yield Export(
        participant=f"sub-{name['subject']}",
        samples=samples.assign(trial=_sample_trials(file, samples, spans)),
        trials=spans.drop(columns=["start_ms", "end_ms"]),
        screen=screen,
        pixels_per_mm=screen[0] / 1000 / metres[0] if screen and metres and metres[0] > 0 else None,
        distance_mm=1000 * distance or None,
        pupil_unit=(sidecar.get("pupil_size") or {}).get("Units"),
        gaze_unit=unit,
        origin=origin,
    )


def _eye_paths(folder: Path, run: str) -> list[Path]:
    paths = []
    for path in folder.iterdir():
        name = _RECORDING.fullmatch(path.name)
        if name and name["run"] == run and _is_recording(ExportFile(path)):
            paths.append(path)
    return sorted(paths)


def _is_derived_copy(file: ExportFile) -> bool:
    """Tell whether this is a processed copy, under `derivatives`, of a recording that is imported too."""
    parts = file.path.absolute().parts
    if "derivatives" not in parts:
        return False
    derivatives_at = max(position for position, part in enumerate(parts) if part == "derivatives")
    # The file's own name begins so, if no folder's does.
    subject_at = next(at for at in range(derivatives_at, len(parts)) if parts[at].startswith("sub-"))
    original = Path(*parts[:derivatives_at], *parts[subject_at:])
    if original.resolve() not in file.imported_with:
        return False
    file.note("dropped", f"It is derived from {original.name}, which is used. To use it, import it alone.")
    return True


def _applicable_files(path: Path, kind: str, suffix: str) -> list[Path]:
    """List the files of a kind that apply to `path` by the inheritance principle, the nearest last."""
    entities = set(path.name.split("_")[:-1])
    applicable = []
    for folder in reversed(path.absolute().parents[:_FOLDERS_UP]):
        for candidate in sorted(folder.glob(f"*{kind}{suffix}"), key=lambda file: len(file.name)):
            *its_entities, its_kind = candidate.stem.split("_")
            if its_kind == kind and set(its_entities) <= entities:
                applicable.append(candidate)
    return applicable


def _read_sidecar(path: Path, kind: str, owner: ExportFile | None = None) -> dict[str, Any]:
    """Merge the JSON files that apply to `path`, and count them among the companions of `owner`."""
    sidecar: dict[str, Any] = {}
    for json_path in _applicable_files(path, kind, ".json"):
        try:
            sidecar |= json.loads(decode(json_path.read_bytes(), str(json_path)))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{json_path} is not a JSON object: {error}. Correct it.") from None
        if owner:
            owner.companions.add(json_path)
    return sidecar


def _json_numbers(value: object) -> list[float]:
    """List the numbers in a JSON value, which may be one number, a list, or anything else."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, int | float)]


def _read_eye(path: Path, owner: ExportFile) -> pd.DataFrame:
    """Read one eye's samples, timed as the events are, and under `stamp_ms` by the tracker's clock."""
    sidecar = _read_sidecar(path, "physio", owner)
    frame = parse_rows(read_bytes(path), Header("\t", sidecar["Columns"], 0, 0), str(path))
    raw = RawTable.as_named(frame, str(path), "\t")
    if raw.frame.empty:
        raise NoRecordingError(f"{path} has no rows. Export it again.")
    rate = sidecar.get("SamplingFrequency")
    if not (isinstance(rate, int | float) and rate > 0):
        raise InputError(f"{path} has no SamplingFrequency in its JSON. Add it.")
    stamps = _timestamps_ms(raw, rate)
    start_ms = 1000 * sum(_json_numbers(sidecar.get("StartTime")))
    eye = str(sidecar.get("RecordedEye")).casefold()
    suffix = f"_{eye}" if eye in EYES else ""
    signals = {
        ours + suffix: raw.ungrouped_numbers(theirs) for ours, theirs in _SIGNALS.items() if theirs in raw
    }
    samples = pd.DataFrame(signals).assign(time_ms=stamps - np.nanmin(stamps) + start_ms, stamp_ms=stamps)
    return samples.dropna(subset="time_ms").sort_values("time_ms", kind="stable")


def _timestamps_ms(raw: RawTable, rate: float) -> Floats:
    """Time the samples by the tracker's clock, which alone tells of a pause, or else by their rate."""
    if "timestamp" in raw:
        stamps = raw.ungrouped_numbers("timestamp")
        step = sampling_interval(stamps)
        if step:
            # The clock's unit is the one that fits the rate best.
            ms_per_unit = min(MS_PER_UNIT.values(), key=lambda unit: abs(np.log(step * unit * rate / 1000)))
            return (stamps * ms_per_unit).to_numpy()
    return np.arange(len(raw.frame)) * 1000 / rate


def _merge_eyes(eyes: list[pd.DataFrame]) -> pd.DataFrame:
    """Put the eyes side by side at their nearest times. Either may have been recorded for longer."""
    samples = eyes[0]
    for eye in eyes[1:]:
        new_columns = eye.columns.difference(samples.columns)
        added = eye[["time_ms", *new_columns]].assign(position=range(len(eye)))
        tolerance = sampling_interval(samples["time_ms"]) / 2 or None
        samples = pd.merge_asof(samples, added, on="time_ms", direction="nearest", tolerance=tolerance)
        is_merged = added["position"].isin(samples.pop("position"))
        samples = pd.concat([samples, eye[~is_merged]]).sort_values("time_ms", ignore_index=True)
    return samples


def _trial_spans(file: ExportFile, events_path: Path, run: str) -> pd.DataFrame:
    """Find the trials in the nearest table of events. Without any, the whole run is one trial."""
    spans = None
    event_tables = _applicable_files(events_path, "events", ".tsv")
    if event_tables:
        file.companions.add(event_tables[-1])
        spans = _spans_of_events(file, event_tables[-1])
    if spans is None:
        task = re.search(r"_task-([^_]+)", run)
        spans = pd.DataFrame({"task": [task[1] if task else None], "start_ms": -np.inf, "end_ms": np.inf})
    session = re.search(r"_ses-([^_]+)", run)
    if session:
        spans["session"] = session[1]
    return spans


def _spans_of_events(file: ExportFile, path: Path) -> pd.DataFrame | None:
    """Read the events that name a task, with their other columns as trial variables."""
    aliases = {"task": file.options.columns["task"]} if "task" in file.options.columns else {}
    raw = read_table(path, ["onset", "duration", *_TASK_COLUMNS], aliases)
    raw.require(["onset", "duration", *aliases], "BIDS has the first two in every table of events.")
    cells = pd.DataFrame({name: raw.text(name) for name in raw.frame}).replace("n/a", None)
    variables = cells.drop(columns=["onset", "duration"]).dropna(axis=1, how="all")
    if variables.empty:
        return None
    task_column = next((name for name in _TASK_COLUMNS if name in variables), None)
    if task_column is None:
        raise InputError(
            f"{path} has no column stim_file or trial_type. Say which one names the task, as in "
            f"{argument('Reading.columns', {'task': variables.columns[0]})}. It has: {some(variables, 12)}."
        )
    # Stimuli of one name in several folders are different ones.
    stimuli = variables.pop(task_column)
    tasks = stimuli.map(short_paths(stimuli.dropna())).map(without_picture_suffix, "ignore")
    starts = 1000 * raw.numbers("onset")
    durations = 1000 * raw.numbers("duration")
    # A duration of 0 is a moment, such as a key press, unless it shows a stimulus or no event has another.
    if task_column == "stim_file" or not (durations > 0).any():
        durations = durations.where(durations > 0)
    spans = variables.assign(task=tasks, start_ms=starts, end_ms=starts + durations - 1e-6)
    spans = _outermost_spans(spans[tasks.notna() & starts.notna() & ~(durations <= 0)])
    unused = len(cells) - len(spans)
    if unused:
        file.note("read", f"Events of {path.name} that name no task, or lie within a trial: {unused:,}.")
    return spans if len(spans) else None


def _outermost_spans(spans: pd.DataFrame) -> pd.DataFrame:
    """Sort the spans, and drop those that lie within another. One without an end lasts until the next."""
    spans = spans.sort_values(["start_ms", "end_ms"], ascending=[True, False])
    latest_ends = spans["end_ms"].cummax().ffill().shift()
    is_nested = spans["end_ms"].fillna(spans["start_ms"]) <= latest_ends
    return spans[~is_nested].fillna({"end_ms": np.inf}).reset_index(drop=True)


def _sample_trials(file: ExportFile, samples: pd.DataFrame, spans: pd.DataFrame) -> Ints:
    """Find each sample's trial. Events should count from StartTime, but converters use other clocks too."""
    times = samples["time_ms"]
    trials = trial_at(spans, times)
    if (trials != NO_TRIAL).any():
        return trials
    other_clocks = {"the tracker's own clock": samples["stamp_ms"], "the first sample": times - times.min()}
    for origin, other_times in other_clocks.items():
        trials = trial_at(spans, other_times)
        if (trials != NO_TRIAL).any():
            file.note("assumed", f"By StartTime, no sample lies in an event. So they go by {origin}.")
            break
    return trials


def _unit_and_origin(
    file: ExportFile, sidecar: dict[str, Any], presentation: dict[str, Any]
) -> tuple[str | None, str | None]:
    """Translate the unit and the origin of the places. The user has to state any that we don't know."""
    system = sidecar.get("SampleCoordinateSystem", "gaze-on-screen")
    if system != "gaze-on-screen":
        raise InputError(f"{file.name}: its places are {system}, and not on the screen.")
    stated_unit = str((sidecar.get("x_coordinate") or {}).get("Units") or "pixel")
    corner = tuple(map(str, presentation.get("ScreenOrigin") or ("top", "left")))
    unit = _GAZE_UNITS.get(stated_unit.casefold())
    origin = _ORIGINS.get(corner)
    if not (unit or file.options.gaze_unit) or not (origin or file.options.origin):
        raise InputError(
            f"{file.name}: its places are in {stated_unit}, with the origin {' '.join(corner)}. "
            f"Say what that means with {argument('Reading.gaze_unit')} and {argument('Reading.origin')}."
        )
    return unit, origin
