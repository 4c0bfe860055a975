"""The mixed model in which a factor of trials is tested, so that its error counts both readers and tasks.

Where the factor varies within participants, tasks or families, each of those has a fixed effect and a random
slope. Where it does not, each has a random intercept.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from gazeload_base.arrays import Floats, Ints, number_rows
from gazeload_pipelines.data.identities import FAMILY, READER, TASK
from gazeload_pipelines.independence.adjustment import orthonormal
from gazeload_pipelines.independence.mixed_model import Estimates, MixedModel, RowBlock, WaldTest, residuals

# A pooled variance misleads where one group is over 1.5 times another's size, and Welch's separate variances
# do where a group has under 5 members. Both are the usual rules of thumb for a t test.
_UNEQUAL_SIZES, _FEWEST_FOR_OWN_VARIANCE = 1.5, 5
_NOISE = "noise"


@dataclass(frozen=True)
class Coded:
    """A factor: each trial's level, and a flag for each level but the first or else the trend's column."""

    levels: Ints
    columns: Floats
    is_trend: bool

    @cached_property
    def slopes(self) -> Floats:
        """Orthonormal contrasts of the levels, under which random slopes favour none of them."""
        _, firsts, levels = np.unique(self.levels, return_index=True, return_inverse=True)
        of_levels = self.columns[firsts]
        return orthonormal(of_levels - of_levels.mean(axis=0))[levels]


class VarianceComponent(NamedTuple):
    """The name of a variance. `slopes` are places among the term's factors, and an intercept has none."""

    part: int | None
    unit: str
    slopes: tuple[int, ...] = ()
    group: int | None = None


@dataclass(frozen=True)
class Term:
    """One factor, or the interaction of two. Each table and array has a row for each trial.

    `units` names each trial's participant, task and family. The `adjusters` are held constant. The units
    in `always_random` get no fixed effects.
    """

    factors: Sequence[Coded]
    units: pd.DataFrame
    adjusters: Sequence[Floats] = ()
    always_random: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> Floats:
        return reduce(_products, [factor.columns for factor in self.factors])

    @cached_property
    def codes(self) -> dict[str, Ints]:
        """Each trial's participant, family and task as a number from 0."""
        return {unit: pd.factorize(self.units[unit])[0] for unit in (READER, FAMILY, TASK)}

    @cached_property
    def fixed(self) -> tuple[list[str], Floats] | None:
        """The units that get a fixed effect each, and an orthonormal basis of all that is held constant.

        It is None where the term follows from the adjusters.
        """
        basis = orthonormal(np.column_stack([np.ones(len(self.units)), *self.adjusters]))
        if not self._is_estimable(basis):
            return None
        units = []
        cells = number_rows(*(factor.levels for factor in self.factors))
        for unit, codes in self.codes.items():
            if unit not in self.always_random and mostly_varies(cells, codes):
                wider = np.column_stack([basis, orthonormal(residuals(basis, _dummies(codes)))])
                if self._is_estimable(wider):
                    units.append(unit)
                    basis = wider
        return units, basis

    def samples(self, unit: str) -> bool:
        """Whether the result is to hold for other participants, or other families, than the term's own.

        With only one of them, within which the factors vary, it holds for that one.
        """
        within = self.codes[READER if unit == READER else TASK]
        is_compared_within = all(mostly_varies(factor.levels, within) for factor in self.factors)
        return self.codes[unit].max() > 0 or not is_compared_within

    def has_lone_group(self, unit: str, levels: Sequence[int] | None) -> bool:
        """Whether a group is a single participant or family. `levels` are the compared ones, or else all."""
        groups = [factor.levels for factor in self.factors if not factor.is_trend]
        if not groups or not self.samples(unit):
            return False
        sizes = _distinct(self.codes[unit], number_rows(*groups))
        return bool((sizes if levels is None else sizes[list(levels)]).min() < 2)

    def _is_estimable(self, basis: Floats) -> bool:
        return orthonormal(residuals(basis, self.columns)).shape[1] == self.columns.shape[1]


