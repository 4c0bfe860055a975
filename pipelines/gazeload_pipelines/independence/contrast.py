"""The difference between two groups of trials, with an error that counts both readers and tasks.

It is a least-squares difference, taken within participants or tasks wherever those have both groups. Its
variance is robust to clusters, with the small-sample correction of Bell and McCaffrey (2002). Participants
and task families each give such a variance, and the two are joined as in Clark's (1973) quasi F ratio.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, ratio

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Difference:
    """For each measure: the second group less the first, its standard error and its degrees of freedom."""

    value: Floats
    error: Floats
    freedom: Floats


def difference(values: Floats, is_second: pd.Series, units: pd.DataFrame) -> Difference:
    """`values` has a column for each measure, and `units` each trial's participant, task and family.

    There is no error where a group is a single participant or task, as it can't be told from that one.
    """
    is_within = {
        name: (is_second.groupby(units[name]).transform("nunique") > 1).mean() >= 0.5 for name in units
    }
    others = _span(units[[name for name in units if is_within[name]]])
    contrast = is_second.to_numpy(dtype=float) - others @ (others.T @ is_second.to_numpy(dtype=float))
    if contrast @ contrast < _ROUNDING:
        return Difference(*np.full((3, values.shape[1]), np.nan))
    weights = contrast / (contrast @ contrast)
    basis = np.column_stack([others, contrast / np.linalg.norm(contrast)])
    residuals = values - basis @ (basis.T @ values)
    by = {name: _clustered(weights, basis, residuals, units[name]) for name in ("participant", "family")}
    # With one participant or one family that has both groups, the result holds for that one.
    needed = [
        name for name, unit in (("participant", "participant"), ("family", "task")) if not is_within[unit]
    ]
    if any(by[name] is None for name in needed) or not any(by.values()):
        return Difference(weights @ values, *np.full((2, values.shape[1]), np.nan))
    known = {name: one for name, one in by.items() if one}
    # The unit that tells the groups apart counts in full, and the other by what it has beyond mere noise.
    main = (
        min(needed, key=lambda name: known[name][1])
        if needed
        else max(known, key=lambda name: known[name][1])
    )
    parts = [known.pop(main)]
    noise = np.fmin(parts[0][0], _noise(values, is_second, units) * (weights @ weights))
    parts += [((variance - noise).clip(0), freedom) for variance, freedom in known.values()]
    variance = sum(one for one, _ in parts)
    freedom = ratio(np.square(variance), np.sum([np.square(one) / own for one, own in parts], axis=0))
    return Difference(weights @ values, np.sqrt(variance), np.minimum(freedom, parts[0][1]))


def _span(units: pd.DataFrame) -> Floats:
    """An orthonormal basis of the constant and of a flag for each unit."""
    flags = [np.eye(units[name].nunique())[pd.factorize(units[name])[0]] for name in units]
    directions, strengths, _ = np.linalg.svd(
        np.column_stack([np.ones(len(units)), *flags]), full_matrices=False
    )
    return directions[:, strengths > _ROUNDING * strengths[0]]


def _clustered(
    weights: Floats, basis: Floats, residuals: Floats, unit: pd.Series
) -> tuple[Floats, float] | None:
    """The variance and its degrees of freedom, or None where residuals can't show one cluster's part."""
    scores, sizes, fitted = [], [], []
    for rows in unit.groupby(unit.to_numpy()).indices.values():
        directions, strengths, _ = np.linalg.svd(basis[rows], full_matrices=False)
        along, left = directions.T @ weights[rows], 1 - np.square(strengths)
        if np.square(along[left < _ROUNDING]).sum() > _ROUNDING * (weights @ weights):
            return None
        adjusted = directions @ ratio(along, np.sqrt(left * (left >= _ROUNDING)), 0)
        scores.append(adjusted @ residuals[rows])
        sizes.append(adjusted @ adjusted)
        fitted.append(adjusted @ basis[rows])
    spread = np.diag(sizes) - np.array(fitted) @ np.array(fitted).T
    return np.square(scores).sum(axis=0), float(np.trace(spread) ** 2 / np.square(spread).sum())


def _noise(values: Floats, is_second: pd.Series, units: pd.DataFrame) -> Floats:
    """The variance of a trial about what its participant, its task and its group explain."""
    basis = _span(units[["participant", "task"]].assign(group=is_second))
    left = np.square(values - basis @ (basis.T @ values)).sum(axis=0)
    return ratio(left, np.array(len(basis) - basis.shape[1]))
