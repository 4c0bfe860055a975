"""The rows that are tuned on, and the model that remembers them."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from gazeload.features.pooling import TaskNorms
from gazeload.features.table_origins import differing
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.target import Target
from gazeload.prediction.background import Background
from gazeload.prediction.familiar import Familiar
from gazeload.prediction.measuring import Measuring
from gazeload.prediction.model import Model
from gazeload.prediction.study_memory import Extraction
from gazeload.prediction.trained import Trained
from gazeload.prediction.whole_trials import whole_marks
from gazeload.study.folder import Study
from gazeload.training.tunable_features import StudyRemeasuring, under
from gazeload_base.arrays import Flags
from gazeload_features.core.levels import ROW, TRIAL_KEYS, measured_level
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.data.dataset import CODE_GROUP, Dataset, FeatureChoice
from gazeload_pipelines.search.choice import Tuned
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.targets.target_kind import TargetKind
from gazeload_pipelines.validation.plan import Plan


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

    def model(self, target: Target, plan: Plan, search: Search, tuned: Tuned) -> Model:
        """What a search found on these rows, with all that it has to remember of them."""
        inputs, study, ensemble, choice = self.inputs, self.study, tuned.ensemble, tuned.feature_choice
        own = self.remeasured(choice)
        description = target.description or (study.config.values_of(target.name).description if study else "")
        trained = Trained(
            replace(target, kind=self.kind.name, order=self.kind.classes, description=description),
            inputs,
            ensemble,
            Extraction.of(study, own.settings) if study and own.settings else None,
            Familiar.of(own.table, inputs, study),
            Background.of(ensemble, plan.data.remeasured(choice), plan.validation.seed),
            {
                "scheme": plan.validation.scheme,
                "models": list(search.models),
                "trials": search.trials,
                "seconds": search.seconds,
                **({"metric": search.metric} if search.metric else {}),
                **({"threshold": search.threshold} if self.kind.marks_rows else {}),
                **({"feature_settings": choice} if choice else {}),
            },
            None if own.trials is None else TaskNorms.of(own.trials, list(inputs.groups)),
            own._measuring(),
            whole_marks(own.table if own.trials is None else own.trials, inputs),
        )
        return Model(trained)

    def _measuring(self) -> Measuring:
        if (
            self.study is None
            or self.settings is None
            or measured_level(self.inputs.level) in self.study.ready_made
        ):
            return Measuring(self.made_with)
        return Measuring(self.settings, differing(self.settings, self.study.config.feature_settings()))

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
    trials: pd.DataFrame, inputs: Inputs, labelled: Flags, readers: Collection[str]
) -> pd.DataFrame:
    table = TaskNorms.of(trials, list(inputs.groups), readers).pooled(trials, list(inputs.groups))
    return inputs.features(table)[labelled].reset_index(drop=True)
