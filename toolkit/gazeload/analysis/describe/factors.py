"""The design of a comparison: its factors, what is held constant, and the parts in which it is repeated."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.families import family_column
from gazeload.study.folder import Study
from gazeload.study.label_values import class_key, placeholder_findings
from gazeload.study.labels import sheet_column_for_rows, study_column, study_columns
from gazeload.study.trial_order import ORDER, known_order, order_columns
from gazeload.tables.covariates import typed_covariate
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import handle_findings, notice
from gazeload_base.wording import natural_key, some
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS
from gazeload_pipelines.independence.adjustment import covariate_columns, dummy_variables, spline

# Gives each trial's value in a named column. Its second argument is the option that names the column.
Lookup = Callable[[str, str], pd.Series]
Order = Mapping[str, Sequence[str]] | Sequence[str]
_MOST_GROUPS = 8
_MOST_PARTS = 100


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions:
    """The arguments of `describe` that say what to compare. Without `by`, nothing is compared."""

    by: list[str]
    covariates: list[str]
    interaction: bool
    within: str | None
    measures: list[str]
    order: Order
    nominal: list[str]

    def __post_init__(self) -> None:
        for name in ("covariates", "interaction", "within", "order", "nominal"):
            if not self.by and getattr(self, name):
                raise InputError(
                    f"{argument(name)} is for a comparison. Name its factor with {argument('by')}."
                )


@dataclass(frozen=True)
class Factor:
    """A condition of the trials. `groups` has each trial's category, and `scores` its number in a trend."""

    name: str
    groups: pd.Series
    scores: pd.Series | None = None

    def among(self, trials: pd.Index) -> "Factor":
        """Restrict the factor to these trials, and to the groups that they have."""
        groups = self.groups[trials].cat.remove_unused_categories()
        return Factor(self.name, groups, None if self.scores is None else self.scores[trials])

    @property
    def levels(self) -> list[str]:
        return list(self.groups.cat.categories)

    @property
    def coding(self) -> Floats:
        """A dummy variable for each group but the first, or for a trend one column that runs from 0 to 1."""
        if self.scores is None:
            codes = self.groups.cat.codes.to_numpy()
            return (codes[:, None] == np.arange(1, len(self.levels))).astype(float)
        scaled = (self.scores - self.scores.min()) / (self.span or 1)
        return scaled.fillna(0).to_numpy()[:, None]

    @property
    def span(self) -> float:
        """The range of a trend's scores."""
        return np.nan if self.scores is None else self.scores.max() - self.scores.min()

    @property
    def shown_groups(self) -> pd.Series:
        """The groups for tables and figures. A number with many values is cut into thirds."""
        if self.scores is None or len(self.levels) <= _MOST_GROUPS:
            return self.groups
        thirds = np.ceil(3 * self.scores.rank(pct=True))
        ranges = self.scores.groupby(thirds).agg(["min", "max"])
        names = {third: f"{low:.4g} to {high:.4g}" for third, low, high in ranges.itertuples()}
        categories = list(dict.fromkeys(names.values()))
        return thirds.map(names).astype(pd.CategoricalDtype(categories))


@dataclass(frozen=True)
class ComparisonDesign:
    """The design of a comparison.

    Attributes:
        units: Each trial's participant, task and family.
        factors: What is tested, each with the others held constant.
        covariates: Further columns that are held constant.
        interaction: Whether the interaction of the first two factors is tested too.
        within: The factor for each of whose groups the comparison is repeated.
        trial_order: Each trial's place among its participant's, which is held constant too.
    """

    units: pd.DataFrame
    factors: Sequence[Factor]
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    interaction: bool = False
    within: Factor | None = None
    trial_order: pd.Series | None = None

    @property
    def terms(self) -> list[tuple[Factor, ...]]:
        """What is tested: each factor alone, and then any interaction."""
        terms: list[tuple[Factor, ...]] = [(factor,) for factor in self.factors]
        if self.interaction:
            terms.append(tuple(self.factors[:2]))
        return terms

    @property
    def parts(self) -> dict[str | None, pd.Index]:
        """The trials of each value that the comparison is repeated for."""
        if self.within is None:
            return {None: self.units.index}
        return {name: self.units.index[self.within.groups == name] for name in self.within.levels}

    @property
    def parts_divide_tasks(self) -> bool:
        """Whether each task belongs to one part only."""
        if self.within is None:
            return False
        return self.within.groups.groupby(self.units["task"]).nunique().max() == 1

    @property
    def held_constant(self) -> list[str]:
        """The names of all that each test is adjusted for."""
        names = list(self.covariates)
        if self.trial_order is not None:
            names.append("the order of the trials")
        if len(self.factors) > 1:
            names.append("the other factors")
        return names

    def uses(self, column: str) -> bool:
        """Tell whether a column is a factor or a covariate."""
        names = [*self.covariates, *(factor.name for factor in self.factors)]
        return normal_name(column) in map(normal_name, names)

    def adjusters(self, trials: pd.Index, term: Sequence[Factor]) -> list[Floats]:
        """Code all that is held constant. An interaction is taken beyond its own two factors too."""
        columns = []
        for factor in self.factors:
            if len(term) > 1 or factor.name != term[0].name:
                other = factor.among(trials)
                columns += [other.coding, dummy_variables(other.groups.isna())]
        for _, cells in self.covariates.items():
            columns.append(covariate_columns(cells[trials], self.units.loc[trials]))
        if self.trial_order is not None:
            # A participant's only trial needs no place, and is their first.
            places = self.trial_order[trials].fillna(self.trial_order.min()).to_numpy(dtype=float)
            columns.append(spline(places - places.mean(), len(set(places))))
        return columns


