"""The columns that the evidence is adjusted for: those that the user names, and the order of the trials."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.folder import Study
from gazeload.study.label_values import class_key, known_labels
from gazeload.study.labels import by_trial, study_column
from gazeload.study.trial_order import ORDER, ORDER_TABLE, known_order, order_columns
from gazeload.tables.target import Target
from gazeload.tables.used_columns import settled
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import warn
from gazeload_base.wording import some

_ORDER_TITLE = "trial order"


@dataclass(frozen=True)
class Covariates:
    """Both tables have a row for each of the feature table's. `order` has one column, or none.

    `in_table` are the feature table's own columns among them, which are therefore no features.
    """

    named: pd.DataFrame
    order: pd.DataFrame
    in_table: list[str]


def covariates_of(
    table: pd.DataFrame, study: Study | None, names: Sequence[str], target: Target
) -> Covariates:
    own = {normal_name(name): name for name in table}
    order, source = _order(table, study, target.name)
    title, named = _ORDER_TITLE, {}
    for key, name in {normal_name(name): name for name in names}.items():
        if key == normal_name(target.name):
            raise InputError(f"'{name}' is the target, so it can't be a {argument('covariates')} too.")
        if key in source:
            title = name
        else:
            cells = table[own[key]] if key in own else _from_study(table, study, name)
            named[name] = typed_covariate(settled(cells, name, target, study), name)
    return Covariates(
        pd.DataFrame(named, table.index),
        pd.DataFrame({} if order is None else {title: order}, table.index),
        [own[key] for key in (*map(normal_name, named), *source) if key in own],
    )


def _order(table: pd.DataFrame, study: Study | None, target: str) -> tuple[pd.Series | None, list[str]]:
    """Find each row's place among its participant's trials, and the names by which the user may know it."""
    sheets = [table] if study is None or study.trials is None else [table, study.trials]
    names = [normal_name(name) for sheet in sheets for name in order_columns(sheet)]
    if study is not None and study.config.order_from:
        names = [normal_name(study.config.order_from)]
    if normal_name(target) in names:
        return None, [name for name in names if name != normal_name(target)]
    labels = table[[name for name in table if normal_name(name) == normal_name(target)]]
    known = known_order(study, table[labels.notna().all(axis=1)], table)
    if known is None:
        return None, []
    if study is not None:
        sheets += [sheet for sheet in (study.participants, study.tasks) if sheet is not None]
    taken = {normal_name(name) for sheet in sheets for name in sheet}
    names += [name for name in (ORDER, ORDER_TABLE) if name not in taken]
    return by_trial(known, ORDER, table), names


def _from_study(table: pd.DataFrame, study: Study | None, name: str) -> pd.Series:
    if study is None:
        plain = [one for one in table if "__" not in one]
        raise InputError(
            f"{argument('covariates')} names '{name}', which is no column of the table. It has: "
            f"{some(plain, 12)}."
        )
    return study_column(study, table, name, argument("covariates"))


def typed_covariate(cells: pd.Series, name: str) -> pd.Series:
    """Text is compared as labels are, so that "Lab A" and "lab a" are one site."""
    cells = known_labels(cells)
    if not pd.api.types.is_numeric_dtype(cells):
        cells = cells.map(class_key, na_action="ignore")
        is_number = pd.to_numeric(cells, errors="coerce").notna()
        if is_number.sum() > cells.count() / 2 and (words := cells[cells.notna() & ~is_number]).size:
            raise InputError(
                f"The covariate '{name}' mixes numbers with the text {some(map(repr, words.unique()))}. "
                "Correct those cells, or empty them."
            )
    if cells.isna().all():
        raise InputError(f"No row has a value for the covariate '{name}'. Check that its ids match.")
    if cells.isna().any():
        warn(
            "covariate",
            f"{cells.isna().sum():,} of {len(cells):,} rows have no value for the covariate '{name}'. They "
            "count as one group, within which it can't be adjusted for.",
        )
    return cells
