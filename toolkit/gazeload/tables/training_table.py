"""The table that is tuned on: the labelled rows, with all that the search will read."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from gazeload.study.code import full_recording
from gazeload.study.config import Settings
from gazeload.study.folder import DataArg, Study
from gazeload.tables.code_encoder import CodeEncoder, free_memory
from gazeload.tables.given_tables import Columns
from gazeload.tables.inputs import Inputs
from gazeload.tables.labelled_rows import LabelledRows, load_rows
from gazeload.tables.pooling import TaskNorms
from gazeload.tables.series import sequences_for, with_series
from gazeload.tables.target import Target
from gazeload.tables.tunable_features import StudyRemeasuring, under
from gazeload_base.arrays import Bools
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import listening, notice
from gazeload_base.progress import Progress
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, measured_level
from gazeload_features.core.recording import describe_input
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.data.dataset import CODE_GROUP, WINDOW_PUPIL, Dataset, FeatureChoice, reads_code
from gazeload_pipelines.data.identities import is_constant_within
from gazeload_pipelines.data.schemes import scheme_named
from gazeload_pipelines.families.family import TABLE
from gazeload_pipelines.search.options import Search, searched_families
from gazeload_pipelines.targets.target_kind import TargetKind


@dataclass(frozen=True)
class TrainingTable:
    """The rows that a study is tuned on.

    `table` has the keys and the features as read, from a `study` with these `settings` or from a table.
    `labels` is NaN in unlabelled rows. Those stay until the features relative to the trial are derived, as
    they will be there at prediction time. Where a row is a whole participant, it is pooled from `trials`.
    """

    table: pd.DataFrame
    labels: pd.Series
    kind: TargetKind
    inputs: Inputs
    study: Study | None = None
    settings: FeatureSettings | None = None
    remeasuring: StudyRemeasuring | None = None
    covariates: pd.DataFrame | None = None
    trials: pd.DataFrame | None = None
    made_with: FeatureSettings | None = None

    def __post_init__(self) -> None:
        inputs = self.inputs
        features = [*inputs.groups, *inputs.about_trials(self.table), *inputs.series]
        read = self.table[[*fold_keys(self.table, inputs), *features]]
        object.__setattr__(self, "table", read)

    @property
    def keys(self) -> pd.DataFrame:
        """The keys of the labelled rows."""
        keys = self.table[fold_keys(self.table, self.inputs)]
        return keys[self.labels.notna().to_numpy()].reset_index(drop=True)

    def dataset(self) -> Dataset:
        inputs, labelled = self.inputs, self.labels.notna().to_numpy()
        return Dataset(
            keys=self.keys,
            features=inputs.features(self.table)[labelled].reset_index(drop=True),
            labels=self.labels[labelled].to_numpy(dtype=float),
            kind=self.kind,
            groups={
                name: group
                for name, group in inputs.all_groups().items()
                if inputs.tabular or name not in inputs.groups
            },
            relative=frozenset(name for column in inputs.groups for name in inputs.derived_from(column)),
            dwell=inputs.with_derived([inputs.dwell] if inputs.dwell else []),
            counts=inputs.with_derived(inputs.counts),
            series=frozenset(inputs.series),
            about_code=tuple(name for name, group in inputs.groups.items() if group == CODE_GROUP),
            is_plain=inputs.level == ROW,
            not_gaze=inputs.with_derived(inputs.not_gaze),
            remeasuring=self.remeasuring,
            origins={
                name: group
                for column, group in inputs.groups.items()
                if column in inputs.as_time
                for name in inputs.with_derived([column])
            },
            covariates=None if self.covariates is None else self.covariates[labelled].reset_index(drop=True),
            pooling=None if self.trials is None else partial(_normed_features, self.trials, inputs, labelled),
        )

    def remeasured(self, choice: FeatureChoice) -> "TrainingTable":
        if not (choice and self.remeasuring and self.settings):
            return self
        rows, features = self.table if self.trials is None else self.trials, list(self.inputs.groups)
        changed = self.remeasuring.table(choice).filter(features).set_axis(rows.index)
        rows = rows.drop(columns=changed.columns).join(changed)
        own = replace(self, settings=under(self.settings, choice))
        if self.trials is None:
            return replace(own, table=rows)
        return replace(own, table=TaskNorms.of(rows, features).pooled(rows, features), trials=rows)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(list(self.table)).encode())
        others = [one for one in (self.covariates, self.trials) if one is not None and not one.empty]
        for part in (self.table.drop(columns=self.inputs.series), self.labels, *others):
            digest.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
        for array in self.table[self.inputs.series].to_numpy().ravel():
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]


def fold_keys(table: pd.DataFrame, inputs: Inputs) -> list[str]:
    """The columns that name a row, and those by which folds may be made."""
    if inputs.level == ROW:
        return list(TRIAL_KEYS)
    return list(dict.fromkeys([*inputs.keys(table), *(name for name in ("task", "family") if name in table)]))


def _normed_features(
    trials: pd.DataFrame, inputs: Inputs, labelled: Bools, readers: Collection[str]
) -> pd.DataFrame:
    table = TaskNorms.of(trials, list(inputs.groups), readers).pooled(trials, list(inputs.groups))
    return inputs.features(table)[labelled].reset_index(drop=True)


def with_series_for(
    table: pd.DataFrame, inputs: Inputs, rows: LabelledRows, search: Search, progress: Progress | None
) -> tuple[pd.DataFrame, Inputs]:
    """The table and its inputs with the series that the search's families read, if any do."""
    study, families = rows.study, searched_families(search, rows.kind)
    names = list(dict.fromkeys(name for family in families for name in family.series))
    if not names:
        return table, inputs
    if study is None or study.fixations is None or inputs.level != "trial":
        raise InputError(
            f"The model '{next(family.name for family in families if family.series)}' scores whole trials "
            "from their fixations and code. Give it a study with fixations, and a target from trials.csv."
        )
    if WINDOW_PUPIL in names and "pupil" not in study.fixations:
        notice(f"Left out for lack of {describe_input('pupil')}: the pupil's statistics by window.")
        names.remove(WINDOW_PUPIL)
    courses = sequences_for(table, study, full_recording(study, "trial"))
    if not any(TABLE in family.reads for family in families):
        for_baselines = {
            name: group
            for name, group in inputs.groups.items()
            if name in (inputs.dwell, *inputs.counts) or group == CODE_GROUP
        }
        inputs = replace(inputs, groups=for_baselines, text=[], tabular=False)
    encoders = [CodeEncoder.named(str(name)) for name in search.encoders if reads_code(names)]
    if len({encoder.fingerprint for encoder in encoders}) < len(encoders):
        raise InputError(f"{argument('Search.encoders')} names the same weights twice. Keep one.")
    inputs = replace(inputs, series=names, encoders={one.name: one.fingerprint for one in encoders})
    table = with_series(table, courses, inputs, progress)
    free_memory()
    return table, inputs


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
