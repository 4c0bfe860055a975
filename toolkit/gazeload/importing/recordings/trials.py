"""Cutting recordings into trials, and gathering those in tables with a participant and a task."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gazeload.importing.import_options import Trials
from gazeload.importing.readers.export import NO_TRIAL, time_column
from gazeload.importing.readers.message_variables import variable_named, variables_by_trial
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.reading_options import PLACES
from gazeload.importing.readers.sample_rows import spans_between, trial_at
from gazeload.importing.recordings.fixations import fixations_of
from gazeload.importing.recordings.read_recordings import ReadRecording, replace_tables
from gazeload.importing.recordings.samples import tidy_samples
from gazeload.io.raw_table import normal_name
from gazeload.study.labels import RESERVED
from gazeload.study.schema import LAST_LINE, OUTSIDE_TRIALS
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some
from gazeload_features.signals.detection import Detection

Areas = dict[str, list[tuple[str, str | pd.DataFrame]]]

_SAMPLE_COLUMNS = ["time_ms", "x", "y", "pupil", "pupil_left", "pupil_right", "line", "column", "file"]
_FIXATION_DECIMALS = {"x": 3, "y": 3, "pupil": 5, "duration_ms": 4}
# Clocks that count from an epoch leave a float too few digits.
_LATEST_TIME_MS = 1e11


def cut_by_messages(recording: ReadRecording, options: Trials) -> None:
    """Cut the recording at the messages that the user has named, if any."""
    if options.start is None:
        return
    messages = recording.export.messages
    if messages is None or messages.empty:
        raise InputError(
            f"{recording.file.name} has no messages, so {argument('Trials.start')} can't cut it. Leave that "
            "out."
        )
    end = re.compile(options.end) if options.end else None
    spans = spans_between(messages, re.compile(options.start), end)
    if spans.empty:
        texts = (text[:40] for text in messages["text"].unique() if not text.startswith("!"))
        raise InputError(
            f"{recording.file.name} has no message that matches '{options.start}'. It has: {some(texts, 12)}."
        )
    old_count = len(recording.trials)
    cut_into(recording, spans)
    _renew_variables(recording, spans, variables_by_trial(messages, spans), old_count)


def _renew_variables(
    recording: ReadRecording, spans: pd.DataFrame, sent: pd.DataFrame, old_count: int
) -> None:
    """Give the new trials those variables that were sent for each, in place of an old trial's last value."""
    is_renewed = sent.count() > old_count
    is_renewed |= ~sent.columns.isin(recording.trials.columns)
    renewed = sent.loc[:, is_renewed]
    tasks = variable_named(renewed, recording.file.options.columns.get("task", ""))
    trials = recording.trials
    if tasks is not None:
        trials = trials.assign(task=spans["task"].fillna(tasks))
    renewed = renewed.rename(columns={"task": "task_variable"})
    recording.trials = trials.drop(columns=renewed.columns, errors="ignore").join(renewed)


def cut_into(recording: ReadRecording, spans: pd.DataFrame) -> None:
    """Make the spans the recording's trials.

    Each inherits the variables and areas of the old trial in which it begins, and its task unless it has one.
    """
    old_by_new: dict[int, int] = {}
    for table in recording.export.tables():
        times = table[time_column(table)]
        in_trial = table["trial"] != NO_TRIAL
        if times[in_trial].groupby(table["trial"]).min().duplicated().any():
            raise InputError(
                f"The clock of {recording.file.name} starts again in each trial, so messages can't cut it."
            )
        new_trials = trial_at(spans, times)
        first_old_trials = table["trial"][in_trial].groupby(new_trials[in_trial]).first()
        # The samples come first, and know better where a trial begins.
        old_by_new = first_old_trials.to_dict() | old_by_new
        table["trial"] = new_trials
    old_trials = [old_by_new.get(trial, NO_TRIAL) for trial in spans.index]
    inherited = recording.trials.reindex(old_trials).set_axis(spans.index)
    recording.trials = inherited.assign(task=spans["task"].fillna(inherited["task"]))
    areas = recording.export.areas
    recording.export.areas = {new: areas[old] for new, old in enumerate(old_trials) if old in areas}


