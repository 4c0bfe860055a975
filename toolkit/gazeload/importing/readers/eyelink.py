"""EyeLink's ASC files, as EDF2ASC writes them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gazeload.importing.readers.box_files import parse_interest_areas
from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile, time_column
from gazeload.importing.readers.message_variables import sent_variables, trial_of_messages, trials_of_messages
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, SIGNALS
from gazeload.importing.readers.sample_rows import positive_median, screen_size, spans_between, trial_at
from gazeload.io.containers import unwrapped_name
from gazeload_base.arrays import Floats, Ints
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

SIMULATED_HEADER = "** CONVERTED FROM simulated data, by gazeload"

_SIGNATURE = re.compile(r"(?im)^(\*\* CONVERTED FROM|(MSG|START)[ \t]+\d+[ \t]|EFIX[ \t]+[LR][ \t])")
_BARE_SAMPLE = re.compile(r"(?m)^\d+([ \t]+(\.|-?\d+\.\d)){3}")
_UNUSED = re.compile(r"(?i)(\*\*|>>>|[#;/]|([SE](SACC|BLINK)|SFIX|INPUT|BUTTON|VPRESCALER|LOST_DATA\w*)\b)")
# A number before the text says how long before the message its event took place.
_MESSAGE = re.compile(r"(?is)\s*MSG\s+(\S+)\s*(?:(-?\d{1,9})\s+(?=\S))?(.*)")
_TRIAL_START = re.compile(r"(?i)^TRIALID\b(.*)")
_TRIAL_END = re.compile(r"(?i)^TRIAL_RESULT\b")
_LOSS = r"(?i)\bMESSAGES?[ _]LOST\b|\bLOST[ _]MESSAGES?\b"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?$"
_BYTES_AT_ONCE = 2**23
# A sample has a time, then x, y and pupil of one eye or of two. Velocities, resolution and flags may follow.
_ONE_EYE_FIELDS = 4
_TWO_EYE_FIELDS = 7


def _is_asc(file: ExportFile) -> bool:
    if _SIGNATURE.search(file.head):
        return True
    return unwrapped_name(file.path).suffix.lower() == ".asc" and bool(_BARE_SAMPLE.search(file.head))


@reader("eyelink", recognises=_is_asc)
def read_asc(file: ExportFile) -> Iterator[Export]:
    """Read the samples, one eye's fixations, and what the messages say of trials, variables and areas."""
    samples, events = _read_rows(file)
    fixations = _one_eye_fixations(file, events, samples)
    messages = pd.DataFrame(events.messages, columns=["time_ms", "text"]).astype({"text": "str"})
    spans = _with_lost_trials(file, _trial_spans(file, messages, events.blocks), messages, events.blocks)
    participant, trials = trials_of_messages(file, messages, spans)
    trials = trials[~spans["is_lost"] | trials["task"].notna()]
    for table in (samples, fixations):
        if table is not None:
            trial = trial_at(spans, table[time_column(table)])
            table["trial"] = np.where(np.isin(trial, trials.index), trial, NO_TRIAL)
    trial_messages = messages.assign(trial=trial_of_messages(spans, messages["time_ms"]))
    yield Export(
        participant=participant,
        samples=samples,
        fixations=fixations,
        trials=trials,
        messages=messages,
        screen=_screen(messages),
        pixels_per_degree=positive_median(pd.Series(events.resolutions, dtype=float)),
        pupil_unit=events.pupil_unit,
        areas=_interest_areas(file, trial_messages[trial_messages["trial"] != NO_TRIAL]),
        simulated=SIMULATED_HEADER in file.head,
    )


@dataclass
class RecordingBlock:
    """The rows from one START to the next. Its samples have the columns of these eyes."""

    row: int
    start_ms: float
    eyes: tuple[str, ...]
    end_ms: float = math.inf
    prescaler: float = 1
    # Such events give their place relative to the head first, and then that on the screen.
    has_href_events: bool = False


