"""The network in Keras, and its traced graphs. Trials lie end to end, so no padding changes a result."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.backend import keras, tf
from gazeload_pipelines.models.sequence.batches import POSITIONS, Batch, Batcher

Tensor = Any
BESIDE_WIDTH = 2
_KEY_WIDTH = 8


@dataclass(frozen=True)
class Shape:
    """All that decides the graph. `word_width` is 0 without code."""

    architecture: Architecture
    word_width: int


class Steps:
    """Where each of a batch's steps lies: in which trial, and how far from that trial's ends."""

    def __init__(self, lengths: Tensor) -> None:
        self.lengths, self.ends = lengths, tf.cumsum(lengths)
        self.trial = tf.repeat(tf.range(tf.size(lengths)), lengths)
        self.backward = tf.gather(self.ends, self.trial) - 1 - tf.range(tf.size(self.trial))
        self.forward = tf.gather(lengths, self.trial) - 1 - self.backward


class FusedLSTM(keras.layers.Layer):
    """`keras.layers.LSTM` with the same weights, run by one kernel in place of a graph for every step.

    It takes any length without being compiled again. Trials start together, and what the kernel computes
    past a trial's end is never read.
    """

    def __init__(self, width: int, units: int, seeds: Iterator[int]) -> None:
        super().__init__()
        self.units = units
        glorot, orthogonal = keras.initializers.GlorotUniform, keras.initializers.Orthogonal
        self.kernel = self.add_weight((width, 4 * units), glorot(next(seeds)))
        self.recurrent_kernel = self.add_weight((units, 4 * units), orthogonal(seed=next(seeds)))
        self.bias = self.add_weight((4 * units,), "zeros")
        self.bias.assign(tf.repeat([0.0, 1.0, 0.0, 0.0], units))
        self.built = True

    def call(self, inputs: Tensor, step: Tensor, trial: Tensor) -> Tensor:
        longest, trials = tf.reduce_max(step) + 1, trial[-1] + 1
        slots = step * trials + trial
        side_by_side = tf.math.unsorted_segment_sum(inputs, slots, longest * trials)
        start, no_peephole = tf.zeros([trials, self.units]), tf.zeros([self.units])
        outputs = tf.raw_ops.BlockLSTMV2(
            seq_len_max=tf.cast(longest, tf.int64),
            x=tf.reshape(side_by_side, [longest, trials, self.kernel.shape[0]]),
            cs_prev=start,
            h_prev=start,
            w=tf.concat([self.kernel, self.recurrent_kernel], axis=0),
            wci=no_peephole,
            wcf=no_peephole,
            wco=no_peephole,
            b=self.bias,
        ).h
        return tf.gather(tf.reshape(outputs, [-1, self.units]), slots)


class GazeNetwork(keras.Model):
    """The gaze-and-code network, whose output is a log-odds or a standardised number.

    Beside the sequence, the head gets the length and a linear model's output, to which it adds its own. That
    starts at zero, so training starts from the linear model and has to improve on it.
    """

    def __init__(self, shape: Shape, seed: int) -> None:
        super().__init__()
        self.design = design = shape.architecture
        seeds = itertools.count(seed)

        def dense(inputs: int, units: int, activation: str | None = None, silent: bool = False) -> Any:
            start = "zeros" if silent else keras.initializers.GlorotUniform(next(seeds))
            layer = keras.layers.Dense(units, activation, kernel_initializer=start)
            layer.build((None, inputs))
            return layer

        self.reads_code = shape.word_width > 0
        width = shape.word_width if self.reads_code and not design.bottleneck else design.units
        self.bottleneck = dense(shape.word_width, width) if self.reads_code and design.bottleneck else None
        # Positions start at zero, so those that training never saw say nothing.
        self.positions = self.add_weight((POSITIONS, width), "zeros") if design.positions else None
        width *= self.reads_code or design.positions
        if self.reads_code and design.window > 1:
            self.keys, self.query = dense(width, _KEY_WIDTH), dense(width + 1, _KEY_WIDTH, silent=True)
            # Attention starts on the fixated word, and falls off to either side as sight does.
            self.offset_bias = self.add_weight((design.window,), "zeros")
            self.offset_bias.assign([-2.0 * abs(at - design.window // 2) for at in range(design.window)])
        directions = 1 + design.bidirectional
        widths = [width + 1, *[design.units * directions] * design.layers]
        self.lstms = [[FusedLSTM(one, design.units, seeds) for _ in range(directions)] for one in widths[:-1]]
        widths = [widths[-1] + BESIDE_WIDTH, *[design.dense_units] * design.dense_layers]
        self.hidden = [dense(one, design.dense_units, "relu") for one in widths[:-1]]
        self.deep = dense(widths[-1], 1, silent=True)
        self.built = True

    def call(self, batch: dict[str, Tensor], beside: Tensor) -> Tensor:
        return self.head(self.pool(batch), beside)

    def pool(self, batch: dict[str, Tensor]) -> Tensor:
        steps, states = Steps(batch["lengths"]), self._fixations(batch)
        for directions in self.lstms:
            orders = zip(directions, (steps.forward, steps.backward), strict=False)
            states = tf.concat([lstm(states, order, steps.trial) for lstm, order in orders], axis=1)
        if self.design.pooling == "last":
            # The backward direction ends on a trial's first step.
            last, first = tf.gather(states, steps.ends - 1), tf.gather(states, steps.ends - steps.lengths)
            return tf.concat([last[:, : self.design.units], first[:, self.design.units :]], axis=1)
        reduce = tf.math.segment_max if self.design.pooling == "max" else tf.math.segment_mean
        return reduce(states, steps.trial)

    def head(self, pooled: Tensor, beside: Tensor) -> Tensor:
        hidden = tf.concat([pooled, beside], axis=1)
        for layer in self.hidden:
            hidden = layer(hidden)
        return self.deep(hidden)[:, 0] + beside[:, -1]

    def _fixations(self, batch: dict[str, Tensor]) -> Tensor:
        """Each fixation as the code that it attends to, plus its position, with its duration appended."""
        parts = [] if self.positions is None else [tf.gather(self.positions, batch["positions"])]
        if self.reads_code:
            parts.append(self._attend(batch, parts))
        return tf.concat([tf.add_n(parts), batch["durations"]], axis=1) if parts else batch["durations"]

    def _attend(self, batch: dict[str, Tensor], position: list[Tensor]) -> Tensor:
        # Words are projected once and then gathered, as they are far fewer than the fixations.
        words = batch["words"] if self.bottleneck is None else self.bottleneck(batch["words"])
        windows = tf.maximum(batch["windows"], 0)
        fixated = tf.gather(words, windows[:, self.design.window // 2])
        if self.design.window == 1:
            return fixated
        query = self.query(tf.concat([tf.add_n([fixated, *position]), batch["durations"]], axis=1))
        matches = tf.reduce_sum(tf.gather(self.keys(words), windows) * query[:, None], axis=2)
        scores = tf.where(batch["windows"] < 0, -1e9, matches / _KEY_WIDTH**0.5 + self.offset_bias)
        return tf.reduce_sum(tf.gather(words, windows) * tf.nn.softmax(scores)[:, :, None], axis=1)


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
