"""`describe`: who read what for how long, with which labels, and in which order."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.checking.label_findings import labelled_rows
from gazeload.describing.description_page import FIGURES, TABLES, description_figures, description_tables
from gazeload.describing.dwell import kind_shares, line_dwell, study_tokens, token_dwell, token_kinds
from gazeload.describing.group_comparison import group_differences, group_means
from gazeload.describing.groups import groups_of
from gazeload.describing.label_summary import agreement, correlations, trial_labels, without_doubtful
from gazeload.describing.reading_view import reading_view
from gazeload.describing.trial_figures import (
    COMPLEXITY,
    FIXATIONS,
    READING_ORDER,
    READING_TIME,
    ready_made_trials,
    recorded_trials,
)
from gazeload.files.destination import Destination
from gazeload.files.table_reading import PathArg
from gazeload.files.writing import write_table
from gazeload.pages.exhibits import exhibit_files, write_page
from gazeload.pages.notebook import notebook_html
from gazeload.quality.gate import admitted
from gazeload.study.code_lines import code_lines
from gazeload.study.derived import with_derived_code
from gazeload.study.families import family_column
from gazeload.study.folder import Study, StudyArg, as_study, recording_of, study_files
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload.study.sources import Place, Source, known_sources
from gazeload_base.findings import for_result
from gazeload_base.policy import listening
from gazeload_features.core.levels import TRIAL_KEYS

PAGE_FILE = "describe.html"
# These are too long for the page.
_LONG_TABLES = ("trials", "lines", "tokens")
_FILES = (PAGE_FILE, *exhibit_files(FIGURES, TABLES), *(f"tables/{name}.csv" for name in _LONG_TABLES))
_COMPARED = (READING_TIME, FIXATIONS, "mean_fixation_ms", *READING_ORDER)
_FIXATION_COLUMNS = [*TRIAL_KEYS, "onset_ms", "duration_ms", "file", "line", "column", "word"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Description:
    """The outcome of `describe`. A table is empty where the study lacks what it needs.

    Attributes:
        summary: The study's counts, and the sum or the mean of each label.
        tasks: Each task's readers, with their mean times, fixations and labels.
        trials: Each trial's times, fixations, reading order, shares of dwell and labels.
        correlations: How the labels correlate with each other, the reading time and the code's complexity.
        agreement: How far each two kinds of highlight agree.
        lines: Each participant's fixations and dwell on each line.
        tokens: Each participant's dwell on each token.
        token_kinds: Each kind of token's share of the dwell, beside its share of the characters.
        groups: With `by`, each group's mean and standard deviation of each measure.
        differences: With `by`, each measure's difference between each two groups, with its effect size, its
            interval and its p-value. `differs` tells whether it stands after the correction for all tests.
        warnings: What may bias the result, with one entry for each cause.
        left_out: The `participant`, `task` and `reason` of each trial that was left out for an error.
    """

    summary: pd.DataFrame
    tasks: pd.DataFrame
    trials: pd.DataFrame
    correlations: pd.DataFrame
    agreement: pd.DataFrame
    lines: pd.DataFrame
    tokens: pd.DataFrame
    token_kinds: pd.DataFrame
    groups: pd.DataFrame
    differences: pd.DataFrame
    warnings: list[str] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Description(trials={len(self.trials)}, tasks={len(self.tasks)})"

    def _repr_html_(self) -> str:
        tables = description_tables(vars(self)).items()
        cells = {name.replace("_", " ").capitalize(): table.cells for name, table in tables}
        return notebook_html("How the code was read", "", cells)


def describe(
    study: StudyArg, *, by: str | None = None, out: PathArg | None = None, despite_errors: bool = False
) -> Description:
    """Describe a study's tasks, labels and reading, and compare groups or conditions.

    Args:
        study: A study folder, a `Study`, or a dict of a study's tables.
        by: A column of participants.csv, trials.csv or tasks.csv, whose 2 to 8 values are the groups.
        out: A folder for the tables, and for a page that also draws the dwell and the scan paths.
        despite_errors: Whether to keep the trials in which `check` finds an error.

    Returns:
        A `Description`.

    Examples:
        >>> described = gazeload.describe(gazeload.simulate("read", participants=3, tasks=2))
        >>> described.tasks[["task", "readers"]].to_numpy().tolist()
        [['T01', 3], ['T02', 3]]
    """
    destination = None if out is None else Destination(Path(out), _FILES, study_files(study))
    with listening() as heard:
        study = admitted(as_study(study), despite_errors)
        found = _tables(study, sources := known_sources(study), by)
    told = for_result(list(heard))
    if destination:
        with destination.replaced() as folder:
            _write(study, sources, found, by, told, folder)
    return Description(**found, **told)


def _tables(study: Study, sources: Mapping[Place, Source], by: str | None) -> dict[str, pd.DataFrame]:
    found = {one.name: pd.DataFrame() for one in fields(Description) if one.default_factory is MISSING}
    recording = None if study.fixations is None else with_derived_code(recording_of(study, "trial"), sources)
    fixations, tokens = _fixations(study), study_tokens(sources)
    on_code = fixations.dropna(subset="line").astype({"line": "int64"})
    trials = (
        recorded_trials(recording, on_code if len(on_code) else fixations)
        if recording
        else ready_made_trials(study)
    )
    trials = trials[~trials["task"].str.startswith(OUTSIDE_TRIALS)].reset_index(drop=True)
    groups = None if by is None else groups_of(study, trials, by)
    by_token = token_dwell(on_code, tokens, sources)
    if len(by_token):
        trials = trials.join(kind_shares(by_token).add_prefix("dwell_on_"), on=TRIAL_KEYS)
        found["token_kinds"] = token_kinds(by_token, tokens)
    units = trials[TRIAL_KEYS].assign(family=family_column(study, trials).get("family", trials["task"]))
    labelled = without_doubtful(labelled_rows(study, recording, None), study.config)
    labels = trial_labels(labelled, trials)
    found |= {
        "summary": _summary(trials, units, labels, has_lines=len(on_code) > 0),
        "tasks": _tasks(trials, units, labels, tokens),
        "trials": trials.join(labels),
        "correlations": correlations(trials, labels),
        "agreement": agreement(labelled, study.highlights),
        "lines": line_dwell(on_code),
        "tokens": by_token.reset_index(drop=True),
    }
    if groups is not None:
        measures = trials.filter(_COMPARED).join(trials.filter(like="dwell_on_"))
        found["groups"] = group_means(measures, groups, units)
        found["differences"] = group_differences(measures, groups, units)
    return found


def _write(
    study: Study,
    sources: Mapping[Place, Source],
    found: dict[str, pd.DataFrame],
    by: str | None,
    told: dict[str, Any],
    folder: Path,
) -> None:
    fixations, view = _fixations(study), None
    if fixations["line"].notna().any():
        view = reading_view(fixations, code_lines(sources=sources), study_tokens(sources), found["tokens"])
    write_page(
        folder / PAGE_FILE,
        description_figures(found),
        description_tables(found),
        by=by,
        view=view,
        families=found["summary"].set_index("figure")["value"]["families"],
        title=study.config.title or Path(study.name).name,
        simulated=study.config.simulated,
        **told,
    )
    for name in _LONG_TABLES:
        if len(found[name]):
            write_table(found[name], folder / "tables" / f"{name}.csv")


def _fixations(study: Study) -> pd.DataFrame:
    """With every column that a description reads, whether the study has it or not."""
    table = (pd.DataFrame() if study.fixations is None else study.fixations).reindex(
        columns=_FIXATION_COLUMNS
    )
    return table.astype({"file": "str", "word": "str", "line": float, "column": float}).fillna({"file": ""})


def _summary(
    trials: pd.DataFrame, units: pd.DataFrame, labels: pd.DataFrame, has_lines: bool
) -> pd.DataFrame:
    counts = dict(zip(("participants", "tasks", "families"), units.nunique(), strict=True))
    figures: dict[str, float] = {**counts, "trials": len(trials)}
    if "all_fixations" in trials:
        figures["all_fixations"] = trials["all_fixations"].sum()
    if has_lines and FIXATIONS in trials:
        figures["fixations_on_code"] = trials[FIXATIONS].sum()
        figures["most_in_a_trial"] = trials[FIXATIONS].max()
    for name, values in labels.items():
        if values.dropna().isin([0, 1]).all():
            figures[f"trials where {name}" + " is 1" * (" is " not in name)] = values.sum()
        else:
            figures[f"mean {name}"] = values.mean()
    return pd.DataFrame({"figure": list(figures), "value": list(map(float, figures.values()))})


def _tasks(
    trials: pd.DataFrame, units: pd.DataFrame, labels: pd.DataFrame, tokens: pd.DataFrame
) -> pd.DataFrame:
    by_task = trials.groupby("task")
    table = by_task.size().to_frame("readers")
    if units["family"].nunique() < len(table):
        table.insert(0, "family", units.groupby("task")["family"].first())
    if len(tokens):
        table["lines"] = tokens[["task", "file", "line"]].drop_duplicates().groupby("task").size()
    table = table.join(by_task[list(trials.filter([COMPLEXITY, "seconds", READING_TIME, FIXATIONS]))].mean())
    if FIXATIONS in trials:
        table["fixations_sd"] = by_task[FIXATIONS].std()
    means = labels.groupby(trials["task"]).mean()
    return table.join(means.rename(columns={name: f"{name} (label)" for name in table})).reset_index()
