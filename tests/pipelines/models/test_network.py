"""The gaze-and-code network on simulated series. Each architecture takes a second to trace."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import r2_score, roc_auc_score

from gazeload import ParticipantSplit, TaskSplit
from gazeload_base.arrays import as_cells
from gazeload_pipelines.data.dataset import (
    DURATION,
    FIXATED_WORD,
    LENGTH,
    POSITION,
    Dataset,
    embeddings_column,
)
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.families.family import Configuration, Family
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.batches import Batcher, distinct_trials
from gazeload_pipelines.models.sequence.estimators import epoch_batches, fit_network
from gazeload_pipelines.search.inner import InnerValidation, stopping_splits
from simulated_words import VECTOR_WIDTH
from support import BINARY

SERIES = [embeddings_column(0), FIXATED_WORD, POSITION, DURATION, LENGTH]
SPLIT = Fold(np.arange(12, 48), np.arange(12), "")


def simulated_trials(lengths, seed=0, words=9):
    """Make a row of `SERIES` for each length. The durations tell the labels, which alternate."""
    rng = np.random.default_rng(seed)
    labels = np.arange(len(lengths)) % 2.0
    rows = []
    for length, label in zip(lengths, labels, strict=True):
        fixated = rng.integers(words, size=length)
        durations = rng.lognormal(5 + label, 0.3, length)
        code = rng.normal(size=(words, VECTOR_WIDTH))
        rows.append(as_cells([code, fixated, fixated, durations, np.array([length])]))
    return np.vstack(rows), labels


def trained(names=SERIES, seed=0, **settings):
    cells, labels = simulated_trials([5, 9, 14] * 16)
    architecture = Architecture(binary=True, **settings)
    return fit_network(architecture, list(names), only(cells, names), labels, SPLIT, seed)


def only(cells, names):
    return cells[:, [SERIES.index(name) for name in names]]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"bidirectional": True, "layers": 2, "pooling": "last", "window": 5, "dense_layers": 2},
        {"pooling": "max", "window": 1, "bottleneck": False, "positions": False},
    ],
    ids=["default", "deep", "bare"],
)
def test_it_learns_and_a_score_does_not_depend_on_what_shares_its_batch(settings):
    network = trained(**settings)
    cells, labels = simulated_trials([8, 11] * 4, seed=1)
    assert np.corrcoef(network.predict(cells), labels)[0, 1] > 0.7

    # With 11,000 steps, three trials no longer fit in one batch.
    extreme_lengths, _ = simulated_trials([1, 2, 11_000], words=1)
    long_code, _ = simulated_trials([300], words=2000)
    cells = np.vstack([cells[:2], extreme_lengths, long_code])
    alone = [network.predict(row[None])[0] for row in cells]
    np.testing.assert_allclose(network.predict(cells), alone, atol=1e-6)


@pytest.mark.parametrize("names", [SERIES[:2], [DURATION], [LENGTH]], ids=["words", "durations", "length"])
def test_it_learns_only_from_the_series_that_it_is_left_with(names):
    """Groups are compared by training with one of them alone, or without it."""
    cells, labels = simulated_trials([8, 11, 11, 8] * 16, seed=1)
    auc = roc_auc_score(labels, trained(names).predict(only(cells, names)))
    assert (auc > 0.9) == (DURATION in names)


def test_the_mode_of_fixations_learns_without_code():
    (family,) = families_named(["sequence-fixations"], BINARY)
    assert embeddings_column(0) not in family.reads
    cells, labels = simulated_trials([8, 11, 11, 8] * 16, seed=1)
    assert roc_auc_score(labels, trained(family.reads).predict(only(cells, family.reads))) > 0.9


def test_the_mode_of_code_scores_all_readers_of_the_same_code_alike():
    (family,) = families_named(["sequence-code"], BINARY)
    cells, _ = simulated_trials([8, 11], seed=1)
    cells[1, 0] = cells[0, 0].copy()
    first, second = trained(family.reads).predict(only(cells, family.reads))
    assert first == pytest.approx(second, abs=1e-6)


def test_a_number_is_learned_from_the_sequence_and_a_trial_feature_together():
    def with_feature(cells, labels, seed):
        feature = np.random.default_rng(seed).normal(size=len(cells))
        return np.column_stack([cells, feature]), 100 + 20 * labels + 10 * feature

    cells, numbers = with_feature(*simulated_trials([5, 9, 14] * 48), seed=0)
    split = Fold(np.arange(36, 144), np.arange(36), "")
    network = fit_network(Architecture(binary=False), SERIES, cells, numbers, split, 0)
    cells, numbers = with_feature(*simulated_trials([8, 11, 11, 8] * 16, seed=1), seed=1)
    # Either source alone explains half of the variance.
    assert r2_score(numbers, network.predict(cells)) > 0.7


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
def test_the_fused_lstm_equals_keras_own_with_a_mask():
    from gazeload_pipelines.models.sequence.backend import keras
    from gazeload_pipelines.models.sequence.network import FusedLSTM, Steps

    lengths = np.array([3, 7, 1], dtype=np.int32)
    mask = np.arange(7) < lengths[:, None]
    padded = np.random.default_rng(0).normal(size=(3, 7, 4)).astype(np.float32)
    fused = FusedLSTM(4, 5, seeds=iter(range(2)))
    plain = keras.layers.Bidirectional(keras.layers.LSTM(5, return_sequences=True))
    plain.build(padded.shape)
    plain.set_weights(2 * fused.get_weights())

    steps = Steps(lengths)
    forward = fused(padded[mask], steps.forward, steps.trial)
    backward = fused(padded[mask], steps.backward, steps.trial)
    expected = plain(padded, mask=mask).numpy()[mask]
    np.testing.assert_allclose(np.hstack([forward, backward]), expected, atol=1e-5)


def test_a_window_ends_with_its_own_code():
    cells, _ = simulated_trials([2, 2], words=3)
    cells[:, SERIES.index(FIXATED_WORD)] = as_cells([np.array([2, 1]), np.array([0, 0])])
    trials, _ = distinct_trials(cells, SERIES, encoder=0)
    scales = {"words": np.array([0, 1]), "durations": np.array([0, 1])}
    batch = Batcher(trials, scales, window=3).batch(np.arange(2))
    assert batch["windows"].tolist() == [[1, 2, -1], [0, 1, 2], [-1, 3, 4], [-1, 3, 4]]
    np.testing.assert_allclose(batch["words"], np.vstack(cells[:, 0])[:5], atol=1e-6)


def test_a_fit_follows_its_seed_whatever_was_fitted_before():
    cells, _ = simulated_trials([5, 9, 14])
    first, other, again = (trained(seed=seed).predict(cells).tolist() for seed in (1, 2, 1))
    assert first == again != other


def test_an_epoch_takes_every_row_once():
    rows = np.arange(3, 140)
    batches = epoch_batches(rows, np.arange(140) % 17, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == rows.tolist()
    assert max(map(len, batches)) == 16


def test_early_stopping_holds_out_whole_groups_of_each_fits_own_rows():
    cells, labels = simulated_trials([4] * 48)
    keys = pd.DataFrame({"participant": np.arange(48) // 4, "task": np.arange(48) % 4})
    features = pd.DataFrame(cells, columns=SERIES)
    groups = {name: name.partition("__")[0] for name in SERIES}
    data = Dataset(keys, features, labels, BINARY, groups, series=frozenset(SERIES))
    reader_of = dict(zip(map(id, features[DURATION]), keys["participant"], strict=True))
    reader_splits = []

    def readers(rows):
        return {reader_of[id(durations)] for durations in rows[:, SERIES.index(DURATION)]}

    class Spy(DummyClassifier):
        def fit(self, X, y, splits):
            for split in splits:
                reader_splits.append((readers(X[split.train]), readers(X[split.test])))
            return super().fit(X, y)

    class Spying(Family):
        def build(self, configuration, data, shape, seed):
            return Spy()

        def fit_params(self, groups):
            return {"splits": groups.stopping_splits()}

    inner = InnerValidation(data, ParticipantSplit, seed=0)
    inner.fit(Configuration(Spying("spy", None, reads=tuple(SERIES))))
    # Each of the three inner folds has one split, and the final fit has four.
    assert len(reader_splits) == 3 + 4
    for training, stopping in reader_splits:
        assert training
        assert stopping
        assert training.isdisjoint(stopping)
    for fold, (training, stopping) in zip(inner.folds, reader_splits, strict=False):
        assert (training | stopping).isdisjoint(keys["participant"][fold.test])


def test_rows_of_a_single_group_are_halved_for_early_stopping():
    keys = pd.DataFrame({"participant": range(12), "task": 0})
    (halves,) = stopping_splits(keys, TaskSplit, 0)
    assert len(halves.train) == 6
    assert sorted([*halves.train, *halves.test]) == list(range(12))
