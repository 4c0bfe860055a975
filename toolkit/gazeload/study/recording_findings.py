"""Findings about the recordings: lost signal, implausible values, and trials that stand twice."""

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

# The shares from which a finding is a warning, and an error.
_OFF_CODE, _IMPLAUSIBLE = (0.4, 0.8), (0.1, 0.5)
_FEWEST_FIXATIONS, _LOWEST_RATE_HZ, _RATE_TOLERANCE, _MOST_OVERLAPPING = 10, 50, 0.1, 0.1


def judged(measures: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The measures of the true trials, and for each task whether anybody has a fixation on its code."""
    measures = measures[~measures["task"].str.startswith(OUTSIDE_TRIALS)]
    return measures, (measures["off_code"] < 1).groupby(measures["task"]).any()


def recording_findings(measures: pd.DataFrame) -> Iterator[Finding]:
    measures, has_code = judged(measures)
    for task in has_code.index[~has_code] if has_code.any() else []:
        yield Finding(
            "warning",
            "off_code",
            "Nobody has a fixation on a line of this task.",
            "If it shows no code, exclude it. Else import again with its boxes or its code.",
            task=task,
            toml=toml_entry("exclude", task=task, reason="shows no code"),
        )
    usual_rate = measures["rate_hz"].median() if measures["rate_hz"].notna().any() else 0
    for trial in measures.itertuples():
        yield from _of_fixations(trial, has_code[trial.task])
        yield from _of_timing(trial)
        if pd.notna(trial.samples):
            yield from _of_loss(trial)
            yield from _of_samples(trial, usual_rate)


def trial_finding(
    trial: Any, severity: Severity, code: str, message: str, remedy: str, reason: str = ""
) -> Finding:
    """With a `reason`, it has the lines that exclude the trial."""
    ids = {"participant": trial.participant, "task": trial.task}
    entry = toml_entry("exclude", **ids, reason=reason) if reason else ""
    return Finding(severity, code, message, remedy, **ids, toml=entry)


def _severity(share: float, limits: tuple[float, float]) -> Severity:
    return "error" if share >= limits[1] else "warning"


def _of_fixations(trial: Any, has_code: bool) -> Iterator[Finding]:
    if trial.fixations < _FEWEST_FIXATIONS:
        message = {0: "It has no fixation.", 1: "It has only one fixation."}.get(
            trial.fixations, f"It has only {trial.fixations} fixations."
        )
        remedy = "Exclude the trial if it was cut short, or check how trials and fixations are found."
        yield trial_finding(
            trial,
            "warning" if trial.fixations else "error",
            "few_fixations",
            message,
            remedy,
            "too few fixations",
        )
    if has_code and trial.off_code >= _OFF_CODE[0]:
        message = f"{trial.off_code:.0%} of the fixations are off the code."
        remedy = "Exclude it if its drawing shows a bad calibration, and not if a question was read."
        yield trial_finding(
            trial,
            _severity(trial.off_code, _OFF_CODE),
            "off_code",
            message,
            remedy,
            f"{trial.off_code:.0%} off the code",
        )
    if trial.implausible >= _IMPLAUSIBLE[0]:
        message = (
            f"{trial.implausible:.0%} of the fixations have an implausible duration, outside {SHORTEST_MS} "
            f"to {LONGEST_MS:,} ms."
        )
        remedy = (
            f"Check the unit and the fixation filter, import with {argument('Detection.method', 'ivt')}, or "
            "exclude the trial."
        )
        yield trial_finding(
            trial,
            _severity(trial.implausible, _IMPLAUSIBLE),
            "durations",
            message,
            remedy,
            "implausible durations",
        )


def _of_timing(trial: Any) -> Iterator[Finding]:
    remedy = "Keep one eye's fixations, of one filter."
    if trial.doubled >= _MOST_OVERLAPPING:
        message = (
            f"{trial.doubled:.0%} of the fixations begin together with another, so their time counts twice."
        )
        yield trial_finding(trial, "error", "overlap", message, remedy, "overlapping fixations")
    elif trial.overlapping >= _MOST_OVERLAPPING:
        message = f"{trial.overlapping:.0%} of the fixations begin before the last one has ended."
        yield trial_finding(trial, "warning", "overlap", message, remedy)
    if trial.paused >= MOST_PAUSED:
        message = (
            f"It lasts {trial.seconds:,.0f} s, but only {trial.seconds * (1 - trial.paused):,.0f} s without "
            f"its pauses of over {PAUSE_MS // 1000} s between fixations, so its length counts as unknown."
        )
        remedy = "Correct its onsets if the clock jumped, or split it if it holds two readings."
        yield trial_finding(trial, "warning", "pause", message, remedy, "a long pause")


def _of_loss(trial: Any) -> Iterator[Finding]:
    """Judge lost samples. Fixations are made from the gaze, so only its loss costs the whole trial."""
    shares = {"gaze": trial.gaze_loss, "pupil": trial.pupil_loss}
    losses = {name: share for name, share in shares.items() if pd.notna(share)}
    loss = max(losses.values(), default=0)
    if loss < DOUBTFUL_LOSS:
        return
    message = (
        f"Data loss: {' and '.join(f'{share:.0%} of the {name} samples' for name, share in losses.items())}."
    )
    remedy = "Exclude the trial, or the participant if most of their trials are like it."
    # Fixations beside samples without any gaze were not made from those.
    if USELESS_LOSS <= trial.gaze_loss < 1:
        yield trial_finding(trial, "error", "data_loss", message, remedy, f"{loss:.0%} data loss")
    elif trial.pupil_loss >= USELESS_LOSS:
        remedy = "Such a trial gets no pupil features, and keeps its others."
        yield trial_finding(trial, "warning", "data_loss", message, remedy)
    else:
        yield trial_finding(trial, "warning", "data_loss", message, remedy, f"{loss:.0%} data loss")


def _of_samples(trial: Any, usual_rate: float) -> Iterator[Finding]:
    if abs(trial.rate_hz - usual_rate) > _RATE_TOLERANCE * usual_rate:
        message = (
            f"Its sampling rate is {trial.rate_hz:.0f} Hz, and the study's usual one {usual_rate:.0f} Hz."
        )
        remedy = (
            "Fixations and pupil peaks depend on the rate. Check the tracker's setting, or exclude the trial."
        )
        yield trial_finding(
            trial, "warning", "sampling_rate", message, remedy, f"sampled at {trial.rate_hz:.0f} Hz"
        )
    elif trial.rate_hz < _LOWEST_RATE_HZ:
        message = (
            f"Its sampling rate is only {trial.rate_hz:.0f} Hz, so short fixations and saccades are missed."
        )
        yield trial_finding(
            trial, "warning", "sampling_rate", message, "Import the tracker's full log, if there is one."
        )
    if trial.unsampled >= DOUBTFUL_SHARE:
        where = "in the whole trial" if trial.unsampled >= WRONG_SHARE else "there"
        message = (
            f"{trial.unsampled:.0%} of the fixations lie outside the time of the samples, so the measures "
            f"made from samples are missing {where}."
        )
        yield trial_finding(trial, "warning", "clocks", message, "Put both on one clock, in ms.")
    faults = {
        "unseen": "hold mostly lost gaze or a gap",
        "misplaced": f"lie over {FURTHEST_PX} pixels from their own samples",
    }
    for code, fault in faults.items():
        if (share := getattr(trial, code)) >= DOUBTFUL_SHARE:
            remedy = (
                f"Check how the export was read, or import it with {argument('Detection.method', 'ivt')}."
            )
            yield trial_finding(trial, "warning", code, f"{share:.0%} of the fixations {fault}.", remedy)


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