def term_name(term: Sequence[Factor]) -> str:
    return " by ".join(factor.name for factor in term)


def conditions_of(
    study: Study, trials: pd.DataFrame, derived: pd.DataFrame, options: ComparisonOptions
) -> ComparisonDesign:
    """Build the design from the study's sheets and the `derived_columns` of its trials."""
    named = [*options.by, *options.covariates, *options.measures, options.within or ""]
    trial_order = _order_to_hold(study, trials, named)
    design = design_of(
        derived[[*TRIAL_KEYS, "family"]],
        partial(_condition_column, study, derived),
        options.by,
        options.covariates,
        options.interaction,
        options.within,
        options.order,
        options.nominal,
    )
    return replace(design, trial_order=trial_order)


def design_of(
    units: pd.DataFrame,
    column: Lookup,
    by: Sequence[str],
    covariates: Sequence[str],
    interaction: bool,
    within: str | None,
    order: Order,
    nominal: Sequence[str],
) -> ComparisonDesign:
    """Check the options of a comparison against each other, and build its design from the named columns."""
    named = [*by, *covariates]
    if within:
        named.append(within)
    _reject_repeats(named)
    if interaction and len(by) < 2:
        raise InputError(f"{argument('interaction')} crosses two factors. Name both with {argument('by')}.")
    orders = order if isinstance(order, Mapping) else {by[0]: order}
    _reject_unused("order", orders, by)
    _reject_unused("nominal", nominal, named)
    order_of = {normal_name(name): values for name, values in orders.items()}
    nominal_keys = {normal_name(name) for name in nominal}

    factors = []
    for name in by:
        key = normal_name(name)
        factors.append(_factor(name, column(name, "by"), order_of.get(key, ()), key in nominal_keys))
    held = {}
    for name in covariates:
        held[name] = typed_covariate(column(name, "covariates"), name)
        if normal_name(name) in nominal_keys:
            held[name] = held[name].map(class_key, na_action="ignore")
    parts = None if within is None else _parts_factor(within, column(within, "within"))
    return ComparisonDesign(units, factors, pd.DataFrame(held, units.index), interaction, parts)


def _reject_repeats(names: Sequence[str]) -> None:
    keys = [normal_name(name) for name in names]
    for name, key in zip(names, keys, strict=True):
        if keys.count(key) > 1:
            raise InputError(f"'{name}' is named twice. A column can have one part in a comparison.")


def _reject_unused(option: str, names: Iterable[str], used: Sequence[str]) -> None:
    used_keys = {normal_name(name) for name in used}
    for name in names:
        if normal_name(name) not in used_keys:
            raise InputError(f"{argument(option)} names '{name}', which {argument('by')} does not.")


def _factor(name: str, cells: pd.Series, order: Sequence[str], is_nominal: bool) -> Factor:
    """Make a factor of a column. It has a trend if it has three or more values, as numbers or in an order."""
    groups = _groups(name, cells)
    group_count = len(groups.cat.categories)
    is_number = pd.api.types.is_numeric_dtype(cells)
    scores = None
    if order:
        groups, scores = _in_order(name, groups, order.split(",") if isinstance(order, str) else order)
    elif is_number:
        scores = cells.astype(float)
    if group_count <= 2 or is_nominal:
        scores = None

    if group_count < 2 or (group_count > _MOST_GROUPS and scores is None):
        raise InputError(
            f"Among the trials, '{name}' has {group_count:,} different values, and 2 to {_MOST_GROUPS} "
            "groups can be compared. Add a column that names the groups."
        )
    is_assumed = group_count > 2 and not order and not is_nominal
    if is_assumed and is_number:
        notice(
            f"'{name}' is a number, so its trend is tested. If its values only name groups, give "
            f"{argument('nominal', [name])}."
        )
    elif is_assumed:
        notice(f"The values of '{name}' are taken as groups. If they are ordered, give {argument('order')}.")
    return Factor(name, groups, scores)


def _parts_factor(name: str, cells: pd.Series) -> Factor:
    factor = Factor(name, _groups(name, cells))
    if not 0 < len(factor.levels) <= _MOST_PARTS:
        raise InputError(
            f"Among the trials, '{name}' has {len(factor.levels):,} different values, and a comparison can "
            f"be repeated for 1 to {_MOST_PARTS}."
        )
    return factor


