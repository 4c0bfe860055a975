"""Normal scores: the rank-based inverse normal transformation, under which long tails lose their pull."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from gazeload_base.arrays import Floats

# The offsets of Blom's formula. Models are stored with the first, and `evidence` gets its p with the second.
# They differ only in the farthest tails, but either one in the other's place would change results.
_VAN_DER_WAERDEN = 0.0
_RANKIT = 0.5
_KNOT_QUANTILES = ndtr(np.linspace(-3, 3, 25))


def normal_scores(values: Floats) -> Floats:
    """Replace each column's values by their normal scores. A missing value gets 0."""
    table = pd.DataFrame(values)
    scores = _blom(table.rank().to_numpy(), table.count().to_numpy(), _RANKIT)
    return np.nan_to_num(scores)


def normal_score_knots(values: Floats) -> list[Floats]:
    """Tabulate each column's normal scores at a few quantiles, between which new values are interpolated.

    Each column gets an array of shape (2, knots), with its distinct values above their scores.
    """
    rows = len(values)
    sorted_values = np.sort(values, axis=0)
    knot_rows = np.r_[0, (_KNOT_QUANTILES * rows).astype(int), rows - 1]
    knot_values = sorted_values[knot_rows].T

    ranks = np.empty(knot_values.shape)
    for number, column in enumerate(sorted_values.T):
        first_rank = column.searchsorted(knot_values[number], "left") + 1
        last_rank = column.searchsorted(knot_values[number], "right")
        ranks[number] = (first_rank + last_rank) / 2

    knots = np.stack([knot_values, _blom(ranks, rows, _VAN_DER_WAERDEN)], axis=1)
    is_distinct = np.diff(knot_values, prepend=-np.inf) > 0
    return [column_knots[:, kept] for column_knots, kept in zip(knots, is_distinct, strict=True)]


def _blom(ranks: Floats, count: Floats | int, offset: float) -> Floats:
    """Turn ranks from 1 to `count` into normal quantiles (Blom 1958)."""
    return ndtri((ranks - offset) / (count + 1 - 2 * offset))
