"""The design of a comparison: its factors, what is held constant, and the parts in which it is repeated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.folder import Study
from gazeload.study.label_values import class_key, placeholder_findings
from gazeload.study.labels import by_trial, study_column, study_columns
from gazeload.study.trial_order import ORDER, known_order, order_columns
from gazeload.tables.covariates import typed_covariate
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import handle_findings, notice
from gazeload_base.wording import natural, some
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS
from gazeload_pipelines.independence.adjustment import covariate_columns, flags, spline

# Gives each trial's value in a named column. Its second argument is the option that names the column.
Lookup = Callable[[str, str], pd.Series]
Order = Mapping[str, Sequence[str]] | Sequence[str]
MOST_GROUPS, _MOST_PARTS = 8, 100


@dataclass(frozen=True)
class Factor:
    """`groups` has each trial's value as a category. A factor with a trend has numeric `scores`."""

    name: str
    groups: pd.Series
    scores: pd.Series | None = None

    def among(self, rows: pd.Index) -> "Factor":
        groups = self.groups[rows].cat.remove_unused_categories()
        return Factor(self.name, groups, None if self.scores is None else self.scores[rows])

    @property
    def levels(self) -> list[str]:
        return list(self.groups.cat.categories)

    @property
    def coding(self) -> Floats:
        """A flag for each group but the first, or for a trend one column that runs from 0 to 1."""
        if self.scores is None:
            return (self.groups.cat.codes.to_numpy()[:, None] == np.arange(1, len(self.levels))).astype(float)
        return ((self.scores - self.scores.min()) / (self.span or 1)).fillna(0).to_numpy()[:, None]

    @property
    def span(self) -> float:
        return np.nan if self.scores is None else self.scores.max() - self.scores.min()

    @property
    def shown(self) -> pd.Series:
        """The groups for tables and figures. A number with many values is cut into thirds."""
        if self.scores is None or len(self.levels) <= MOST_GROUPS:
            return self.groups
        thirds = np.ceil(3 * self.scores.rank(pct=True))
        ends = self.scores.groupby(thirds).agg(["min", "max"])
        names = {at: f"{low:.4g} to {high:.4g}" for at, low, high in ends.itertuples()}
        return thirds.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values()))))


@dataclass(frozen=True)
class Conditions:
    """`units` has each trial's participant, task and family, and `covariates` a column for each.

    `trial_order` is each trial's place among its participant's, which is held constant too.
    """

    units: pd.DataFrame
    factors: Sequence[Factor]
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    interaction: bool = False
    within: Factor | None = None
    trial_order: pd.Series | None = None

    @property
    def terms(self) -> list[tuple[Factor, ...]]:
        return [(one,) for one in self.factors] + [tuple(self.factors[:2])] * self.interaction

    @property
    def parts(self) -> dict[str | None, pd.Index]:
        """The trials of each value that the comparison is repeated for."""
        if self.within is None:
            return {None: self.units.index}
        return {name: self.units.index[self.within.groups == name] for name in self.within.levels}

    @property
    def parts_divide_tasks(self) -> bool:
        """Whether each task belongs to one part only."""
        return self.within is not None and self.within.groups.groupby(self.units["task"]).nunique().max() == 1

    @property
    def held_constant(self) -> list[str]:
        """Name all that each test is adjusted for."""
        names = list(self.covariates)
        if self.trial_order is not None:
            names.append("the order of the trials")
        if len(self.factors) > 1:
            names.append("the other factors")
        return names

    def uses(self, column: str) -> bool:
        names = [*self.covariates, *(one.name for one in self.factors)]
        return normal_name(column) in map(normal_name, names)

    def adjusters(self, rows: pd.Index, tested: Sequence[Factor]) -> list[Floats]:
        """Code all that is held constant. An interaction is taken beyond its own two factors too."""
        columns = []
        for factor in self.factors:
            if len(tested) > 1 or factor.name != tested[0].name:
                other = factor.among(rows)
                columns += [other.coding, flags(other.groups.isna())]
        for _, cells in self.covariates.items():
            columns.append(covariate_columns(cells[rows], self.units.loc[rows]))
        if self.trial_order is not None:
            # A participant's only trial needs no place, and is their first.
            places = self.trial_order[rows].fillna(self.trial_order.min()).to_numpy(dtype=float)
            columns.append(spline(places - places.mean(), len(set(places))))
        return columns


def term_name(term: Sequence[Factor]) -> str:
    return " by ".join(factor.name for factor in term)


def design_of(
    units: pd.DataFrame,
    column: Lookup,
    by: Sequence[str],
    covariates: Sequence[str],
    interaction: bool,
    within: str | None,
    order: Order,
    nominal: Sequence[str],
) -> Conditions:
    named = [*by, *covariates, *filter(None, [within])]
    keys, orders = list(map(normal_name, named)), order if isinstance(order, Mapping) else {by[0]: order}
    if twice := [name for name in named if keys.count(normal_name(name)) > 1]:
        raise InputError(f"'{twice[0]}' is named twice. A column can have one part in a comparison.")
    if interaction and len(by) < 2:
        raise InputError(f"{argument('interaction')} crosses two factors. Name both with {argument('by')}.")
    for option, names, known in (("order", orders, keys[: len(by)]), ("nominal", nominal, keys)):
        if idle := [name for name in names if normal_name(name) not in known]:
            raise InputError(f"{argument(option)} names '{idle[0]}', which {argument('by')} does not.")
    orders, are_names = (
        {normal_name(name): one for name, one in orders.items()},
        set(map(normal_name, nominal)),
    )
    factors = [
        _factor(name, column(name, "by"), orders.get(key, ()), key in are_names)
        for name, key in zip(by, keys, strict=False)
    ]
    held = {name: typed_covariate(column(name, "covariates"), name) for name in covariates}
    for name in (one for one in held if normal_name(one) in are_names):
        held[name] = held[name].map(class_key, na_action="ignore")
    parts = None if within is None else Factor(within, _groups(within, column(within, "within")))
    if parts and not 0 < len(parts.levels) <= _MOST_PARTS:
        raise InputError(
            f"Among the trials, '{within}' has {len(parts.levels):,} different values, and a comparison can "
            f"be repeated for 1 to {_MOST_PARTS}."
        )
    return Conditions(units, factors, pd.DataFrame(held, units.index), interaction, parts)