def join_repeats(recording: ReadRecording) -> None:
    """Move each later showing of a task into the trial of its first."""
    trials = recording.trials
    first_showing = trials.index.to_series().groupby(trials["task"]).transform("first")
    first_showing = first_showing.dropna().astype("int64")
    for table in recording.export.tables():
        joined = table["trial"].map(first_showing).fillna(table["trial"]).astype("int64")
        times = table[time_column(table)]
        showings = times.groupby([joined, table["trial"]]).agg(["min", "max"]).sort_values("min")
        previous_ends = showings["max"].groupby(level=0).shift()
        if (showings["min"] < previous_ends).any():
            raise InputError(
                f"The clock of {recording.file.name} starts again in each trial, so repeats can't be joined. "
                f"Leave out {argument('Trials.join_repeats')}."
            )
        table["trial"] = joined


def leave_out_skipped(recording: ReadRecording, options: Trials) -> None:
    """Drop the samples and fixations of the tasks that the user skips."""
    tasks = recording.trials["task"].dropna()
    skipped = tasks.loc[[options.skips(task) for task in tasks]]
    if skipped.empty:
        return
    count = sum(table["trial"].isin(skipped.index).sum() for table in recording.export.tables())
    what = f"The tasks that {argument('Trials.skip')} names, with {count:,} samples and fixations"
    recording.file.note("dropped", f"{what}: {some(skipped.unique())}.")
    replace_tables(recording.export, lambda table: table[~table["trial"].isin(skipped.index)])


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
    def stimulus_names(self) -> list[str]:
        """The names of the stimuli, each once."""
        return [name for name in dict.fromkeys(self.stimuli.values()) if name != OUTSIDE_TRIALS]


def trial_tables(recordings: list[ReadRecording], detection: Detection) -> TrialTables:
    """Find each recording's fixations, name its trials, and put all recordings together.

    This takes the samples out of the recordings, so that they are not held twice.
    """
    collector = _TrialCollector()
    for recording in recordings:
        collector.add(recording, detection)
    return TrialTables(
        fixations=pd.concat(collector.fixations, ignore_index=True),
        samples=pd.concat(collector.samples, ignore_index=True) if collector.samples else None,
        variables=pd.concat(collector.variables, ignore_index=True),
        spans=pd.concat(collector.spans, ignore_index=True),
        stimuli=collector.stimuli,
        areas=collector.areas,
    )


@dataclass
class _TrialCollector:
    """The parts of `TrialTables`, as they come from one recording after another."""

    samples: list[pd.DataFrame] = field(default_factory=list)
    fixations: list[pd.DataFrame] = field(default_factory=list)
    variables: list[pd.DataFrame] = field(default_factory=list)
    spans: list[pd.DataFrame] = field(default_factory=list)
    stimuli: dict[str, str] = field(default_factory=dict)
    areas: Areas = field(default_factory=dict)
    _taken: set[tuple[str, str]] = field(default_factory=set)

    def add(self, recording: ReadRecording, detection: Detection) -> None:
        """Add one recording's rows to each table."""
        export = recording.export
        file = recording.file
        participant = recording.participant
        if export.participant is None:
            file.note(
                "assumed",
                f"It names no participant, so the file's name is taken. {argument('Trials.pattern')} can "
                "pick a part.",
            )
        spans = _spans(recording)
        _start_clock_at_zero(recording)
        samples = None if export.samples is None else tidy_samples(export.samples, file)
        export.samples = None
        fixations = fixations_of(recording, samples, detection).round(_FIXATION_DECIMALS)

        tables = {"Fixations": fixations}
        if samples is not None:
            tables["Samples"] = samples
        trials = {trial for table in tables.values() for trial in table["trial"].unique()}
        tasks = self._name_trials(recording, sorted(trials))
        if NO_TRIAL in tasks.index:
            for name, table in tables.items():
                what = f"{name} that lie in no trial, and get the task '{tasks[NO_TRIAL]}'"
                file.count("assumed", what, (table["trial"] == NO_TRIAL).sum())

        self.fixations.append(_with_keys(fixations, participant, tasks).drop(columns="trial"))
        if samples is not None:
            samples = _with_keys(samples, participant, tasks)
            self.samples.append(samples.filter(["participant", "task", *_SAMPLE_COLUMNS]))
        variables = recording.trials.drop(columns="task").reindex(tasks.index).rename(columns=_free_name)
        self.variables.append(pd.DataFrame({"participant": participant, "task": tasks}).join(variables))
        spans = spans.join(tasks.rename("task"), how="inner")
        self.spans.append(spans.assign(participant=participant, file=file.name))
        for trial in tasks.index.intersection(list(export.areas)):
            self.areas.setdefault(tasks[trial], []).append((participant, export.areas[trial]))

    def _name_trials(self, recording: ReadRecording, trials: list[int]) -> pd.Series:
        """Name each trial's task. A stimulus that its participant saw before becomes `name (2)` and so on."""
        tasks = {}
        repeats = []
        for trial in trials:
            stimulus = _stimulus_of(recording, trial)
            task = stimulus
            showing = 1
            while (recording.participant, task) in self._taken:
                showing += 1
                task = f"{stimulus} ({showing})"
            self._taken.add((recording.participant, task))
            self.stimuli.setdefault(task, stimulus)
            tasks[trial] = task
            if showing > 1 and trial != NO_TRIAL:
                repeats.append(task)
        if repeats:
            recording.file.note(
                "assumed",
                f"Tasks that its participant saw before are trials of their own: {some(repeats)}. "
                f"Within one recording, {argument('Trials.join_repeats')} makes them one.",
            )
        return pd.Series(tasks, dtype="str")


