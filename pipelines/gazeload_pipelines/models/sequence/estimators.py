"""The gaze-and-code network as scikit-learn estimators."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_base.errors import InputError
from gazeload_pipelines.data.dataset import LENGTH, Cells
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.models.estimators import BinaryClassifierMixin
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.batches import (
    Batcher,
    beside_the_sequence,
    distinct_steps,
    scales_of,
    with_short_tails,
)

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from gazeload_pipelines.models.sequence.network import Engine

BATCH_TRIALS = 16
_BATCHES_SORTED_TOGETHER = 4
# Patience counts in epochs, but a small study's epoch is too few steps to learn anything in.
_PATIENCE_EPOCHS, _PATIENCE_STEPS = 4, 24
_MOST_PATIENCES = 10
_LEAST_GAIN = 0.003


@dataclass(frozen=True, eq=False)
class Network:
    """A trained network as plain arrays.

    It takes a matrix of its `series`, then any trial features. It is moved between processes as it is.
    """

    architecture: Architecture
    series: list[str]
    scales: dict[str, Floats]
    weights: list[Floats]

    def predict(self, cells: Cells) -> Floats:
        trials, which = distinct_steps(cells, self.series, self.architecture.encoder)
        batcher = Batcher(trials, self.scales, self.architecture.window)
        beside = self.for_the_head(beside_the_sequence(cells, self.series))
        with self.engine() as engine:
            outputs = engine.outputs(engine.pooled(batcher, np.arange(len(trials)))[which], beside)
        centre, unit = self.scales["labels"]
        return expit(outputs) if self.architecture.binary else centre + unit * outputs

    def for_the_head(self, beside: Floats) -> NDArray[Any]:
        """The length, and the linear model's output. Given every trial feature, the head would overfit."""
        inputs, (*slopes, intercept) = with_short_tails(beside, self.scales), self.scales["linear"]
        length = inputs[:, 0] if LENGTH in self.series else np.zeros(len(inputs))
        return np.column_stack([length, inputs @ slopes + intercept]).astype(np.float32)

    def engine(self) -> "AbstractContextManager[Engine]":
        require_libraries()
        from gazeload_pipelines.models.sequence.network import Shape, engine_for

        return engine_for(Shape(self.architecture, self.scales["words"].shape[1]), self.weights)


def require_libraries(names: Sequence[str] = ("tensorflow", "keras")) -> None:
    if absent := [name for name in names if find_spec(name) is None]:
        raise InputError(
            f"The sequence model needs {' and '.join(absent)}. In your clone of gazeload, run: "
            'pip install ".[sequence]"'
        )


def fit_network(
    architecture: Architecture, series: list[str], cells: Cells, labels: Floats, split: Fold, seed: int
) -> Network:
    """Train on the split's training rows, and keep the epoch that did best on its held-out ones."""
    trials, which = distinct_steps(cells, series, architecture.encoder)
    beside = beside_the_sequence(cells, series)
    scales = scales_of([trials[number] for number in which[split.train]], beside[split.train])
    scales["labels"] = np.array([0, 1] if architecture.binary else [labels.mean(), labels.std()])
    targets = (labels - scales["labels"][0]) / scales["labels"][1]
    scales["linear"] = _linear_model(
        with_short_tails(beside[split.train], scales), targets[split.train], architecture.binary
    )
    design = replace(architecture, positions=architecture.positions and trials[0].positions is not None)
    network = Network(design, series, scales, [])
    batcher, inputs = Batcher(trials, scales, design.window), network.for_the_head(beside)
    patience = max(_PATIENCE_EPOCHS, _PATIENCE_STEPS // math.ceil(len(split.train) / BATCH_TRIALS))
    rng, best_loss, best_epoch = np.random.default_rng(seed), math.inf, 0
    with network.engine() as engine:
        engine.restart(seed, design.learning_rate)
        for epoch in range(_MOST_PATIENCES * patience):
            for rows in epoch_batches(split.train, batcher.lengths[which], rng) if epoch else []:
                engine.learn(batcher.batch(which[rows]), inputs[rows], targets[rows])
            outputs = engine.outputs(engine.pooled(batcher, which[split.test]), inputs[split.test])
            if (loss := _loss(outputs, targets[split.test], design.binary)) < best_loss - _LEAST_GAIN:
                best_loss, best_epoch = loss, epoch
                network = replace(network, weights=engine.network.get_weights())
            elif epoch - best_epoch >= patience:
                break
    return network


def epoch_batches(rows: Ints, lengths: Ints, rng: np.random.Generator) -> list[Ints]:
    """Shuffled batches of trials of similar length, as a batch takes as long as its longest."""
    count = math.ceil(len(rows) / BATCH_TRIALS)
    batches = []
    shuffled = np.array_split(rng.permutation(rows), count)
    for first in range(0, count, _BATCHES_SORTED_TOGETHER):
        pool = shuffled[first : first + _BATCHES_SORTED_TOGETHER]
        together = np.concatenate(pool)
        batches += np.array_split(together[np.argsort(lengths[together], kind="stable")], len(pool))
    return [batches[index] for index in rng.permutation(count)]


def _linear_model(inputs: Floats, targets: Floats, binary: bool) -> Floats:
    """The slopes, then the intercept. The penalty is that of the family `composite`."""
    width = inputs.shape[1]
    if not width or not np.ptp(targets):
        smoothed = (targets.sum() + 0.5) / (len(targets) + 1)
        return np.append(np.zeros(width), logit(smoothed) if binary else targets.mean())
    model = (LogisticRegression(C=0.4 / width) if binary else Ridge(10 * width)).fit(inputs, targets)
    return np.append(model.coef_, model.intercept_)


def _loss(outputs: Floats, targets: Floats, binary: bool) -> float:
    return float(
        np.mean(np.logaddexp(0, outputs) - targets * outputs if binary else np.square(outputs - targets))
    )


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
