"""Whether one recording is among the files twice."""

import pandas as pd

from gazeload.importing.recordings.trial_tables import TrialTables
from gazeload_base.errors import InputError
from gazeload_base.findings import warn
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import TRIAL_KEYS

# Two true trials can agree in a few values, as when each has one fixation of 200 ms, but not in this many.
_FEWEST_VALUES = 10
# A table that was made up to try a layout repeats one regular pattern. A recording has irregular durations.
_FEWEST_DURATIONS = 10


def check_copies(gaze: TrialTables) -> None:
    """Refuse trials that have the very gaze of another, whatever their names, headers and clocks are."""
    trials = _fingerprints(gaze.fixations, ["duration_ms", "x", "y", "line", "column"])
    if gaze.fixations.empty and gaze.samples is not None:
        trials = _fingerprints(gaze.samples, ["pupil", "x", "y"])
    trials = trials.merge(gaze.spans[[*TRIAL_KEYS, "file"]])
    trials["name"] = trials["participant"] + "/" + trials["task"] + " in " + trials["file"]
    originals = trials.groupby("fingerprint")[["name", "file", "participant"]].transform("first")
    is_copy = trials["fingerprint"].duplicated()
    is_another_reader = (trials["participant"] != originals["participant"]) & (
        trials["durations"] >= _FEWEST_DURATIONS
    )
    is_refused = is_copy & ((trials["file"] != originals["file"]) | is_another_reader)
    if is_refused.any():
        pairs = trials["name"] + " repeats " + originals["name"]
        raise InputError(
            "These trials have the very gaze of another, so a recording is there twice: "
            f"{some(pairs[is_refused])}. Remove the copy, or export the right recording in its place."
        )
    if is_copy.any():
        message = "It has the very fixations of another trial in its file."
        warn(
            "copies", message, "If one recording is there twice, remove the copy.", trials_in(trials[is_copy])
        )


def _fingerprints(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Hash each trial that has enough different values to be known by them, and count its `durations`."""
    values = rows.filter(columns).astype(float).round(1)
    trials = [rows[key] for key in TRIAL_KEYS]
    hashes = pd.util.hash_pandas_object(values, index=False).groupby(trials, sort=False).sum()
    distinct = values.groupby(trials, sort=False).nunique()
    table = pd.DataFrame({"fingerprint": hashes, "durations": distinct.get("duration_ms", 0)})
    return table[distinct.sum(axis=1) >= _FEWEST_VALUES].reset_index()