@dataclass
class AscEvents:
    """All that a file's rows say, apart from its samples. `unread` has the numbers of the damaged rows."""

    name: str
    blocks: list[RecordingBlock] = field(default_factory=list)
    fixations: list[tuple[str, float, float, float, float, float]] = field(default_factory=list)
    messages: list[tuple[float, str]] = field(default_factory=list)
    resolutions: list[float] = field(default_factory=list)
    pupil_unit: str | None = None
    unread: list[int] = field(default_factory=list)
    _in_calibration: bool = False

    def read(self, row: int, text: str) -> None:
        """Take in one row that is no sample."""
        if not text.strip() or _UNUSED.match(text.lstrip()):
            return
        try:
            self._dispatch(row, text)
        except InputError:
            raise
        except (ValueError, IndexError):
            self.unread.append(row)

    def _dispatch(self, row: int, text: str) -> None:
        """Read a row by its first word. A damaged one raises a ValueError or an IndexError."""
        word, *fields = text.upper().split()
        continues_calibration = self._in_calibration
        self._in_calibration = False
        if word == "MSG" and (message := _MESSAGE.fullmatch(text)):
            time, offset, content = message.groups()
            self.messages.append((_time(time) - int(offset or 0), content.strip()))
            self._in_calibration = content.startswith("!CAL")
        elif word == "EFIX":
            self._add_fixation(fields)
        elif word == "START":
            self.blocks.append(RecordingBlock(row, _time(fields[0]), _eyes(fields)))
        elif word == "END":
            self._end_block(fields)
        elif word in ("SAMPLES", "EVENTS"):
            self._describe_block(row, word, fields)
        elif word == "PRESCALER":
            self.blocks[-1].prescaler = max(_number(fields[0]), 1)
        elif word == "PUPIL":
            self._set_pupil_unit(row, f"EyeLink {fields[0].lower()}")
        elif continues_calibration:
            self._in_calibration = True
        else:
            raise ValueError(text)

    def _add_fixation(self, fields: list[str]) -> None:
        """Read the eye, the onset, the end and the duration, and then x, y and any pupil."""
        eye = EYES["LR".index(fields[0])]
        first = 6 if self.blocks and self.blocks[-1].has_href_events else 4
        cells = [*fields, "."][first : first + 3]
        x, y, pupil = (math.nan if cell == "." else _number(cell) for cell in cells)
        scale = self.blocks[-1].prescaler if self.blocks else 1
        self.fixations.append((eye, _time(fields[1]), _time(fields[3]), x / scale, y / scale, pupil))

    def _end_block(self, fields: list[str]) -> None:
        """Read a block's end, and its pixels per degree, which it states across and down."""
        if self.blocks:
            self.blocks[-1].end_ms = _time(fields[0])
        if "RES" in fields and "." not in fields:
            first = fields.index("RES") + 1
            across, down = map(_number, fields[first : first + 2])
            self.resolutions.append((across + down) / 2)

    def _describe_block(self, row: int, word: str, fields: list[str]) -> None:
        """Read which eyes and which kind of positions the block's samples or events have."""
        positions = fields[0]
        if positions == "PUPIL" or (word == "SAMPLES" and positions == "HREF"):
            raise InputError(
                f"{self.name}, row {row}: the positions are {positions}, not screen pixels. "
                "Convert the EDF file again with GAZE data."
            )
        if not self.blocks:
            self.blocks.append(RecordingBlock(row, -math.inf, ()))
        block = self.blocks[-1]
        block.eyes = _eyes(fields) or block.eyes
        block.has_href_events |= positions == "HREF"

    def _set_pupil_unit(self, row: int, unit: str) -> None:
        if self.pupil_unit not in (None, unit):
            raise InputError(
                f"{self.name}, row {row}: the pupil's unit changes between area and diameter. "
                "Split the file there."
            )
        self.pupil_unit = unit


