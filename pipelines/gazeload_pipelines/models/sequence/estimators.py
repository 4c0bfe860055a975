"""The gaze-and-code network as scikit-learn estimators, and its training with early stopping."""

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

from gazeload_base.arrays import Cells, Floats, Ints, derive_seed
from gazeload_base.errors import InputError
from gazeload_pipelines.data.dataset import LENGTH
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.models.estimators import BinaryClassifierMixin
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.batches import (
    Batcher,
    bypass_inputs,
    distinct_trials,
    scales_of,
    squash_tails,
)

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from gazeload_pipelines.models.sequence.network import Engine

# The packages that a network needs beyond gazeload's own.
NETWORK_LIBRARIES = ("tensorflow", "tensorflow-cpu", "keras", "torch", "transformers")
BATCH_TRIALS = 16
_BATCHES_SORTED_TOGETHER = 4
# Patience counts in epochs, but a small study's epoch is too few steps to learn anything in.
_PATIENCE_EPOCHS = 4
_PATIENCE_STEPS = 24
# Training lasts at most so many times the patience.
_MOST_PATIENCES = 10
_LEAST_IMPROVEMENT = 0.003


class NetworkEstimator(BaseEstimator):
    """The mean of `networks_`, one for each stopping split. `series` names the first columns of `X`."""

    def __init__(self, architecture: Any = None, series: Sequence[str] = (), random_state: int = 0) -> None:
        self.architecture = architecture
        self.series = series
        self.random_state = random_state

    def fit(self, X: Cells, y: Any, stopping_splits: Sequence[Fold] = ()) -> Self:
        """Train a network on each split. Without any, a random half of the rows stops the training."""
        labels = np.asarray(y, dtype=float)
        splits = stopping_splits or [random_halves(len(X), self.random_state)]
        self.networks_ = []
        for number, split in enumerate(splits):
            seed = derive_seed(self.random_state, number)
            self.networks_.append(fit_network(self.architecture, list(self.series), X, labels, split, seed))
        return self

    def _mean_output(self, X: Cells) -> Floats:
        return np.mean([network.predict(X) for network in self.networks_], axis=0)


class NetworkClassifier(BinaryClassifierMixin, NetworkEstimator):
    """Networks that predict a binary label."""

    def positive_probability(self, X: Cells) -> Floats:
        return self._mean_output(X)


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    """Networks that predict a number."""

    def predict(self, X: Cells) -> Floats:
        return self._mean_output(X)


@dataclass(frozen=True, eq=False)
class Network:
    """A trained network as plain arrays, which can move between processes as they are.

    Attributes:
        architecture: Its settings.
        series: The names of the first columns that it takes. Any others are trial features.
        scales: The scales of the inputs and the "labels", and the coefficients of the "linear" model.
        weights: The weights, in Keras's order.
    """

    architecture: Architecture
    series: list[str]
    scales: dict[str, Floats]
    weights: list[Floats]

    def predict(self, cells: Cells) -> Floats:
        """Predict each row's probability of being positive, or its number."""
        trials, trial_of_row = distinct_trials(cells, self.series, self.architecture.encoder)
        batcher = Batcher(trials, self.scales, self.architecture.window)
        head_inputs = self.head_inputs(bypass_inputs(cells, self.series))
        with self.engine() as engine:
            pooled = engine.pooled(batcher, np.arange(len(trials)))
            outputs = engine.outputs(pooled[trial_of_row], head_inputs)
        if self.architecture.binary:
            return expit(outputs)
        mean, deviation = self.scales["labels"]
        return mean + deviation * outputs

    def head_inputs(self, beside: Floats) -> NDArray[Any]:
        """Reduce what bypasses the LSTM to two columns: the length, and the linear model's output.

        Given every trial feature, the head would overfit.
        """
        inputs = squash_tails(beside, self.scales)
        *slopes, intercept = self.scales["linear"]
        lengths = inputs[:, 0] if LENGTH in self.series else np.zeros(len(inputs))
        return np.column_stack([lengths, inputs @ slopes + intercept]).astype(np.float32)

    def engine(self) -> "AbstractContextManager[Engine]":
        """Borrow the traced graphs of this architecture, with these weights in them."""
        require_libraries()
        from gazeload_pipelines.models.sequence.network import GraphShape, engine_for

        word_width = self.scales["words"].shape[1]
        return engine_for(GraphShape(self.architecture, word_width), self.weights)


