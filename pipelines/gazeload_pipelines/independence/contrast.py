"""The mixed model in which a factor of trials is tested, so that its error counts both readers and tasks.

Where the factor varies within participants, tasks or families, each of those has a fixed effect and a random
slope. Where it does not, each has a random intercept.
"""

from collections.abc import Hashable, Sequence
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
_UNEQUAL_SIZES = 1.5
_FEWEST_FOR_OWN_VARIANCE = 5
_NOISE = "noise"


@dataclass(frozen=True)
class CodedFactor:
    """A factor of trials, coded for the model.

    Attributes:
        levels: Each trial's level, numbered from 0.
        columns: A dummy variable for each level but the first, or else the one column of a trend.
        is_trend: Whether the levels lie on a scale.
    """

    levels: Ints
    columns: Floats
    is_trend: bool

    @cached_property
    def slopes(self) -> Floats:
        """Each trial's orthonormal contrasts of the levels, under which random slopes favour no level."""
        _, first_trials, level_of_trial = np.unique(self.levels, return_index=True, return_inverse=True)
        level_columns = self.columns[first_trials]
        contrasts = orthonormal(level_columns - level_columns.mean(axis=0))
        return contrasts[level_of_trial]


class FixedEffects(NamedTuple):
    """The units that get a fixed effect each, and an orthonormal basis of all that is held constant."""

    units: list[str]
    basis: Floats


class VarianceComponent(NamedTuple):
    """The name of a variance.

    Attributes:
        part: The part of the study that has it, or None if all parts share it.
        unit: What varies: participants, families, tasks or the noise.
        slopes: The positions of the term's factors whose slope varies. An intercept has none.
        group: The group of those units that has it, or None if all groups share it.
    """

    part: int | None
    unit: str
    slopes: tuple[int, ...] = ()
    group: int | None = None


@dataclass(frozen=True)
class Term:
    """One factor, or the interaction of two. Each table and array has a row for each trial.

    Attributes:
        factors: The one or two factors.
        units: Each trial's participant, task and family.
        adjusters: The columns that are held constant.
        always_random: The units that get no fixed effects.
    """

    factors: Sequence[CodedFactor]
    units: pd.DataFrame
    adjusters: Sequence[Floats] = ()
    always_random: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> Floats:
        """The columns whose coefficients are tested."""
        return reduce(_interaction, [factor.columns for factor in self.factors])

    @cached_property
    def codes(self) -> dict[str, Ints]:
        """Each trial's participant, family and task as a number from 0."""
        return {unit: pd.factorize(self.units[unit])[0] for unit in (READER, FAMILY, TASK)}

    @cached_property
    def fixed(self) -> FixedEffects | None:
        """The fixed effects beside the term's own, or None where the term follows from the adjusters."""
        intercept = np.ones(len(self.units))
        basis = orthonormal(np.column_stack([intercept, *self.adjusters]))
        if not self._is_estimable_beside(basis):
            return None
        fixed_units = []
        cells = number_rows(*(factor.levels for factor in self.factors))
        for unit, codes in self.codes.items():
            if unit in self.always_random or not mostly_varies(cells, codes):
                continue
            unit_basis = orthonormal(residuals(basis, _dummy_variables(codes)))
            wider_basis = np.column_stack([basis, unit_basis])
            if self._is_estimable_beside(wider_basis):
                fixed_units.append(unit)
                basis = wider_basis
        return FixedEffects(fixed_units, basis)

    @property
    def has_variants(self) -> bool:
        """Whether some family has several tasks."""
        return bool(self.codes[TASK].max() > self.codes[FAMILY].max())

    def generalises_over(self, unit: str) -> bool:
        """Tell whether the result is to hold for other participants, or other families, than the term's own.

        With only one of them, within which the factors vary, it holds for that one.
        """
        if self.codes[unit].max() > 0:
            return True
        within = self.codes[READER if unit == READER else TASK]
        return not all(mostly_varies(factor.levels, within) for factor in self.factors)

    def has_lone_group(self, unit: str, levels: Sequence[int] | None) -> bool:
        """Tell whether a group is a single participant or family. Without `levels`, all groups count."""
        groupings = [factor.levels for factor in self.factors if not factor.is_trend]
        if not groupings or not self.generalises_over(unit):
            return False
        sizes = _count_distinct(self.codes[unit], number_rows(*groupings))
        if levels is not None:
            sizes = sizes[list(levels)]
        return bool(sizes.min() < 2)

    def _is_estimable_beside(self, basis: Floats) -> bool:
        rank = orthonormal(residuals(basis, self.columns)).shape[1]
        return rank == self.columns.shape[1]


