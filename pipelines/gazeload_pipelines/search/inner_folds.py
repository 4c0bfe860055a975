"""The folds within a training set, which hold out the same kind of unit as the outer ones."""

import numpy as np
import pandas as pd

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import Fold, Scheme
from gazeload_pipelines.models.sequence.estimators import random_halves

_INNER_GROUPS = 3
_STOPPING_GROUPS = 4
# Trials are judged on at most so many rows. The chosen ones are then fitted on all.
_MOST_ROWS = 10_000
# To judge a trial by, this many rows are enough, if this many of them have another label than the commonest.
_ENOUGH_ROWS, _ENOUGH_OTHERS = 150, 30


def inner_folds(keys: pd.DataFrame, scheme: type[Scheme], seed: int, most: int = _INNER_GROUPS) -> list[Fold]:
    """Split the rows under the outer scheme. There are no folds where they can't be split again."""
    count = min(most, *scheme.units(keys).nunique())
    folds = scheme(count, random_state=seed).folds(keys) if count > 1 else []
    return [fold for fold in folds if len(fold.train)]


def judging_folds(data: Dataset, scheme: type[Scheme], seed: int) -> list[Fold]:
    """Make the folds on which trials are judged. Those of a large training set keep a part of their rows."""
    is_kept = np.random.default_rng(seed).permutation(len(data)) < _MOST_ROWS
    folds = []
    for fold in inner_folds(data.stratified_keys, scheme, seed):
        train, test = fold.train[is_kept[fold.train]], fold.test[is_kept[fold.test]]
        if len(train) and len(test):
            folds.append(Fold(train, test, fold.held_out))
    return _enough_rounds(folds, data, scheme)


def stopping_splits(keys: pd.DataFrame, scheme: type[Scheme], seed: int) -> list[Fold]:
    """Hold out groups for early stopping, the largest first. Rows of a single group can only be halved."""
    folds = sorted(inner_folds(keys, scheme, seed, _STOPPING_GROUPS), key=lambda fold: -len(fold.test))
    return folds[:_STOPPING_GROUPS] or [random_halves(len(keys), seed)]


def _enough_rounds(folds: list[Fold], data: Dataset, scheme: type[Scheme]) -> list[Fold]:
    """Take the folds in rounds that each test every unit once, until enough rows are tested.

    Where readers and tasks are both new, three of the nine folds make a round. Any other scheme has one.
    """
    units = [pd.factorize(column)[0] for _, column in scheme.units(data.keys).items()]
    left, kept = list(range(len(folds))), list[int]()
    while left:
        tested = np.empty(0, dtype=int)
        for number in list(left):
            rows = folds[number].test
            if not any(np.isin(codes[rows], codes[tested]).any() for codes in units):
                tested = np.concatenate([tested, rows])
                left.remove(number)
                kept.append(number)
        labels = data.labels[np.concatenate([folds[number].test for number in kept])]
        _, counts = np.unique(labels, return_counts=True)
        if len(labels) >= _ENOUGH_ROWS and len(labels) - counts.max() >= _ENOUGH_OTHERS:
            break
    return [folds[number] for number in sorted(kept)]
