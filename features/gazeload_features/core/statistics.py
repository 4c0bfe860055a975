"""The six statistics. They skip missing values, an empty sum is 0, and `std` is the sample's."""

import numpy as np

from gazeload_base.arrays import Floats, Ints, ratio

STATISTICS = ("mean", "sum", "max", "min", "median", "std")
_CELLS_AT_ONCE = 500_000


def over_windows(values: Floats, starts: Ints, stops: Ints) -> dict[str, Floats]:
    """The statistics of each `values[start:stop]`. Windows may overlap or be empty; `values` has no NaN."""
    counts = stops - starts
    result = {name: np.full(len(counts), 0.0 if name == "sum" else np.nan) for name in STATISTICS}
    filled = np.flatnonzero(counts)
    step = max(1, _CELLS_AT_ONCE // int(counts.max(initial=1)))
    for first in range(0, len(filled), step):
        chunk = filled[first : first + step]
        for name, column in _over_filled_windows(values, starts[chunk], counts[chunk]).items():
            result[name][chunk] = column
    return result


def _over_filled_windows(values: Floats, starts: Ints, counts: Ints) -> dict[str, Floats]:
    offsets = np.arange(counts.max())
    inside = offsets < counts[:, None]
    # Padding sorts last, so each row's values stay inside its own count.
    cells = np.where(inside, values.take(starts[:, None] + offsets, mode="clip"), np.inf)
    cells.sort(axis=1)
    rows = np.arange(len(counts))
    total = cells.sum(axis=1, where=inside)
    mean = total / counts
    squares = np.square(cells - mean[:, None]).sum(axis=1, where=inside)
    return {
        "mean": mean,
        "sum": total,
        "max": cells[rows, counts - 1],
        "min": cells[:, 0],
        "median": (cells[rows, (counts - 1) // 2] + cells[rows, counts // 2]) / 2,
        "std": np.sqrt(ratio(squares, counts - 1)),
    }
