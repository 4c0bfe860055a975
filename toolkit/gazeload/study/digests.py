"""A digest of a table's content, under which what was computed from it can be kept."""

import hashlib

import numpy as np
import pandas as pd

from gazeload_features.core.trial_runs import run_starts


def table_digest(table: pd.DataFrame | None) -> str | None:
    if table is None:
        return None
    digest = hashlib.sha256(repr([len(table), *table.dtypes.items()]).encode())
    for _, cells in table.items():
        if cells.dtype == float:
            digest.update(np.ascontiguousarray(cells.to_numpy()).data)
        else:
            # Ids repeat for thousands of rows.
            starts = run_starts(cells)
            digest.update(repr((starts.tolist(), cells.iloc[starts].tolist())).encode())
    return digest.hexdigest()
