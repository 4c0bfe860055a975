"""Findings about the recordings: lost signal, implausible values, and trials that stand twice.

A `trial` here is a row of `trial_measures`, as a named tuple.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gazeload.study.config import toml_entry
from gazeload.study.folder import Study
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload.study.trial_measures import FURTHEST_PX, LONGEST_MS, MOST_PAUSED, PAUSE_MS, SHORTEST_MS
from gazeload_base.errors import argument
from gazeload_base.findings import Finding, Severity, Trial
from gazeload_features.core.signal_quality import DOUBTFUL_LOSS, DOUBTFUL_SHARE, USELESS_LOSS, WRONG_SHARE
from gazeload_features.core.trial_runs import rows_by_trial

_FEWEST_FIXATIONS = 10
# The shares of a trial's fixations from which each fault is a finding.
_OFF_CODE_WARNING = 0.4
_OFF_CODE_ERROR = 0.8
_IMPLAUSIBLE_WARNING = 0.1
_IMPLAUSIBLE_ERROR = 0.5
_MOST_OVERLAPPING = 0.1

_LOWEST_RATE_HZ = 50
_RATE_TOLERANCE = 0.1
# With this many different durations, two recordings are never equal by chance.
_FEWEST_DURATIONS = 10


def recording_findings(measures: pd.DataFrame) -> Iterator[Finding]:
    """Judge each trial in the table of `trial_measures`."""
    measures, has_code = judged_trials(measures)
    # A study in which no task has lines needs none.
    if has_code.any():
        for task in has_code.index[~has_code]:
            yield _task_without_code(task)

    rates = measures["rate_hz"].dropna()
    usual_rate = rates.median() if len(rates) else 0
    for trial in measures.itertuples():
        yield from _few_fixations_findings(trial)
        if has_code[trial.task]:
            yield from _off_code_findings(trial)
        yield from _duration_findings(trial)
        yield from _timing_findings(trial)
        if pd.notna(trial.samples):
            yield from _data_loss_findings(trial)
            yield from _sampling_rate_findings(trial, usual_rate)
            yield from _sample_agreement_findings(trial)


def copy_findings(study: Study) -> Iterator[Finding]:
    """Find the trials whose fixations have the very durations and intervals of another trial's."""
    if study.fixations is None:
        return
    all_onsets = study.fixations["onset_ms"].to_numpy(dtype=float)
    all_durations = study.fixations["duration_ms"].to_numpy(dtype=float)
    trial_rows = rows_by_trial(study.fixations)
    originals: dict[bytes, Trial] = {}
    for trial in sorted(trial_rows):
        onsets = all_onsets[trial_rows[trial]]
        durations = all_durations[trial_rows[trial]]
        if len(np.unique(durations)) < _FEWEST_DURATIONS:
            continue
        # A copy may have been put on another clock, so the intervals count and not the onsets.
        in_time = np.argsort(onsets)
        rhythm = np.concatenate([np.diff(onsets[in_time]), durations[in_time]])
        original = originals.setdefault(rhythm.round(2).tobytes(), trial)
        if original != trial:
            yield _copied_trial(trial, original)


