"""The ICPC 2022 paper's ensemble of trees, as it was published and in a form that is tuned."""

from dataclasses import replace
from typing import Any

import optuna
from optuna.distributions import IntDistribution
from sklearn.tree import DecisionTreeClassifier

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.ensemble import UndersamplingEnsemble, seeded_clone
from gazeload_pipelines.families.family import Configuration, Family, Start
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.families.tabular_family import TabularFamily, suggest_k_features
from gazeload_pipelines.models.encoding import TableEncoder, ZeroFillingEncoder
from gazeload_pipelines.targets.binary import Threshold

PAPER = "paper"
_MEMBERS = 15
_SPACE = {"max_depth": IntDistribution(2, 16, log=True), "min_samples_leaf": IntDistribution(1, 20, log=True)}


class UndersampledTrees(TabularFamily):
    """The tuned ensemble. Every trial undersamples, and each member selects its own features."""

    def start(self, start: Start, data: Dataset) -> Configuration:
        return replace(super().start(start, data), undersample=True)

    def suggest(self, trial: optuna.Trial) -> Configuration:
        k_features = suggest_k_features(trial)
        return replace(Family.suggest(self, trial), k_features=k_features, undersample=True)

    def selector(self, configuration: Configuration) -> None:
        return None

    def undersampled(self, estimator: Any, configuration: Configuration, seed: int) -> UndersamplingEnsemble:
        ensemble = super().undersampled(estimator, configuration, seed)
        return ensemble.set_params(n_estimators=_MEMBERS, k_features=configuration.k_features)


class PublishedEnsemble(Family):
    """The published ensemble. Nothing is tuned, no feature is relative, and the majority of votes decides."""

    own_decision = Threshold(0.5)
    balances_classes = True

    def encoder(self, data: Dataset) -> TableEncoder:
        columns = tuple(name for name in data.table_columns if name not in data.relative)
        return ZeroFillingEncoder(columns)

    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        return seeded_clone(self.estimator, seed)


register_family(
    UndersampledTrees("tree", DecisionTreeClassifier(), _SPACE, starts=(Start(k_features=20),)),
    PublishedEnsemble(PAPER, UndersamplingEnsemble()),
)
