"""Finding features that come in another unit than in training, such as seconds for milliseconds."""

import numpy as np
import pandas as pd

from gazeload_features.core.levels import PARTICIPANT

# A value is in another unit beyond its training range by the ratio of that range's ends, within these limits.
_LEAST_FACTOR, _GREATEST_FACTOR = 5, 100
# So are this many distinct values, if each is smaller than the training median by this factor.
FEWEST_VALUES, _SMALL_FACTOR = 8, 10


def typical_sizes(features: pd.DataFrame) -> dict[str, float]:
    """Return the median size of each feature's values other than 0, which is the same in every unit."""
    return _sizes(features).median().dropna().to_dict()


def in_other_unit(
    table: pd.DataFrame, ranges: dict[str, list[float]], medians: dict[str, float]
) -> pd.DataFrame:
    """Flag the cells of the features in `ranges` that are unlike anything in training.

    Where a feature's range is wide, a value in another unit may still lie within it. So all values of a
    participant, or of the table, are flagged if most are far out, or if all are far too small.
    """
    sizes = _sizes(table[list(ranges)])
    least, greatest = _plausible_sizes(ranges)
    is_far_out = (sizes < least) | (sizes > greatest)
    small = pd.Series(medians, dtype=float).reindex(sizes.columns) / _SMALL_FACTOR
    suspects = sizes.columns[(is_far_out | (sizes < small)).any()]
    flagged = is_far_out.copy()
    for groups in (table[PARTICIPANT].to_numpy(), np.zeros(len(table))):
        by_group = sizes[suspects].groupby(groups)
        far_out = is_far_out[suspects].groupby(groups).transform("sum")
        is_mostly_far_out = far_out > by_group.transform("count") / 2
        is_small = by_group.transform("max") < small[suspects]
        for name in suspects[is_small.any()]:
            is_small[name] &= by_group[name].transform("nunique") >= FEWEST_VALUES
        flagged[suspects] |= is_mostly_far_out | is_small
    return flagged


def _sizes(features: pd.DataFrame) -> pd.DataFrame:
    values = np.abs(features.to_numpy(dtype=float))
    return pd.DataFrame(np.where(values > 0, values, np.nan), features.index, features.columns)


def _plausible_sizes(ranges: dict[str, list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Widen each range by the ratio of its ends. One that includes 0 has no least size."""
    ends = np.array(list(ranges.values())).reshape(-1, 2)
    includes_zero = ends.prod(axis=1) <= 0
    least = np.where(includes_zero, 0, np.abs(ends).min(axis=1))
    greatest = np.abs(ends).max(axis=1)
    with np.errstate(divide="ignore"):
        factor = np.clip(greatest / least, _LEAST_FACTOR, _GREATEST_FACTOR)
    return least / factor, greatest * factor