def judged_trials(measures: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Drop what was recorded between the trials, and flag the tasks on whose code anybody has a fixation."""
    measures = measures[~measures["task"].str.startswith(OUTSIDE_TRIALS)]
    has_code = (measures["off_code"] < 1).groupby(measures["task"]).any()
    return measures, has_code


def trial_finding(
    trial: Any, severity: Severity, code: str, message: str, remedy: str, reason: str = ""
) -> Finding:
    """Make a finding about a trial. With a `reason`, it has the lines of study.toml that exclude it."""
    entry = ""
    if reason:
        entry = toml_entry("exclude", participant=trial.participant, task=trial.task, reason=reason)
    return Finding(severity, code, message, remedy, trial.participant, trial.task, toml=entry)


def _task_without_code(task: str) -> Finding:
    return Finding(
        "warning",
        "off_code",
        "Nobody has a fixation on a line of this task.",
        "If it shows no code, exclude it. Else import again with its boxes or its code.",
        task=task,
        toml=toml_entry("exclude", task=task, reason="shows no code"),
    )


def _few_fixations_findings(trial: Any) -> Iterator[Finding]:
    """Warn of a trial with few fixations. One with none is an error."""
    if trial.fixations >= _FEWEST_FIXATIONS:
        return
    severity: Severity = "warning"
    if trial.fixations == 0:
        severity = "error"
        message = "It has no fixation."
    elif trial.fixations == 1:
        message = "It has only one fixation."
    else:
        message = f"It has only {trial.fixations} fixations."
    remedy = "Exclude the trial if it was cut short, or check how trials and fixations are found."
    yield trial_finding(trial, severity, "few_fixations", message, remedy, reason="too few fixations")


def _off_code_findings(trial: Any) -> Iterator[Finding]:
    if trial.off_code >= _OFF_CODE_WARNING:
        severity: Severity = "error" if trial.off_code >= _OFF_CODE_ERROR else "warning"
        message = f"{trial.off_code:.0%} of the fixations are off the code."
        remedy = "Exclude it if its drawing shows a bad calibration, and not if a question was read."
        reason = f"{trial.off_code:.0%} off the code"
        yield trial_finding(trial, severity, "off_code", message, remedy, reason)


def _duration_findings(trial: Any) -> Iterator[Finding]:
    """Judge the share of fixations that are too short or too long to be any."""
    if trial.implausible >= _IMPLAUSIBLE_WARNING:
        severity: Severity = "error" if trial.implausible >= _IMPLAUSIBLE_ERROR else "warning"
        message = (
            f"{trial.implausible:.0%} of the fixations have an implausible duration, outside {SHORTEST_MS} "
            f"to {LONGEST_MS:,} ms."
        )
        remedy = (
            f"Check the unit and the fixation filter, import with {argument('Detection.method', 'ivt')}, or "
            "exclude the trial."
        )
        yield trial_finding(trial, severity, "durations", message, remedy, reason="implausible durations")


def _timing_findings(trial: Any) -> Iterator[Finding]:
    """Find fixations that overlap, and pauses that fill most of the trial."""
    remedy = "Keep one eye's fixations, of one filter."
    if trial.doubled >= _MOST_OVERLAPPING:
        message = (
            f"{trial.doubled:.0%} of the fixations begin together with another, so their time counts twice."
        )
        yield trial_finding(trial, "error", "overlap", message, remedy, reason="overlapping fixations")
    elif trial.overlapping >= _MOST_OVERLAPPING:
        message = f"{trial.overlapping:.0%} of the fixations begin before the last one has ended."
        yield trial_finding(trial, "warning", "overlap", message, remedy)

    if trial.paused >= MOST_PAUSED:
        active_seconds = trial.seconds * (1 - trial.paused)
        message = (
            f"It lasts {trial.seconds:,.0f} s, but only {active_seconds:,.0f} s without its pauses of over "
            f"{PAUSE_MS // 1000} s between fixations, so its length counts as unknown."
        )
        remedy = "Correct its onsets if the clock jumped, or split it if it holds two readings."
        yield trial_finding(trial, "warning", "pause", message, remedy, reason="a long pause")


def _data_loss_findings(trial: Any) -> Iterator[Finding]:
    """Judge lost samples. Fixations are made from the gaze, so only its loss costs the whole trial."""
    shares = {"gaze": trial.gaze_loss, "pupil": trial.pupil_loss}
    losses = {signal: share for signal, share in shares.items() if pd.notna(share)}
    worst_loss = max(losses.values(), default=0)
    if worst_loss < DOUBTFUL_LOSS:
        return
    parts = [f"{share:.0%} of the {signal} samples" for signal, share in losses.items()]
    message = f"Data loss: {' and '.join(parts)}."
    remedy = "Exclude the trial, or the participant if most of their trials are like it."
    reason = f"{worst_loss:.0%} data loss"
    # Fixations beside samples without any gaze were not made from those.
    if USELESS_LOSS <= trial.gaze_loss < 1:
        yield trial_finding(trial, "error", "data_loss", message, remedy, reason)
    elif trial.pupil_loss >= USELESS_LOSS:
        remedy = "Such a trial gets no pupil features, and keeps its others."
        yield trial_finding(trial, "warning", "data_loss", message, remedy)
    else:
        yield trial_finding(trial, "warning", "data_loss", message, remedy, reason)


def _sampling_rate_findings(trial: Any, usual_rate: float) -> Iterator[Finding]:
    """Warn of a rate that differs from the study's usual one, or else of one that is low."""
    rate = f"{trial.rate_hz:.0f} Hz"
    if abs(trial.rate_hz - usual_rate) > _RATE_TOLERANCE * usual_rate:
        message = f"Its sampling rate is {rate}, and the study's usual one {usual_rate:.0f} Hz."
        remedy = (
            "Fixations and pupil peaks depend on the rate. Check the tracker's setting, or exclude the trial."
        )
        yield trial_finding(trial, "warning", "sampling_rate", message, remedy, reason=f"sampled at {rate}")
    elif trial.rate_hz < _LOWEST_RATE_HZ:
        message = f"Its sampling rate is only {rate}, so short fixations and saccades are missed."
        remedy = "Import the tracker's full log, if there is one."
        yield trial_finding(trial, "warning", "sampling_rate", message, remedy)


def _sample_agreement_findings(trial: Any) -> Iterator[Finding]:
    """Warn of fixations that the samples do not bear out, in time or in place."""
    if trial.unsampled >= DOUBTFUL_SHARE:
        where = "in the whole trial" if trial.unsampled >= WRONG_SHARE else "there"
        message = (
            f"{trial.unsampled:.0%} of the fixations lie outside the time of the samples, so the measures "
            f"made from samples are missing {where}."
        )
        yield trial_finding(trial, "warning", "clocks", message, "Put both on one clock, in ms.")

    remedy = f"Check how the export was read, or import it with {argument('Detection.method', 'ivt')}."
    if trial.unseen >= DOUBTFUL_SHARE:
        message = f"{trial.unseen:.0%} of the fixations hold mostly lost gaze or a gap."
        yield trial_finding(trial, "warning", "unseen", message, remedy)
    if trial.misplaced >= DOUBTFUL_SHARE:
        message = (
            f"{trial.misplaced:.0%} of the fixations lie over {FURTHEST_PX} pixels from their own samples."
        )
        yield trial_finding(trial, "warning", "misplaced", message, remedy)


def _copied_trial(copy: Trial, original: Trial) -> Finding:
    """Make the finding of a copy. It is only a warning within one participant, as it makes up nobody."""
    participant, task = copy
    original_name = "/".join(original)
    severity: Severity = "warning" if participant == original[0] else "error"
    return Finding(
        severity,
        "copy",
        f"Its fixations are a copy of those of {original_name}, so one of the two has the wrong recording.",
        "Put the right recording in its place, or exclude the trial that lacks its own.",
        participant,
        task,
        toml=toml_entry("exclude", participant=participant, task=task, reason=f"a copy of {original_name}"),
    )
