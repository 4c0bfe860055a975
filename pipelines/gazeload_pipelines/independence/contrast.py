"""The effect of a factor on trials, with an error that counts both readers and tasks.

It is a least-squares effect, taken within participants or tasks wherever the factor varies in those. Its
variance is robust to clusters, with the small-sample correction of Bell and McCaffrey (2002). Participants
and task families each give such a variance, and the two are joined as in Clark's (1973) quasi F ratio. The F
of several contrasts has the degrees of freedom of Greenhouse and Geisser (1959).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special, stats

from gazeload_base.arrays import Floats, number_rows, ratio
from gazeload_pipelines.data.identities import FAMILY, READER, TASK
from gazeload_pipelines.independence.adjustment import flags, orthonormal, without_rounding

_ROUNDING, _POWER = 1e-9, 0.8
# scipy searches no further than this for a noncentrality.
_MOST_NONCENTRAL = 1e4
# For each measure, the covariance of the contrasts, and the degrees of freedom that it has.
_Variance = tuple[Floats, float]


@dataclass(frozen=True)
class Term:
    """What is tested. Each table and array has a row for each trial.

    `coding` has a column for each contrast, and `factors` the one or two factors that they are made of.
    `units` names each trial's participant, task and family. The `adjusters` are held constant.
    """

    coding: Floats
    factors: pd.DataFrame
    units: pd.DataFrame
    adjusters: Sequence[Floats] = ()

    def varies_within(self, unit: str, factors: Sequence[str] | None = None) -> bool:
        """Whether at least half of the trials belong to a unit in which the factors vary."""
        own = pd.factorize(self.units[unit])[0]
        cells = number_rows(own, *(self.factors[name].to_numpy() for name in factors or self.factors))
        return bool((np.bincount(own[np.unique(cells, return_index=True)[1]])[own] > 1).mean() >= 0.5)

    def span(self, units: Sequence[str], *more: Floats) -> Floats:
        """An orthonormal basis of the constant, the adjusters and a flag for each of these units."""
        of_units = [flags(self.units[name]) for name in units]
        return orthonormal(np.column_stack([np.ones(len(self.units)), *self.adjusters, *of_units, *more]))


@dataclass(frozen=True)
class Effect:
    """Each array has a number for each measure, which is missing where there is no test.

    Only a term of one contrast has a `value`. For several, `error` is that of one group against the rest.
    Where the factor sets variants of a task apart, `on_these_tasks` has the error of the readers alone.
    """

    value: Floats
    error: Floats
    statistic: Floats
    contrasts: Floats
    freedom: Floats
    on_these_tasks: "Effect | None" = None

    @property
    def p(self) -> Floats:
        return stats.f.sf(self.statistic, self.contrasts, self.freedom)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        reach = stats.t.isf(level / 2, self.freedom) * self.error
        return self.value - reach, self.value + reach


def detectable(error: Floats, contrasts: Floats, freedom: Floats, level: Floats) -> Floats:
    """The effect that a test at this level finds 4 times in 5."""
    needed = special.ncfdtrinc(contrasts, freedom, 1 - _POWER, stats.f.isf(level, contrasts, freedom))
    return np.where(needed >= _MOST_NONCENTRAL, np.inf, np.sqrt(needed / contrasts) * error)


@dataclass(frozen=True)
class TaskSpread:
    """How much tasks differ beyond a model of the whole study, by Henderson's (1953) third method.

    A part of the study may have too few tasks to tell that by itself. `size` is the number of times that a
    `unit`'s variance goes into the `mean_square`.
    """

    unit: str
    mean_square: Floats
    noise: Floats
    size: float
    freedom: int

    @classmethod
    def of(cls, values: Floats, term: Term) -> "TaskSpread | None":
        has_variants = term.varies_within(FAMILY)
        known, unit = ([READER, FAMILY], TASK) if has_variants else ([READER], FAMILY)
        without, of_units = term.span(known, term.coding), flags(term.units[unit])
        left = without_rounding(_residuals(without, of_units), of_units)
        if not (freedom := (added := orthonormal(left)).shape[1]):
            return None
        noise = _mean_square(np.column_stack([without, added]), values)
        mean_square = np.square(added.T @ values).sum(axis=0) / freedom
        return cls(unit, mean_square, np.nan_to_num(noise), np.square(left).sum() / freedom, freedom)

    def variance(self, weights: Floats, units: pd.DataFrame) -> _Variance:
        count = weights.shape[1]
        share = np.square(flags(units[self.unit]).T @ weights).sum() / count / self.size
        each = self.mean_square * share + self.noise * max(0, 1 - share)
        return each[:, None, None] * np.eye(count), self.freedom


def effect_of(values: Floats, term: Term, spread: TaskSpread | None = None) -> Effect:
    """`values` has a column for each measure. A `spread` stands in for the variance of the term's own tasks.

    There is no error where a group is a single participant or task, as it can't be told from that one.
    """
    within = [name for name in term.units if term.varies_within(name)]
    others = term.span(within)
    weights = orthonormal(without_rounding(_residuals(others, term.coding), term.coding))
    unknown = Effect(*np.full((5, values.shape[1]), np.nan))
    if not 0 < weights.shape[1] == orthonormal(term.coding).shape[1]:
        return unknown
    estimates, sizes = weights.T @ values, weights.T @ term.coding
    if sizes.shape[1] == 1:
        unknown = replace(unknown, value=estimates[0] / sizes[0, 0])
    # With one participant or one family in which the factors vary, the result holds for that one.
    needed = [
        name
        for name, unit in ((READER, READER), (FAMILY, TASK))
        if not all(term.varies_within(unit, [factor]) for factor in term.factors)
    ]
    basis = np.column_stack([others, weights])
    by = {name: _clustered(weights, basis, values, term.units[name]) for name in (READER, FAMILY)}
    if spread and FAMILY in needed:
        by[FAMILY] = spread.variance(weights, term.units)
    effect = unknown
    if any(by.values()) and all(by[name] for name in needed):
        noise = _mean_square(term.span([READER, TASK], term.coding), values)
        variance = _joined({name: one for name, one in by.items() if one}, needed, noise)
        effect = _tested(unknown, estimates, sizes, *variance)
    if TASK not in within and FAMILY in within:
        fixed = term.span([*within, TASK], term.coding)
        if of_readers := _clustered(weights, fixed, values, term.units[READER]):
            return replace(effect, on_these_tasks=_tested(unknown, estimates, sizes, *of_readers))
    return effect


def _joined(known: dict[str, _Variance], needed: list[str], noise: Floats) -> tuple[Floats, Floats]:
    """The unit that tells the groups apart counts in full, and the other by what it has beyond mere noise."""
    name = min(needed, key=lambda one: known[one][1]) if needed else max(known, key=lambda one: known[one][1])
    parts = [known.pop(name)]
    noise = np.fmin(_mean_variance(parts[0][0]), noise)
    for variance, freedom in known.values():
        strengths, directions = np.linalg.eigh(variance)
        beyond = (strengths - noise[:, None]).clip(0)
        parts.append((np.einsum("mij,mj,mkj->mik", directions, beyond, directions), freedom))
    total = np.sum([one for one, _ in parts], axis=0)
    shares = np.sum([np.square(_mean_variance(one)) / own for one, own in parts], axis=0)
    return total, np.minimum(ratio(np.square(_mean_variance(total)), shares), parts[0][1])


def _tested(
    effect: Effect, estimates: Floats, sizes: Floats, variance: Floats, freedom: Floats | float
) -> Effect:
    count, each = len(estimates), _mean_variance(variance)
    sphericity = ratio(count * np.square(each), np.square(variance).sum(axis=(1, 2)))
    # The first group has no column of its own, and moves all the others' at once.
    hardest = np.linalg.norm(np.column_stack([sizes, sizes.sum(axis=1)]), axis=0).min()
    return replace(
        effect,
        error=np.sqrt(count * each) / hardest,
        statistic=ratio(np.square(estimates).mean(axis=0), each),
        contrasts=count * sphericity,
        freedom=freedom * sphericity,
    )


def _clustered(weights: Floats, basis: Floats, values: Floats, unit: pd.Series) -> _Variance | None:
    """None where the residuals can't show one cluster's part."""
    residuals, scores, fitted, trace, squares = _residuals(basis, values), [], [], 0.0, 0.0
    for rows in unit.groupby(unit.to_numpy()).indices.values():
        directions, strengths, _ = np.linalg.svd(basis[rows], full_matrices=False)
        along, left = directions.T @ weights[rows], 1 - np.square(strengths)[:, None]
        if np.square(along * (left < _ROUNDING)).sum() > _ROUNDING:
            return None
        adjusted = directions @ ratio(along, np.sqrt(left * (left >= _ROUNDING)), 0)
        scores.append(adjusted.T @ residuals[rows])
        fitted.append(own := adjusted.T @ basis[rows])
        # The scores' covariance is a block for each cluster, less the product of what is fitted.
        trace += np.trace(block := adjusted.T @ adjusted - own @ own.T)
        squares += np.square(block).sum() - np.square(own @ own.T).sum()
    squares += np.square(np.vstack(fitted).T @ np.vstack(fitted)).sum()
    return np.einsum("gim,gjm->mij", scores, scores), float(trace**2 / squares)


def _mean_variance(variance: Floats) -> Floats:
    return np.trace(variance, axis1=1, axis2=2) / variance.shape[1]


def _residuals(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (basis.T @ values)


def _mean_square(basis: Floats, values: Floats) -> Floats:
    return ratio(np.square(_residuals(basis, values)).sum(axis=0), np.array(len(basis) - basis.shape[1]))
