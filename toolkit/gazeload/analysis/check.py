"""The quality of a study, for each participant and trial."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from gazeload.analysis.label_findings import balance_of, label_findings, labelled_rows
from gazeload.io.display import notebook_html
from gazeload.study.code import with_derived_code
from gazeload.study.folder import Study, recording_of
from gazeload.study.placement_findings import (
    drift_findings,
    placement_findings,
    placement_measures,
    structure_findings,
)
from gazeload.study.quality_gate import analysis_findings
from gazeload.study.recording_findings import judged, recording_findings, trial_finding
from gazeload.study.sources import Place, Source, known_sources
from gazeload.study.trial_measures import harm_by_trial, trial_measures
from gazeload.study.trial_order import order_findings
from gazeload_base.errors import argument
from gazeload_base.findings import SEVERITIES, Finding, Trial, listening
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.signals.pupil_cleaning import baseline_of, clean_pupil, recorded_pupil
from gazeload_features.syntax.structure import OTHER_FRAGMENT

_FINDING_COLUMNS = ["severity", "code", "participant", "task", "message", "remedy", "toml"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CheckResult:
    """The outcome of `check`.

    Attributes:
        findings: What is wrong, the worst first. Each finding has a remedy, and where it helps the lines to
            add to study.toml under `toml`.
        trials: The figures by which each trial was judged.
        participants: The same figures for each participant.
        balance: How many rows each class of each target has.
        fixations: Every fixation with the line that it has after any correction. Where some were moved,
            `recorded_y` and `recorded_line` tell where they were before.
    """

    findings: pd.DataFrame
    trials: pd.DataFrame
    participants: pd.DataFrame
    balance: pd.DataFrame
    fixations: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        return f"CheckResult({self.findings['severity'].value_counts().to_dict()})"

    def _repr_html_(self) -> str:
        counts = " ".join(
            f"{one.capitalize()}s: {(self.findings['severity'] == one).sum():,}." for one in SEVERITIES
        )
        tables = {"Findings": self.findings.drop(columns="toml"), "Participants": self.participants}
        return notebook_html("The study's quality", counts, tables)


@dataclass(frozen=True)
class CheckedStudy:
    """The outcome of `check`, with the labels and the code that its page also shows."""

    result: CheckResult
    labelled: dict[tuple[str, str], pd.DataFrame]
    sources: dict[Place, Source]


def check_study(study: Study, target: str | None) -> CheckedStudy:
    """Judge a study's recordings, code and labels, without changing anything."""
    with listening(quiet=True) as faults:
        sources = known_sources(study)
    recording = None if study.fixations is None else with_derived_code(recording_of(study, "trial"), sources)
    placement = placement_measures(study)
    trials = with_closer_measures(study, trial_measures(study), placement)
    labelled = labelled_rows(study, recording, target)
    found = [
        # Orphaned labels are listed below, trial by trial.
        *(one for one in study.findings if one.code != "orphans"),
        *faults,
        *(recording_findings(trials) if len(trials) else ()),
        *placement_findings(study, placement),
        *(closer_findings(study, trials) if len(trials) else ()),
        *(code_findings(study, recording, {*sources}, {one.task for one in faults}) if recording else ()),
        *drift_findings(study),
        *structure_findings(study),
        *analysis_findings(study),
        *order_findings(study),
        *label_findings(study, recording, labelled),
        *_unexplained_exclusions(study),
    ]
    harm = harm_by_trial(trials)
    found.sort(key=lambda one: (SEVERITIES.index(one.severity), -harm.get((one.participant, one.task), 1)))
    findings = pd.DataFrame(map(asdict, found), columns=_FINDING_COLUMNS, dtype="str")
    tables = {
        "findings": findings,
        "trials": trials,
        "participants": by_participant(trials, findings),
        "balance": balance_of(labelled),
        "fixations": pd.DataFrame(columns=TRIAL_KEYS)
        if study.fixations is None
        else study.fixations.reset_index(drop=True),
    }
    return CheckedStudy(CheckResult(**tables), labelled, sources)


