"""The six statistics. They skip missing values, an empty sum is 0, and `std` is the sample's."""

import numpy as np

from gazeload_base.arrays import Floats, Ints, ratio

STATISTICS = ("mean", "sum", "max", "min", "median", "std")

# This bounds the memory of the matrix that holds a batch of windows.
_CELLS_PER_BATCH = 500_000


def window_statistics(values: Floats, starts: Ints, stops: Ints) -> dict[str, Floats]:
    """Take every statistic of each window `values[start:stop]`.

    Args:
        values: The numbers, without NaN.
        starts: Each window's first position. Windows may overlap or be empty.
        stops: The position after each window's last.

    Returns:
        For each statistic, an array of the shape (windows,).
    """
    counts = stops - starts
    statistics = {name: np.full(len(counts), np.nan) for name in STATISTICS}
    statistics["sum"][:] = 0

    filled_windows = np.flatnonzero(counts)
    batch_size = max(1, _CELLS_PER_BATCH // int(counts.max(initial=1)))
    for first in range(0, len(filled_windows), batch_size):
        batch = filled_windows[first : first + batch_size]
        for name, column in _filled_window_statistics(values, starts[batch], counts[batch]).items():
            statistics[name][batch] = column
    return statistics


def _filled_window_statistics(values: Floats, starts: Ints, counts: Ints) -> dict[str, Floats]:
    """Take the statistics of windows that are not empty, as the rows of one sorted matrix."""
    offsets = np.arange(counts.max())
    is_inside = offsets < counts[:, None]
    cells = values.take(starts[:, None] + offsets, mode="clip")
    # The padding sorts last, so `is_inside` still marks each window's values afterwards.
    cells = np.where(is_inside, cells, np.inf)
    cells.sort(axis=1)

    sums = cells.sum(axis=1, where=is_inside)
    means = sums / counts
    sums_of_squares = np.square(cells - means[:, None]).sum(axis=1, where=is_inside)
    rows = np.arange(len(counts))
    lower_middles = cells[rows, (counts - 1) // 2]
    upper_middles = cells[rows, counts // 2]
    return {
        "mean": means,
        "sum": sums,
        "max": cells[rows, counts - 1],
        "min": cells[:, 0],
        "median": (lower_middles + upper_middles) / 2,
        "std": np.sqrt(ratio(sums_of_squares, counts - 1)),
    }
