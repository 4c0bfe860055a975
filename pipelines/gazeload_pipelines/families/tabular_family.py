"""Families that learn from the feature table with a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import optuna
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from gazeload_pipelines.ensemble import UndersamplingEnsemble, seeded_clone
from gazeload_pipelines.families.family import Choices, Family, Params, Shape
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.learners.learner import Learner
from gazeload_pipelines.models.learners.tabular import TabularLearner
from gazeload_pipelines.models.selection import MOST_SELECTED, MostCorrelated

_FEWEST_SELECTED = 4
_MEMBERS = 5


@dataclass(frozen=True, kw_only=True)
class TabularFamily(Family):
    """A family around a scikit-learn estimator.

    `sized` gives the default settings that depend on the numbers of rows and features, and `selection` is how
    a trial picks its features. A trial balances the classes by weights, or by an undersampling ensemble.
    """

    sized: Callable[[int, int], Params] = lambda rows, width: {}
    selection: Callable[[int], MostCorrelated] = MostCorrelated

    def suggested_choices(self, trial: optuna.Trial, params: Params) -> Choices:
        undersample = self.suggest_undersampling(trial)
        if undersample or trial.suggest_categorical("select", [False, True]):
            return Choices(
                params,
                trial.suggest_int("k_features", _FEWEST_SELECTED, MOST_SELECTED, log=True),
                undersample,
            )
        return Choices(params)

    def suggest_undersampling(self, trial: optuna.Trial) -> bool:
        return is_classifier(self.estimator) and bool(trial.suggest_categorical("undersample", [False, True]))

    def selector(self, choices: Choices) -> MostCorrelated | None:
        return self.selection(choices.k_features) if choices.k_features else None

    def learner(self, choices: Choices, encoder: TableEncoder, shape: Shape, seed: int) -> Learner:
        estimator = seeded_clone(self.estimator, seed).set_params(**self.sized(*shape) | choices.params)
        return TabularLearner(
            self.undersampled(estimator, choices, seed) if choices.undersample else estimator
        )

    def undersampled(self, estimator: Any, choices: Choices, seed: int) -> UndersamplingEnsemble:
        if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
            # A forest is an ensemble already, so the members share its trees between them.
            estimator.set_params(n_estimators=max(1, estimator.n_estimators // _MEMBERS))
        return UndersamplingEnsemble(
            estimator, n_estimators=_MEMBERS, k_features=None, voting="soft", random_state=seed
        )
