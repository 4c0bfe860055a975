"""Series: columns of a trial-level table whose cells are arrays, with a row per fixation, word or window."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeload_base.arrays import Floats, Ints

# Rows of series and numbers side by side.
Cells = NDArray[Any]

# The fixated word twice, so that what it says can be taken away while its place stays, and the reverse.
FIXATED = "code__fixated_word__series"
POSITION = "position__word__series"
DURATION = "duration__ms__series"
LENGTH = "length__fixations__series"
WINDOW_FIXATIONS = "fixation__by_window__series"
WINDOW_SACCADES = "saccade__by_window__series"
WINDOW_PUPIL = "pupil__by_window__series"
WORD_DURATIONS = "fixation__by_word__series"
AREA_FIXATIONS = "fixation__by_area__series"
AREA_PATHS = "scanpath__by_area__series"


def embeddings_column(encoder: int) -> str:
    """The name of the series that holds a code encoder's word vectors.

    Its cells have a row per word of the trial's code. Trials on the same code share one array.
    """
    return f"code__encoder_{encoder}__series"


def reads_code(names: Iterable[str]) -> bool:
    return embeddings_column(0) in names


def stretched(series: NDArray[Any], length: int) -> NDArray[Any]:
    """The same course over another number of steps. Explanations mix the series of different trials."""
    return series if len(series) == length else series[np.arange(length) * len(series) // length]


def stacked(cells: Cells) -> tuple[Floats, Ints]:
    """Every trial's steps as rows of one matrix, and each row's trial."""
    parts = [np.hstack([stretched(series, len(row[0])) for series in row]) for row in cells]
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def as_cells(arrays: Sequence[NDArray[Any]]) -> Cells:
    """A column of these arrays. NumPy would otherwise join those of equal shape into one."""
    return np.fromiter(arrays, dtype=object, count=len(arrays))