def _factor(name: str, cells: pd.Series, order: Sequence[str], is_nominal: bool) -> Factor:
    groups, is_number = _groups(name, cells), pd.api.types.is_numeric_dtype(cells)
    count = len(groups.cat.categories)
    if order:
        groups, steps = _in_order(name, groups, order.split(",") if isinstance(order, str) else order)
    has_trend = count > 2 and (bool(order) or is_number) and not is_nominal
    if count < 2 or (count > MOST_GROUPS and not has_trend):
        raise InputError(
            f"Among the trials, '{name}' has {count:,} different values, and 2 to {MOST_GROUPS} groups can "
            "be compared. Add a column that names the groups."
        )
    if count > 2 and not (order or is_nominal):
        notice(
            f"'{name}' is a number, so its trend is tested. If its values only name groups, give "
            f"{argument('nominal', [name])}."
            if is_number
            else f"The values of '{name}' are taken as groups. If they are ordered, give {argument('order')}."
        )
    return Factor(name, groups, (steps if order else cells.astype(float)) if has_trend else None)


def _groups(name: str, cells: pd.Series) -> pd.Series:
    """Values that differ in letter case alone are one group, under the first spelling."""
    spellings = cells.map(class_key, na_action="ignore")
    firsts = cells.dropna().groupby(spellings).first().items()
    ordered = sorted(firsts, key=lambda pair: natural(pair[1]) if isinstance(pair[1], str) else pair[1])
    names = {key: value if isinstance(value, str) else key for key, value in ordered}
    if cells.isna().any():
        notice(f"{cells.isna().sum():,} of {len(cells):,} trials have no '{name}', and are in no group.")
    return spellings.map(names).astype(pd.CategoricalDtype(list(names.values())))


def _in_order(name: str, groups: pd.Series, order: Sequence[str]) -> tuple[pd.Series, pd.Series]:
    """The groups in that order, and each trial's step in it. A value that no trial has is a step too."""
    steps = {class_key(value): float(step) for step, value in enumerate(order, 1)}
    if len(steps) < len(order):
        raise InputError(f"{argument('order')} has a value of '{name}' twice. List each once.")
    if lacking := [one for one in groups.cat.categories if class_key(one) not in steps]:
        raise InputError(f"'{name}' has values that {argument('order')} lacks: {some(map(repr, lacking))}.")
    own = {one: steps[class_key(one)] for one in groups.cat.categories}
    return groups.cat.reorder_categories(sorted(own, key=own.__getitem__)), groups.map(own).astype(float)


def made_columns(study: Study, trials: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
    """Each trial's keys, its family, its place in the order where that is known, and its measures."""
    order = known_order(study, trials, relied_on=False)
    is_taken = ORDER in (normal_name(name) for name, _ in study_columns(study))
    known = {} if order is None or is_taken else {ORDER: by_trial(order, ORDER, trials)}
    return units.assign(**known).join(trials.drop(columns=TRIAL_KEYS))


def condition(study: Study, made: pd.DataFrame, name: str, option: str) -> pd.Series:
    """Each trial's value in one of the user's columns, or else in one that is `made`."""
    key, own = normal_name(name), {normal_name(name) for name, _ in study_columns(study)} - {"family"}
    if key in made and key not in own:
        return made[key]
    cells = study_column(study, made, name, argument(option))
    handle_findings(placeholder_findings(cells, name, study.config.values_of(name).valid))
    return cells


def order_to_hold(study: Study, trials: pd.DataFrame, named: Sequence[str]) -> pd.Series | None:
    """Give each trial's place in the order, unless a `named` column of the comparison is that order."""
    order = known_order(study, trials)
    if order is None:
        return None
    # "order" means the order, unless the user has a column of that name with another meaning.
    names = {ORDER} - {normal_name(name) for name, _ in study_columns(study)}
    if study.config.order_from:
        names.add(normal_name(study.config.order_from))
    if study.trials is not None:
        names.update(map(normal_name, order_columns(study.trials)))
    if names.intersection(map(normal_name, named)):
        return None
    return by_trial(order, ORDER, trials)


def reject_doubtful_measures(study: Study, made: pd.DataFrame, names: Sequence[str]) -> None:
    """Raise if a label that is to be compared has a stray word, or what may be a code for no answer."""
    given = {normal_name(name) for name, _ in study_columns(study)}
    for name in names:
        if normal_name(name) in given:
            condition(study, made, name, "measures")


def with_conditions(
    study: Study, made: pd.DataFrame, labels: pd.DataFrame, compared: pd.DataFrame, doubtful: list[str]
) -> pd.DataFrame:
    """A column of the user's that has the name of another is told apart by its level."""
    columns = dict(made.items()) | dict(compared.items()) | dict(labels.items())
    for name, table in study_columns(study):
        level = "task" if table is study.tasks else "trial" if table is study.trials else PARTICIPANT
        is_label = level != "task" and (name in labels or f"{name} ({level})" in labels)
        if not is_label and name not in ("family", *doubtful):
            columns[f"{name} ({level})" if name in columns else name] = by_trial(table, name, made)
    return pd.DataFrame(columns)
