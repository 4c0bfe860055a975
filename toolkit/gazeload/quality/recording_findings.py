"""Findings about the recordings."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from gazeload.quality.trial_measures import LONGEST_MS, SHORTEST_MS
from gazeload.study.folder import Study
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload_base.arguments import argument
from gazeload_base.findings import Finding, Severity, toml_entry
from gazeload_features.core.clocks import DOUBTFUL_SHARE, WRONG_SHARE

# The shares from which a finding is a warning, and an error.
_LOSS, _OFF_CODE, _IMPLAUSIBLE, _UNSAMPLED = (0.2, 0.5), (0.4, 0.8), (0.1, 0.5), (DOUBTFUL_SHARE, WRONG_SHARE)
_FEWEST_FIXATIONS, _LOWEST_RATE_HZ, _RATE_TOLERANCE, _MOST_OVERLAPPING = 10, 50, 0.1, 0.1


def recording_findings(study: Study, measures: pd.DataFrame) -> Iterator[Finding]:
    measures = measures[~measures["task"].str.startswith(OUTSIDE_TRIALS)]
    has_code = (measures["off_code"] < 1).groupby(measures["task"]).any()
    if len(has_code) and not has_code.any():
        yield Finding(
            "warning",
            "no_lines",
            None,
            None,
            "No fixation has a line, so only whole trials can be modelled.",
            f"Import again with boxes, or with the code and {argument('Stimuli.editor')}.",
        )
    for task in has_code.index[~has_code] if has_code.any() else []:
        yield Finding(
            "warning",
            "off_code",
            None,
            task,
            "Nobody has a fixation on a line of this task.",
            "If it shows no code, exclude it. Else import again with its boxes or its code.",
            toml_entry("exclude", task=task, reason="shows no code"),
        )
    for trial in measures.itertuples():
        yield from _of_fixations(trial, has_code[trial.task])
        yield from _of_offset(trial, study)
        if study.samples is not None:
            yield from _of_samples(
                trial, measures["rate_hz"].median() if measures["rate_hz"].notna().any() else 0
            )


def _finding(
    trial: Any, severity: Severity, code: str, message: str, remedy: str, reason: str = ""
) -> Finding:
    entry = (
        toml_entry("exclude", participant=trial.participant, task=trial.task, reason=reason) if reason else ""
    )
    return Finding(severity, code, trial.participant, trial.task, message, remedy, entry)


def _severity(share: float, limits: tuple[float, float]) -> Severity:
    return "error" if share >= limits[1] else "warning"


def _of_fixations(trial: Any, has_code: bool) -> Iterator[Finding]:
    if trial.fixations < _FEWEST_FIXATIONS:
        message = f"It has only {trial.fixations} fixations." if trial.fixations else "It has no fixation."
        remedy = "Exclude the trial if it was cut short, or check how trials and fixations are found."
        yield _finding(
            trial,
            "warning" if trial.fixations else "error",
            "few_fixations",
            message,
            remedy,
            "too few fixations",
        )
    if has_code and trial.off_code >= _OFF_CODE[0]:
        message = f"{trial.off_code:.0%} of the fixations are off the code."
        remedy = "Look at its drawing. Exclude it if the calibration is off, and not if a question was read."
        yield _finding(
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
        yield _finding(
            trial,
            _severity(trial.implausible, _IMPLAUSIBLE),
            "durations",
            message,
            remedy,
            "implausible durations",
        )
    if trial.overlapping >= _MOST_OVERLAPPING:
        message = f"{trial.overlapping:.0%} of the fixations begin before the last one has ended."
        yield _finding(trial, "warning", "overlap", message, "Keep one eye's fixations, of one filter.")


def _of_offset(trial: Any, study: Study) -> Iterator[Finding]:
    if pd.isna(trial.offset_px) or not trial.offset_px:
        return
    own = pd.DataFrame({"participant": [trial.participant], "task": [trial.task]})
    applied = [0.0, *(offset.y for offset in study.config.offset if offset.matches(own).all())][-1]
    yield Finding(
        "warning",
        "offset",
        trial.participant,
        trial.task,
        f"The fixations seem to lie {abs(trial.offset_px):.0f} pixels "
        f"{'above' if trial.offset_px > 0 else 'below'} the code.",
        "If its drawing shows that too, add the offset to study.toml.",
        toml_entry(
            "offset", participant=trial.participant, task=trial.task, y=round(applied + trial.offset_px, 1)
        ),
    )


def _of_samples(trial: Any, usual_rate: float) -> Iterator[Finding]:
    if pd.isna(trial.samples):
        message = "It has no samples, though other trials have, so it gets no pupil features."
        yield _finding(
            trial, "warning", "no_samples", message, "Add its samples, or exclude it.", "no samples"
        )
        return
    losses = pd.Series({"gaze": trial.gaze_loss, "pupil": trial.pupil_loss}).dropna()
    if (loss := losses.max()) >= _LOSS[0]:
        message = (
            "Data loss: "
            f"{' and '.join(f'{share:.0%} of the {name} samples' for name, share in losses.items())}."
        )
        remedy = "Exclude the trial, or the participant if most of their trials are like it."
        yield _finding(trial, _severity(loss, _LOSS), "data_loss", message, remedy, f"{loss:.0%} data loss")
    if abs(trial.rate_hz - usual_rate) > _RATE_TOLERANCE * usual_rate:
        message = (
            f"Its sampling rate is {trial.rate_hz:.0f} Hz, and the study's usual one {usual_rate:.0f} Hz."
        )
        remedy = (
            "Fixations and pupil peaks depend on the rate. Check the tracker's setting, or exclude the trial."
        )
        yield _finding(
            trial, "warning", "sampling_rate", message, remedy, f"sampled at {trial.rate_hz:.0f} Hz"
        )
    elif trial.rate_hz < _LOWEST_RATE_HZ:
        message = (
            f"Its sampling rate is only {trial.rate_hz:.0f} Hz, so short fixations and saccades are missed."
        )
        yield _finding(
            trial, "warning", "sampling_rate", message, "Import the tracker's full log, if there is one."
        )
    if trial.unsampled >= _UNSAMPLED[0]:
        message = f"{trial.unsampled:.0%} of the fixations lie outside the time of the samples."
        yield _finding(
            trial, _severity(trial.unsampled, _UNSAMPLED), "clocks", message, "Put both on one clock, in ms."
        )
    if trial.baseline_lost == 1:
        message = "The pupil is lost for its whole baseline, so it gets no pupil features."
        yield _finding(
            trial, "warning", "lost_baseline", message, "Lengthen pupil.baseline_ms, or set it to 0."
        )