def _unexplained_exclusions(study: Study) -> list[Finding]:
    return [
        Finding("note", "exclusion", "It is excluded, with no reason given.", "Add a `reason`.", **one.ids)
        for one in study.config.exclude
        if not one.reason
    ]


def by_participant(trials: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """Sum up the trials' figures and findings for each participant. Shares are means over the trials."""
    figures = {"task": "size", "fixations": "sum", "rate_hz": "median"}
    shares = dict.fromkeys(["gaze_loss", "pupil_loss", "off_code", "implausible"], "mean")
    table = trials.groupby("participant").agg(figures | shares).rename(columns={"task": "trials"})
    counts = {
        f"{severity}s": findings.loc[findings["severity"] == severity, "participant"].value_counts()
        for severity in ("error", "warning")
    }
    return table.assign(
        **{name: one.reindex(table.index, fill_value=0) for name, one in counts.items()}
    ).reset_index()


def with_closer_measures(study: Study, measures: pd.DataFrame, placement: pd.DataFrame) -> pd.DataFrame:
    """Add each trial's `offset_px`, and whether its pupil's baseline is lost."""
    trials = list(measures[TRIAL_KEYS].itertuples(index=False, name=None))
    offsets = placement.set_index(TRIAL_KEYS)["offset_px"].to_dict()
    lost = dict(_lost_baselines(study))
    return measures.assign(
        offset_px=[offsets.get(trial, np.nan) for trial in trials],
        baseline_lost=[float(lost.get(trial, np.nan)) for trial in trials],
    )


def _lost_baselines(study: Study) -> Iterator[tuple[Trial, bool]]:
    pupil = study.config.pupil
    if study.samples is None or "pupil" not in study.samples or pupil.cleaned or not pupil.baseline_ms:
        return
    for trial, rows in rows_by_trial(study.samples).items():
        if len(samples := study.samples.iloc[rows]) > 1:
            cleaned = clean_pupil(*recorded_pupil(samples, pupil), pupil)
            yield trial, np.isnan(baseline_of(*cleaned, samples["time_ms"].min(), pupil))


def closer_findings(study: Study, measures: pd.DataFrame) -> Iterator[Finding]:
    measures, has_code = judged(measures)
    if len(has_code) and not has_code.any():
        yield Finding(
            "warning",
            "no_lines",
            "No fixation has a line, so only whole trials can be modelled.",
            f"Import again with boxes, or with the code and {argument('Stimuli.editor')}.",
        )
    for trial in measures.itertuples():
        if study.samples is not None and pd.isna(trial.samples):
            message = "It has no samples, though other trials have, so it gets no pupil features."
            remedy = "Add its samples, or exclude it."
            yield trial_finding(trial, "warning", "no_samples", message, remedy, "no samples")
        if trial.baseline_lost == 1:
            message = "The pupil is lost for its whole baseline, so it gets no pupil features."
            remedy = "Lengthen pupil.baseline_wait_ms, or set pupil.baseline_ms to 0."
            yield trial_finding(trial, "warning", "lost_baseline", message, remedy)


def code_findings(
    study: Study, recording: Recording, known: Collection[Place], faulty: Collection[str | None]
) -> Iterator[Finding]:
    """`known` are the places whose code is used, and `faulty` the tasks whose code can't be."""
    if "line" not in recording.fixations:
        return
    on_code = recording.fixations[recording.fixations["line"].notna()]
    for task in sorted(set(on_code["task"]) - {task for task, _ in known} - set(faulty)) if known else ():
        message = "Its code is unknown, so it has no code features and no derived fragments."
        yield Finding("warning", "source", message, "Give its path under `source` in tasks.csv.", task=task)
    if study.fragments is not None and recording.code.fragments is not None:
        outside = recording.code.fragment_of(on_code) == OTHER_FRAGMENT
        missed = outside.groupby([on_code[key] for key in TRIAL_KEYS]).all()
        for trial in missed.index[missed]:
            message = "Every fixation misses the task's fragments."
            yield Finding("warning", "fragments", message, "Check its ranges in fragments.csv.", *trial)