class TermModel:
    """The model of a term in one or more parts of a study. Each `Term` must have its `fixed` effects.

    Several parts share the variances of their tasks, as each may have too few to tell how much tasks differ.
    """

    def __init__(self, parts: Sequence[Term]) -> None:
        self.parts = parts
        self._has_variants = any(term.codes[TASK].max() > term.codes[FAMILY].max() for term in parts)
        self.mixed_model = MixedModel([self._block(number) for number in range(len(parts))])
        self._of_tasks = [name for name in self.components() if name.unit in (TASK, FAMILY)]

    @staticmethod
    def of(parts: Sequence[Term]) -> "TermModel":
        """Make the model, or that of a Latin square where the usual one would leave no test."""
        model = TermModel(parts)
        if model.mixed_model.is_identified:
            return model
        square = _LatinSquareModel(parts)
        return square if square.mixed_model.is_identified else model

    def components(self, part: int | None = None) -> list[VarianceComponent]:
        """Name the random effects of one part, or of all."""
        names = [
            name
            for name in self.mixed_model.names
            if isinstance(name, VarianceComponent) and name.unit != _NOISE
        ]
        return [name for name in names if part is None or name.part in (None, part)]

    def fixed_units(self, part: int) -> list[str]:
        fixed = self.parts[part].fixed
        return fixed[0] if fixed else []

    def fit(self, values: Sequence[Floats]) -> list[Estimates]:
        """Fit one measure, which has an array for each part."""
        return self.mixed_model.fit(values)

    def tests(
        self, part: int, estimates: Estimates, pair: tuple[int, int] | None = None
    ) -> tuple[WaldTest, WaldTest]:
        """Test the whole term, or a pair of its levels: for tasks in general, and for these very tasks.

        A group that is a single participant or family has no test, as it can't be told from that one.
        """
        term = self.parts[part]
        contrasts = np.eye(term.columns.shape[1])
        if pair is not None:
            of_levels = np.vstack([np.zeros(len(contrasts)), contrasts])
            contrasts = of_levels[[pair[1]]] - of_levels[[pair[0]]]
        contrasts = self._among_coefficients(part, contrasts)
        general = estimates.test(contrasts)
        untested = WaldTest(general.value)
        if term.has_lone_group(READER, pair):
            return untested, untested
        if len(self.parts) == 1 and term.has_lone_group(FAMILY, pair):
            general = untested
        return general, estimates.test(contrasts, without=self._of_tasks)

    def _among_coefficients(self, part: int, contrasts: Floats) -> Floats:
        return contrasts

    def _block(self, number: int) -> RowBlock:
        term = self.parts[number]
        assert term.fixed is not None
        random: dict[Hashable, Floats] = dict(self._random_effects(number))
        return RowBlock(term.fixed[1], term.columns, random, VarianceComponent(number, _NOISE))

    def _random_effects(self, number: int) -> Iterator[tuple[VarianceComponent, Floats]]:
        term = self.parts[number]
        assert term.fixed is not None
        units = [unit for unit in (READER, FAMILY) if term.samples(unit)]
        if FAMILY in units and self._has_variants:
            units.append(TASK)
        for unit in units:
            is_shared = unit != READER and len(self.parts) > 1
            part = None if is_shared else number
            groups = None if is_shared else _unequal_groups(term, unit)
            for slopes, columns in _intercepts_and_slopes(term, unit):
                if groups is not None:
                    for group in range(groups.max() + 1):
                        own = columns * (groups == group)[:, None]
                        yield VarianceComponent(part, unit, slopes, group), own[:, own.any(axis=0)]
                # With one trial each, the participants are the noise.
                elif unit != READER or term.units[READER].duplicated().any():
                    yield VarianceComponent(part, unit, slopes), columns


class _LatinSquareModel(TermModel):
    """All parts in one block, with a random intercept for each participant.

    Where each participant has one trial of each level, their fixed effects would also take up how the tasks
    differ. Their slopes are then the noise.
    """

    def __init__(self, parts: Sequence[Term]) -> None:
        self.parts = [replace(term, always_random=(READER,)) for term in parts]
        self._has_variants = any(term.codes[TASK].max() > term.codes[FAMILY].max() for term in parts)
        effects = [dict(self._random_effects(number)) for number in range(len(parts))]
        self._of_tasks = list({name: None for own in effects for name in own if name.unit != READER})
        random: dict[Hashable, Floats] = {}
        for name in self._of_tasks:
            columns = [own.get(name, term.columns[:, :0]) for own, term in zip(effects, parts, strict=True)]
            random[name] = block_diag(*columns)
        readers, _ = pd.factorize(pd.concat([term.units[READER] for term in parts]))
        random[VarianceComponent(None, READER)] = _dummies(readers)
        adjusters = block_diag(*(term.fixed[1] for term in self.parts if term.fixed))
        tested = block_diag(*(term.columns for term in parts))
        self.mixed_model = MixedModel([RowBlock(adjusters, tested, random, VarianceComponent(None, _NOISE))])

    def fit(self, values: Sequence[Floats]) -> list[Estimates]:
        return self.mixed_model.fit([np.concatenate(values)]) * len(self.parts)

    def _among_coefficients(self, part: int, contrasts: Floats) -> Floats:
        widths = [term.columns.shape[1] for term in self.parts]
        return np.pad(contrasts, [(0, 0), (sum(widths[:part]), sum(widths[part + 1 :]))])


def mostly_varies(levels: Ints, units: Ints) -> bool:
    """Whether at least half of the trials belong to a unit that has several levels."""
    return bool((_distinct(levels, units)[units] > 1).mean() >= 0.5)


def _intercepts_and_slopes(term: Term, unit: str) -> Iterator[tuple[tuple[int, ...], Floats]]:
    """Give the unit a slope for each factor that varies within it, and one for their interaction."""
    assert term.fixed is not None
    codes = term.codes[unit]
    intercepts = _dummies(codes)
    if unit not in term.fixed[0]:
        yield (), intercepts
    varying = [
        place for place, factor in enumerate(term.factors) if _distinct(factor.levels, codes).max() > 1
    ]
    for size in range(1, len(varying) + 1):
        for places in combinations(varying, size):
            yield places, reduce(_products, [term.factors[place].slopes for place in places], intercepts)


def _unequal_groups(term: Term, unit: str) -> Ints | None:
    """Return each trial's group of that unit, if each group is to have its own variance (Welch)."""
    codes = term.codes[unit]
    between = [
        factor.levels
        for factor in term.factors
        if not factor.is_trend and _distinct(factor.levels, codes).max() == 1
    ]
    if not between:
        return None
    groups = number_rows(*between)
    sizes = _distinct(codes, groups)
    if sizes.min() < _FEWEST_FOR_OWN_VARIANCE or sizes.max() <= _UNEQUAL_SIZES * sizes.min():
        return None
    return groups


def _distinct(values: Ints, groups: Ints) -> Ints:
    """Count the different values in each group. Both are numbered from 0."""
    width = values.max() + 1
    return np.bincount(np.unique(groups * width + values) // width)


def _dummies(codes: Ints) -> Floats:
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(float)


def _products(first: Floats, second: Floats) -> Floats:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
