"""Which fixations count at a level, and the columns that a level adds to them."""

import numpy as np
import pandas as pd

from gazeload_base.errors import InputError
from gazeload_base.findings import notice, warn
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording, describe_input
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.syntax.structure import OTHER_FRAGMENT

TIME_ORDER = [*TRIAL_KEYS, "onset_ms"]


def fixations_that_count(recording: Recording, level: str, inputs: set[str]) -> pd.DataFrame:
    """Select the fixations on code that is not ignored, sorted by trial and onset.

    In a recording without lines, all fixations count. At the fragment level, each gets its `fragment`.
    """
    if "line" in inputs:
        fixations = _on_counted_lines(recording)
    elif level in ("line", "fragment"):
        raise InputError(
            f"The {level} level needs {describe_input('line')}, which is absent or empty. "
            "Add it, or use the trial level."
        )
    else:
        fixations = recording.fixations.drop(columns=["line", "file"], errors="ignore")
    if fixations.empty:
        raise InputError("No fixation lies on a line that counts. Check the lines and ignore_lines.")

    fixations = fixations.sort_values(TIME_ORDER, ignore_index=True)
    if level == "fragment":
        fixations = _with_fragments(fixations, recording)
    return fixations


def with_off_code_counts(fixations: pd.DataFrame, all_fixations: pd.DataFrame) -> pd.DataFrame:
    """Add `off_code_after`: how many fixations off the code come between each of these and the next."""
    off_code = all_fixations.loc[all_fixations["line"].isna(), TIME_ORDER]
    numbered = fixations[TIME_ORDER].assign(position=np.arange(len(fixations)))
    # This gives each fixation off the code the position of the last one before it in its trial.
    matched = pd.merge_asof(
        off_code.sort_values("onset_ms"), numbered.sort_values("onset_ms"), on="onset_ms", by=TRIAL_KEYS
    )
    positions = matched["position"].dropna().astype(int)
    return fixations.assign(off_code_after=np.bincount(positions, minlength=len(fixations)))


def _on_counted_lines(recording: Recording) -> pd.DataFrame:
    """Drop the fixations off the code and on ignored lines, and warn of trials that have none left."""
    fixations = recording.fixations
    is_off_code = fixations["line"].isna().to_numpy()
    if is_off_code.any():
        notice(
            f"{int(is_off_code.sum()):,} of {len(fixations):,} fixations are off the code and are left out."
        )

    is_counted = ~is_off_code & ~recording.code.is_ignored(fixations)
    emptied = [trial for trial, rows in rows_by_trial(fixations).items() if not is_counted[rows].any()]
    if emptied and is_counted.any():
        warn("no_rows", "It has no fixation on a line that counts, so it has no rows.", trials=emptied)

    counted = fixations[is_counted]
    return counted.assign(line=counted["line"].astype("int64"))


def _with_fragments(fixations: pd.DataFrame, recording: Recording) -> pd.DataFrame:
    """Add each fixation's `fragment`, and warn of trials that miss all fragments."""
    if recording.code.fragments is None:
        raise InputError(
            "The fragment level needs fragments.csv (task, fragment, first_line, last_line), or the code "
            "(`source` in tasks.csv) to derive them from. Add either, or use the line level."
        )
    fixations = fixations.assign(fragment=recording.code.fragment_of(fixations))
    is_outside = (fixations["fragment"] == OTHER_FRAGMENT).to_numpy()
    trials_outside = [trial for trial, rows in rows_by_trial(fixations).items() if is_outside[rows].all()]
    if trials_outside:
        message = f"Every fixation misses the task's fragments, and counts as '{OTHER_FRAGMENT}'."
        warn("fragments", message, "Check the task's ranges in fragments.csv.", trials_outside)
    return fixations
