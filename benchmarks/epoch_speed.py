"""One epoch on the FSE 2024 study, on one core: our network against the same one in plain padded Keras.

The plain form gets every trial padded to the longest with a mask, gathers each fixation's window of word
vectors before projecting them, and uses keras.layers.LSTM. Both have the same weights, and must first give
the same outputs.
"""

import argparse
import time
from collections.abc import Callable
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

import gazeload
from gazeload.tables.training_table import load_training_table
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.backend import keras, tf
from gazeload_pipelines.models.sequence.batches import (
    Batcher,
    bypass_inputs,
    distinct_trials,
    scales_of,
    squash_tails,
)
from gazeload_pipelines.models.sequence.estimators import BATCH_TRIALS, epoch_batches
from gazeload_pipelines.models.sequence.network import Engine, GazeNetwork, GraphShape
from measuring import add_source_option, public_study


class PaddedNetwork(GazeNetwork):
    """The default architecture, with `words` as a table of every word of the study."""

    def __init__(self, shape: GraphShape, words: np.ndarray, ours: GazeNetwork) -> None:
        super().__init__(shape, seed=0)
        self.set_weights(ours.get_weights())
        self.words, self.lstm = (
            tf.constant(words),
            keras.layers.LSTM(self.design.units, return_sequences=True),
        )
        self.lstm.build((None, None, self.design.units + 1))
        ((replaced,),) = self.lstms
        self.lstm.set_weights(replaced.get_weights())
        replaced.trainable = False

    def call(self, batch: dict) -> tf.Tensor:
        words = self.bottleneck(tf.gather(self.words, tf.maximum(batch["windows"], 0)))
        position = tf.gather(self.positions, batch["positions"])
        query = self.query(
            tf.concat([words[:, :, self.design.window // 2] + position, batch["durations"]], 2)
        )
        matches = tf.reduce_sum(self.keys(words) * query[:, :, None], axis=3) / query.shape[-1] ** 0.5
        attention = tf.nn.softmax(tf.where(batch["windows"] < 0, -1e9, matches + self.offset_bias))
        steps = tf.concat([tf.reduce_sum(words * attention[..., None], 2) + position, batch["durations"]], 2)
        mask = tf.sequence_mask(batch["lengths"], steps.shape[1])
        states = tf.where(mask[..., None], self.lstm(steps, mask=mask), 0.0)
        return self.head(
            tf.reduce_sum(states, 1) / tf.cast(batch["lengths"], "float32")[:, None], batch["beside"]
        )


def padded(everything: dict) -> dict:
    steps = {name: everything[name] for name in ("windows", "positions", "durations")}
    rows = {
        name: tf.RaggedTensor.from_row_lengths(values, everything["lengths"])
        for name, values in steps.items()
    }
    arrays = {name: ragged.to_tensor().numpy() for name, ragged in rows.items()}
    return {"lengths": everything["lengths"], **arrays}


def seconds(epoch: Callable[[], object]) -> float:
    """The median of three epochs, after one that pays for tracing."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        epoch()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_source_option(parser)
    parser.add_argument("--encoder", default=(), help="default: CodeBERT")
    arguments = parser.parse_args()
    search = gazeload.Search(models="sequence", encoders=arguments.encoder)
    with public_study("fse2024", arguments.source) as folder:
        target = gazeload.Target("comprehension")
        training = load_training_table(folder, target, None, gazeload.Columns(), search, None)
    design, series, labels = Architecture(binary=True), training.inputs.series, training.labels.to_numpy()
    cells, rows, rng = training.table[series].to_numpy(), np.arange(len(labels)), np.random.default_rng(0)
    readings, beside = distinct_trials(cells, series, 0)[0], bypass_inputs(cells, series)
    scales = scales_of(readings, beside)
    batcher, beside = (
        Batcher(readings, scales, design.window),
        np.float32(squash_tails(beside, scales) * [1, 0]),
    )
    shape = GraphShape(design, scales["words"].shape[1])
    engine = Engine(shape)
    engine.restart(0, design.learning_rate)

    def our_epoch() -> None:
        for batch in epoch_batches(rows, batcher.lengths, rng):
            engine.learn(batcher.batch(batch), beside[batch], labels[batch])

    with threadpool_limits(1):
        ours, everything = seconds(our_epoch), batcher.batch(rows)
        plain, inputs = (
            PaddedNetwork(shape, everything["words"], engine.network),
            padded(everything) | {"beside": beside},
        )
        expected = engine.outputs(engine.pooled(batcher, rows), beside)
        np.testing.assert_allclose(plain.predict(inputs, BATCH_TRIALS, verbose=0), expected, atol=1e-4)
        plain.compile(keras.optimizers.Adam(design.learning_rate), keras.losses.BinaryCrossentropy(True))
        theirs = seconds(lambda: plain.fit(inputs, labels, BATCH_TRIALS, verbose=0))
    print(
        f"An epoch of {len(rows)} trials with {search.encoders[0]}: ours {ours:.2f} s, plain {theirs:.2f} s."
    )
    print(f"Ours is {theirs / ours:.1f} times faster.")


if __name__ == "__main__":
    main()
