"""Families that learn from the feature table with a scikit-learn estimator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import optuna
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from gazeload_pipelines.ensemble import UndersamplingEnsemble, seeded_clone
from gazeload_pipelines.families.family import Choices, Family, Params, Shape
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.learners.learner import Learner
from gazeload_pipelines.models.learners.tabular import TabularLearner
from gazeload_pipelines.models.selection import MostCorrelated


@dataclass(frozen=True, kw_only=True)
class TabularFamily(Family):
    """A family around a scikit-learn estimator.

    `sized` gives the default settings that depend on the numbers of rows and features. A trial may
    undersample, and then selects features by mutual information. Otherwise the classes are weighted equally,
    and the `selection` makes any selection.
    `first_selections` has the number of features of each of its openings.
    """

    ensemble_size: ClassVar[int] = 5

    sized: Callable[[int, int], Params] = lambda rows, width: {}
    place: int | None = None
    selection: Callable[[int], MostCorrelated] = MostCorrelated
    first_selections: Mapping[int, int] = field(default_factory=dict)

    def default_place(self) -> int | None:
        return self.place

    def openings(self) -> dict[int, Choices]:
        return {place: Choices({}, count) for place, count in self.first_selections.items()}

    def suggested_choices(self, trial: optuna.Trial, params: Params) -> Choices:
        undersample = self.suggest_undersampling(trial)
        if undersample or trial.suggest_categorical("select", [False, True]):
            return Choices(params, trial.suggest_int("k_features", 2, 200, log=True), undersample)
        return Choices(params)

    def suggest_undersampling(self, trial: optuna.Trial) -> bool:
        return is_classifier(self.estimator) and bool(trial.suggest_categorical("undersample", [False, True]))

    def selector(self, choices: Choices) -> MostCorrelated | None:
        return self.selection(choices.k_features) if choices.k_features and not choices.undersample else None

    def learner(self, choices: Choices, encoder: TableEncoder, shape: Shape, seed: int) -> Learner:
        rows, width = shape[0], min(shape[1], choices.k_features or shape[1])
        estimator = seeded_clone(self.estimator, seed).set_params(**self.sized(rows, width) | choices.params)
        if choices.undersample:
            estimator = self._undersampled(estimator, choices.k_features, seed)
        return TabularLearner(estimator)

    def _undersampled(self, estimator: Any, k_features: int | None, seed: int) -> UndersamplingEnsemble:
        if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
            # A forest is an ensemble already, so the members share its trees between them.
            estimator.set_params(n_estimators=max(1, estimator.n_estimators // self.ensemble_size))
        return UndersamplingEnsemble(
            estimator,
            n_estimators=self.ensemble_size,
            k_features=k_features,
            voting="soft",
            random_state=seed,
        )
