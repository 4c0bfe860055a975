"""The ICPC 2022 paper's ensemble of trees, as it was published and in a form that is tuned."""

from typing import Any

import optuna
from optuna.distributions import IntDistribution
from sklearn.tree import DecisionTreeClassifier

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.ensemble import UndersamplingEnsemble
from gazeload_pipelines.families.family import Choices
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.families.tabular_family import TabularFamily
from gazeload_pipelines.models.encoding import TableEncoder, ZeroFillingEncoder
from gazeload_pipelines.targets.binary import Threshold

PAPER = "paper"


class AlwaysUndersampled(TabularFamily):
    """As in the paper, each member selects its own features."""

    def default_choices(self) -> Choices:
        return Choices({}, k_features=20, undersample=True)

    def suggest_undersampling(self, trial: optuna.Trial) -> bool:
        return True

    def selector(self, choices: Choices) -> None:
        return None

    def undersampled(self, estimator: Any, choices: Choices, seed: int) -> UndersamplingEnsemble:
        ensemble = super().undersampled(estimator, choices, seed)
        return ensemble.set_params(n_estimators=15, k_features=choices.k_features)


class AsPublished(TabularFamily):
    """Nothing is tuned, no feature is relative to its trial, and the majority of the votes decides."""

    own_decision = Threshold(0.5)

    @property
    def is_tunable(self) -> bool:
        return False

    def encoder(self, data: Dataset) -> TableEncoder:
        return ZeroFillingEncoder(tuple(name for name in data.table_columns if name not in data.relative))


_SPACE = {"max_depth": IntDistribution(2, 16, log=True), "min_samples_leaf": IntDistribution(1, 20, log=True)}
register_family(
    AlwaysUndersampled("tree", DecisionTreeClassifier(), _SPACE),
    AsPublished(PAPER, UndersamplingEnsemble()),
)