class TermModel:
    """The model of a term in one or more parts of a study. Each `Term` must have its `fixed` effects.

    Several parts share the variances of their tasks, as each may have too few to tell how much tasks differ.
    """

    def __init__(self, parts: Sequence[Term]) -> None:
        self.parts = parts
        self.mixed_model = MixedModel(self._row_blocks())
        self._task_components = [name for name in self.components() if name.unit in (TASK, FAMILY)]

    @staticmethod
    def of(parts: Sequence[Term]) -> "TermModel":
        """Make the model, or that of a Latin square where the usual one would leave no test."""
        model = TermModel(parts)
        if model.mixed_model.is_identified:
            return model
        latin_square = _LatinSquareModel(parts)
        return latin_square if latin_square.mixed_model.is_identified else model

    def components(self, part: int | None = None) -> list[VarianceComponent]:
        """Name the random effects of one part, or of all."""
        names = [name for name in self.mixed_model.names if isinstance(name, VarianceComponent)]
        names = [name for name in names if name.unit != _NOISE]
        if part is None:
            return names
        return [name for name in names if name.part in (None, part)]

    def fixed_units(self, part: int) -> list[str]:
        """Name the units that have fixed effects in one part."""
        return _fixed_effects(self.parts[part]).units

    def fit(self, values: Sequence[Floats]) -> list[Estimates]:
        """Fit one measure, which has an array for each part. Return the estimates of each part."""
        return self.mixed_model.fit(values)

    def tests(
        self, part: int, estimates: Estimates, pair: tuple[int, int] | None = None
    ) -> tuple[WaldTest, WaldTest]:
        """Test the whole term, or a pair of its levels: for tasks in general, and for these very tasks.

        A group that is a single participant or family has no test, as it can't be told from that one.
        """
        term = self.parts[part]
        contrasts = self._contrasts(part, pair)
        in_general = estimates.test(contrasts)
        untested = WaldTest(in_general.value)
        if term.has_lone_group(READER, pair):
            return untested, untested
        if len(self.parts) == 1 and term.has_lone_group(FAMILY, pair):
            in_general = untested
        return in_general, estimates.test(contrasts, without=self._task_components)

    def _contrasts(self, part: int, pair: tuple[int, int] | None) -> Floats:
        """Make the contrasts of the whole term or of a pair of levels: (contrasts, coefficients)."""
        width = self.parts[part].columns.shape[1]
        if pair is None:
            return np.eye(width)
        # The first level has no coefficient of its own.
        level_coefficients = np.vstack([np.zeros(width), np.eye(width)])
        first, second = pair
        return level_coefficients[[second]] - level_coefficients[[first]]

    def _row_blocks(self) -> list[RowBlock]:
        """Make an independent block of each part."""
        blocks = []
        for part, term in enumerate(self.parts):
            random: dict[Hashable, Floats] = dict(self._random_effects(part).items())
            noise = VarianceComponent(part, _NOISE)
            blocks.append(RowBlock(_fixed_effects(term).basis, term.columns, random, noise))
        return blocks

    def _random_effects(self, part: int) -> dict[VarianceComponent, Floats]:
        """Make the columns of each variance component of one part."""
        term = self.parts[part]
        units = [unit for unit in (READER, FAMILY) if term.generalises_over(unit)]
        if FAMILY in units and any(other.has_variants for other in self.parts):
            units.append(TASK)

        effects = {}
        for unit in units:
            is_shared = unit != READER and len(self.parts) > 1
            owner = None if is_shared else part
            groups = None if is_shared else _unequal_groups(term, unit)
            # With one trial each, the participants are the noise.
            if groups is None and unit == READER and term.units[READER].is_unique:
                continue
            for slopes, columns in _intercepts_and_slopes(term, unit).items():
                for group, group_columns in _split_by_group(columns, groups).items():
                    effects[VarianceComponent(owner, unit, slopes, group)] = group_columns
        return effects


