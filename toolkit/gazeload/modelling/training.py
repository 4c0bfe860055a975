"""From a study or a table to the labelled rows that are tuned on."""

import hashlib
from dataclasses import dataclass, replace

import pandas as pd

from gazeload.features.feature_tables import study_table
from gazeload.features.given_tables import (
    KEY_COLUMNS,
    Columns,
    open_ready_made,
    targets_among,
    typed_feature_table,
    with_one_task,
)
from gazeload.features.pooling import one_label_each, pooled
from gazeload.files.raw_table import normal_name
from gazeload.files.table_reading import PathArg, read_table
from gazeload.modelling.input_choice import choose_inputs
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.model.background import Background
from gazeload.modelling.model.familiar import Familiar
from gazeload.modelling.model.model import Model
from gazeload.modelling.model.study_memory import Extraction
from gazeload.modelling.target import Target, labels_of
from gazeload.modelling.tunable_features import StudyRemeasuring, under
from gazeload.study.config import Settings
from gazeload.study.derived import full_recording
from gazeload.study.folder import DataArg, Study, as_study, is_table
from gazeload.study.labels import participant_labels, targets_by_level
from gazeload.study.schema import has_whole_participants
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import collected_notices, notice, some
from gazeload_features.core.extraction import Spread
from gazeload_features.core.levels import PARTICIPANT, check_level, level_of, measured_level
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.data.dataset import CODE_GROUP, Dataset
from gazeload_pipelines.data.identities import is_constant_within
from gazeload_pipelines.data.remeasuring import FeatureChoice
from gazeload_pipelines.data.schemes import scheme_named
from gazeload_pipelines.search.choice import Tuned
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.targets.target_kind import TargetKind
from gazeload_pipelines.validation.plan import Plan

_SUSPECT_CORRELATION = 0.99


@dataclass(frozen=True)
class TrainingTable:
    """The rows that a study is tuned on.

    `table` has the keys and the features as read, from a `study` with these `settings` or from a table.
    `labels` is NaN in unlabelled rows. Those stay until the features relative to the trial are derived, as
    they will be there at prediction time.
    """

    table: pd.DataFrame
    labels: pd.Series
    kind: TargetKind
    inputs: Inputs
    study: Study | None = None
    settings: FeatureSettings | None = None
    remeasuring: StudyRemeasuring | None = None

    def __post_init__(self) -> None:
        inputs, keys = self.inputs, self.inputs.keys(self.table)
        for_folds = [name for name in ("task", "family") if name in self.table and name not in keys]
        read = self.table[[*keys, *for_folds, *inputs.groups, *inputs.series]]
        object.__setattr__(self, "table", read)

    @property
    def keys(self) -> pd.DataFrame:
        """The keys of the labelled rows."""
        keys = self.table.drop(columns=[*self.inputs.groups, *self.inputs.series])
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
            remeasuring=self.remeasuring,
        )

    def with_tunable_features(self) -> "TrainingTable":
        study, inputs, level = self.study, self.inputs, measured_level(self.inputs.level)
        remedy = f"Leave out {argument('Search.tune_features')}."
        if study is None or self.settings is None or level in study.ready_made:
            raise InputError(f"These features are ready-made, so their settings can't be tuned. {remedy}")
        with collected_notices():
            recording = full_recording(study, level)
        again = StudyRemeasuring.of(recording, self.settings, inputs, self.labels.notna().to_numpy())
        if not (inputs.tabular and again.spaces):
            raise InputError(f"No model here reads a feature whose settings can be tuned. {remedy}")
        return replace(self, remeasuring=again)

    def remeasured(self, choice: FeatureChoice) -> "TrainingTable":
        if not (choice and self.remeasuring and self.settings):
            return self
        changed = self.remeasuring.table(choice).filter(self.inputs.groups).set_axis(self.table.index)
        table = self.table.drop(columns=changed.columns).join(changed)
        return replace(self, table=table, settings=under(self.settings, choice))

    def model(self, target: Target, plan: Plan, search: Search, tuned: Tuned) -> Model:
        """What a search found on these rows, with all that it has to remember of them."""
        inputs, study, predictor, choice = self.inputs, self.study, tuned.predictor, tuned.feature_choice
        own = self.remeasured(choice)
        return Model(
            replace(target, kind=self.kind.name, order=self.kind.classes),
            inputs,
            predictor,
            Extraction.of(study, own.settings) if study and own.settings else None,
            Familiar.of(own.table, inputs, study),
            Background.of(predictor, plan.data.remeasured(choice), plan.validation.seed),
            {
                "scheme": plan.validation.scheme,
                "models": list(search.models),
                "trials": search.trials,
                "seconds": search.seconds,
                **({"threshold": search.threshold} if self.kind.marks_rows else {}),
                **({"feature_settings": choice} if choice else {}),
            },
        )

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(list(self.table)).encode())
        for part in (self.table.drop(columns=self.inputs.series), self.labels):
            digest.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
        for array in self.table[self.inputs.series].to_numpy().ravel():
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]


