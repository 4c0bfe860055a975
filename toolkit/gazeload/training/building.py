"""Building the training table from the labelled rows, with all that the search will read."""

from dataclasses import replace

import pandas as pd

from gazeload.features.given_tables import (
    Columns,
)
from gazeload.features.pooling import TaskNorms
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.target import Target
from gazeload.study.code import full_recording
from gazeload.study.config import Settings
from gazeload.study.folder import DataArg
from gazeload.training.labelled_rows import LabelledRows, load_rows
from gazeload.training.series import with_series_for
from gazeload.training.table import TrainingTable
from gazeload.training.tunable_features import StudyRemeasuring
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import listening, notice
from gazeload_base.progress import Progress
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS, measured_level
from gazeload_pipelines.data.dataset import CODE_GROUP
from gazeload_pipelines.data.identities import is_constant_within
from gazeload_pipelines.data.schemes import scheme_named
from gazeload_pipelines.search.options import Search


def training_table(
    rows: LabelledRows, search: Search, scheme: str = "participant", progress: Progress | None = None
) -> TrainingTable:
    """This may load a code encoder, and take minutes."""
    table, labels, inputs, trials = rows.table, rows.labels, rows.inputs, None
    if inputs.level == PARTICIPANT:
        # The code of a participant's tasks says nothing of them but which tasks they read.
        groups = {name: group for name, group in inputs.groups.items() if group != CODE_GROUP}
        if len(groups) < len(inputs.groups):
            notice(f"The group '{CODE_GROUP}' is left out, as it only tells which tasks a participant read.")
        inputs = replace(inputs, groups=groups, text=[name for name in inputs.text if name in groups])
        trials = table[[*TRIAL_KEYS, *groups]]
        table = TaskNorms.of(trials, list(groups)).pooled(trials, list(groups))
        labels = labels.groupby(trials[PARTICIPANT]).first().reset_index(drop=True)
        _check_pooled(table, labels, search, scheme)
        named = rows.covariates.named.add_prefix(" ")
        covariates = TaskNorms().pooled(trials[TRIAL_KEYS].join(named), list(named))[list(named)]
    else:
        covariates = pd.concat([rows.covariates.named, rows.covariates.order], axis=1)
    table, inputs = with_series_for(table, inputs, rows, search, progress)
    remeasuring = _remeasuring(rows, inputs, labels) if search.tune_features else None
    return TrainingTable(
        table,
        labels,
        rows.kind,
        inputs,
        rows.study,
        rows.settings,
        remeasuring,
        covariates,
        trials,
        rows.made_with,
    )


def load_training_table(
    data: DataArg,
    target: Target,
    level: str | None,
    columns: Columns,
    search: Search,
    settings: Settings | None,
    progress: Progress | None = None,
    scheme: str = "participant",
) -> TrainingTable:
    """With all rows, whatever their errors, as a paper's reproduction needs them."""
    rows = load_rows(data, target, level, columns, search, settings, None, scheme, despite_errors=True)
    return training_table(rows, search, scheme, progress)


def _remeasuring(rows: LabelledRows, inputs: Inputs, labels: pd.Series) -> StudyRemeasuring:
    study, level = rows.study, measured_level(inputs.level)
    remedy = f"Leave out {argument('Search.tune_features')}."
    if study is None or rows.settings is None or level in study.ready_made:
        raise InputError(f"These features are ready-made, so their settings can't be tuned. {remedy}")
    with listening(quiet=True):
        recording = full_recording(study, level)
    again = StudyRemeasuring.of(recording, rows.settings, inputs, labels.notna().to_numpy())
    if not (inputs.tabular and again.spaces):
        raise InputError(f"No model here reads a feature whose settings can be tuned. {remedy}")
    return again


def _check_pooled(table: pd.DataFrame, labels: pd.Series, search: Search, scheme: str) -> None:
    if scheme_named(scheme).held_out != (PARTICIPANT,):
        raise InputError(
            "A label of a whole participant can only be tested on new participants. Use "
            f"{argument('Validation.scheme', 'participant')}."
        )
    if search.history:
        raise InputError(
            f"A new participant has no labels to recall. Leave out {argument('Search.history')}."
        )
    if is_constant_within(labels.dropna().to_numpy(), table.loc[labels.notna(), "task"]):
        raise InputError(
            "All participants who read the same tasks have the same label. A model could score by "
            "recognising the tasks. Keep to the tasks that all groups read."
        )