def _eyes(fields: list[str]) -> tuple[str, ...]:
    return tuple(eye for eye in EYES if eye.upper() in fields)


def _number(cell: str) -> float:
    number = float(cell.replace(",", "."))
    if not math.isfinite(number):
        raise ValueError(cell)
    return number


def _time(cell: str) -> float:
    time = _number(cell)
    if time < 0:
        raise ValueError(cell)
    return time


def _read_rows(file: ExportFile) -> tuple[pd.DataFrame | None, AscEvents]:
    """Read the samples in bulk, and the far fewer other rows one by one."""
    events = AscEvents(file.name)
    parts: list[pd.DataFrame] = []
    for sample_numbers, sample_rows, other_rows in _split_rows(file.text().encode()):
        for number, text in other_rows:
            events.read(number, text)
        parts += _parse_samples(sample_numbers, sample_rows, events)
    file.drop(pd.Index(sorted(events.unread)), "Rows that are no whole sample, event or message")
    samples = pd.concat(parts, ignore_index=True) if parts else None
    return samples, events


def _split_rows(content: bytes) -> Iterator[tuple[Ints, pa.Array, list[tuple[int, str]]]]:
    """Yield for each part of the file the numbers and the text of its sample rows, and its other rows."""
    line_end = b"\n" if b"\n" in content else b"\r"
    start = 0
    first_row = 1
    while start < len(content):
        stop = content.find(line_end, start + _BYTES_AT_ONCE) + 1 or len(content)
        part = np.frombuffer(content, np.uint8, stop - start, start)
        row_starts = np.flatnonzero(part[:-1] == line_end[0]) + 1
        offsets = np.concatenate([[0], row_starts, [len(part)]])
        # Arrow reads the rows where they lie, without a string for each.
        rows = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(part))
        first_bytes = part[offsets[:-1]]
        is_sample = (first_bytes >= ord("0")) & (first_bytes <= ord("9"))
        numbers = np.arange(first_row, first_row + len(rows))
        other_rows = zip(numbers[~is_sample].tolist(), rows.filter(~is_sample).to_pylist(), strict=True)
        yield numbers[is_sample], rows.filter(is_sample), list(other_rows)
        start = stop
        first_row += len(rows)


def _parse_samples(numbers: Ints, rows: pa.Array, events: AscEvents) -> Iterator[pd.DataFrame]:
    """Yield a table for each layout of the rows, which the eyes and the prescaler of their block decide."""
    # The first layout is that of any rows before the first block.
    block_layouts = [((), 1.0), *((block.eyes, block.prescaler) for block in events.blocks)]
    layouts = list(dict.fromkeys(block_layouts))
    block_of_row = np.searchsorted([block.row for block in events.blocks], numbers)
    layout_of_row = np.array([layouts.index(layout) for layout in block_layouts])[block_of_row]
    for position in np.flatnonzero(np.bincount(layout_of_row)):
        eyes, prescaler = layouts[position]
        has_layout = layout_of_row == position
        layout_rows = rows.filter(has_layout)
        if not eyes and _seem_binocular(layout_rows):
            eyes = EYES
        values = _parse_fields(layout_rows, _TWO_EYE_FIELDS if len(eyes) == 2 else _ONE_EYE_FIELDS)
        is_whole = ~np.isinf(values[:, :_ONE_EYE_FIELDS]).any(axis=1)
        events.unread += numbers[has_layout][~is_whole].tolist()
        values[np.isinf(values)] = np.nan
        suffixes = [f"_{eye}" for eye in eyes] or [""]
        columns = ["time_ms", *(signal + suffix for suffix in suffixes for signal in SIGNALS)]
        scales = [prescaler if name[0] in "xy" else 1 for name in columns]
        yield pd.DataFrame(values[is_whole] / scales, columns=columns)


