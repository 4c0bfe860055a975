"""Reading the columns that a command uses from the table that they were given in.

Tables hold much that is never used, so they are typed leniently and in silence. Only here does a stray word
stop the command, with its file and its row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload.io.raw_table import RawTable
from gazeload.study.folder import Study
from gazeload.study.label_values import (
    as_written,
    class_key,
    known_labels,
    label_in_use,
    placeholder_findings,
    placeholders_among,
    without_values,
)
from gazeload.tables.given_tables import feature_column, without_infinity
from gazeload.tables.target import Target, kind_is_open
from gazeload_base.errors import argument
from gazeload_base.findings import handle_findings, notice


@dataclass(frozen=True)
class SourceTables:
    """The tables behind a feature table: the user's own, or a study's sheets and its ready-made table.

    Each method takes a column of the feature table, and reads it strictly from the first of these tables that
    has it. A column that none has was computed, and stays as it is.
    """

    tables: Sequence[RawTable]

    def read_feature(self, cells: pd.Series) -> pd.Series:
        """Read a column as a feature."""
        name = str(cells.name)
        raw = self._table_with(name)
        if raw is None:
            return cells
        return _with_source_values(cells, raw, feature_column(raw, name))

    def read_label(self, cells: pd.Series) -> pd.Series:
        """Read a column as a target or a covariate."""
        name = str(cells.name)
        raw = self._table_with(name)
        if raw is None:
            return cells
        values = without_infinity(raw, name, label_in_use(raw, name))
        return _with_source_values(cells, raw, values)

    def read_target(self, cells: pd.Series, target: Target) -> tuple[pd.Series, Target]:
        """Read a target's column, and add to the target what the column's type says of its classes."""
        name = str(cells.name)
        raw = self._table_with(name)
        if raw is not None and raw.has_categories(name):
            return _categorical_target(_as_text(cells), raw.frame[name].dtype, target)
        # Where the user names classes, a word among numbers is one of them and no stray.
        names_classes = target.order or target.kind == "nominal"
        if names_classes or class_key(target.positive) in _words_among(cells):
            return cells, target
        return self.read_label(cells), target

    def _table_with(self, name: str) -> RawTable | None:
        return next((raw for raw in self.tables if name in raw), None)


def without_missing_codes(cells: pd.Series, name: str, target: Target, study: Study | None) -> pd.Series:
    """Empty the codes for no answer in the target or a covariate.

    A value that looks like such a code stops the command, unless the user has called it missing or valid.
    """
    missing = list(target.missing)
    valid = list(target.valid)
    if name != target.name:
        # A covariate may hold the target's code as a true value, such as an age of 77 among others near it.
        missing = [value for value in placeholders_among(cells) if value in missing]
    if study is not None:
        stated = study.config.values_of(name)
        missing += stated.missing
        valid += stated.valid
    cells = without_values(cells, missing)

    unsettled = [value for value in placeholders_among(cells) if value not in valid]
    if unsettled:
        missing_option = argument("Target.missing", as_written(unsettled))
        valid_option = argument("Target.valid", as_written(unsettled))
        remedy = f"If it is, give {missing_option}, and if it is a true value, {valid_option}."
        handle_findings(placeholder_findings(cells, name, valid, remedy, has_config=study is not None))
    return cells


def _with_source_values(cells: pd.Series, raw: RawTable, source_values: pd.Series) -> pd.Series:
    """Give each cell the value that the same text has in its source, whose rows may be others."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.mask(cells.abs() == np.inf)
    source_texts = raw.text(str(cells.name))
    value_by_text = source_values.set_axis(source_texts).groupby(level=0).first()
    return _as_text(cells).map(value_by_text).astype(source_values.dtype)


def _as_text(cells: pd.Series) -> pd.Series:
    """Spell the cells as a raw table does."""
    raw = RawTable.as_named(cells.to_frame("cells"), "")
    # A raw table drops its blank rows.
    return raw.text("cells").reindex(cells.index)


def _words_among(cells: pd.Series) -> set[str]:
    """Collect the values that are no plain numbers, such as the "5+" that a user may call positive."""
    if pd.api.types.is_numeric_dtype(cells):
        return set()
    labels = known_labels(cells).dropna()
    words = labels[pd.to_numeric(labels, errors="coerce").isna()]
    # The word "none" must not pass for a `positive` that was left out.
    return set(words.map(class_key)) - {class_key(None)}


def _categorical_target(
    texts: pd.Series, dtype: pd.CategoricalDtype, target: Target
) -> tuple[pd.Series, Target]:
    """Take three or more categories for classes, in any order that they have, unless the user says else."""
    labels = known_labels(texts)
    present = set(labels.dropna())
    classes = [name for name in _as_text(pd.Series(dtype.categories)) if name in present]
    if kind_is_open(target) and len(classes) > 2:
        if dtype.ordered:
            return texts, replace(target, order=classes)
        notice(
            f"The categories of '{target.name}' are taken as nominal. If they have an order, give "
            f"{argument('Target.order')}."
        )
        target = replace(target, kind="nominal")

    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    if numbers.count() == labels.count():
        return numbers, target
    return texts, target
