"""The gaze-and-code network as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from gazeload_base.arrays import Floats, derive_seed
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.models.estimators import BinaryClassifierMixin
from gazeload_pipelines.models.sequence.network_training import fit_network

# The packages that a network needs beyond gazeload's own.
NETWORK_LIBRARIES = ("tensorflow", "tensorflow-cpu", "keras", "torch", "transformers")


def random_halves(rows: int, seed: int) -> Fold:
    """Split rows that have no groups, for stopping early."""
    order = np.random.default_rng(seed).permutation(rows)
    return Fold(order[::2], order[1::2], "")


class NetworkEstimator(BaseEstimator):
    """The mean of `networks_`, one for each stopping split. `series` names the first columns of `X`."""

    def __init__(self, architecture: Any = None, series: Sequence[str] = (), random_state: int = 0) -> None:
        self.architecture = architecture
        self.series = series
        self.random_state = random_state

    def fit(self, X: Cells, y: Any, stopping_splits: Sequence[Fold] = ()) -> Self:
        labels = np.asarray(y, dtype=float)
        self.networks_ = []
        for number, split in enumerate(stopping_splits or [random_halves(len(X), self.random_state)]):
            seed = derive_seed(self.random_state, number)
            self.networks_.append(fit_network(self.architecture, list(self.series), X, labels, split, seed))
        return self

    def _mean_output(self, X: Cells) -> Floats:
        return np.mean([network.predict(X) for network in self.networks_], axis=0)


class NetworkClassifier(BinaryClassifierMixin, NetworkEstimator):
    def positive_probability(self, X: Cells) -> Floats:
        return self._mean_output(X)


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    def predict(self, X: Cells) -> Floats:
        return self._mean_output(X)
