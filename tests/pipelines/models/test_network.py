import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score

from gazeload import ParticipantSplit, TaskSplit
from gazeload_pipelines.data import dataset as series
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.families.family import Configuration, Family
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.batches import Batcher, distinct_steps
from gazeload_pipelines.models.sequence.estimators import epoch_batches, fit_network
from gazeload_pipelines.search.inner import InnerValidation, stopping_splits
from support import BINARY

SERIES = [series.embeddings_column(0), series.FIXATED, series.POSITION, series.DURATION, series.LENGTH]
SPLIT = Fold(np.arange(12, 48), np.arange(12), "")


def trials(lengths, seed=0, words=9):
    """Simulated cells, in which the durations tell the labels."""
    rng = np.random.default_rng(seed)
    labels, rows = np.arange(len(lengths)) % 2.0, []
    for length, label in zip(lengths, labels, strict=True):
        fixated, durations = rng.integers(words, size=length), rng.lognormal(5 + label, 0.3, length)
        rows.append(
            series.as_cells([rng.normal(size=(words, 6)), fixated, fixated, durations, np.array([length])])
        )
    return np.vstack(rows), labels


@pytest.mark.parametrize(
    "design",
    [
        {"bidirectional": True, "layers": 2, "pooling": "last", "window": 5, "dense_layers": 2},
        {"pooling": "max", "window": 1, "bottleneck": False, "positions": False},
        {},
    ],
    ids=str,
)
def test_it_learns_and_a_score_does_not_depend_on_what_shares_its_batch(design):
    network = fit_network(Architecture(True, **design), SERIES, *trials([5, 9, 14] * 16), SPLIT, 0)
    cells, labels = trials([8, 11] * 4, seed=1)
    assert np.corrcoef(network.predict(cells), labels)[0, 1] > 0.7
    cells = np.vstack([cells[:2], trials([1, 2, 40_000], words=1)[0], trials([300], words=2000)[0]])
    alone = [network.predict(row[None])[0] for row in cells]
    np.testing.assert_allclose(network.predict(cells), alone, atol=1e-6)


@pytest.mark.parametrize("kept", [[0, 1], [2], [3], [4], [0, 1, 3, 4]], ids=str)
def test_it_learns_only_from_the_series_that_it_is_left_with(kept):
    """Groups are compared by training with one of them alone, or without it."""
    names, (cells, labels) = [SERIES[column] for column in kept], trials([5, 9, 14] * 16)
    network = fit_network(Architecture(True), names, cells[:, kept], labels, SPLIT, 0)
    cells, labels = trials([8, 11, 11, 8] * 16, seed=1)
    assert (roc_auc_score(labels, network.predict(cells[:, kept])) > 0.9) == (series.DURATION in names)


def test_the_fused_lstm_equals_keras_own_with_a_mask():
    from gazeload_pipelines.models.sequence.backend import keras
    from gazeload_pipelines.models.sequence.network import FusedLSTM, Steps

    lengths = np.array([3, 7, 1], dtype=np.int32)
    mask = np.arange(7) < lengths[:, None]
    padded = np.random.default_rng(0).normal(size=(3, 7, 4)).astype(np.float32)
    fused, plain = (
        FusedLSTM(4, 5, iter(range(2))),
        keras.layers.Bidirectional(keras.layers.LSTM(5, return_sequences=True)),
    )
    plain.build(padded.shape)
    plain.set_weights(2 * fused.get_weights())
    steps = Steps(lengths)
    ours = np.hstack([fused(padded[mask], order, steps.trial) for order in (steps.forward, steps.backward)])
    np.testing.assert_allclose(ours, plain(padded, mask=mask).numpy()[mask], atol=1e-5)


def test_a_window_ends_with_its_own_code():
    cells, _ = trials([2, 2], words=3)
    cells[:, 1] = series.as_cells([np.array([2, 1]), np.array([0, 0])])
    scales = {"words": np.array([0, 1]), "durations": np.array([0, 1])}
    batch = Batcher(distinct_steps(cells, SERIES, 0)[0], scales, window=3).batch(np.arange(2))
    assert batch["windows"].tolist() == [[1, 2, -1], [0, 1, 2], [-1, 3, 4], [-1, 3, 4]]
    np.testing.assert_allclose(batch["words"], np.vstack(cells[:, 0])[:5], atol=1e-6)


def test_a_fit_follows_its_seed_whatever_was_fitted_before():
    cells, labels = trials([5, 9, 14] * 16)
    scores = [
        fit_network(Architecture(True), SERIES, cells, labels, SPLIT, seed).predict(cells)
        for seed in (1, 2, 1)
    ]
    assert scores[0].tolist() == scores[2].tolist() != scores[1].tolist()


def test_an_epoch_takes_every_row_once():
    rows = np.arange(3, 140)
    batches = epoch_batches(rows, np.arange(140) % 17, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == rows.tolist()
    assert max(map(len, batches)) == 16


def test_early_stopping_holds_out_whole_groups_of_each_fits_own_rows():
    cells, labels = trials([4] * 48)
    keys = pd.DataFrame({"participant": np.arange(48) // 4, "task": np.arange(48) % 4})
    groups = {name: name.partition("__")[0] for name in SERIES}
    data = Dataset(
        keys, pd.DataFrame(cells, columns=SERIES), labels, BINARY, groups, series=frozenset(SERIES)
    )
    owner, seen = dict(zip(map(id, cells[:, 3]), keys["participant"], strict=True)), []

    class Spy(DummyClassifier):
        def fit(self, X, y, splits):
            for split in splits:
                seen.append([{owner[id(one)] for one in X[rows, 3]} for rows in (split.train, split.test)])
            return super().fit(X, y)

    class Spying(Family):
        def build(self, configuration, data, shape, seed):
            return Spy()

        def fit_params(self, groups):
            return {"splits": groups.stopping_splits()}

    inner = InnerValidation(data, ParticipantSplit, seed=0)
    inner.fit(Configuration(Spying("spy", None, reads=tuple(SERIES))))
    assert len(seen) == 3 + 4
    assert all(trained and stopped and not trained & stopped for trained, stopped in seen)
    for fold, (trained, stopped) in zip(inner.folds, seen, strict=False):
        assert not (trained | stopped) & set(keys["participant"][fold.test])
    (halves,) = stopping_splits(keys[keys["task"] == 0], TaskSplit, 0)
    assert sorted([*halves.train, *halves.test]) == list(range(12))