class _LatinSquareModel(TermModel):
    """The model with all parts in one block, and a random intercept for each participant.

    Where each participant has one trial of each level, their fixed effects would also take up how the tasks
    differ. Their slopes are then the noise.
    """

    def __init__(self, parts: Sequence[Term]) -> None:
        super().__init__([replace(term, always_random=(READER,)) for term in parts])

    def fit(self, values: Sequence[Floats]) -> list[Estimates]:
        (estimates,) = self.mixed_model.fit([np.concatenate(values)])
        return [estimates] * len(self.parts)

    def _contrasts(self, part: int, pair: tuple[int, int] | None) -> Floats:
        """Place a part's contrasts among the coefficients of all parts."""
        widths = [term.columns.shape[1] for term in self.parts]
        before = sum(widths[:part])
        after = sum(widths[part + 1 :])
        return np.pad(super()._contrasts(part, pair), [(0, 0), (before, after)])

    def _row_blocks(self) -> list[RowBlock]:
        """Make one block, in which the parts have only the participants' intercepts in common."""
        part_effects = [self._random_effects(part) for part in range(len(self.parts))]
        task_components = [name for effects in part_effects for name in effects if name.unit != READER]
        random: dict[Hashable, Floats] = {}
        for name in dict.fromkeys(task_components):
            part_columns = []
            for term, effects in zip(self.parts, part_effects, strict=True):
                no_columns = term.columns[:, :0]
                part_columns.append(effects.get(name, no_columns))
            random[name] = block_diag(*part_columns)
        readers, _ = pd.factorize(pd.concat([term.units[READER] for term in self.parts]))
        random[VarianceComponent(None, READER)] = _dummy_variables(readers)

        adjusters = block_diag(*(_fixed_effects(term).basis for term in self.parts))
        tested = block_diag(*(term.columns for term in self.parts))
        return [RowBlock(adjusters, tested, random, VarianceComponent(None, _NOISE))]


def mostly_varies(levels: Ints, units: Ints) -> bool:
    """Tell whether at least half of the trials belong to a unit that has several levels."""
    has_several_levels = _count_distinct(levels, units) > 1
    return bool(has_several_levels[units].mean() >= 0.5)


def _fixed_effects(term: Term) -> FixedEffects:
    assert term.fixed is not None, "a term that follows from its adjusters has no model"
    return term.fixed


def _intercepts_and_slopes(term: Term, unit: str) -> dict[tuple[int, ...], Floats]:
    """Make a unit's random effects, by the positions of the factors whose slope they are.

    It has a slope for each factor that varies within it and for their interaction, and an intercept unless
    that is fixed.
    """
    codes = term.codes[unit]
    intercepts = _dummy_variables(codes)
    effects: dict[tuple[int, ...], Floats] = {}
    if unit not in _fixed_effects(term).units:
        effects[()] = intercepts
    varying = [position for position, factor in enumerate(term.factors) if _varies_within(factor, codes)]
    for size in range(1, len(varying) + 1):
        for positions in combinations(varying, size):
            slopes = [term.factors[position].slopes for position in positions]
            effects[positions] = reduce(_interaction, slopes, intercepts)
    return effects


def _unequal_groups(term: Term, unit: str) -> Ints | None:
    """Return each trial's group of that unit, if each group is to have its own variance (Welch)."""
    codes = term.codes[unit]
    between = [factor for factor in term.factors if not (factor.is_trend or _varies_within(factor, codes))]
    if not between:
        return None
    groups = number_rows(*(factor.levels for factor in between))
    sizes = _count_distinct(codes, groups)
    are_large = sizes.min() >= _FEWEST_FOR_OWN_VARIANCE
    are_unequal = sizes.max() > _UNEQUAL_SIZES * sizes.min()
    return groups if are_large and are_unequal else None


def _split_by_group(columns: Floats, groups: Ints | None) -> dict[int | None, Floats]:
    """Give each group the columns of its own units. Without groups, all columns go under None."""
    if groups is None:
        return {None: columns}
    by_group: dict[int | None, Floats] = {}
    for group in range(groups.max() + 1):
        masked = columns * (groups == group)[:, None]
        by_group[group] = masked[:, masked.any(axis=0)]
    return by_group


def _varies_within(factor: CodedFactor, units: Ints) -> bool:
    return bool(_count_distinct(factor.levels, units).max() > 1)


def _count_distinct(values: Ints, groups: Ints) -> Ints:
    """Count the different values in each group. Both are numbered from 0."""
    width = values.max() + 1
    distinct_pairs = np.unique(groups * width + values)
    return np.bincount(distinct_pairs // width)


def _dummy_variables(codes: Ints) -> Floats:
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(float)


def _interaction(first: Floats, second: Floats) -> Floats:
    """Multiply each column of the first with each column of the second."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
