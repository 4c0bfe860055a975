"""Which fixations count at a level, and what the level adds to each."""

import numpy as np
import pandas as pd

from gazeload_base.errors import InputError
from gazeload_base.findings import notice, warn
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording, describe_input
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.syntax.structure import OTHER_FRAGMENT


def fixations_that_count(recording: Recording, level: str, inputs: set[str]) -> pd.DataFrame:
    """The fixations on code that is not ignored, sorted by trial and onset."""
    fixations = recording.fixations
    if "line" in inputs:
        fixations = _on_counted_lines(recording)
    elif level in ("line", "fragment"):
        raise InputError(
            f"The {level} level needs {describe_input('line')}, which is absent or empty. "
            "Add it, or use the trial level."
        )
    else:
        fixations = fixations.drop(columns=["line", "file"], errors="ignore")
    if fixations.empty:
        raise InputError("No fixation lies on a line that counts. Check the lines and ignore_lines.")
    fixations = fixations.sort_values([*TRIAL_KEYS, "onset_ms"], ignore_index=True)
    return _with_fragments(fixations, recording) if level == "fragment" else fixations


def _on_counted_lines(recording: Recording) -> pd.DataFrame:
    everything = recording.fixations
    counts = everything["line"].notna().to_numpy(copy=True)
    if off_code := int((~counts).sum()):
        notice(f"{off_code:,} of {len(everything):,} fixations are off the code and are left out.")
    counts &= ~recording.code.is_ignored(everything)
    lost = [trial for trial, rows in rows_by_trial(everything).items() if not counts[rows].any()]
    if lost and counts.any():
        warn("no_rows", "It has no fixation on a line that counts, so it has no rows.", trials=lost)
    kept = everything[counts]
    return kept.assign(line=kept["line"].astype("int64"))


def with_departures(kept: pd.DataFrame, everything: pd.DataFrame) -> pd.DataFrame:
    """Each fixation with the number of those off the code that follow it."""
    order, off_code = [*TRIAL_KEYS, "onset_ms"], everything[everything["line"].isna()]
    marks = kept[order].assign(position=np.arange(len(kept))).sort_values("onset_ms")
    before = pd.merge_asof(off_code[order].sort_values("onset_ms"), marks, on="onset_ms", by=TRIAL_KEYS)
    return kept.assign(
        off_code_after=np.bincount(before["position"].dropna().astype(int), minlength=len(kept))
    )


def _with_fragments(fixations: pd.DataFrame, recording: Recording) -> pd.DataFrame:
    if recording.code.fragments is None:
        raise InputError(
            "The fragment level needs fragments.csv (task, fragment, first_line, last_line), or the code "
            "(`source` in tasks.csv) to derive them from. Add either, or use the line level."
        )
    fixations = fixations.assign(fragment=recording.code.fragment_of(fixations))
    outside = (fixations["fragment"] == OTHER_FRAGMENT).to_numpy()
    if missed := [trial for trial, rows in rows_by_trial(fixations).items() if outside[rows].all()]:
        message = f"Every fixation misses the task's fragments, and counts as '{OTHER_FRAGMENT}'."
        warn("fragments", message, "Check the task's ranges in fragments.csv.", missed)
    return fixations
