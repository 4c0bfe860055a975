"""Families that learn from the feature table with a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.ensemble import UndersamplingEnsemble, seeded_clone
from gazeload_pipelines.families.family import Configuration, Family, Params, suggest
from gazeload_pipelines.models.encoding import RepeatKeepingEncoder, TableEncoder
from gazeload_pipelines.models.estimators import StandardizedTargetRegressor
from gazeload_pipelines.models.selection import MOST_SELECTED, MostCorrelated

# All families ask for these by the same names, and so learn from each other.
UNDERSAMPLE, SELECT, K_FEATURES = "undersample", "select", "k_features"
EITHER = CategoricalDistribution([False, True])
FEATURE_COUNTS = IntDistribution(4, MOST_SELECTED, log=True)
_UNDERSAMPLES = 5


class UsersFamily(Family):
    """A user's estimator, which is tuned as it was given. It gets every column, and nothing around it."""

    def encoder(self, data: Dataset) -> TableEncoder:
        return RepeatKeepingEncoder(data.table_columns)

    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        params = clone(self.estimator_params(configuration), safe=False)
        estimator = clone(self.estimator).set_params(**params)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        return estimator.set_params(**dict.fromkeys(unseeded, seed))


@dataclass(frozen=True, kw_only=True)
class TabularFamily(Family):
    """A family whose trials also choose how many features to select, and whether to undersample.

    Attributes:
        sized: Gives the default settings that depend on the numbers of rows and of features.
        selection: Makes the selector of so many features.
        standardizes_target: Whether a regressor needs that to learn the same in any unit.
    """

    sized: Callable[[int, int], Params] = lambda rows, width: {}
    selection: Callable[[int], MostCorrelated] = MostCorrelated
    standardizes_target: bool = False

    @property
    def is_tunable(self) -> bool:
        return True

    def default_params(self, rows: int, width: int) -> Params:
        return self.estimator.get_params() | self.sized(rows, width)

    def suggest(self, trial: optuna.Trial) -> Configuration:
        configuration = super().suggest(trial)
        undersample = self.estimator_type == "classifier" and suggest(trial, UNDERSAMPLE, EITHER)
        k_features = suggest(trial, K_FEATURES, FEATURE_COUNTS) if suggest(trial, SELECT, EITHER) else None
        return replace(configuration, k_features=k_features, undersample=undersample)

    def trial_params(self, configuration: Configuration) -> dict[str, tuple[Any, BaseDistribution]]:
        params = super().trial_params(configuration)
        if self.estimator_type == "classifier":
            params[UNDERSAMPLE] = configuration.undersample, EITHER
        params[SELECT] = configuration.k_features is not None, EITHER
        if configuration.k_features:
            params[K_FEATURES] = configuration.k_features, FEATURE_COUNTS
        return params

    def selector(self, configuration: Configuration) -> MostCorrelated | None:
        return self.selection(configuration.k_features) if configuration.k_features else None

    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        params = self.sized(*shape) | self.estimator_params(configuration)
        estimator = seeded_clone(self.estimator, seed).set_params(**params)
        if configuration.undersample:
            return self.undersampled(estimator, configuration, seed)
        if self.standardizes_target and self.estimator_type == "regressor":
            return StandardizedTargetRegressor(estimator)
        return estimator

    def undersampled(self, estimator: Any, configuration: Configuration, seed: int) -> UndersamplingEnsemble:
        if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
            # A forest is an ensemble already, so the members share its trees between them.
            estimator.set_params(n_estimators=max(1, estimator.n_estimators // _UNDERSAMPLES))
        return UndersamplingEnsemble(
            estimator, n_estimators=_UNDERSAMPLES, k_features=None, voting="soft", random_state=seed
        )


def with_short_tails(**steps: Any) -> Pipeline:
    """Put steps behind a scaling that keeps a few far values from deciding the fit."""
    scaling = {
        "centre": StandardScaler(),
        "squash": FunctionTransformer(np.arcsinh),
        "scale": StandardScaler(),
    }
    return Pipeline(list((scaling | steps).items()))
