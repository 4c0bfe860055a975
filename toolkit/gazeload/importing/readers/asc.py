"""EyeLink's ASC files, as EDF2ASC writes them."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from gazeload.importing.readers.asc_events import Events, RecordingBlock
from gazeload.importing.readers.asc_samples import ONE_EYE_FIELDS, TWO_EYE_FIELDS, parse_fields, split_rows
from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile
from gazeload.importing.readers.interest_areas import parse_interest_areas
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, SIGNALS
from gazeload.importing.readers.sample_rows import positive_median, screen_size, with_variables
from gazeload.importing.readers.spans import spans_between, trial_at
from gazeload.io.containers import unwrapped_name
from gazeload.io.raw_table import normal_name
from gazeload_base.arrays import Ints
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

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
