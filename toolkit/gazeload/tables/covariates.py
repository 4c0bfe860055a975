"""The columns that the evidence is adjusted for: those that the user names, and the order of the trials."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.folder import Study
from gazeload.study.label_values import class_key, known_labels
from gazeload.study.labels import sheet_column_for_rows, study_column
from gazeload.study.trial_order import ORDER, ORDER_TABLE, known_order, order_columns
from gazeload.tables.target import Target
from gazeload.tables.used_columns import without_missing_codes
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import warn
from gazeload_base.wording import some

_ORDER_TITLE = "trial order"


@dataclass(frozen=True)
class Covariates:
    """The covariates of a feature table. Both tables have a row for each of its rows.

    Attributes:
        named: The columns that the user has named.
        order: Each row's place in the order of the trials. It has no column if that is unknown.
        in_table: The feature table's own columns among them, which are therefore no features.
    """

    named: pd.DataFrame
    order: pd.DataFrame
    in_table: list[str]


def covariates_of(
    table: pd.DataFrame, study: Study | None, names: Sequence[str], target: Target
) -> Covariates:
    """Read the named covariates from the feature table or else from the study, and add the trial order."""
    table_columns = {normal_name(name): name for name in table}
    places, order_names = _trial_order(table, study, normal_name(target.name))
    order_title = _ORDER_TITLE

    named = {}
    distinct_names = {normal_name(name): name for name in names}
    for key, name in distinct_names.items():
        if key == normal_name(target.name):
            raise InputError(f"'{name}' is the target, so it can't be a {argument('covariates')} too.")
        if key in order_names:
            order_title = name
            continue
        cells = table[table_columns[key]] if key in table_columns else _column_of_study(table, study, name)
        cells = without_missing_codes(cells, name, target, study)
        named[name] = typed_covariate(cells, name)

    order = {} if places is None else {order_title: places}
    used_keys = [*map(normal_name, named), *order_names]
    return Covariates(
        named=pd.DataFrame(named, table.index),
        order=pd.DataFrame(order, table.index),
        in_table=[table_columns[key] for key in used_keys if key in table_columns],
    )


def typed_covariate(cells: pd.Series, name: str) -> pd.Series:
    """Check a covariate, and spell its text as labels are compared: "Lab A" and "lab a" are one site."""
    cells = known_labels(cells)
    if not pd.api.types.is_numeric_dtype(cells):
        cells = cells.map(class_key, na_action="ignore")
        is_number = pd.to_numeric(cells, errors="coerce").notna()
        words = cells[cells.notna() & ~is_number]
        if len(words) and is_number.sum() > cells.count() / 2:
            raise InputError(
                f"The covariate '{name}' mixes numbers with the text {some(map(repr, words.unique()))}. "
                "Correct those cells, or empty them."
            )
    is_missing = cells.isna()
    if is_missing.all():
        raise InputError(f"No row has a value for the covariate '{name}'. Check that its ids match.")
    if is_missing.any():
        warn(
            "covariate",
            f"{is_missing.sum():,} of {len(cells):,} rows have no value for the covariate '{name}'. They "
            "count as one group, within which it can't be adjusted for.",
        )
    return cells


def _trial_order(
    table: pd.DataFrame, study: Study | None, target_key: str
) -> tuple[pd.Series | None, list[str]]:
    """Find each row's place among its participant's trials, and the names by which the user may know it.

    There are no places if the order is unknown, or if it is the target itself.
    """
    order_names = _order_column_names(table, study)
    if target_key in order_names:
        return None, [name for name in order_names if name != target_key]

    target_columns = [name for name in table if normal_name(name) == target_key]
    is_labelled = table[target_columns].notna().all(axis=1)
    order = known_order(study, table[is_labelled], table)
    if order is None:
        return None, []

    # The usual names mean the order too, unless some other column has them.
    sheets = [table]
    if study is not None:
        sheets += [sheet for sheet in (study.trials, study.participants, study.tasks) if sheet is not None]
    taken_names = {normal_name(name) for sheet in sheets for name in sheet}
    order_names += [name for name in (ORDER, ORDER_TABLE) if name not in taken_names]
    return sheet_column_for_rows(order, ORDER, table), order_names


def _order_column_names(table: pd.DataFrame, study: Study | None) -> list[str]:
    """List the columns that tell the order, in the spelling in which names are compared."""
    if study is not None and study.config.order_from:
        return [normal_name(study.config.order_from)]
    names = order_columns(table)
    if study is not None and study.trials is not None:
        names += order_columns(study.trials)
    return [normal_name(name) for name in names]


def _column_of_study(table: pd.DataFrame, study: Study | None, name: str) -> pd.Series:
    """Look for a covariate that the feature table lacks in the study's sheets."""
    if study is None:
        plain_columns = [column for column in table if "__" not in column]
        raise InputError(
            f"{argument('covariates')} names '{name}', which is no column of the table. It has: "
            f"{some(plain_columns, 12)}."
        )
    return study_column(study, table, name, argument("covariates"))
