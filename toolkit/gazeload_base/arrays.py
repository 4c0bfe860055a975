"""Array types, seeds, and helpers for arrays that hold many trials or areas end to end."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
# A matrix in which a cell holds a number or a series. A series is an array with a row for each step.
Cells = NDArray[Any]


def starts_run(values: NDArray[Any]) -> Bools:
    """Flag each value that differs from the one before it, and the first."""
    flags = np.ones(len(values), dtype=bool)
    flags[1:] = values[1:] != values[:-1]
    return flags


def previous(values: NDArray[Any], segment: Ints) -> NDArray[Any]:
    """Give each value's predecessor in its segment. A segment's first value is its own predecessor."""
    return np.where(starts_run(segment), values, np.roll(values, 1))


def number_rows(*columns: NDArray[Any]) -> Ints:
    """Number the distinct rows of these columns from 0, in sorted order."""
    order = np.lexsort(columns[::-1])
    is_new = np.logical_or.reduce([starts_run(column[order]) for column in columns])
    numbers = np.empty(len(order), dtype=np.intp)
    numbers[order] = np.cumsum(is_new) - 1
    return numbers


def ratio(top: NDArray[Any], bottom: NDArray[Any], otherwise: float = np.nan) -> Floats:
    """Divide, and give `otherwise` where the divisor is 0."""
    shape = np.broadcast_shapes(np.shape(top), np.shape(bottom))
    quotients = np.full(shape, otherwise, dtype=float)
    return np.divide(top, bottom, out=quotients, where=bottom != 0)


def derive_seed(seed: int, *path: int) -> int:
    """Derive a seed for one part of the work, so that results do not depend on the order of the parts."""
    state = np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0]
    # Some libraries take only a signed 32-bit number.
    return int(state >> 1)


def mean_of_known(arrays: Sequence[Floats]) -> Floats:
    """Average equally shaped arrays, at each place over those that have a value. NaN where none has."""
    shape = np.shape(arrays[0])
    totals = np.zeros(shape)
    counts = np.zeros(shape, dtype=np.intp)
    for array in arrays:
        totals = totals + np.nan_to_num(array)
        counts = counts + ~np.isnan(array)
    return ratio(totals, counts)


def as_cells(arrays: Sequence[NDArray[Any]]) -> Cells:
    """Put each array into a cell of one column. `np.array` would join those of equal shape."""
    return np.fromiter(arrays, dtype=object, count=len(arrays))


def holm_adjusted(p_values: Floats) -> Floats:
    """Adjust p-values so that the chance of any false claim among them stays at the level. NaN stays NaN."""
    order = np.argsort(p_values)
    remaining_tests = np.arange(len(p_values), 0, -1)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(remaining_tests * p_values[order]).clip(max=1)
    return adjusted
