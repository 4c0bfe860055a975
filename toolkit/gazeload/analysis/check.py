"""Judge the quality of a study: gather all findings, and the figures of each trial and participant."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from gazeload.analysis.label_findings import LabelsByTarget, class_balance, label_findings, labels_by_target
from gazeload.analysis.unusual_trials import with_unusualness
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
from gazeload.study.recording_findings import judged_trials, recording_findings, trial_finding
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
        trials: The figures by which each trial was judged. `unusual` is how far it lies from its task's
            median, in robust standard deviations, in the measure `unusual_in`.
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
        counts = self.findings["severity"].value_counts()
        text = " ".join(f"{severity.capitalize()}s: {counts.get(severity, 0):,}." for severity in SEVERITIES)
        tables = {"Findings": self.findings.drop(columns="toml"), "Participants": self.participants}
        return notebook_html("The study's quality", text, tables)


@dataclass(frozen=True)
class CheckedStudy:
    """The outcome of `check`, with the study, the labels and the code that its page also shows."""

    result: CheckResult
    study: Study
    labels: LabelsByTarget
    sources: dict[Place, Source]


def check_study(study: Study, target: str | None) -> CheckedStudy:
    """Judge a study's recordings, code and labels, without changing anything."""
    with listening(quiet=True) as source_faults:
        sources = known_sources(study)
    recording = None
    fixations = pd.DataFrame(columns=TRIAL_KEYS)
    if study.fixations is not None:
        recording = with_derived_code(recording_of(study, "trial"), sources)
        fixations = study.fixations.reset_index(drop=True)
    placement = placement_measures(study)
    trials = _trial_figures(study, placement)
    labels = labels_by_target(study, recording, target)

    # `label_findings` lists the orphaned labels again, trial by trial.
    findings = [finding for finding in study.findings if finding.code != "orphans"]
    findings += source_faults
    if len(trials):
        findings += recording_findings(trials)
    findings += placement_findings(study, placement)
    if len(trials):
        findings += _missing_input_findings(study, trials)
    if recording is not None:
        findings += _code_findings(study, recording, sources, source_faults)
    findings += drift_findings(study)
    findings += structure_findings(study)
    findings += analysis_findings(study)
    findings += order_findings(study)
    findings += label_findings(study, recording, labels)
    findings += _unexplained_exclusions(study)

    findings_table = _worst_first(findings, trials)
    result = CheckResult(
        findings=findings_table,
        trials=trials,
        participants=_participant_figures(trials, findings_table),
        balance=class_balance(labels),
        fixations=fixations,
    )
    return CheckedStudy(result, study, labels, sources)


def _worst_first(findings: list[Finding], trials: pd.DataFrame) -> pd.DataFrame:
    """Make a table of the findings, sorted by their severity and then by the harm to their trial."""
    harm = harm_by_trial(trials)

    def rank(finding: Finding) -> tuple[int, float]:
        return SEVERITIES.index(finding.severity), -harm.get((finding.participant, finding.task), 1)

    rows = [asdict(finding) for finding in sorted(findings, key=rank)]
    return pd.DataFrame(rows, columns=_FINDING_COLUMNS, dtype="str")


def _trial_figures(study: Study, placement: pd.DataFrame) -> pd.DataFrame:
    """Measure each trial, and add the figures that only `check` needs."""
    figures = trial_measures(study)
    trials = list(figures[TRIAL_KEYS].itertuples(index=False, name=None))
    offsets = placement.set_index(TRIAL_KEYS)["offset_px"].to_dict()
    is_lost = _lost_baselines(study)
    return with_unusualness(figures).assign(
        offset_px=[offsets.get(trial, np.nan) for trial in trials],
        baseline_lost=[float(is_lost.get(trial, np.nan)) for trial in trials],
    )


