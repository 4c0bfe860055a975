"""Cutting a recording into other trials than its reader gave, as the user's options say."""

import re

import pandas as pd

from gazeload.importing.import_options import Trials
from gazeload.importing.readers.export import NO_TRIAL
from gazeload.importing.readers.spans import spans_between, trial_at
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some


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
