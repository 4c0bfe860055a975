"""The trial variables that an experiment sends as messages, as with EyeLink and PyGaze."""

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import NO_TRIAL, ExportFile
from gazeload.importing.readers.sample_rows import trial_at, with_variables
from gazeload.io.raw_table import normal_name
from gazeload_base.errors import InputError
from gazeload_base.wording import some


def trials_of_messages(
    file: ExportFile, messages: pd.DataFrame, spans: pd.DataFrame
) -> tuple[str | None, pd.DataFrame]:
    """Make the table of trials with their variables. Also return the participant, if a variable names one."""
    variables = variables_by_trial(messages, spans)
    participants = _variable_for(file, variables, "participant")
    tasks = _variable_for(file, variables, "task")
    tasks = spans["task"] if tasks is None else tasks.fillna(spans["task"])
    return _only_participant(file, participants), with_variables(tasks.to_frame("task"), variables)


def sent_variables(messages: pd.DataFrame) -> pd.DataFrame:
    """List the `time_ms`, `name` and `value` of each `!V TRIAL_VAR name value` or `var name value`."""
    messages = _split_variable_lists(messages.astype({"text": "str"}))
    sent = messages["text"].str.extract(r"(?is)^(?:!V\s+TRIAL_VAR|var)\s+(?P<name>\S+)\s*(?P<value>.*)")
    return sent.assign(time_ms=messages["time_ms"].to_numpy()).dropna().reset_index(drop=True)


def variables_by_trial(messages: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the last value of each variable, with a row for each of the spans."""
    sent = sent_variables(messages)
    sent["trial"] = trial_of_messages(spans, sent["time_ms"])
    # One that is sent before the first trial, and not again in the last, is always sent before its trial.
    trials = sent.groupby("name")["trial"]
    is_sent_early = (trials.transform("min") == NO_TRIAL) & (trials.transform("max") < len(spans) - 1)
    sent["trial"] += is_sent_early
    sent = sent.drop_duplicates(["trial", "name"], keep="last")
    table = sent.pivot(index="trial", columns="name", values="value")
    table = table[sent["name"].unique()].replace(["", "."], None).rename_axis(columns=None)
    return table.reindex(spans.index)


def trial_of_messages(spans: pd.DataFrame, times: pd.Series) -> pd.Series:
    """Find the trial that each message is about. It may be sent when that is over, until the next begins."""
    return pd.Series(trial_at(spans.assign(end_ms=np.inf), times), times.index)


def variable_named(variables: pd.DataFrame, wanted: str) -> pd.Series | None:
    """Find a variable by the user's spelling of its name."""
    for name in variables:
        if normal_name(name) == normal_name(wanted):
            return variables[name]
    return None


def _split_variable_lists(messages: pd.DataFrame) -> pd.DataFrame:
    """Add a message for each value in a TRIAL_VAR_DATA, under its name in the last TRIAL_VAR_LABELS."""
    lists = messages[messages["text"].str.contains("TRIAL_VAR_")]
    names: list[str] = []
    added = []
    for time, text in lists[["time_ms", "text"]].to_numpy():
        command, *words = text.removeprefix("!V").split()
        if command == "TRIAL_VAR_LABELS":
            names = words
        elif command == "TRIAL_VAR_DATA":
            added += [(time, f"var {name} {value}") for name, value in zip(names, words, strict=False)]
    if not added:
        return messages
    return pd.concat([messages, pd.DataFrame(added, columns=["time_ms", "text"])], ignore_index=True)


def _variable_for(file: ExportFile, variables: pd.DataFrame, ours: str) -> pd.Series | None:
    """Find the trial variable that the user has named as the participant or the task."""
    wanted = file.options.columns.get(ours)
    if wanted is None:
        return None
    variable = variable_named(variables, wanted)
    if variable is None:
        raise InputError(
            f"{file.name} has no trial variable '{wanted}' for the {ours}. It has: "
            f"{some(variables, 40) or 'none'}."
        )
    return variable


def _only_participant(file: ExportFile, participants: pd.Series | None) -> str | None:
    """Take the one name that all trials give their participant."""
    names = [] if participants is None else participants.dropna().unique()
    if len(names) > 1:
        raise InputError(
            f"{file.name} is one recording, but names the participants {some(names)}. Check which variable "
            "names them."
        )
    return next(iter(names), None)
