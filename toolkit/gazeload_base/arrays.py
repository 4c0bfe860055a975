"""Array types, seeds, and helpers for arrays that hold many trials or areas end to end."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def starts_run(values: NDArray[Any]) -> Bools:
    """True where a value differs from the one before it, and for the first."""
    flags = np.ones(len(values), dtype=bool)
    flags[1:] = values[1:] != values[:-1]
    return flags


def previous(values: NDArray[Any], segment: Ints) -> NDArray[Any]:
    """Each value's predecessor in its segment. A segment's first value is its own predecessor."""
    return np.where(starts_run(segment), values, np.roll(values, 1))


def number_rows(*columns: NDArray[Any]) -> Ints:
    """Number the distinct rows of these columns from 0, in sorted order."""
    order = np.lexsort(columns[::-1])
    is_new = np.logical_or.reduce([starts_run(column[order]) for column in columns])
    numbers = np.empty(len(order), dtype=np.intp)
    numbers[order] = np.cumsum(is_new) - 1
    return numbers


def ratio(top: NDArray[Any], bottom: NDArray[Any], otherwise: float = np.nan) -> Floats:
    """Division whose result is `otherwise` where the divisor is 0."""
    shape = np.broadcast_shapes(np.shape(top), np.shape(bottom))
    return np.divide(top, bottom, out=np.full(shape, otherwise, dtype=float), where=bottom != 0)


def derive_seed(seed: int, *path: int) -> int:
    """A seed of its own for each part of the work, so results do not depend on the order it is done in."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0] >> 1)


def mean_of_known(arrays: Sequence[Floats]) -> Floats:
    """The mean of equally shaped arrays, of those that have a value. Missing where none has."""
    known = sum((~np.isnan(one) for one in arrays), np.zeros(np.shape(arrays[0]), np.int8))
    return ratio(sum((np.nan_to_num(one) for one in arrays), np.zeros(np.shape(arrays[0]))), known)
