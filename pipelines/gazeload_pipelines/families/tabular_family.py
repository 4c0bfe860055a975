"""Families that learn from the feature table with a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.ensemble import UndersamplingEnsemble, random_states, seeded_clone
from gazeload_pipelines.families.family import Configuration, Family, Params, TrialParams, suggest_value
from gazeload_pipelines.models.encoding import RepeatKeepingEncoder, TableEncoder
from gazeload_pipelines.models.estimators import StandardizedTargetRegressor
from gazeload_pipelines.models.selection import MOST_SELECTED, MostCorrelated

# All families ask for these by the same names, and so learn from each other.
_UNDERSAMPLE = "undersample"
_SELECT = "select"
_K_FEATURES = "k_features"
_NO_OR_YES = CategoricalDistribution([False, True])
_FEATURE_COUNTS = IntDistribution(4, MOST_SELECTED, log=True)

_UNDERSAMPLED_MEMBERS = 5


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
        """Ask for the estimator's parameters, and then whether to undersample and to select features."""
        configuration = super().suggest(trial)
        if self.estimator_type == "classifier":
            undersample = suggest_value(trial, _UNDERSAMPLE, _NO_OR_YES)
            configuration = replace(configuration, undersample=undersample)
        if suggest_value(trial, _SELECT, _NO_OR_YES):
            configuration = replace(configuration, k_features=suggest_k_features(trial))
        return configuration

    def trial_params(self, configuration: Configuration) -> TrialParams:
        """Add the choices of undersampling and of selection to the estimator's parameters."""
        params = super().trial_params(configuration)
        if self.estimator_type == "classifier":
            params[_UNDERSAMPLE] = configuration.undersample, _NO_OR_YES
        params[_SELECT] = configuration.k_features is not None, _NO_OR_YES
        if configuration.k_features:
            params[_K_FEATURES] = configuration.k_features, _FEATURE_COUNTS
        return params

    def selector(self, configuration: Configuration) -> MostCorrelated | None:
        return self.selection(configuration.k_features) if configuration.k_features else None

    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        """Copy the estimator with the trial's parameters, and wrap it as the configuration needs."""
        params = self.sized(*shape) | self.estimator_params(configuration)
        estimator = seeded_clone(self.estimator, seed).set_params(**params)
        if configuration.undersample:
            return self.undersampled(estimator, configuration, seed)
        if self.standardizes_target and self.estimator_type == "regressor":
            return StandardizedTargetRegressor(estimator)
        return estimator

    def undersampled(self, estimator: Any, configuration: Configuration, seed: int) -> UndersamplingEnsemble:
        """Wrap the estimator in an ensemble whose members each see balanced classes."""
        if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
            # A forest is an ensemble already, so the members share its trees between them.
            estimator.set_params(n_estimators=max(1, estimator.n_estimators // _UNDERSAMPLED_MEMBERS))
        return UndersamplingEnsemble(
            estimator, n_estimators=_UNDERSAMPLED_MEMBERS, k_features=None, voting="soft", random_state=seed
        )


class UsersFamily(Family):
    """A user's estimator, which is tuned as it was given. It gets every column, and nothing around it."""

    def encoder(self, data: Dataset) -> TableEncoder:
        return RepeatKeepingEncoder(data.table_columns)

    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        """Copy the estimator with the trial's parameters. A seed that the user has set stays."""
        # A parameter may itself be an estimator, which the trials must not share.
        params = clone(self.estimator_params(configuration), safe=False)
        estimator = clone(self.estimator).set_params(**params)
        seeds = {name: seed for name, state in random_states(estimator).items() if state is None}
        return estimator.set_params(**seeds)


def suggest_k_features(trial: optuna.Trial) -> int:
    """Ask the trial how many features to select."""
    return suggest_value(trial, _K_FEATURES, _FEATURE_COUNTS)


def with_short_tails(**steps: Any) -> Pipeline:
    """Put steps behind a scaling that keeps a few far values from deciding the fit."""
    return Pipeline(
        [
            ("centre", StandardScaler()),
            ("squash", FunctionTransformer(np.arcsinh)),
            ("scale", StandardScaler()),
            *steps.items(),
        ]
    )