def _lost_baselines(study: Study) -> dict[Trial, bool]:
    """Tell for each trial that needs a pupil baseline whether no valid sample lies in it."""
    settings = study.config.pupil
    if study.samples is None or "pupil" not in study.samples or settings.cleaned or not settings.baseline_ms:
        return {}
    is_lost = {}
    for trial, rows in rows_by_trial(study.samples).items():
        samples = study.samples.iloc[rows]
        if len(samples) > 1:
            times, sizes = clean_pupil(*recorded_pupil(samples, settings), settings)
            baseline = baseline_of(times, sizes, samples["time_ms"].min(), settings)
            is_lost[trial] = bool(np.isnan(baseline))
    return is_lost


def _participant_figures(trials: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """Sum up the trials' figures and findings for each participant. Shares are means over the trials."""
    table = trials.groupby("participant").agg(
        trials=("task", "size"),
        fixations=("fixations", "sum"),
        rate_hz=("rate_hz", "median"),
        gaze_loss=("gaze_loss", "mean"),
        pupil_loss=("pupil_loss", "mean"),
        off_code=("off_code", "mean"),
        implausible=("implausible", "mean"),
    )
    for severity in ("error", "warning"):
        counts = findings.loc[findings["severity"] == severity, "participant"].value_counts()
        table[f"{severity}s"] = counts.reindex(table.index, fill_value=0)
    return table.reset_index()


def _missing_input_findings(study: Study, trials: pd.DataFrame) -> Iterator[Finding]:
    """Warn of a study without lines, and of each trial without samples or without a pupil baseline."""
    trials, task_has_code = judged_trials(trials)
    if len(task_has_code) and not task_has_code.any():
        message = "No fixation has a line, so only whole trials can be modelled."
        remedy = f"Import again with boxes, or with the code and {argument('Stimuli.editor')}."
        yield Finding("warning", "no_lines", message, remedy)
    for trial in trials.itertuples():
        if study.samples is not None and pd.isna(trial.samples):
            message = "It has no samples, though other trials have, so it gets no pupil features."
            remedy = "Add its samples, or exclude it."
            yield trial_finding(trial, "warning", "no_samples", message, remedy, "no samples")
        if trial.baseline_lost == 1:
            message = "The pupil is lost for its whole baseline, so it gets no pupil features."
            remedy = "Lengthen pupil.baseline_wait_ms, or set pupil.baseline_ms to 0."
            yield trial_finding(trial, "warning", "lost_baseline", message, remedy)


def _code_findings(
    study: Study, recording: Recording, sources: Collection[Place], source_faults: Collection[Finding]
) -> Iterator[Finding]:
    """Warn of each task without code in a study that has some, and of trials that miss all fragments."""
    if "line" not in recording.fixations:
        return
    on_code = recording.fixations[recording.fixations["line"].notna()]
    if sources:
        known_tasks = {task for task, _ in sources}
        faulty_tasks = {fault.task for fault in source_faults}
        for task in sorted(set(on_code["task"]) - known_tasks - faulty_tasks):
            message = "Its code is unknown, so it has no code features and no derived fragments."
            remedy = "Give its path under `source` in tasks.csv."
            yield Finding("warning", "source", message, remedy, task=task)
    if study.fragments is not None and recording.code.fragments is not None:
        is_outside = recording.code.fragment_of(on_code) == OTHER_FRAGMENT
        misses_all = is_outside.groupby([on_code[key] for key in TRIAL_KEYS]).all()
        for participant, task in misses_all.index[misses_all]:
            message = "Every fixation misses the task's fragments."
            remedy = "Check its ranges in fragments.csv."
            yield Finding("warning", "fragments", message, remedy, participant, task)


def _unexplained_exclusions(study: Study) -> Iterator[Finding]:
    for exclusion in study.config.exclude:
        if not exclusion.reason:
            message = "It is excluded, with no reason given."
            yield Finding("note", "exclusion", message, "Add a `reason`.", **exclusion.ids)
