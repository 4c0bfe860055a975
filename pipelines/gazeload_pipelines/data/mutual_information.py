"""Mutual information between continuous features and a class label, for all features at once.

This is the nearest-neighbour estimator of Ross (2014), as in scikit-learn's `mutual_info_classif`, which
builds several search trees per feature. In one dimension, sorting does the same work.
"""

from typing import Any

import numpy as np
from scipy.special import digamma
from sklearn.preprocessing import scale
from sklearn.utils import check_random_state

from gazeload_base.arrays import Floats, Ints

_NEIGHBOURS = 3


def mutual_information(X: Floats, y: Any, random_state: Any = None) -> Floats:
    """One score per column, in nats."""
    values = scale(np.asarray(X, dtype=float), with_mean=False)
    # The estimator assumes that there are no ties, so a little noise breaks them.
    noise = check_random_state(random_state).standard_normal(values.shape)
    values += 1e-10 * np.maximum(1, np.abs(values).mean(axis=0)) * noise

    classes = [np.sort(values[y == label].T) for label in np.unique(y) if np.sum(y == label) > 1]
    if not classes:
        return np.zeros(values.shape[1])
    everyone = np.sort(np.hstack(classes))
    total = everyone.shape[1]
    digammas = digamma(np.arange(total + 1).clip(1))
    scores = np.full(values.shape[1], digammas[total])
    for points in classes:
        size = points.shape[1]
        k = min(_NEIGHBOURS, size - 1)
        closer = _count_closer(everyone, points, _distance_to_neighbour(points, k))
        scores += (size * (digammas[k] - digammas[size]) - digammas[closer].sum(axis=1)) / total
    return scores.clip(0)


def _distance_to_neighbour(points: Floats, k: int) -> Floats:
    """A point and its k nearest neighbours are k + 1 consecutive values of a sorted row."""
    size = points.shape[1]
    padded = np.pad(points, ((0, 0), (k, k)), constant_values=(-np.inf, np.inf))
    reaches = [
        np.maximum(points - padded[:, first : first + size], padded[:, first + k : first + k + size] - points)
        for first in range(k + 1)
    ]
    return np.min(reaches, axis=0)


def _count_closer(everyone: Floats, points: Floats, radius: Floats) -> Ints:
    """How many values of the same row lie strictly within each point's radius, the point included."""
    padded = np.pad(everyone, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    radius = radius.clip(np.finfo(float).tiny)
    # Search a hair too wide, then step back over the values that the exact distance rules out.
    reach = radius + 4 * np.spacing(np.abs(points) + radius)
    row_starts = np.arange(len(padded))[:, None] * padded.shape[1]
    first = np.array([row.searchsorted(low) for row, low in zip(padded, points - reach, strict=True)])
    last = np.array([row.searchsorted(high) for row, high in zip(padded, points + reach, strict=True)]) - 1
    while (too_far := points - padded.take(row_starts + first) >= radius).any():
        first += too_far
    while (too_far := padded.take(row_starts + last) - points >= radius).any():
        last -= too_far
    return last - first + 1
