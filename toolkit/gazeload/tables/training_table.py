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
from gazeload.tables.pooling import TaskNorms, pool_trials
from gazeload.tables.series import sequences_for, with_series
from gazeload.tables.target import Target
from gazeload.tables.tunable_features import StudyRemeasuring, apply_choice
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
    """The rows that a model is tuned on.

    Unlabelled rows stay until the features relative to the trial are derived, as such rows will be there at
    prediction time too.

    Attributes:
        table: The keys, and the features and series as they were read. Any other column is dropped.
        labels: Each row's label as a number, and NaN in unlabelled rows.
        kind: The kind of the target.
        inputs: How the model's features are made from the table.
        study: The study that the rows come from, or None for a user's table.
        settings: That study's feature settings.
        remeasuring: What computes the features again, where their settings are tuned.
        covariates: Each row's covariates.
        trials: Where a row is a whole participant, the trials that it is pooled from.
        made_with: The settings behind the features, where the study or the table tells them.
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
        keys = fold_keys(self.table, inputs)
        features = [*inputs.groups, *inputs.about_trials(self.table), *inputs.series]
        object.__setattr__(self, "table", self.table[keys + features])

    @property
    def keys(self) -> pd.DataFrame:
        """The keys of the labelled rows."""
        return self._labelled_rows(self.table[fold_keys(self.table, self.inputs)])

    def dataset(self) -> Dataset:
        """Derive the model's features, and hand the labelled rows over to the pipelines."""
        inputs = self.inputs
        is_labelled = self.labels.notna().to_numpy()

        groups = inputs.all_groups()
        if not inputs.tabular:
            # The table's columns are there for the baselines alone.
            groups = {name: group for name, group in groups.items() if name not in inputs.groups}
        covariates = None
        if self.covariates is not None:
            covariates = self._labelled_rows(self.covariates)
        pooling = None
        if self.trials is not None:
            pooling = partial(_pooled_features, self.trials, inputs, is_labelled)
        dwell_columns = [inputs.dwell] if inputs.dwell else []

        return Dataset(
            keys=self.keys,
            features=self._labelled_rows(inputs.features(self.table)),
            labels=self.labels[is_labelled].to_numpy(dtype=float),
            kind=self.kind,
            groups=groups,
            relative=frozenset(inputs.derived),
            dwell=inputs.with_derived(dwell_columns),
            counts=inputs.with_derived(inputs.counts),
            series=frozenset(inputs.series),
            about_code=tuple(name for name, group in inputs.groups.items() if group == CODE_GROUP),
            is_plain=inputs.level == ROW,
            not_gaze=inputs.with_derived(inputs.not_gaze),
            remeasuring=self.remeasuring,
            origins=_origins_of_time_features(inputs),
            covariates=covariates,
            pooling=pooling,
        )

    def remeasured(self, choice: FeatureChoice) -> "TrainingTable":
        """Make the same table under the feature settings that a search has chosen."""
        if not choice or self.remeasuring is None or self.settings is None:
            return self
        features = list(self.inputs.groups)
        settings = apply_choice(self.settings, choice)
        rows = self.table if self.trials is None else self.trials
        changed = self.remeasuring.table(choice).filter(features).set_axis(rows.index)
        rows = rows.drop(columns=changed.columns).join(changed)
        if self.trials is None:
            return replace(self, settings=settings, table=rows)
        return replace(self, settings=settings, table=pool_trials(rows, features), trials=rows)

    def fingerprint(self) -> str:
        """Compute a checksum of the column names and of all values that a search may read."""
        tables = [self.table.drop(columns=self.inputs.series), self.labels]
        for table in (self.covariates, self.trials):
            if table is not None and not table.empty:
                tables.append(table)

        digest = hashlib.sha256(repr(list(self.table)).encode())
        for table in tables:
            row_hashes = pd.util.hash_pandas_object(table, index=False)
            digest.update(row_hashes.to_numpy().tobytes())
        for array in self.table[self.inputs.series].to_numpy().ravel():
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def _labelled_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[self.labels.notna().to_numpy()].reset_index(drop=True)


