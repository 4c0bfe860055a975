"""A table whose cells may be arrays, as a Parquet file and an archive of arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gazeload_pipelines.data.dataset import as_cells

_SERIES = "series.npz"


def write_with_series(table: pd.DataFrame, names: Sequence[str], path: Path) -> None:
    """A cell of a series becomes the number of its array, so an array that trials share is written once."""
    arrays = {id(array): array for array in table[list(names)].to_numpy().ravel()}
    numbers = {key: number for number, key in enumerate(arrays)}
    table.assign(**{name: [numbers[id(array)] for array in table[name]] for name in names}).to_parquet(
        path, index=False
    )
    if arrays:
        np.savez(path.with_name(_SERIES), *arrays.values())


def read_with_series(path: Path, names: Sequence[str]) -> pd.DataFrame:
    table = pd.read_parquet(path)
    if not names:
        return table
    with np.load(path.with_name(_SERIES), allow_pickle=False) as stored:
        arrays = dict(stored)
    return table.assign(**{name: as_cells([arrays[f"arr_{one}"] for one in table[name]]) for name in names})