def _groups(name: str, cells: pd.Series) -> pd.Series:
    """Make sorted categories. Values that differ in letter case alone are one, under the first spelling."""
    keys = cells.map(class_key, na_action="ignore")
    first_values = cells.dropna().groupby(keys).first().to_dict()

    def sort_key(key: str) -> Any:
        value = first_values[key]
        return natural_key(value) if isinstance(value, str) else value

    names = {}
    for key in sorted(first_values, key=sort_key):
        names[key] = first_values[key] if isinstance(first_values[key], str) else key
    if cells.isna().any():
        notice(f"{cells.isna().sum():,} of {len(cells):,} trials have no '{name}', and are in no group.")
    return keys.map(names).astype(pd.CategoricalDtype(list(names.values())))


def _in_order(name: str, groups: pd.Series, order: Sequence[str]) -> tuple[pd.Series, pd.Series]:
    """Return the groups in that order, and each trial's step in it. A value without trials is a step too."""
    steps = {class_key(value): float(step) for step, value in enumerate(order, 1)}
    if len(steps) < len(order):
        raise InputError(f"{argument('order')} has a value of '{name}' twice. List each once.")
    lacking = [group for group in groups.cat.categories if class_key(group) not in steps]
    if lacking:
        raise InputError(f"'{name}' has values that {argument('order')} lacks: {some(map(repr, lacking))}.")
    step_of = {group: steps[class_key(group)] for group in groups.cat.categories}
    ordered = groups.cat.reorder_categories(sorted(step_of, key=lambda group: step_of[group]))
    return ordered, groups.map(step_of).astype(float)


def derived_columns(study: Study, trials: pd.DataFrame) -> pd.DataFrame:
    """Join each trial's keys, its family, its place in the order where that is known, and its measures."""
    table = trials[TRIAL_KEYS].assign(family=family_column(study, trials).get("family", trials["task"]))
    order = known_order(study, trials, relied_on=False)
    if order is not None and ORDER not in _sheet_names(study):
        table[ORDER] = sheet_column_for_rows(order, ORDER, trials)
    return table.join(trials.drop(columns=TRIAL_KEYS))


def _sheet_names(study: Study) -> set[str]:
    """Return the normal names of the user's columns in participants.csv, trials.csv and tasks.csv."""
    return {normal_name(name) for name, _ in study_columns(study)}


def _condition_column(study: Study, derived: pd.DataFrame, name: str, option: str) -> pd.Series:
    """Look up each trial's value in one of the user's columns, or else in a derived one."""
    key = normal_name(name)
    # The derived family is the user's, with its gaps filled.
    if key in derived and (key == "family" or key not in _sheet_names(study)):
        return derived[key]
    cells = study_column(study, derived, name, argument(option))
    handle_findings(placeholder_findings(cells, name, study.config.values_of(name).valid))
    return cells


def _order_to_hold(study: Study, trials: pd.DataFrame, named: Sequence[str]) -> pd.Series | None:
    """Give each trial's place in the order, unless a `named` column of the comparison is that order."""
    order = known_order(study, trials)
    if order is None:
        return None
    # "order" means the order, unless the user has a column of that name with another meaning.
    order_names = {ORDER} - _sheet_names(study)
    if study.config.order_from:
        order_names.add(normal_name(study.config.order_from))
    if study.trials is not None:
        order_names.update(map(normal_name, order_columns(study.trials)))
    if order_names.intersection(map(normal_name, named)):
        return None
    return sheet_column_for_rows(order, ORDER, trials)


def reject_doubtful_measures(study: Study, derived: pd.DataFrame, names: Sequence[str]) -> None:
    """Raise if a label that is to be compared has a stray word, or what may be a code for no answer."""
    sheet_names = _sheet_names(study)
    for name in names:
        if normal_name(name) in sheet_names:
            _condition_column(study, derived, name, "measures")


def with_conditions(
    study: Study, derived: pd.DataFrame, labels: pd.DataFrame, measures: pd.DataFrame, doubtful: list[str]
) -> pd.DataFrame:
    """Make the table of trials: the derived columns, the measures, the labels and the sheets' other columns.

    A column of the user's that has the name of another is told apart by its level.
    """
    columns: dict[str, pd.Series] = {}
    for table in (derived, measures, labels):
        columns.update(table.items())
    for name, sheet in study_columns(study):
        level = _level_of(sheet, study)
        qualified_name = f"{name} ({level})"
        is_label = level != "task" and (name in labels or qualified_name in labels)
        if is_label or name == "family" or name in doubtful:
            continue
        columns[qualified_name if name in columns else name] = sheet_column_for_rows(sheet, name, derived)
    return pd.DataFrame(columns)


def _level_of(sheet: pd.DataFrame, study: Study) -> str:
    if sheet is study.tasks:
        return "task"
    return "trial" if sheet is study.trials else PARTICIPANT
