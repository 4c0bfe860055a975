"""Sharing out the gap between a row's output and a reference row's among the columns.

Credit is an array by reference, row and column. Over the columns, it adds up to the gaps.
"""

from collections.abc import Callable

import numpy as np

from gazeload_base.arrays import Floats, ratio

_CELLS_AT_ONCE = 2_000_000
# Where a row's credit cancels out to less than this share, its sum is mostly rounding.
_CANCELLED = 1e-4


def gaps(own: Floats, references: Floats) -> Floats:
    """Each row's values less each reference's."""
    return own[None] - references[:, None]


def stretched(credit: Floats, wanted: Floats) -> Floats:
    """Carry credit through a rising curve, after which the gaps are `wanted`.

    This is the rule of Chen, Lundberg and Lee (2022), which `shap` applies to a booster's probabilities.
    """
    total = credit.sum(axis=-1)
    usual = ratio((wanted * total).sum(axis=0), np.square(total).sum(axis=0), 1)
    is_clear = (np.abs(total) > _CANCELLED * np.abs(credit).sum(axis=-1)) & (wanted * total >= 0)
    return credit * np.where(is_clear, ratio(wanted, total), usual)[..., None]


def along_orders(output: Callable[[Floats], Floats], X: Floats, references: Floats) -> Floats:
    """Credit for any model: each reference turns into the row one column at a time.

    It does so in a random order and in its reverse, which is exact where at most two columns interact.
    """
    width, rng = X.shape[1], np.random.default_rng(0)
    credit = np.zeros((len(references), *X.shape))
    step = max(1, _CELLS_AT_ONCE // (width + 1) ** 2)
    for own, reference in zip(credit, references, strict=True):
        order = rng.permutation(width)
        for places in (order, width - 1 - order):
            is_turned = places < np.arange(width + 1)[:, None]
            for first in range(0, len(X), step):
                mixed = np.where(is_turned, X[first : first + step, None], reference)
                outputs = output(mixed.reshape(-1, width)).reshape(len(mixed), -1)
                own[first : first + step] += np.diff(outputs)[:, places] / 2
    return credit