def training_table(
    rows: LabelledRows, search: Search, scheme: str = "participant", progress: Progress | None = None
) -> TrainingTable:
    """Prepare the labelled rows for a search: pool them if needed, and add the series that it reads.

    This may load a code encoder, and take minutes.
    """
    if rows.inputs.level == PARTICIPANT:
        inputs = _without_code_features(rows.inputs)
        trials = rows.table[[*TRIAL_KEYS, *inputs.groups]]
        table = pool_trials(trials, list(inputs.groups))
        labels = rows.labels.groupby(trials[PARTICIPANT]).first().reset_index(drop=True)
        _check_participant_rows(table, labels, search, scheme)
        covariates = _pooled_covariates(trials, rows.covariates.named)
    else:
        inputs = rows.inputs
        trials = None
        table = rows.table
        labels = rows.labels
        covariates = pd.concat([rows.covariates.named, rows.covariates.order], axis=1)

    table, inputs = _with_searched_series(table, inputs, rows, search, progress)
    remeasuring = None
    if search.tune_features:
        remeasuring = _prepare_remeasuring(rows, inputs, labels)
    return TrainingTable(
        table=table,
        labels=labels,
        kind=rows.kind,
        inputs=inputs,
        study=rows.study,
        settings=rows.settings,
        remeasuring=remeasuring,
        covariates=covariates,
        trials=trials,
        made_with=rows.made_with,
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
    """Load a training table that keeps the trials with errors, as a paper's reproduction needs it."""
    rows = load_rows(
        data,
        target,
        level=level,
        columns=columns,
        search=search,
        settings=settings,
        scheme=scheme,
        despite_errors=True,
    )
    return training_table(rows, search, scheme, progress)


def fold_keys(table: pd.DataFrame, inputs: Inputs) -> list[str]:
    """List the columns that identify a row, and those by which folds may be made."""
    if inputs.level == ROW:
        return list(TRIAL_KEYS)
    keys = inputs.keys(table)
    return keys + [name for name in ("task", "family") if name in table and name not in keys]


def _origins_of_time_features(inputs: Inputs) -> dict[str, str]:
    """Map each feature that is shown as `time` to the group that it comes from."""
    origins = {}
    for column, group in inputs.groups.items():
        if column in inputs.as_time:
            for name in inputs.with_derived([column]):
                origins[name] = group
    return origins


def _without_code_features(inputs: Inputs) -> Inputs:
    """Drop the features of the code, which say nothing of a participant but which tasks they read."""
    groups = {name: group for name, group in inputs.groups.items() if group != CODE_GROUP}
    if len(groups) < len(inputs.groups):
        notice(f"The group '{CODE_GROUP}' is left out, as it only tells which tasks a participant read.")
    text = [name for name in inputs.text if name in groups]
    return replace(inputs, groups=groups, text=text)


def _check_participant_rows(table: pd.DataFrame, labels: pd.Series, search: Search, scheme: str) -> None:
    """Refuse the settings and the designs under which a score for whole participants would mislead."""
    if scheme_named(scheme).held_out != (PARTICIPANT,):
        raise InputError(
            "A label of a whole participant can only be tested on new participants. Use "
            f"{argument('Validation.scheme', 'participant')}."
        )
    if search.history:
        raise InputError(
            f"A new participant has no labels to recall. Leave out {argument('Search.history')}."
        )
    tasks_read = table.loc[labels.notna(), "task"]
    if is_constant_within(labels.dropna().to_numpy(), tasks_read):
        raise InputError(
            "All participants who read the same tasks have the same label. A model could score by "
            "recognising the tasks. Keep to the tasks that all groups read."
        )


def _pooled_covariates(trials: pd.DataFrame, covariates: pd.DataFrame) -> pd.DataFrame:
    """Give each participant the plain mean, or the commonest value, of each covariate."""
    # The space keeps a covariate such as `task` apart from the key of that name.
    covariates = covariates.add_prefix(" ")
    names = list(covariates)
    return TaskNorms().pooled(trials[TRIAL_KEYS].join(covariates), names)[names]


def _pooled_features(
    trials: pd.DataFrame, inputs: Inputs, is_labelled: Bools, readers: Collection[str]
) -> pd.DataFrame:
    """Make the labelled participants' features with the task norms of a fold's training `readers`."""
    table = pool_trials(trials, list(inputs.groups), readers)
    return inputs.features(table)[is_labelled].reset_index(drop=True)


def _with_searched_series(
    table: pd.DataFrame, inputs: Inputs, rows: LabelledRows, search: Search, progress: Progress | None
) -> tuple[pd.DataFrame, Inputs]:
    """Add the series that the searched model families read, if any do, to the table and to its inputs."""
    model_families = searched_families(search, rows.kind)
    series_families = [family for family in model_families if family.series]
    if not series_families:
        return table, inputs

    study = rows.study
    if study is None or study.fixations is None or inputs.level != "trial":
        raise InputError(
            f"The model '{series_families[0].name}' scores whole trials "
            "from their fixations and code. Give it a study with fixations, and a target from trials.csv."
        )
    series = list(dict.fromkeys(name for family in series_families for name in family.series))
    if WINDOW_PUPIL in series and "pupil" not in study.fixations:
        notice(f"Left out for lack of {describe_input('pupil')}: the pupil's statistics by window.")
        series.remove(WINDOW_PUPIL)
    sequences = sequences_for(table, study, full_recording(study, "trial"))

    if not any(TABLE in family.reads for family in model_families):
        inputs = _for_baselines_only(inputs)
    encoders = _encoder_fingerprints(search) if reads_code(series) else {}
    inputs = replace(inputs, series=series, encoders=encoders)
    table = with_series(table, sequences, inputs, progress)
    free_memory()
    return table, inputs


def _for_baselines_only(inputs: Inputs) -> Inputs:
    """Keep only the table's columns that the baselines read: reading time, counts and the code."""
    amounts = (inputs.dwell, *inputs.counts)
    groups = {name: group for name, group in inputs.groups.items() if name in amounts or group == CODE_GROUP}
    return replace(inputs, groups=groups, text=[], tabular=False)


def _encoder_fingerprints(search: Search) -> dict[str, str]:
    """Find the search's code encoders, and map each one's name to the fingerprint of its weights."""
    encoders = [CodeEncoder.named(str(name)) for name in search.encoders]
    if len({encoder.fingerprint for encoder in encoders}) < len(encoders):
        raise InputError(f"{argument('Search.encoders')} names the same weights twice. Keep one.")
    return {encoder.name: encoder.fingerprint for encoder in encoders}


def _prepare_remeasuring(rows: LabelledRows, inputs: Inputs, labels: pd.Series) -> StudyRemeasuring:
    """Prepare to compute the features again under other settings, or say why that can't be done."""
    study = rows.study
    level = measured_level(inputs.level)
    remedy = f"Leave out {argument('Search.tune_features')}."
    if study is None or rows.settings is None or level in study.ready_made:
        raise InputError(f"These features are ready-made, so their settings can't be tuned. {remedy}")
    with listening(quiet=True):
        recording = full_recording(study, level)
    remeasuring = StudyRemeasuring.of(recording, rows.settings, inputs, labels.notna().to_numpy())
    if not inputs.tabular or not remeasuring.spaces:
        raise InputError(f"No model here reads a feature whose settings can be tuned. {remedy}")
    return remeasuring
