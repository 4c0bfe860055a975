"""A network's traced graphs, kept for every later fit and prediction of the same shape."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

import numpy as np

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.models.sequence.backend import keras, tf
from gazeload_pipelines.models.sequence.batches import Batch, Batcher
from gazeload_pipelines.models.sequence.network import BESIDE_WIDTH, GazeNetwork, Shape, Tensor

_TRIALS_AT_ONCE = 32
_STEPS_AT_ONCE = 32_768
_KEPT_GRAPHS = 10
# A server's threads share the graphs, and with them the weights.
_IN_USE = threading.RLock()


class Engine:
    def __init__(self, shape: Shape) -> None:
        self.shape, self.network = shape, GazeNetwork(shape, seed=0)
        self._optimizer = keras.optimizers.Adam(global_clipnorm=1.0)
        self._optimizer.build(self.network.trainable_variables)
        batch = {
            "lengths": tf.TensorSpec([None], tf.int32),
            "words": tf.TensorSpec([None, shape.word_width]),
            "windows": tf.TensorSpec([None, shape.architecture.window], tf.int32),
            "positions": tf.TensorSpec([None], tf.int32),
            "durations": tf.TensorSpec([None, 1]),
        }
        beside = tf.TensorSpec([None, BESIDE_WIDTH])
        self._pool = tf.function(self.network.pool, [batch], autograph=False)
        self._head = tf.function(self.network.head, [tf.TensorSpec([None, None]), beside], autograph=False)
        self._learn = tf.function(self._step, [batch, beside, tf.TensorSpec([None])], autograph=False)

    def restart(self, seed: int, learning_rate: float) -> None:
        self.network.set_weights(GazeNetwork(self.shape, seed).get_weights())
        for variable in self._optimizer.variables:
            variable.assign(tf.zeros_like(variable))
        self._optimizer.learning_rate = learning_rate

    def learn(self, batch: Batch, beside: Floats, targets: Floats) -> None:
        self._learn(batch, beside, targets.astype(np.float32))

    def pooled(self, batcher: Batcher, rows: Ints) -> Floats:
        order = np.argsort(batcher.lengths[rows], kind="stable")
        parts = [
            self._pool(batcher.batch(rows[part])).numpy() for part in _runs(order, batcher.lengths[rows])
        ]
        return np.vstack(parts)[np.argsort(order)]

    def outputs(self, pooled: Floats, beside: Floats) -> Floats:
        return self._head(pooled, beside).numpy().astype(float)

    def _step(self, batch: dict[str, Tensor], beside: Tensor, targets: Tensor) -> None:
        variables = self.network.trainable_variables
        with tf.GradientTape() as tape:
            outputs = self.network(batch, beside)
            if self.shape.architecture.binary:
                loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(targets, outputs))
            else:
                loss = tf.reduce_mean(tf.square(outputs - targets))
        self._optimizer.apply(list(map(tf.convert_to_tensor, tape.gradient(loss, variables))), variables)


@contextmanager
def engine_for(shape: Shape, weights: Sequence[Floats] = ()) -> Iterator[Engine]:
    """Tracing takes longer than a small network's whole training, so it is done once."""
    with _IN_USE:
        engine = _engine(replace(shape, architecture=replace(shape.architecture, encoder=0, learning_rate=0)))
        if weights:
            engine.network.set_weights(weights)
        yield engine


_engine = lru_cache(_KEPT_GRAPHS)(Engine)


def _runs(order: Ints, lengths: Ints) -> Iterator[Ints]:
    """Trials from the shortest, in runs that fit in memory."""
    first = 0
    for end, row in enumerate(order):
        if end > first and (
            end - first == _TRIALS_AT_ONCE or (end - first + 1) * lengths[row] > _STEPS_AT_ONCE
        ):
            yield order[first:end]
            first = end
    yield order[first:]
