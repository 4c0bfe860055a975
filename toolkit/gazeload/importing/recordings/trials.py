"""Cutting recordings into trials, and gathering those in tables with a participant and a task."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gazeload.importing.import_options import Trials
from gazeload.importing.readers.export import NO_TRIAL
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.reading_options import PLACES
from gazeload.importing.readers.sample_rows import spans_between, trial_at
from gazeload.importing.recordings.fixations import fixations_of
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.samples import tidy_samples
from gazeload.io.raw_table import normal_name
from gazeload.study.labels import RESERVED
from gazeload.study.schema import LAST_LINE, OUTSIDE_TRIALS
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some
from gazeload_features.signals.detection import Detection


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
    count = sum(table["trial"].isin(skipped.index).sum() for table in recording.export.tables())
    told = f"The tasks that {argument('Trials.skip')} names, with {count:,} samples and fixations"
    recording.file.note("dropped", f"{told}: {some(skipped.unique())}.")
    for name in ("samples", "fixations"):
        if (table := getattr(recording.export, name)) is not None:
            kept = table[~table["trial"].isin(skipped.index)]
            setattr(recording.export, name, kept if len(kept) else None)


Areas = dict[str, list[tuple[str, str | pd.DataFrame]]]

_SAMPLE_COLUMNS = ["time_ms", "x", "y", "pupil", "pupil_left", "pupil_right", "line", "column", "file"]

# Clocks that count from an epoch leave a float too few digits.
_LATEST_TIME_MS = 1e11


@dataclass(frozen=True)
class TrialTables:
    """All recordings, as tables with a participant and a task.

    `stimuli` has the name under which each task was shown, which a repeat shares with its first showing.
    `areas` has for each task the interest areas that its trials name, with the participant of each.
    `spans` has each trial's start, end and file, and its position in its recording where that is known.
    """

    fixations: pd.DataFrame
    samples: pd.DataFrame | None
    variables: pd.DataFrame
    spans: pd.DataFrame
    stimuli: dict[str, str]
    areas: Areas

    @property
    def names(self) -> list[str]:
        """Those of the stimuli, each once."""
        return [name for name in dict.fromkeys(self.stimuli.values()) if name != OUTSIDE_TRIALS]


def trial_tables(recordings: list[ReadRecording], detection: Detection) -> TrialTables:
    """This takes the samples out of the recordings, so that they are not held twice."""
    parts = _Parts()
    for recording in recordings:
        parts.add(recording, detection)
    fixations, variables, spans = (
        pd.concat(one, ignore_index=True) for one in (parts.fixations, parts.trials, parts.spans)
    )
    samples = pd.concat(parts.samples, ignore_index=True) if parts.samples else None
    return TrialTables(fixations, samples, variables, spans, parts.stimuli, parts.areas)


@dataclass
class _Parts:
    samples: list[pd.DataFrame] = field(default_factory=list)
    fixations: list[pd.DataFrame] = field(default_factory=list)
    trials: list[pd.DataFrame] = field(default_factory=list)
    spans: list[pd.DataFrame] = field(default_factory=list)
    stimuli: dict[str, str] = field(default_factory=dict)
    areas: Areas = field(default_factory=dict)
    _taken: set[tuple[str, str]] = field(default_factory=set)

    def add(self, recording: ReadRecording, detection: Detection) -> None:
        export, file = recording.export, recording.file
        if not recording.is_named:
            file.note(
                "assumed",
                f"It names no participant, so the file's name is taken. {argument('Trials.pattern')} can "
                "pick a part.",
            )
        spans = _spans(recording)
        _start_clock_at_zero(recording)
        samples = None if export.samples is None else tidy_samples(export.samples, file)
        export.samples = None
        fixations = fixations_of(recording, samples, detection).round(
            {"x": 3, "y": 3, "pupil": 5, "duration_ms": 4}
        )
        tables = [fixations] if samples is None else [fixations, samples]
        tasks = self._name_trials(
            recording, sorted({trial for table in tables for trial in table["trial"].unique()})
        )
        if NO_TRIAL in tasks.index:
            for table, what in zip(tables, ("Fixations", "Samples"), strict=False):
                told = f"{what} that lie in no trial, and get the task '{tasks[NO_TRIAL]}'"
                file.count("assumed", told, (table["trial"] == NO_TRIAL).sum())
        self.fixations.append(_keyed(fixations, recording.participant, tasks).drop(columns="trial"))
        if samples is not None:
            self.samples.append(
                _keyed(samples, recording.participant, tasks).filter(
                    ["participant", "task", *_SAMPLE_COLUMNS]
                )
            )
        variables = recording.trials.drop(columns="task").reindex(tasks.index).rename(columns=_free_name)
        self.trials.append(
            pd.DataFrame({"participant": recording.participant, "task": tasks}).join(variables)
        )
        self.spans.append(
            spans.join(tasks.rename("task"), how="inner").assign(
                participant=recording.participant, file=file.name
            )
        )
        for trial in tasks.index.intersection(list(export.areas)):
            self.areas.setdefault(tasks[trial], []).append((recording.participant, export.areas[trial]))

    def _name_trials(self, recording: ReadRecording, trials: list[int]) -> pd.Series:
        names, repeats = {}, []
        for trial in trials:
            stated = OUTSIDE_TRIALS if trial == NO_TRIAL else recording.trials["task"].get(trial)
            name = stimulus = str(trial + 1) if pd.isna(stated) else stated
            if pd.isna(stated):
                recording.file.note(
                    "assumed",
                    "Trials that name no task are numbered. "
                    f"{argument('Reading.columns', {'task': 'NAME'})} or {argument('Trials.pattern')} can "
                    "name them.",
                )
            showing = 1
            while (recording.participant, name) in self._taken:
                name = f"{stimulus} ({(showing := showing + 1)})"
            self._taken.add((recording.participant, name))
            self.stimuli.setdefault(name, stimulus)
            names[trial] = name
            repeats += [name] if showing > 1 and trial != NO_TRIAL else []
        if repeats:
            recording.file.note(
                "assumed",
                f"Tasks that its participant saw before are trials of their own: {some(repeats)}. "
                f"Within one recording, {argument('Trials.join_repeats')} makes them one.",
            )
        return pd.Series(names, dtype="str")


def _spans(recording: ReadRecording) -> pd.DataFrame:
    table = recording.export.tables()[0]
    times = table["time_ms" if "time_ms" in table else "onset_ms"].groupby(table["trial"])
    spans = times.agg(start="min", end="max").drop(index=NO_TRIAL, errors="ignore")
    # A tracker writes its trials as they came, whereas a plain table may have been sorted in any way.
    is_in_order = recording.format != PLAIN_TABLE and recording.export.trials is not None and len(spans) > 1
    return spans.assign(position=np.arange(1, len(spans) + 1) if is_in_order else np.nan)


def _start_clock_at_zero(recording: ReadRecording) -> None:
    tables = [(table, "time_ms" if "time_ms" in table else "onset_ms") for table in recording.export.tables()]
    start = min(table[time].min() for table, time in tables)
    if start > _LATEST_TIME_MS:
        for table, time in tables:
            table[time] = (table[time] - start).round(2)


def _keyed(table: pd.DataFrame, participant: str, tasks: pd.Series) -> pd.DataFrame:
    if "line" in table:
        on_a_line = table["line"].between(1, LAST_LINE)
        table = table.assign(**{name: table[name].where(on_a_line) for name in PLACES if name in table})
        table["line"] = np.floor(table["line"])
    keys = {
        "participant": pd.array([participant], dtype="str").take(np.zeros(len(table), dtype=np.intp)),
        "task": tasks.array.take(tasks.index.get_indexer(table["trial"])),
    }
    return pd.concat([pd.DataFrame(keys, table.index), table], axis=1)


def _free_name(variable: str) -> str:
    """A name that would pass for a key or a feature is changed."""
    name = re.sub("_{2,}", "_", variable.strip())
    return f"{name}_variable" if normal_name(name) in RESERVED else name
