"""A recipe is all that one trial decides: the family, its settings, feature selection and balancing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import r_regression
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.data.series import stacked
from gazeload_pipelines.ensemble import UndersamplingEnsemble, seeded_clone
from gazeload_pipelines.families.family import Family, Params
from gazeload_pipelines.models.encoding import Encoder
from gazeload_pipelines.models.predictor import Component, Member
from gazeload_pipelines.models.sequence.network_training import fit_network

_MEMBERS = 5
_TREE_MEMBERS = 15


@dataclass(frozen=True)
class Recipe:
    """`undersample` makes an `UndersamplingEnsemble`, which selects by mutual information. Otherwise classes
    are weighted equally, and features are selected by their correlation with the target."""

    family: Family
    params: Params = field(default_factory=dict)
    k_features: int | None = None
    undersample: bool = False

    @classmethod
    def default(cls, family: Family) -> "Recipe":
        return cls(family, k_features=20, undersample=True) if family.always_undersampled else cls(family)

    @classmethod
    def suggested(cls, family: Family, trial: optuna.Trial) -> "Recipe":
        params = {
            name: _suggest(trial, f"{family.name}.{name}", space) for name, space in family.space.items()
        }
        if family.is_network or family.incumbent:
            return cls(family, params)
        undersample = family.always_undersampled or (
            family.binary and trial.suggest_categorical("undersample", [False, True])
        )
        if undersample or trial.suggest_categorical("select", [False, True]):
            return cls(family, params, trial.suggest_int("k_features", 5, 200, log=True), undersample)
        return cls(family, params)

    @classmethod
    def from_description(cls, description: Params, families: Sequence[Family]) -> "Recipe":
        family = next(family for family in families if family.name == description["model"])
        return cls(family, description["params"], description["k_features"], description["undersample"])

    def describe(self) -> Params:
        return {
            "model": self.family.name,
            "params": self.params,
            "k_features": self.k_features,
            "undersample": self.undersample,
        }

    def fit(
        self, encoder: Encoder, matrix: Floats, labels: Floats, seed: int, splits: Sequence[Fold] = ()
    ) -> Component:
        """A network is trained once on each of the `splits` of these rows, and stops by its held-out part."""
        inputs, _ = encoder.split(matrix)
        columns = np.arange(inputs.shape[1])
        if not len(columns) or not np.ptp(labels):
            members = []
        elif self.family.is_network:
            fit = partial(
                fit_network,
                replace(self.family.estimator, **self.params),
                list(encoder.series),
                inputs,
                labels,
            )
            members = [
                Member(fit(split, derive_seed(seed, number)), columns) for number, split in enumerate(splits)
            ]
        elif self.family.series:
            steps, trial = stacked(inputs)
            estimator = seeded_clone(self.family.estimator, seed)
            estimator.fit(steps, labels[trial].astype(int), **_class_weights(estimator, labels[trial]))
            members = [Member(estimator, columns, by_step=True)]
        else:
            members = self._fit_members(inputs, labels, seed)
        # Classes are weighted equally, so a classifier that knows nothing says one half.
        constant = np.unique(labels).mean() if self.family.binary else labels.mean()
        return Component(encoder, members, float(constant))

    def _fit_members(self, inputs: Floats, labels: Floats, seed: int) -> list[Member]:
        width = min(inputs.shape[1], self.k_features or inputs.shape[1])
        estimator = seeded_clone(self.family.estimator, seed)
        estimator.set_params(**{**self.family.defaults(len(labels), width), **self.params})
        if self.undersample:
            estimator = self._undersampled(estimator, seed)
        columns = np.arange(inputs.shape[1]) if self.undersample else _most_correlated(inputs, labels, width)
        if is_classifier(estimator):
            estimator.fit(inputs[:, columns], labels.astype(int), **_class_weights(estimator, labels))
        else:
            estimator.fit(inputs[:, columns], labels)
        if not isinstance(estimator, UndersamplingEnsemble):
            return [Member.of(estimator, columns)]
        return [
            Member.of(member, columns[own], votes=estimator.voting == "hard")
            for member, own in zip(estimator.estimators_, estimator.estimators_features_, strict=True)
        ]

    def _undersampled(self, estimator: Any, seed: int) -> UndersamplingEnsemble:
        if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
            # A forest is an ensemble already, so the members share its trees between them.
            estimator.set_params(n_estimators=max(1, estimator.n_estimators // _MEMBERS))
        return UndersamplingEnsemble(
            estimator,
            n_estimators=_TREE_MEMBERS if self.family.always_undersampled else _MEMBERS,
            k_features=self.k_features,
            voting="soft",
            random_state=seed,
        )


def _most_correlated(inputs: Floats, labels: Floats, count: int) -> Ints:
    if count == inputs.shape[1]:
        return np.arange(count)
    return np.sort(np.argsort(-np.abs(r_regression(inputs, labels)), kind="stable")[:count])


def _class_weights(estimator: Any, labels: Floats) -> dict[str, Floats]:
    step, final = estimator.steps[-1] if isinstance(estimator, Pipeline) else ("", estimator)
    if not has_fit_parameter(final, "sample_weight"):
        return {}
    return {f"{step}__sample_weight" if step else "sample_weight": compute_sample_weight("balanced", labels)}


def _suggest(trial: optuna.Trial, name: str, space: BaseDistribution) -> Any:
    if isinstance(space, FloatDistribution):
        return trial.suggest_float(name, space.low, space.high, step=space.step, log=space.log)
    if isinstance(space, IntDistribution):
        return trial.suggest_int(name, space.low, space.high, step=space.step, log=space.log)
    assert isinstance(space, CategoricalDistribution)
    return trial.suggest_categorical(name, space.choices)
