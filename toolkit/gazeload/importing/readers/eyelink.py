"""EyeLink's ASC files, as EDF2ASC writes them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gazeload.importing.readers.box_files import parse_interest_areas
from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, SIGNALS
from gazeload.importing.readers.sample_rows import (
    positive_median,
    screen_size,
    spans_between,
    trial_at,
    with_variables,
)
from gazeload.io.containers import unwrapped_name
from gazeload.io.raw_table import normal_name
from gazeload_base.arrays import Floats, Ints
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

_UNUSED = re.compile(r"(?i)(\*\*|>>>|[#;/]|([SE](SACC|BLINK)|SFIX|INPUT|BUTTON|VPRESCALER|LOST_DATA\w*)\b)")
# A number before the text says how long before the message its event took place.
_MESSAGE = re.compile(r"(?is)\s*MSG\s+(\S+)\s*(?:(-?\d{1,9})\s+(?=\S))?(.*)")


@dataclass
class RecordingBlock:
    """The rows from one START to the next. Its samples have the columns of these eyes."""

    row: int
    start_ms: float
    eyes: tuple[str, ...]
    prescaler: float = 1
    # Such events give their place relative to the head first, and then that on the screen.
    has_href_events: bool = False


@dataclass
class Events:
    name: str
    blocks: list[RecordingBlock] = field(default_factory=list)
    fixations: list[tuple[str, float, float, float, float, float]] = field(default_factory=list)
    messages: list[tuple[float, str]] = field(default_factory=list)
    resolutions: list[float] = field(default_factory=list)
    pupil_unit: str | None = None
    unread: list[int] = field(default_factory=list)
    _in_calibration: bool = False

    def read(self, row: int, text: str) -> None:
        if not text.strip() or _UNUSED.match(text.lstrip()):
            return
        try:
            self._read(row, text)
        except InputError:
            raise
        except (ValueError, IndexError):
            self.unread.append(row)

    def _read(self, row: int, text: str) -> None:
        word, *fields = text.upper().split()
        continues_calibration, self._in_calibration = self._in_calibration, False
        if word == "MSG" and (message := _MESSAGE.fullmatch(text)):
            self.messages.append((_time(message[1]) - int(message[2] or 0), message[3].strip()))
            self._in_calibration = message[3].startswith("!CAL")
        elif word == "EFIX":
            eye = EYES["LR".index(fields[0])]
            first = 6 if self.blocks and self.blocks[-1].has_href_events else 4
            x, y, pupil = (
                math.nan if cell == "." else _number(cell) for cell in [*fields, "."][first : first + 3]
            )
            scale = self.blocks[-1].prescaler if self.blocks else 1
            self.fixations.append((eye, _time(fields[1]), _time(fields[3]), x / scale, y / scale, pupil))
        elif word == "START":
            self.blocks.append(RecordingBlock(row, _time(fields[0]), _eyes(fields)))
        elif word == "END":
            if "RES" in fields and "." not in fields:
                across, down = map(_number, fields[fields.index("RES") + 1 :][:2])
                self.resolutions.append((across + down) / 2)
        elif word in ("SAMPLES", "EVENTS"):
            self._describe_block(row, word, fields)
        elif word == "PRESCALER":
            self.blocks[-1].prescaler = max(_number(fields[0]), 1)
        elif word == "PUPIL":
            before, self.pupil_unit = self.pupil_unit, f"EyeLink {fields[0].lower()}"
            if before not in (None, self.pupil_unit):
                raise InputError(
                    f"{self.name}, row {row}: the pupil's unit changes between area and diameter. "
                    f"Split the file there."
                )
        elif continues_calibration:
            self._in_calibration = True
        else:
            raise ValueError(text)

    def _describe_block(self, row: int, word: str, fields: list[str]) -> None:
        if fields[0] == "PUPIL" or (word, fields[0]) == ("SAMPLES", "HREF"):
            raise InputError(
                f"{self.name}, row {row}: the positions are {fields[0]}, not screen pixels. "
                "Convert the EDF file again with GAZE data."
            )
        if not self.blocks:
            self.blocks.append(RecordingBlock(row, -math.inf, ()))
        self.blocks[-1].eyes = _eyes(fields) or self.blocks[-1].eyes
        self.blocks[-1].has_href_events |= fields[0] == "HREF"


def _eyes(fields: list[str]) -> tuple[str, ...]:
    return tuple(eye for eye in EYES if eye.upper() in fields)


def _number(cell: str) -> float:
    if not math.isfinite(number := float(cell.replace(",", "."))):
        raise ValueError(cell)
    return number


def _time(cell: str) -> float:
    if (time := _number(cell)) < 0:
        raise ValueError(cell)
    return time


_BYTES_AT_ONCE = 2**23

_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?$"

# A time, then x, y and pupil of one eye or of two. Velocities, resolution and flags may follow.
ONE_EYE_FIELDS, TWO_EYE_FIELDS = 4, 7


def split_rows(content: bytes) -> Iterator[tuple[Ints, pa.Array, list[tuple[int, str]]]]:
    """For each part of the file: the numbers and the text of its sample rows, and its other rows."""
    start, row = 0, 1
    ending = b"\n" if b"\n" in content else b"\r"
    while start < len(content):
        stop = content.find(ending, start + _BYTES_AT_ONCE) + 1 or len(content)
        codes = np.frombuffer(content, np.uint8, stop - start, start)
        offsets = np.concatenate([[0], np.flatnonzero(codes[:-1] == ending[0]) + 1, [len(codes)]])
        rows = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(codes))
        first = codes[offsets[:-1]]
        is_sample = (first >= ord("0")) & (first <= ord("9"))
        numbers = np.arange(row, row + len(rows))
        others = zip(numbers[~is_sample].tolist(), rows.filter(~is_sample).to_pylist(), strict=True)
        yield numbers[is_sample], rows.filter(is_sample), list(others)
        start, row = stop, row + len(rows)


def parse_fields(rows: pa.Array, count: int) -> Floats:
    """The first fields of each row. `.` is NaN, and a field that is absent or no number is infinite."""
    split = pc.ascii_split_whitespace(rows, max_splits=count)
    starts, lengths = split.offsets.to_numpy()[:-1], np.diff(split.offsets.to_numpy())
    values = np.empty((len(rows), count))
    for position in range(count):
        cells = split.values.take(starts + np.minimum(position, lengths - 1))
        values[:, position] = np.where(position < lengths, _numbers(cells), np.inf)
    return values


def _numbers(cells: pa.Array) -> Floats:
    cells = pc.if_else(pc.equal(cells, "."), None, cells)
    try:
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        cells = pc.replace_substring(cells, ",", ".")
        cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, "inf")
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)


SIMULATED_HEADER = "** CONVERTED FROM simulated data, by gazeload"

_SIGNATURE = re.compile(r"(?im)^(\*\* CONVERTED FROM|(MSG|START)[ \t]+\d+[ \t]|EFIX[ \t]+[LR][ \t])")

_BARE_SAMPLE = re.compile(r"(?m)^\d+([ \t]+(\.|-?\d+\.\d)){3}")

_TRIAL_START, _TRIAL_END = re.compile(r"(?i)^TRIALID\b(.*)"), re.compile(r"(?i)^TRIAL_RESULT\b")


def _is_asc(file: ExportFile) -> object:
    return _SIGNATURE.search(file.head) or (
        unwrapped_name(file.path).suffix.lower() == ".asc" and _BARE_SAMPLE.search(file.head)
    )


@reader("eyelink", recognises=_is_asc)
def read_asc(file: ExportFile) -> Iterator[Export]:
    events, parts = Events(file.name), list[pd.DataFrame]()
    for numbers, rows, others in split_rows(file.text().encode()):
        for number, text in others:
            events.read(number, text)
        parts += _samples(numbers, rows, events)
    file.drop(pd.Index(sorted(events.unread)), "Rows that are no whole sample, event or message")
    samples = pd.concat(parts, ignore_index=True) if parts else None
    del parts
    fixations = _one_eye_fixations(file, events, samples)
    messages = pd.DataFrame(events.messages, columns=["time_ms", "text"]).astype({"text": "str"})
    spans = _spans(file, messages, events.blocks)
    for table, time in ((samples, "time_ms"), (fixations, "onset_ms")):
        if table is not None:
            table["trial"] = trial_at(spans, table[time])
    # Variables are sent when the trial is over, at times after its TRIAL_RESULT.
    sent = messages.assign(trial=trial_at(spans.assign(end_ms=np.inf), messages["time_ms"]))
    variables = _variables(_with_single_variables(sent), len(spans) - 1).reindex(spans.index)
    named = {ours: _variable(file, variables, ours) for ours in ("participant", "task")}
    tasks = spans["task"] if named["task"] is None else named["task"].fillna(spans["task"])
    yield Export(
        participant=_participant(file, named["participant"]),
        samples=samples,
        fixations=fixations,
        trials=with_variables(tasks.to_frame("task"), variables),
        messages=messages,
        screen=_screen(messages),
        pixels_per_degree=positive_median(pd.Series(events.resolutions, dtype=float)),
        pupil_unit=events.pupil_unit,
        areas=_areas(file, sent[sent["trial"] != NO_TRIAL]),
        simulated=SIMULATED_HEADER in file.head,
    )


def _samples(numbers: Ints, rows: pa.Array, events: Events) -> Iterator[pd.DataFrame]:
    """A table for each run of blocks that track the same eyes."""
    layouts = [((), 1.0), *((block.eyes, block.prescaler) for block in events.blocks)]
    distinct = list(dict.fromkeys(layouts))
    block = np.searchsorted([block.row for block in events.blocks], numbers)
    layout = np.array([distinct.index(one) for one in layouts])[block]
    for kind in np.flatnonzero(np.bincount(layout)):
        (eyes, prescaler), chosen = distinct[kind], layout == kind
        own = rows.filter(chosen)
        if not eyes:
            has_two = ~np.isinf(parse_fields(own[:100], TWO_EYE_FIELDS)).any(axis=1)
            eyes = EYES if has_two.mean() >= 0.5 else ()
        values = parse_fields(own, TWO_EYE_FIELDS if len(eyes) == 2 else ONE_EYE_FIELDS)
        whole = ~np.isinf(values[:, :ONE_EYE_FIELDS]).any(axis=1)
        events.unread += numbers[chosen][~whole].tolist()
        suffixes = [f"_{eye}" for eye in eyes] or [""]
        columns = ["time_ms", *(signal + suffix for suffix in suffixes for signal in SIGNALS)]
        scales = [prescaler if name[0] in "xy" else 1 for name in columns]
        yield pd.DataFrame(np.where(np.isinf(values), np.nan, values)[whole] / scales, columns=columns)


def _one_eye_fixations(file: ExportFile, events: Events, samples: pd.DataFrame | None) -> pd.DataFrame | None:
    """In a block that tracks both eyes: the chosen eye's, or else the better tracked one's."""
    if not events.fixations:
        return None
    table = pd.DataFrame(events.fixations, columns=["eye", "onset_ms", "duration_ms", *SIGNALS])
    fixated = table.groupby("eye")["duration_ms"].sum()
    tracked = {eye: 0 if samples is None else samples.filter([f"x_{eye}"]).count().sum() for eye in EYES}
    eye = file.options.eye or max(fixated.index, key=lambda eye: (tracked[eye], fixated[eye], eye))
    block = np.searchsorted(sorted(one.start_ms for one in events.blocks), table["onset_ms"], "right")
    is_chosen = table["eye"] == eye
    kept = is_chosen if file.options.eye else is_chosen | ~is_chosen.groupby(block).transform("any")
    if not kept.all():
        file.rows_left["The other eye's fixations"] += (~kept).sum()
        why = "" if file.options.eye else f", as it was tracked better; {argument('Reading.eye')} chooses"
        file.note("dropped", f"The other eye's {(~kept).sum():,} fixations. The {eye} eye's are used{why}.")
    return table[kept].drop(columns="eye")


def _spans(file: ExportFile, messages: pd.DataFrame, blocks: list[RecordingBlock]) -> pd.DataFrame:
    spans = spans_between(messages, _TRIAL_START, _TRIAL_END)
    if spans.empty:
        file.note("assumed", "There is no TRIALID message, so each recording block is a trial.")
        starts = sorted(block.start_ms for block in blocks)
        spans = pd.DataFrame({"start_ms": starts or [-np.inf], "end_ms": np.inf, "task": None})
    return spans


def _with_single_variables(messages: pd.DataFrame) -> pd.DataFrame:
    """TRIAL_VAR_DATA lists the values for the names in the last TRIAL_VAR_LABELS. Each becomes a message."""
    names, added = list[str](), []
    for trial, text in messages.loc[
        messages["text"].str.contains("TRIAL_VAR_"), ["trial", "text"]
    ].to_numpy():
        command, *words = text.removeprefix("!V").split()
        names = words if command == "TRIAL_VAR_LABELS" else names
        if command == "TRIAL_VAR_DATA":
            added += [(trial, f"var {name} {value}") for name, value in zip(names, words, strict=False)]
    return (
        pd.concat([messages, pd.DataFrame(added, columns=["trial", "text"])], ignore_index=True)
        if added
        else messages
    )


def _variables(messages: pd.DataFrame, last_trial: int) -> pd.DataFrame:
    """Data Viewer's `!V TRIAL_VAR name value`, and PyGaze's `var name value`.

    One that is sent before the first trial, and not again in the last, is always sent before its trial.
    """
    found = messages["text"].str.extract(r"(?is)^(?:!V\s+TRIAL_VAR|var)\s+(?P<name>\S+)\s*(?P<value>.*)")
    found = found.assign(trial=messages["trial"]).dropna()
    trials = found.groupby("name")["trial"]
    found["trial"] += (trials.transform("min") == NO_TRIAL) & (trials.transform("max") < last_trial)
    found = found.drop_duplicates(["trial", "name"], keep="last")
    table = found.pivot(index="trial", columns="name", values="value")
    return table[found["name"].unique()].replace(["", "."], None).rename_axis(columns=None)


def _variable(file: ExportFile, variables: pd.DataFrame, ours: str) -> pd.Series | None:
    if (wanted := file.options.columns.get(ours)) is None:
        return None
    for name in variables:
        if normal_name(name) == normal_name(wanted):
            return variables[name]
    raise InputError(
        f"{file.name} has no trial variable '{wanted}' for the {ours}. It has: "
        f"{some(variables, 40) or 'none'}."
    )


def _participant(file: ExportFile, values: pd.Series | None) -> str | None:
    names = [] if values is None else values.dropna().unique()
    if len(names) > 1:
        raise InputError(
            f"{file.name} is one recording, but names the participants {some(names)}. Check which variable "
            "names them."
        )
    return next(iter(names), None)


def _screen(messages: pd.DataFrame) -> tuple[int, int] | None:
    corners = (
        messages["text"]
        .str.extract(r"^(?:GAZE|DISPLAY)_COORDS[\s=]+\S+\s+\S+\s+(\d{1,5})\S*\s+(\d{1,5})")
        .dropna()
    )
    # Some programs give the last pixel, and others the size, which is even.
    return screen_size(*(int(edge) + int(edge) % 2 for edge in corners.iloc[-1])) if len(corners) else None


def _areas(file: ExportFile, messages: pd.DataFrame) -> dict[int, str | pd.DataFrame]:
    commands = messages["text"].str.extract(r"(?is)^!V\s+IAREA\s+(.*)")[0].dropna()
    areas: dict[int, str | pd.DataFrame] = {}
    for trial, texts in commands.groupby(messages["trial"]):
        paths = texts.str.extract(r"(?i)^FILE\s+(.+)")[0].dropna()
        place = f"The IAREA messages of {file.name}, trial {trial + 1}"
        areas[trial] = paths.iloc[0] if len(paths) else parse_interest_areas("\n".join(texts), place)
    return areas
