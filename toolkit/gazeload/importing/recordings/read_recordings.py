"""Reading each export into recordings of one shape, with a participant and numbered trials."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gazeload.files.containers import unwrapped_name
from gazeload.importing.import_options import Trials
from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile, NoRecordingError
from gazeload.importing.readers.reader_registry import Reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, PLACES, SIGNALS
from gazeload.importing.readers.spans import spans_between, trial_at
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.listing import some
from gazeload_base.progress import Progress

_KEPT = ("trial", "task", "event_id", "area", *SIGNALS, *EYE_SIGNALS, *PLACES)
_TIMES = {"samples": ("time_ms",), "fixations": ("onset_ms", "duration_ms")}


@dataclass(eq=False)
class ReadRecording:
    """A recording with the file that it came from. Its tables have `trial`, and `trials` has every trial."""

    file: ExportFile
    format: str
    export: Export
    participant: str
    trials: pd.DataFrame

    @property
    def is_named(self) -> bool:
        return self.export.participant is not None


def read_recordings(
    exports: list[tuple[ExportFile, Reader]], trials: Trials, progress: Progress | None
) -> list[ReadRecording]:
    names, recordings = _names_from_paths([file.path for file, _ in exports]), []
    skipped: list[InputError] = []
    for done, (file, reader) in enumerate(exports, 1):
        try:
            found = [export for export in reader.read(file) if _with_known_columns(export, file).tables()]
        except NoRecordingError as error:
            file.note("dropped", f"It holds no recording. {error}")
            skipped.append(error)
            continue
        named = trials.named_by(unwrapped_name(file.path)) if found else {}
        if "participant" in named and len({export.participant for export in found}) > 1:
            raise InputError(
                f"{file.name} holds several participants, so {argument('Trials.pattern')} can't name one. "
                "Leave it out."
            )
        for export in found:
            table = _numbered_trials(export)
            export.participant = named.get("participant", export.participant)
            table = table.assign(task=named["task"]) if "task" in named else table
            recordings.append(
                ReadRecording(file, reader.name, export, str(export.participant or names[file.path]), table)
            )
        file.note("read", f"Format {reader.name}: {_contents(found)}.")
        if progress and len(exports) > 1:
            progress("Reading the exports", done, len(exports))
    if skipped and not recordings:
        raise skipped[0]
    if not recordings:
        raise InputError(
            f"{some(file.name for file, _ in exports)}: there is no sample and no fixation. Export again."
        )
    return recordings


def cut_by_messages(recording: ReadRecording, options: Trials) -> None:
    messages = recording.export.messages
    if options.start is None:
        return
    if messages is None or messages.empty:
        raise InputError(
            f"{recording.file.name} has no messages, so {argument('Trials.start')} can't cut it. Leave that "
            "out."
        )
    spans = spans_between(
        messages, re.compile(options.start), re.compile(options.end) if options.end else None
    )
    if spans.empty:
        texts = (text[:40] for text in messages["text"].unique() if not text.startswith("!"))
        raise InputError(
            f"{recording.file.name} has no message that matches '{options.start}'. It has: {some(texts, 12)}."
        )
    cut_into(recording, spans)


def cut_into(recording: ReadRecording, spans: pd.DataFrame) -> None:
    """New trials, each with the variables of the old one in which it begins, and unless named its task."""
    origins: dict[int, int] = {}
    for table in recording.export.tables():
        times = table["time_ms" if "time_ms" in table else "onset_ms"]
        ranges = times[table["trial"] != NO_TRIAL].groupby(table["trial"]).agg(["min", "max"])
        if (ranges["min"].duplicated().any()) and len(ranges) > 1:
            raise InputError(
                f"The clock of {recording.file.name} starts again in each trial, so messages can't cut it."
            )
        new = trial_at(spans, times)
        origins = (
            table["trial"][table["trial"] != NO_TRIAL]
            .groupby(new[table["trial"] != NO_TRIAL])
            .first()
            .to_dict()
            | origins
        )
        table["trial"] = new
    old = [origins.get(trial, NO_TRIAL) for trial in spans.index]
    inherited = recording.trials.reindex(old).set_axis(spans.index)
    recording.trials = inherited.assign(task=spans["task"].fillna(inherited["task"]))
    areas = recording.export.areas
    recording.export.areas = {trial: areas[origin] for trial, origin in enumerate(old) if origin in areas}


def join_repeats(recording: ReadRecording) -> None:
    trials = recording.trials
    first = trials.index.to_series().groupby(trials["task"]).transform("first").dropna().astype("int64")
    for table in recording.export.tables():
        joined = table["trial"].map(first).fillna(table["trial"]).astype("int64")
        times = table["time_ms" if "time_ms" in table else "onset_ms"]
        ranges = times.groupby([joined, table["trial"]]).agg(["min", "max"]).sort_values("min")
        if (ranges["min"] < ranges["max"].groupby(level=0).shift()).any():
            raise InputError(
                f"The clock of {recording.file.name} starts again in each trial, so repeats can't be joined. "
                f"Leave out {argument('Trials.join_repeats')}."
            )
        table["trial"] = joined


def leave_out_skipped(recording: ReadRecording, options: Trials) -> None:
    skipped = recording.trials["task"].dropna().loc[lambda tasks: list(map(options.skips, tasks))]
    if skipped.empty:
        return
    recording.file.note(
        "dropped", f"The tasks that {argument('Trials.skip')} names: {some(skipped.unique())}."
    )
    for name in _TIMES:
        if (table := getattr(recording.export, name)) is not None:
            kept = table[~table["trial"].isin(skipped.index)]
            setattr(recording.export, name, kept if len(kept) else None)


def _with_known_columns(export: Export, file: ExportFile) -> Export:
    for name, times in _TIMES.items():
        table = getattr(export, name)
        if table is not None and (absent := [time for time in times if time not in table]):
            raise InputError(
                f"The reader of {file.name} gave {name} without '{absent[0]}'. Correct the reader."
            )
        if table is not None:
            numbers = table.columns.intersection([*times, *SIGNALS, *EYE_SIGNALS, "line", "column"])
            table = table.filter([*times, *_KEPT]).astype(dict.fromkeys(numbers, float))
        setattr(export, name, table if table is not None and len(table) else None)
    return export


def _numbered_trials(export: Export) -> pd.DataFrame:
    tables, trials = export.tables(), export.trials
    if trials is None or "trial" not in tables[0]:
        named = [
            table.pop("task").astype("str") if "task" in table else pd.Series(None, table.index, dtype="str")
            for table in tables
        ]
        tasks = pd.Index(pd.concat(named).dropna().unique())
        trials = pd.DataFrame({"task": tasks})
        for table, names in zip(tables, named, strict=True):
            table["trial"] = tasks.get_indexer(names)
    if all((table["trial"] == NO_TRIAL).all() for table in tables) and trials.empty:
        trials = pd.DataFrame({"task": [None]})
        for table in tables:
            table["trial"] = np.zeros(len(table), dtype="int64")
    return trials.astype({"task": "str"})


def _names_from_paths(paths: list[Path]) -> dict[Path, str]:
    """A file's name, less Gazepoint's endings. Where folders repeat a name, the folder tells who it was."""
    stems = {
        path: re.sub(r"(?i)(?<=.)[ _-](all_gaze|fixations|samples)$", "", unwrapped_name(path).stem)
        for path in paths
    }
    folders = Counter(stem for stem, _ in {(stem, path.absolute().parent) for path, stem in stems.items()})
    return {path: path.absolute().parent.name if folders[stem] > 1 else stem for path, stem in stems.items()}


def _contents(exports: list[Export]) -> str:
    counts = {
        name: sum(len(getattr(one, name)) for one in exports if getattr(one, name) is not None)
        for name in _TIMES
    }
    return " and ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "nothing"
