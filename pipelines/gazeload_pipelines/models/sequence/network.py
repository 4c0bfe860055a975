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
# Beside the pooled states, the head takes the trial's length and the linear model's output.
_BESIDE_WIDTH = 2
_KEY_WIDTH = 8
_TRIALS_AT_ONCE = 32
_STEPS_AT_ONCE = 32_768
_KEPT_ENGINES = 10
# A server's threads share the engines, and with them the weights.
_ENGINES_LOCK = threading.RLock()


@dataclass(frozen=True)
class GraphShape:
    """All that decides the graph. `word_width` is 0 without code."""

    architecture: Architecture
    word_width: int


@contextmanager
def engine_for(shape: GraphShape, weights: Sequence[Floats] = ()) -> Iterator["Engine"]:
    """Lend the engine of this shape. It is kept, as tracing takes longer than a small network's training."""
    # These two settings don't change the graph.
    architecture = replace(shape.architecture, encoder=0, learning_rate=0)
    with _ENGINES_LOCK:
        engine = _cached_engine(GraphShape(architecture, shape.word_width))
        if weights:
            engine.network.set_weights(weights)
        yield engine


@lru_cache(_KEPT_ENGINES)
def _cached_engine(shape: GraphShape) -> "Engine":
    return Engine(shape)


class Engine:
    """A network with its optimizer and its traced graphs, which serve one fit after another."""

    def __init__(self, shape: GraphShape) -> None:
        self.shape = shape
        self.network = GazeNetwork(shape, seed=0)
        self._optimizer = keras.optimizers.Adam(global_clipnorm=1.0)
        self._optimizer.build(self.network.trainable_variables)

        batch = {
            "lengths": tf.TensorSpec([None], tf.int32),
            "words": tf.TensorSpec([None, shape.word_width]),
            "windows": tf.TensorSpec([None, shape.architecture.window], tf.int32),
            "positions": tf.TensorSpec([None], tf.int32),
            "durations": tf.TensorSpec([None, 1]),
        }
        pooled = tf.TensorSpec([None, None])
        beside = tf.TensorSpec([None, _BESIDE_WIDTH])
        targets = tf.TensorSpec([None])
        self._traced_pool = tf.function(self.network.pool, [batch], autograph=False)
        self._traced_head = tf.function(self.network.head, [pooled, beside], autograph=False)
        self._traced_step = tf.function(self._gradient_step, [batch, beside, targets], autograph=False)

    def restart(self, seed: int, learning_rate: float) -> None:
        """Draw new weights, and clear the optimizer's state."""
        self.network.set_weights(GazeNetwork(self.shape, seed).get_weights())
        for variable in self._optimizer.variables:
            variable.assign(tf.zeros_like(variable))
        self._optimizer.learning_rate = learning_rate

    def learn(self, batch: Batch, beside: Floats, targets: Floats) -> None:
        """Take one step of the optimizer."""
        self._traced_step(batch, beside, targets.astype(np.float32))

    def pooled(self, batcher: Batcher, rows: Ints) -> Floats:
        """Read the batcher's trials at these positions. The result has the shape (rows, pooled width)."""
        lengths = batcher.lengths[rows]
        order = np.argsort(lengths, kind="stable")
        parts = []
        for chunk in _chunks_that_fit(order, lengths):
            parts.append(self._traced_pool(batcher.batch(rows[chunk])).numpy())
        return np.vstack(parts)[np.argsort(order)]

    def outputs(self, pooled: Floats, beside: Floats) -> Floats:
        """Compute each row's log-odds or standardised number."""
        return self._traced_head(pooled, beside).numpy().astype(float)

    def _gradient_step(self, batch: dict[str, Tensor], beside: Tensor, targets: Tensor) -> None:
        """Lower the batch's log loss or squared error."""
        variables = self.network.trainable_variables
        with tf.GradientTape() as tape:
            outputs = self.network(batch, beside)
            if self.shape.architecture.binary:
                loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(targets, outputs))
            else:
                loss = tf.reduce_mean(tf.square(outputs - targets))
        gradients = [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, variables)]
        self._optimizer.apply(gradients, variables)


def _chunks_that_fit(order: Ints, lengths: Ints) -> Iterator[Ints]:
    """Cut trials, which are in the order of rising length, into chunks that fit in memory."""
    first = 0
    for end, trial in enumerate(order):
        count = end - first
        is_full = count == _TRIALS_AT_ONCE or (count + 1) * lengths[trial] > _STEPS_AT_ONCE
        if count and is_full:
            yield order[first:end]
            first = end
    yield order[first:]