def _stimulus_of(recording: ReadRecording, trial: int) -> str:
    """Take the task that a trial names, or else its number."""
    if trial == NO_TRIAL:
        return OUTSIDE_TRIALS
    task = recording.trials["task"].get(trial)
    if pd.notna(task):
        return task
    recording.file.note(
        "assumed",
        "Trials that name no task are numbered. "
        f"{argument('Reading.columns', {'task': 'NAME'})} or {argument('Trials.pattern')} can name them.",
    )
    return str(trial + 1)


def _spans(recording: ReadRecording) -> pd.DataFrame:
    """Find each trial's start and end, and its position in the recording where that is known."""
    table = recording.export.tables()[0]
    times = table[time_column(table)].groupby(table["trial"])
    spans = times.agg(start="min", end="max").drop(index=NO_TRIAL, errors="ignore")
    # A tracker writes its trials as they came, whereas a plain table may have been sorted in any way.
    is_in_order = recording.format != PLAIN_TABLE and recording.export.trials is not None and len(spans) > 1
    return spans.assign(position=np.arange(1, len(spans) + 1) if is_in_order else np.nan)


def _start_clock_at_zero(recording: ReadRecording) -> None:
    """Count the times from the recording's start, if they count from an epoch."""
    tables = recording.export.tables()
    start = min(table[time_column(table)].min() for table in tables)
    if start > _LATEST_TIME_MS:
        for table in tables:
            time = time_column(table)
            table[time] = (table[time] - start).round(2)


def _with_keys(table: pd.DataFrame, participant: str, tasks: pd.Series) -> pd.DataFrame:
    """Put the participant and the task in front, and blank each place whose line can't be one."""
    if "line" in table:
        on_a_line = table["line"].between(1, LAST_LINE)
        table = table.assign(**{name: table[name].where(on_a_line) for name in PLACES if name in table})
        table["line"] = np.floor(table["line"])
    # Taking from an array of strings is far quicker than making one for each of a million samples.
    keys = {
        "participant": pd.array([participant], dtype="str").take(np.zeros(len(table), dtype=np.intp)),
        "task": tasks.array.take(tasks.index.get_indexer(table["trial"])),
    }
    return pd.concat([pd.DataFrame(keys, table.index), table], axis=1)


def _free_name(variable: str) -> str:
    """Change a variable's name if it would pass for a key or a feature."""
    name = re.sub("_{2,}", "_", variable.strip())
    return f"{name}_variable" if normal_name(name) in RESERVED else name
