"""Findings about one recording that stands in a study twice, and would count as two."""

from collections.abc import Iterator

import numpy as np

from gazeload.study.config import toml_entry
from gazeload.study.folder import Study
from gazeload_base.findings import Finding, Trial
from gazeload_features.core.trial_runs import rows_by_trial

# With this many different durations, two recordings are never equal by chance.
_FEWEST_DURATIONS = 10


def copied_trials(study: Study) -> Iterator[Finding]:
    """Find the trials whose fixations have the very durations and intervals of another trial's."""
    if study.fixations is None:
        return
    times = study.fixations[["onset_ms", "duration_ms"]].to_numpy(dtype=float)
    originals: dict[bytes, Trial] = {}
    rows_of = rows_by_trial(study.fixations)
    for trial in sorted(rows_of):
        own = times[rows_of[trial]]
        onsets, durations = own[np.argsort(own[:, 0])].T
        if len(np.unique(durations)) < _FEWEST_DURATIONS:
            continue
        # A copy may have been put on another clock.
        rhythm = np.concatenate([np.diff(onsets), durations]).round(2).tobytes()
        original = originals.setdefault(rhythm, trial)
        if original != trial:
            yield _of_copy(trial, original)


def _of_copy(copy: Trial, original: Trial) -> Finding:
    participant, task = copy
    name = "/".join(original)
    return Finding(
        # One reader's recording under two tasks makes up no reader.
        "warning" if participant == original[0] else "error",
        "copy",
        f"Its fixations are a copy of those of {name}, so one of the two has the wrong recording.",
        "Put the right recording in its place, or exclude the trial that lacks its own.",
        participant,
        task,
        toml_entry("exclude", participant=participant, task=task, reason=f"a copy of {name}"),
    )