def fit_network(
    architecture: Architecture, series: list[str], cells: Cells, labels: Floats, split: Fold, seed: int
) -> Network:
    """Train on the split's training rows, and keep the epoch that did best on its held-out ones."""
    trials, trial_of_row = distinct_trials(cells, series, architecture.encoder)
    if trials[0].positions is None:
        architecture = replace(architecture, positions=False)
    beside = bypass_inputs(cells, series)

    training_trials = [trials[number] for number in trial_of_row[split.train]]
    scales = scales_of(training_trials, beside[split.train])
    mean, deviation = (0, 1) if architecture.binary else (labels.mean(), labels.std())
    scales["labels"] = np.array([mean, deviation])
    targets = (labels - mean) / deviation
    linear_inputs = squash_tails(beside[split.train], scales)
    scales["linear"] = _fit_linear_model(linear_inputs, targets[split.train], architecture.binary)

    network = Network(architecture, series, scales, weights=[])
    batcher = Batcher(trials, scales, architecture.window)
    data = _TrainingData(batcher, trial_of_row, network.head_inputs(beside), targets)
    with network.engine() as engine:
        engine.restart(seed, architecture.learning_rate)
        weights = _train_with_early_stopping(engine, data, split, seed)
    return replace(network, weights=weights)


@dataclass(frozen=True)
class _TrainingData:
    """The rows of one fit. Each array has an entry for each row."""

    batcher: Batcher
    trial_of_row: Ints
    head_inputs: Floats
    targets: Floats


def _train_with_early_stopping(engine: "Engine", data: _TrainingData, split: Fold, seed: int) -> list[Floats]:
    """Train until the held-out loss stops falling, and return the best weights."""
    steps_per_epoch = math.ceil(len(split.train) / BATCH_TRIALS)
    patience = max(_PATIENCE_EPOCHS, _PATIENCE_STEPS // steps_per_epoch)
    rng = np.random.default_rng(seed)
    best_weights = []
    best_loss = math.inf
    best_epoch = 0
    for epoch in range(_MOST_PATIENCES * patience):
        # Epoch 0 judges the untrained network, which is the linear model.
        if epoch > 0:
            _train_epoch(engine, data, split.train, rng)
        loss = _mean_loss(engine, data, split.test)
        if loss < best_loss - _LEAST_IMPROVEMENT:
            best_weights = engine.network.get_weights()
            best_loss = loss
            best_epoch = epoch
        elif epoch - best_epoch >= patience:
            break
    return best_weights


def _train_epoch(engine: "Engine", data: _TrainingData, rows: Ints, rng: np.random.Generator) -> None:
    lengths = data.batcher.lengths[data.trial_of_row]
    for batch_rows in epoch_batches(rows, lengths, rng):
        batch = data.batcher.batch(data.trial_of_row[batch_rows])
        engine.learn(batch, data.head_inputs[batch_rows], data.targets[batch_rows])


def _mean_loss(engine: "Engine", data: _TrainingData, rows: Ints) -> float:
    """Compute the log loss or the squared error of these rows."""
    pooled = engine.pooled(data.batcher, data.trial_of_row[rows])
    outputs = engine.outputs(pooled, data.head_inputs[rows])
    targets = data.targets[rows]
    if engine.shape.architecture.binary:
        return float(np.mean(np.logaddexp(0, outputs) - targets * outputs))
    return float(np.mean(np.square(outputs - targets)))


def epoch_batches(rows: Ints, lengths: Ints, rng: np.random.Generator) -> list[Ints]:
    """Deal the rows into shuffled batches of similar length, as a batch is as slow as its longest trial."""
    count = math.ceil(len(rows) / BATCH_TRIALS)
    random_batches = np.array_split(rng.permutation(rows), count)
    batches = []
    for first in range(0, count, _BATCHES_SORTED_TOGETHER):
        bucket = random_batches[first : first + _BATCHES_SORTED_TOGETHER]
        bucket_rows = np.concatenate(bucket)
        by_length = bucket_rows[np.argsort(lengths[bucket_rows], kind="stable")]
        batches += np.array_split(by_length, len(bucket))
    return [batches[index] for index in rng.permutation(count)]


def _fit_linear_model(inputs: Floats, targets: Floats, is_binary: bool) -> Floats:
    """Return the slopes, and then the intercept. The penalty is that of the model family `composite`."""
    width = inputs.shape[1]
    if width and np.ptp(targets):
        model = LogisticRegression(C=0.4 / width) if is_binary else Ridge(10 * width)
        model.fit(inputs, targets)
        return np.append(model.coef_, model.intercept_)
    if is_binary:
        smoothed_rate = (targets.sum() + 0.5) / (len(targets) + 1)
        return np.append(np.zeros(width), logit(smoothed_rate))
    return np.append(np.zeros(width), targets.mean())


def random_halves(rows: int, seed: int) -> Fold:
    """Split rows that have no groups, for stopping early."""
    order = np.random.default_rng(seed).permutation(rows)
    return Fold(order[::2], order[1::2], "")


def require_libraries(names: Sequence[str] = ("tensorflow", "keras")) -> None:
    """Raise an error that tells how to install any of these packages that is absent."""
    absent = [name for name in names if find_spec(name) is None]
    if absent:
        raise InputError(
            f"The sequence model needs {' and '.join(absent)}. In your clone of gazeload, run: "
            'pip install ".[sequence]"'
        )
