"""`check`: the quality of a study, per participant and trial."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import pandas as pd

from gazeload.checking.closer_findings import closer_findings, with_closer_measures
from gazeload.checking.code_findings import code_findings
from gazeload.checking.label_findings import balance_of, label_findings, labelled_rows
from gazeload.checking.mending import folder_of, write_drift, write_exclusions
from gazeload.io.destination import Destination
from gazeload.io.display import notebook_html
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_table
from gazeload.reports.check_page import by_participant, check_page, drawings
from gazeload.study.code import with_derived_code
from gazeload.study.folder import Study, StudyArg, as_study, recording_of, study_files
from gazeload.study.placement_findings import (
    drift_findings,
    placement_findings,
    placement_measures,
    structure_findings,
)
from gazeload.study.quality_gate import analysis_findings
from gazeload.study.recording_findings import recording_findings
from gazeload.study.sources import known_sources
from gazeload.study.trial_measures import harm_by_trial, trial_measures
from gazeload.study.trial_order import order_findings
from gazeload_base.findings import SEVERITIES, Finding, listening
from gazeload_features.core.levels import TRIAL_KEYS

CHECK_PAGE = "check.html"
_FINDING_COLUMNS = ["severity", "code", "participant", "task", "message", "remedy", "toml"]
_FILES = (
    CHECK_PAGE,
    *(f"check_{name}.csv" for name in ("findings", "trials", "participants", "balance", "fixations")),
)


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


def check(
    study: StudyArg,
    *,
    target: str | None = None,
    out: PathArg | None = None,
    correct_drift: bool = False,
    exclude_errors: bool = False,
) -> CheckResult:
    """Check the quality of a study's recordings, code and labels. The study changes only if you ask.

    Args:
        study: A study folder, a `Study`, or a dict of a study's tables.
        target: The one target whose labels are checked. By default, all are.
        out: A folder for the tables, and for a page that draws each trial's fixations over its code.
        correct_drift: Whether to estimate the drift first, and write it to the study's drift_correction.csv.
        exclude_errors: Whether to add an exclusion to study.toml for each trial that has an error. The result
            then tells of the study without them.

    Returns:
        A `CheckResult`.

    Examples:
        >>> checked = gazeload.check(gazeload.simulate("sound", participants=3, tasks=2))
        >>> checked.participants["errors"].tolist()
        [0, 0, 0]
    """
    destination = None if out is None else Destination(Path(out), _FILES, study_files(study))
    study = as_study(study)
    if correct_drift or exclude_errors:
        # Any mistake in the arguments shows before the study is changed.
        folder, before = folder_of(study), check(study, target=target)
        if correct_drift:
            write_drift(study)
        if exclude_errors:
            study = as_study(folder) if correct_drift else study
            write_exclusions(study, (check(study, target=target) if correct_drift else before).findings)
        study = as_study(folder)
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
    if destination:
        with destination.replaced() as folder:
            for name, table in tables.items():
                write_table(table, folder / f"check_{name}.csv")
            (folder / CHECK_PAGE).write_text(
                check_page(study, tables, labelled, drawings(study, sources)), encoding="utf-8"
            )
    return CheckResult(**tables)


def _unexplained_exclusions(study: Study) -> list[Finding]:
    return [
        Finding("note", "exclusion", "It is excluded, with no reason given.", "Add a `reason`.", **one.ids)
        for one in study.config.exclude
        if not one.reason
    ]