class GazeNetwork(keras.Model):
    """The gaze-and-code network, whose output is a log-odds or a standardised number.

    Each fixation attends to the words around it, LSTMs read the fixations, and a head of dense layers takes
    their pooled states. The head adds its output to a linear model's. It starts at zero, so training starts
    from the linear model and has to improve on it.

    Stored weights are in the order in which the layers are made here.
    """

    def __init__(self, shape: GraphShape, seed: int) -> None:
        super().__init__()
        self.design = shape.architecture
        self.reads_code = shape.word_width > 0
        seeds = itertools.count(seed)
        embedding_width = self._build_embedding(shape.word_width, seeds)
        # The duration is appended to each fixation's embedding.
        state_width = self._build_lstms(embedding_width + 1, seeds)
        self._build_head(state_width + _BESIDE_WIDTH, seeds)
        self.built = True

    def _build_embedding(self, word_width: int, seeds: Iterator[int]) -> int:
        """Make the layers that embed a fixation, and return the embedding's width."""
        width = self.design.units
        self.bottleneck = None
        if self.reads_code and self.design.bottleneck:
            self.bottleneck = _dense(word_width, width, next(seeds))
        elif self.reads_code:
            width = word_width

        self.positions = None
        if self.design.positions:
            # They start at zero, so those that training never saw say nothing.
            self.positions = self.add_weight((POSITIONS, width), "zeros")

        window = self.design.window
        if self.reads_code and window > 1:
            self.keys = _dense(width, _KEY_WIDTH, next(seeds))
            self.query = _dense(width + 1, _KEY_WIDTH, seed=None)
            # Attention starts on the fixated word, and falls off to either side as sight does.
            self.offset_bias = self.add_weight((window,), "zeros")
            offsets = np.arange(window) - window // 2
            self.offset_bias.assign(-2.0 * np.abs(offsets))
        return width if self.reads_code or self.design.positions else 0

    def _build_lstms(self, width: int, seeds: Iterator[int]) -> int:
        """Make an LSTM for each layer and direction, and return the width of the last layer's states."""
        directions = 2 if self.design.bidirectional else 1
        lstms = []
        for _ in range(self.design.layers):
            lstms.append([FusedLSTM(width, self.design.units, seeds) for _ in range(directions)])
            width = self.design.units * directions
        self.lstms = lstms
        return width

    def _build_head(self, width: int, seeds: Iterator[int]) -> None:
        hidden = []
        for _ in range(self.design.dense_layers):
            hidden.append(_dense(width, self.design.dense_units, next(seeds), "relu"))
            width = self.design.dense_units
        self.hidden = hidden
        self.output_layer = _dense(width, 1, seed=None)

    def call(self, batch: dict[str, Tensor], beside: Tensor) -> Tensor:
        return self.head(self.pool(batch), beside)

    def pool(self, batch: dict[str, Tensor]) -> Tensor:
        """Run the LSTMs over the fixations, and reduce each trial's states to one vector."""
        steps = Steps(batch["lengths"])
        states = self._embed_fixations(batch)
        for layer in self.lstms:
            directions = zip(layer, (steps.forward, steps.backward), strict=False)
            states = tf.concat([lstm(states, order, steps.trial) for lstm, order in directions], axis=1)

        if self.design.pooling == "last":
            last = tf.gather(states, steps.ends - 1)
            # The backward direction ends on a trial's first step.
            first = tf.gather(states, steps.ends - steps.lengths)
            return tf.concat([last[:, : self.design.units], first[:, self.design.units :]], axis=1)
        if self.design.pooling == "max":
            return tf.math.segment_max(states, steps.trial)
        return tf.math.segment_mean(states, steps.trial)

    def head(self, pooled: Tensor, beside: Tensor) -> Tensor:
        """Add the dense layers' output to the linear model's, which is the last column of `beside`."""
        hidden = tf.concat([pooled, beside], axis=1)
        for layer in self.hidden:
            hidden = layer(hidden)
        return self.output_layer(hidden)[:, 0] + beside[:, -1]

    def _embed_fixations(self, batch: dict[str, Tensor]) -> Tensor:
        """Add each fixation's position to the code that it attends to, and append its duration."""
        embeddings = []
        if self.positions is not None:
            embeddings.append(tf.gather(self.positions, batch["positions"]))
        if self.reads_code:
            embeddings.append(self._attend(batch, position_embeddings=embeddings))
        if not embeddings:
            return batch["durations"]
        return tf.concat([tf.add_n(embeddings), batch["durations"]], axis=1)

    def _attend(self, batch: dict[str, Tensor], position_embeddings: list[Tensor]) -> Tensor:
        """Average the words of each fixation's window, by scaled dot-product attention."""
        # Words are projected once and then gathered, as they are far fewer than the fixations.
        words = batch["words"]
        if self.bottleneck is not None:
            words = self.bottleneck(words)
        windows = tf.maximum(batch["windows"], 0)
        fixated = tf.gather(words, windows[:, self.design.window // 2])
        if self.design.window == 1:
            return fixated

        placed = tf.add_n([fixated, *position_embeddings])
        queries = self.query(tf.concat([placed, batch["durations"]], axis=1))
        keys = tf.gather(self.keys(words), windows)
        matches = tf.reduce_sum(keys * queries[:, None], axis=2)
        is_outside = batch["windows"] < 0
        logits = tf.where(is_outside, -1e9, matches / _KEY_WIDTH**0.5 + self.offset_bias)
        values = tf.gather(words, windows)
        attention = tf.nn.softmax(logits)
        return tf.reduce_sum(values * attention[:, :, None], axis=1)


def _dense(input_width: int, units: int, seed: int | None, activation: str | None = None) -> Any:
    """Make and build a dense layer. Without a seed, its weights start at zero."""
    initializer = "zeros" if seed is None else keras.initializers.GlorotUniform(seed)
    layer = keras.layers.Dense(units, activation, kernel_initializer=initializer)
    layer.build((None, input_width))
    return layer


class Steps:
    """The places of a batch's steps in their trials.

    Attributes:
        lengths: Each trial's number of steps.
        ends: The position after each trial's last step.
        trial: Each step's trial.
        forward: Each step's distance from its trial's first step.
        backward: Each step's distance from its trial's last step.
    """

    def __init__(self, lengths: Tensor) -> None:
        self.lengths = lengths
        self.ends = tf.cumsum(lengths)
        self.trial = tf.repeat(tf.range(tf.size(lengths)), lengths)
        last_steps = tf.gather(self.ends, self.trial) - 1
        self.backward = last_steps - tf.range(tf.size(self.trial))
        self.forward = tf.gather(lengths, self.trial) - 1 - self.backward


class FusedLSTM(keras.layers.Layer):
    """`keras.layers.LSTM` with the same weights, run by one kernel in place of a graph for every step.

    It takes any length without being compiled again. Trials start together, and what the kernel computes
    past a trial's end is never read.
    """

    def __init__(self, width: int, units: int, seeds: Iterator[int]) -> None:
        super().__init__()
        self.units = units
        glorot = keras.initializers.GlorotUniform(next(seeds))
        orthogonal = keras.initializers.Orthogonal(seed=next(seeds))
        self.kernel = self.add_weight((width, 4 * units), glorot)
        self.recurrent_kernel = self.add_weight((units, 4 * units), orthogonal)
        self.bias = self.add_weight((4 * units,), "zeros")
        # Of the four gates, the forget gate starts open.
        self.bias.assign(tf.repeat([0.0, 1.0, 0.0, 0.0], units))
        self.built = True

    def call(self, inputs: Tensor, step: Tensor, trial: Tensor) -> Tensor:
        """Map inputs of shape (steps, width) to states of shape (steps, units).

        `trial` has the trial of each input, and `step` its turn in that trial.
        """
        longest = tf.reduce_max(step) + 1
        trials = trial[-1] + 1
        # The kernel takes the shape (longest, trials, width).
        slots = step * trials + trial
        side_by_side = tf.math.unsorted_segment_sum(inputs, slots, longest * trials)
        initial_state = tf.zeros([trials, self.units])
        no_peephole = tf.zeros([self.units])
        states = tf.raw_ops.BlockLSTMV2(
            seq_len_max=tf.cast(longest, tf.int64),
            x=tf.reshape(side_by_side, [longest, trials, self.kernel.shape[0]]),
            cs_prev=initial_state,
            h_prev=initial_state,
            w=tf.concat([self.kernel, self.recurrent_kernel], axis=0),
            wci=no_peephole,
            wcf=no_peephole,
            wco=no_peephole,
            b=self.bias,
        ).h
        return tf.gather(tf.reshape(states, [-1, self.units]), slots)
