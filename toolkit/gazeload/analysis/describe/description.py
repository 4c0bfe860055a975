"""The tables of `describe`, from a study to a `Description`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from gazeload.analysis.describe.factors import Conditions, with_conditions
from gazeload.analysis.describe.group_tests import group_differences, group_means
from gazeload.analysis.describe.measures import KIND_PREFIX, chosen_measures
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
from gazeload.analysis.label_findings import labelled_rows
from gazeload.io.display import notebook_html
from gazeload.study.code import study_areas
from gazeload.study.folder import Study
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload.study.sources import Place, Source
from gazeload.tables.features import study_table
from gazeload_base.errors import InputError, argument
from gazeload_features.core.areas import area_table, transition_table
from gazeload_features.core.levels import AREA, TRIAL_KEYS
from gazeload_features.core.recording import Recording

_Tables = dict[str, pd.DataFrame]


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
        tables = description_tables(vars(self)).items()
        cells = {name.replace("_", " ").capitalize(): table.cells for name, table in tables}
        return notebook_html("How the code was read", "", cells)


def reading_tables(study: Study, recording: Recording | None, sources: Mapping[Place, Source]) -> _Tables:
    fixations, tokens, found = placed_fixations(study), study_tokens(sources), {}
    on_code = fixations.dropna(subset="line").astype({"line": "int64"})
    trials = (
        recorded_trials(recording, on_code if len(on_code) else fixations)
        if recording
        else ready_made_trials(study)
    )
    trials, by_token = _in_trials(trials), token_dwell(on_code, tokens, sources)
    if len(by_token):
        trials = trials.join(kind_shares(by_token).add_prefix(KIND_PREFIX), on=TRIAL_KEYS)
        found["token_kinds"] = token_kinds(by_token, tokens)
    return found | {"trials": trials, "lines": line_dwell(on_code), "tokens": by_token}


def area_tables(study: Study, recording: Recording | None, sources: Mapping[Place, Source]) -> _Tables:
    """Transitions are between the user's own areas if there are any, as constructs would cut those up."""
    if recording is None or (areas := study_areas(study, sources)) is None:
        return {}
    if (table := area_table(recording, areas, study.config.feature_settings())).empty:
        return {}
    moves = transition_table(recording, areas[areas["given"] == areas["given"].any()])
    return {"areas": _in_trials(table), "transitions": moves, "transition_matrix": transition_matrix(moves)}


def summary_tables(
    study: Study,
    recording: Recording | None,
    found: _Tables,
    made: pd.DataFrame,
    design: Conditions | None,
    names: Sequence[str],
    tokens: pd.DataFrame,
) -> _Tables:
    trials, units = found["trials"], made[[*TRIAL_KEYS, "family"]]
    every = labelled_rows(study, recording, None)
    labelled = without_doubtful(every, study.config)
    doubtful = [target for target, level in every if (target, level) not in labelled]
    labels, given = trial_labels(labelled, trials), [] if study.areas is None else list(study.areas[AREA])
    features = partial(study_table, study, "trial")
    measures = chosen_measures(names, trials, found["areas"], given, labels.of_trials, features)
    compared = pd.DataFrame({one.name: one.values for one in measures}, trials.index)
    tables = {
        "summary": summary(trials, units, labels, has_lines=len(found["lines"]) > 0),
        "tasks": by_task(trials, units, labels, tokens),
        "participants": by_participant(trials, labels, study.participants),
        "trials": with_conditions(study, made, labels.numbers, compared, doubtful),
        "correlations": correlations(trials, labels),
        "agreement": agreement(labelled, study.highlights),
    }
    if design:
        if not (measures := [one for one in measures if names or not design.uses(one.name)]):
            raise InputError(
                f"The study has none of the usual measures. Name some with {argument('measures')}."
            )
        tables |= {
            "groups": group_means(measures, design),
            "differences": group_differences(measures, design),
        }
    return tables


def _in_trials(table: pd.DataFrame) -> pd.DataFrame:
    return table[~table["task"].str.startswith(OUTSIDE_TRIALS)].reset_index(drop=True)
