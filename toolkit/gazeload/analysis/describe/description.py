"""Make the tables of `describe`, from a study to a `Description`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from gazeload.analysis.describe.factors import (
    ComparisonDesign,
    ComparisonOptions,
    conditions_of,
    derived_columns,
    reject_doubtful_measures,
    with_conditions,
)
from gazeload.analysis.describe.group_tests import group_differences, group_means
from gazeload.analysis.describe.measures import KIND_PREFIX, ComparedMeasure, chosen_measures
from gazeload.analysis.describe.reading import (
    kind_shares,
    line_dwell,
    placed_fixations,
    ready_made_trials,
    recorded_trials,
    study_tokens,
    token_dwell,
    token_kinds,
)
from gazeload.analysis.describe.shown_tables import description_tables
from gazeload.analysis.describe.summaries import (
    agreement,
    by_participant,
    by_task,
    correlations,
    summary,
    transition_matrix,
    trial_labels,
    without_doubtful,
)
from gazeload.analysis.label_findings import labels_by_target
from gazeload.io.display import notebook_html
from gazeload.study.code import study_areas, with_derived_code
from gazeload.study.folder import Study, StudyArg, as_study, recording_of
from gazeload.study.quality_gate import admit_study
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload.study.sources import Place, Source, known_sources
from gazeload.tables.features import study_table
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, for_result, listening
from gazeload_features.core.areas import area_table, transition_table
from gazeload_features.core.levels import AREA, TRIAL_KEYS
from gazeload_features.core.recording import Recording

_Tables = dict[str, pd.DataFrame]
_OPTIONAL_TABLES = ("token_kinds", "areas", "transitions", "transition_matrix", "groups", "differences")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Description:
    """The outcome of `describe`. A table is empty where the study lacks what it needs.

    Attributes:
        summary: The study's counts, and the sum or the mean of each label. Labels of participants are by
            person.
        tasks: Each task's readers, with their mean times, fixations and labels.
        participants: Each participant's trials, mean times and labels.
        trials: Each trial's family, measures, labels and conditions.
        correlations: How the labels correlate with each other, the reading time and the code's complexity.
        agreement: How far each two kinds of highlight agree.
        lines: Each participant's fixations and dwell on each line.
        tokens: Each participant's dwell on each token.
        token_kinds: Each kind of token's share of the dwell, beside its share of the characters.
        areas: Each trial's fixations, dwell, entries and regressions in each area of interest.
        transitions: How often the eyes went from each area to each other one, in each trial.
        transition_matrix: The same, summed over the trials.
        groups: With `by`, each group's mean, standard deviation and median of each measure.
        differences: With `by`, each test with its effect, its interval, its p-value and its `answer` in
            words. `differs` tells whether it stands after the correction for all tests.
        warnings: What may bias the result, with one entry for each cause.
        left_out: The `participant`, `task` and `reason` of each trial that was left out for an error.
    """

    summary: pd.DataFrame
    tasks: pd.DataFrame
    participants: pd.DataFrame
    trials: pd.DataFrame
    correlations: pd.DataFrame
    agreement: pd.DataFrame
    lines: pd.DataFrame
    tokens: pd.DataFrame
    token_kinds: pd.DataFrame
    areas: pd.DataFrame
    transitions: pd.DataFrame
    transition_matrix: pd.DataFrame
    groups: pd.DataFrame
    differences: pd.DataFrame
    warnings: list[str] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Description(trials={len(self.trials)}, tasks={len(self.tasks)})"

    def _repr_html_(self) -> str:
        tables = description_tables(vars(self))
        cells = {name.replace("_", " ").capitalize(): table.cells for name, table in tables.items()}
        return notebook_html("How the code was read", "", cells)


@dataclass(frozen=True)
class DescribedStudy:
    """The outcome of `describe`, with the study, the code and the design that its page also shows."""

    result: Description
    study: Study
    sources: Mapping[Place, Source]
    tokens: pd.DataFrame
    design: ComparisonDesign | None
    findings: list[Finding]


def describe_study(study: StudyArg, options: ComparisonOptions, despite_errors: bool) -> DescribedStudy:
    """Read a study, measure its reading, sum up its labels, and run any comparison."""
    with listening() as findings:
        study = admit_study(as_study(study), despite_errors)
        sources = known_sources(study)
        recording = None
        if study.fixations is not None:
            recording = with_derived_code(recording_of(study, "trial"), sources)
        tokens = study_tokens(sources)

        tables = {name: pd.DataFrame() for name in _OPTIONAL_TABLES}
        tables |= _reading_tables(study, recording, sources, tokens)
        trials = tables["trials"]
        derived = derived_columns(study, trials)
        reject_doubtful_measures(study, derived, options.measures)
        design = conditions_of(study, trials, derived, options) if options.by else None
        tables |= _area_tables(study, recording, sources)

        all_labels = labels_by_target(study, recording, None)
        sound_labels = without_doubtful(all_labels, study.config)
        doubtful_targets = [target for target, level in all_labels if (target, level) not in sound_labels]
        labels = trial_labels(sound_labels, trials)
        measures = chosen_measures(
            options.measures,
            trials,
            tables["areas"],
            user_areas=[] if study.areas is None else list(study.areas[AREA]),
            labels=labels.of_trials,
            feature_table=partial(study_table, study, "trial"),
        )
        measure_values = pd.DataFrame({measure.name: measure.values for measure in measures}, trials.index)

        units = derived[[*TRIAL_KEYS, "family"]]
        tables["summary"] = summary(trials, units, labels, has_lines=len(tables["lines"]) > 0)
        tables["tasks"] = by_task(trials, units, labels, tokens)
        tables["participants"] = by_participant(trials, labels, study.participants)
        tables["trials"] = with_conditions(study, derived, labels.numbers, measure_values, doubtful_targets)
        tables["correlations"] = correlations(trials, labels)
        tables["agreement"] = agreement(sound_labels, study.highlights)
        if design:
            tables |= _comparison_tables(measures, design, are_named=bool(options.measures))
    result = Description(**tables, **for_result(list(findings)))
    return DescribedStudy(result, study, sources, tokens, design, list(findings))


def _reading_tables(
    study: Study, recording: Recording | None, sources: Mapping[Place, Source], tokens: pd.DataFrame
) -> _Tables:
    """Measure the reading of each trial, line and token."""
    fixations = placed_fixations(study)
    on_code = fixations.dropna(subset="line").astype({"line": "int64"})
    if recording is None:
        trials = ready_made_trials(study)
    else:
        trials = recorded_trials(recording, on_code if len(on_code) else fixations)
    by_token = token_dwell(on_code, tokens, sources)
    tables = {"trials": _in_trials(trials), "lines": line_dwell(on_code), "tokens": by_token}
    if len(by_token):
        shares = kind_shares(by_token).add_prefix(KIND_PREFIX)
        tables["trials"] = tables["trials"].join(shares, on=TRIAL_KEYS)
        tables["token_kinds"] = token_kinds(by_token, tokens)
    return tables


def _area_tables(study: Study, recording: Recording | None, sources: Mapping[Place, Source]) -> _Tables:
    """Measure the reading of each area of interest, and count the transitions between areas."""
    if recording is None:
        return {}
    areas = study_areas(study, sources)
    if areas is None:
        return {}
    measures = area_table(recording, areas, study.config.feature_settings())
    if measures.empty:
        return {}
    # The code's constructs would cut up the user's own areas.
    if areas["given"].any():
        areas = areas[areas["given"]]
    transitions = transition_table(recording, areas)
    return {
        "areas": _in_trials(measures),
        "transitions": transitions,
        "transition_matrix": transition_matrix(transitions),
    }


def _comparison_tables(
    measures: Sequence[ComparedMeasure], design: ComparisonDesign, are_named: bool
) -> _Tables:
    """Compare the groups. A usual measure is skipped if it is itself a factor or a covariate."""
    if not are_named:
        measures = [measure for measure in measures if not design.uses(measure.name)]
    if not measures:
        raise InputError(f"The study has none of the usual measures. Name some with {argument('measures')}.")
    return {"groups": group_means(measures, design), "differences": group_differences(measures, design)}


def _in_trials(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows of what was recorded between the trials."""
    return table[~table["task"].str.startswith(OUTSIDE_TRIALS)].reset_index(drop=True)