def load_training_table(
    data: DataArg,
    target: Target,
    level: str | None,
    columns: Columns,
    search: Search,
    settings: Settings | None,
    spread: Spread | None = None,
    scheme: str = "participant",
) -> TrainingTable:
    study = None if is_table(data) else as_study(data)
    if level is not None:
        check_level(level)
    if study is None:
        table, level = _own_table(data, target, level, columns, settings)
        offered = [name for name in table if name not in KEY_COLUMNS]
    else:
        if columns.aliases != Columns().aliases or columns.keys:
            raise InputError(
                "A study's own column names belong under [columns] in its study.toml. Move them there."
            )
        level = _level_with_target(study, target.name, level)
        table = study_table(study, measured_level(level), settings, spread)
        if level == PARTICIPANT:
            own = participant_labels(study, table)
            alike = [name for name in table if normal_name(name) in map(normal_name, own)]
            table = pd.concat([table.drop(columns=alike), own], axis=1)
        offered = targets_among(list(table))
        columns = replace(columns, exclude=[*columns.exclude, *_other_targets(offered, target, columns)])
    if level_of(table.columns) == "fixation":
        raise InputError(
            "Models are tuned on lines, fragments or trials, not on fixations. Use a study with "
            f"{argument('level')}."
        )
    name = next((name for name in offered if normal_name(name) == normal_name(target.name)), None)
    if name is None:
        raise InputError(f"Unknown target '{target.name}'. Use one of: {some(targets_among(offered), 12)}.")
    cells = one_label_each(table, name) if level == PARTICIPANT else table[name]
    labels, kind = labels_of(target, cells, search.threshold)
    if labels.isna().any():
        notice(
            f"{labels.isna().sum():,} of {len(labels):,} rows have no label for '{name}' and are not scored."
        )
    inputs = choose_inputs(table, name, columns, search, scheme)
    if level == PARTICIPANT:
        table = pooled(table, list(inputs.groups))
        inputs = replace(inputs, level=level, relative=False)
        _check_pooled(table, labels, search, scheme)
    _warn_of_leaks(table[[column for column in inputs.groups if column not in inputs.text]], labels)
    return TrainingTable(
        table, labels, kind, inputs, study, study.config.feature_settings(settings) if study else None
    )


def _own_table(
    data: PathArg | pd.DataFrame,
    target: Target,
    level: str | None,
    columns: Columns,
    settings: Settings | None,
) -> tuple[pd.DataFrame, str]:
    if settings:
        raise InputError(
            "Settings change how features are computed, and a table's already are. Leave them out."
        )
    raw = read_table(data, [*KEY_COLUMNS, *columns.keys], columns.aliases)
    own = PARTICIPANT if has_whole_participants(raw) else level_of(raw.frame.columns)
    table = typed_feature_table(with_one_task(raw), columns.keys)
    if level is not None and own not in (level, measured_level(level)):
        raise InputError(f"By its key, {raw.name} is at the {own} level. Leave out {argument('level')}.")
    return table, level or own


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


def _level_with_target(study: Study, target: str, level: str | None) -> str:
    """Without a level, highlights are modelled per fragment where the user gave fragments, else per line."""
    own = targets_by_level(study)
    offered = own if study.fixations is not None else {}
    ready_made = {one: targets_among(list(open_ready_made(study, one).frame)) for one in study.ready_made}
    offered = {one: (offered | ready_made).get(one, []) for one in ("fragment", "line", "trial")}
    offered[PARTICIPANT] = own[PARTICIPANT]
    levels = [one for one, names in offered.items() if normal_name(target) in map(normal_name, names)]
    if not levels:
        known = [f"{some(names, 12)} ({one} level)" for one, names in offered.items() if names]
        raise InputError(
            f"Unknown target '{target}'. "
            + (
                f"{study.name} has: {'; '.join(known)}."
                if known
                else "Add labels in highlights.csv, trials.csv or participants.csv."
            )
        )
    if level is not None and not {level, measured_level(level)} & set(levels):
        raise InputError(
            f"{study.name} has no '{target}' at the {level} level. Use "
            f"{' or '.join(argument('level', one) for one in levels)}."
        )
    are_derived = study.fragments is None and "fragment" not in study.ready_made
    return level or ("line" if are_derived and "line" in levels else levels[0])


def _other_targets(offered: list[str], target: Target, columns: Columns) -> list[str]:
    """A study's other targets are never features, unless a group names them outright."""
    wanted = {normal_name(name) for names in columns.groups.values() for name in names} | {
        normal_name(target.name)
    }
    return [name for name in offered if normal_name(name) not in wanted]


def _warn_of_leaks(features: pd.DataFrame, labels: pd.Series) -> None:
    complete = features.loc[labels.notna()].dropna(axis=1)
    varying = complete.loc[:, complete.max() > complete.min()]
    correlation = varying.corrwith(labels.dropna()).abs()
    if suspects := list(correlation.index[correlation > _SUSPECT_CORRELATION]):
        notice(
            f"These features all but equal the target: {some(suspects)}. If they are labels, use "
            f"{argument('Columns.exclude')}."
        )