def _seem_binocular(rows: pa.Array) -> bool:
    """Tell whether most of the first rows have numbers for two eyes."""
    values = _parse_fields(rows[:100], _TWO_EYE_FIELDS)
    has_two_eyes = ~np.isinf(values).any(axis=1)
    return bool(has_two_eyes.mean() >= 0.5)


def _parse_fields(rows: pa.Array, count: int) -> Floats:
    """Parse the first fields of each row, into the shape (rows, count).

    A `.` is NaN, and a field that is absent or no number is infinite.
    """
    split = pc.ascii_split_whitespace(rows, max_splits=count)
    offsets = split.offsets.to_numpy()
    starts = offsets[:-1]
    lengths = np.diff(offsets)
    values = np.empty((len(rows), count))
    for position in range(count):
        cells = split.values.take(starts + np.minimum(position, lengths - 1))
        values[:, position] = np.where(position < lengths, _parse_numbers(cells), np.inf)
    return values


def _parse_numbers(cells: pa.Array) -> Floats:
    """Cast the cells at once. Only if that fails, look for decimal commas and damaged cells."""
    cells = pc.if_else(pc.equal(cells, "."), None, cells)
    try:
        numbers = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        cells = pc.replace_substring(cells, ",", ".")
        cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, "inf")
        numbers = pc.cast(cells, pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


def _one_eye_fixations(
    file: ExportFile, events: AscEvents, samples: pd.DataFrame | None
) -> pd.DataFrame | None:
    """Keep the chosen eye's fixations, or else the better tracked eye's in each block that tracks both."""
    if not events.fixations:
        return None
    fixations = pd.DataFrame(events.fixations, columns=["eye", "onset_ms", "duration_ms", *SIGNALS])
    eye = file.options.eye or _better_tracked_eye(fixations, samples)
    is_kept = fixations["eye"] == eye
    reason = ""
    if not file.options.eye:
        block_starts = sorted(block.start_ms for block in events.blocks)
        block = np.searchsorted(block_starts, fixations["onset_ms"], "right")
        is_kept = is_kept | ~is_kept.groupby(block).transform("any")
        reason = f", as it was tracked better; {argument('Reading.eye')} chooses"
    dropped = (~is_kept).sum()
    if dropped:
        file.rows_left["The other eye's fixations"] += dropped
        file.note("dropped", f"The other eye's {dropped:,} fixations. The {eye} eye's are used{reason}.")
    return fixations[is_kept].drop(columns="eye")


def _better_tracked_eye(fixations: pd.DataFrame, samples: pd.DataFrame | None) -> str:
    """Choose the eye with more samples, or else with more time in fixations."""
    fixated_ms = fixations.groupby("eye")["duration_ms"].sum()
    tracked = {eye: 0 if samples is None else samples.filter([f"x_{eye}"]).count().sum() for eye in EYES}
    return max(fixated_ms.index, key=lambda eye: (tracked[eye], fixated_ms[eye], eye))


def _trial_spans(file: ExportFile, messages: pd.DataFrame, blocks: list[RecordingBlock]) -> pd.DataFrame:
    """Find the trials by their TRIALID messages, or else take each block as one."""
    spans = spans_between(messages, _TRIAL_START, _TRIAL_END)
    if not spans.empty:
        return spans
    file.note("assumed", "There is no TRIALID message, so each recording block is a trial.")
    starts = sorted(block.start_ms for block in blocks)
    return pd.DataFrame({"start_ms": starts or [-np.inf], "end_ms": np.inf, "task": None})


def _lost_trial_starts(
    messages: pd.DataFrame, blocks: list[RecordingBlock], losses: pd.Series
) -> list[float]:
    """Find where trials begin whose TRIALID is missing. `losses` has the times of the notices of loss.

    The sign is that something comes a second time with no TRIALID before it: a recording block or a variable
    after a notice, or a TRIAL_RESULT after a notice or a block.
    """
    named_starts = messages.loc[messages["text"].str.match(_TRIAL_START), "time_ms"]
    results = messages.loc[messages["text"].str.match(_TRIAL_END), "time_ms"]
    block_starts = pd.Series([block.start_ms for block in blocks], dtype=float)

    # Each has the times of a thing's two occurrences, and those at which a trial may have begun.
    repeats = []
    block_ends = [-math.inf, *(block.end_ms for block in blocks)]
    for block, (earlier, later) in zip(blocks, pairwise(block_ends), strict=True):
        repeats.append((earlier, later, losses.clip(upper=block.start_ms)[losses.between(earlier, later)]))
    for earlier, later in pairwise(results):
        repeats.append((earlier, later, pd.concat([losses, block_starts])))
    if len(losses):
        for _, times in sent_variables(messages).groupby("name")["time_ms"]:
            repeats += [(earlier, later, losses) for earlier, later in pairwise(times)]

    starts: list[float] = []
    for earlier, later, candidates in repeats:
        is_explained = any(earlier <= start <= later for start in (*named_starts, *starts))
        candidates = candidates[candidates.between(earlier, later)]
        if len(candidates) and not is_explained:
            starts.append(candidates.min())
    return starts


def _with_lost_trials(
    file: ExportFile, spans: pd.DataFrame, messages: pd.DataFrame, blocks: list[RecordingBlock]
) -> pd.DataFrame:
    """Add a span that `is_lost` for each trial without a TRIALID, so that its variables stay its own."""
    losses = messages.loc[messages["text"].str.contains(_LOSS), "time_ms"]
    if len(losses):
        times = some(f"{time:.0f}" for time in losses)
        file.warn("messages_lost", f"The tracker lost messages at {times} ms. Check the trials' variables.")
    has_ids = messages["text"].str.match(_TRIAL_START).any()
    starts = _lost_trial_starts(messages, blocks, losses) if has_ids else []
    if not starts:
        return spans.assign(is_lost=False)
    times = some(f"{time:.0f}" for time in sorted(starts))
    file.warn(
        "messages_lost",
        f"Trials that begin at {times} ms have lost their TRIALID. They are not used, unless a variable "
        f"names their task ({argument('Reading.columns', {'task': 'NAME'})}) or you add that message.",
    )
    lost_ids = pd.DataFrame({"time_ms": starts, "text": "TRIALID"})
    spans = spans_between(pd.concat([messages, lost_ids]), _TRIAL_START, _TRIAL_END)
    return spans.assign(is_lost=spans["start_ms"].isin(starts))


def _screen(messages: pd.DataFrame) -> tuple[int, int] | None:
    """Read the screen's size from the last message that states its corners."""
    pattern = r"^(?:GAZE|DISPLAY)_COORDS[\s=]+\S+\s+\S+\s+(\d{1,5})\S*\s+(\d{1,5})"
    corners = messages["text"].str.extract(pattern).dropna()
    if corners.empty:
        return None
    right, bottom = map(int, corners.iloc[-1])
    # Some programs give the last pixel, and others the size, which is even.
    return screen_size(right + right % 2, bottom + bottom % 2)


def _interest_areas(file: ExportFile, messages: pd.DataFrame) -> dict[int, str | pd.DataFrame]:
    """Find for each trial the name of its file of interest areas, or the areas that its messages draw."""
    commands = messages["text"].str.extract(r"(?is)^!V\s+IAREA\s+(.*)")[0].dropna()
    areas: dict[int, str | pd.DataFrame] = {}
    for trial, texts in commands.groupby(messages["trial"]):
        paths = texts.str.extract(r"(?i)^FILE\s+(.+)")[0].dropna()
        if len(paths):
            areas[trial] = paths.iloc[0]
        else:
            name = f"The IAREA messages of {file.name}, trial {trial + 1}"
            areas[trial] = parse_interest_areas("\n".join(texts), name)
    return areas
