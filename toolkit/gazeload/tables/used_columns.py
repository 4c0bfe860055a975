"""Reading the columns that a command uses from the table that they were given in.

Tables hold much that is never used, so they are typed leniently and in silence. Only here does a stray word
stop the command, with its file and its row.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import pandas as pd

from gazeload.io.raw_table import RawTable, normal_name
from gazeload.study.folder import Study
from gazeload.study.label_values import (
    as_written,
    class_key,
    known_labels,
    label_in_use,
    placeholder_findings,
    placeholders_among,
    placeholders_in_words,
    without_values,
)
from gazeload.tables.given_tables import Columns, feature_column, without_infinity
from gazeload.tables.target import Target
from gazeload_base.errors import argument
from gazeload_base.findings import Finding, handle_findings, notice
from gazeload_base.wording import some

_FEATURE_CODES = (-99_999, -9999, -999, -99, -88, -77, -66, -9, -1, 999, 9999, 99_999)


def settled(cells: pd.Series, name: str, target: Target, study: Study | None) -> pd.Series:
    """The target or a covariate without its codes for no answer. One that the user has not settled stops."""
    missing, valid = list(target.missing), list(target.valid)
    if name != target.name:
        # A covariate may hold the target's code as a true value, such as an age of 77 among others near it.
        missing = [value for value in placeholders_among(cells) if value in missing]
    if study:
        missing += study.config.values_of(name).missing
        valid += study.config.values_of(name).valid
    cells = without_values(cells, missing)
    if odd := [value for value in placeholders_among(cells) if value not in valid]:
        as_missing = argument("Target.missing", as_written(odd))
        as_valid = argument("Target.valid", as_written(odd))
        flags = f"If it is, give {as_missing}, and if it is a true value, {as_valid}."
        handle_findings(placeholder_findings(cells, name, valid, flags, study is not None))
    return cells


def feature_code_findings(features: pd.DataFrame, target: Target) -> Iterator[Finding]:
    """Find the codes among a user's features. `missing` does not settle these, as new tables have them too.

    Among hundreds of features, some count will happen to end at 88, and some difference at -1. So only a
    -99 or the like counts by itself, and a -1 or a 999 where it recurs.
    """
    for name, cells in features.select_dtypes("number").items():
        counts = cells[cells.isin(_FEATURE_CODES)].value_counts()
        suspects = counts.index[(counts > 1) | (counts.index < -1)]
        # A measure that gazeload computes may well be -1, and is never a code.
        suspects = suspects.difference([*target.valid, *([-1] if "__" in str(name) else [])])
        if len(suspects) and (codes := [code for code in placeholders_among(cells) if code in suspects]):
            valid = argument("Target.valid", as_written(codes))
            remedy = f"If it is, empty those cells. If it is a true value, give {valid}."
            yield Finding("error", "odd_labels", placeholders_in_words(cells, str(name), codes), remedy)


@dataclass(frozen=True)
class GivenColumns:
    """The tables behind a feature table: the user's own, or a study's sheets and its ready-made table.

    Of several with the same column, the first counts.
    """

    sources: Sequence[RawTable]

    def source_of(self, name: str) -> RawTable | None:
        return next((raw for raw in self.sources if name in raw), None)

    def label(self, cells: pd.Series) -> pd.Series:
        """Read a feature table's column as a target or a covariate."""
        name = str(cells.name)
        raw = self.source_of(name)
        if raw is None:
            return cells
        return _in_place_of(cells, raw, without_infinity(raw, name, label_in_use(raw, name)))

    def feature(self, cells: pd.Series) -> pd.Series:
        """Read a feature table's column as a feature."""
        name = str(cells.name)
        raw = self.source_of(name)
        if raw is None:
            return cells
        return _in_place_of(cells, raw, feature_column(raw, name))

    def target(self, cells: pd.Series, target: Target) -> tuple[pd.Series, Target]:
        """Read a target's column, and add to the target what the column's type says of its classes."""
        name = str(cells.name)
        raw = self.source_of(name)
        if raw is not None and raw.has_categories(name):
            return _categorical_target(_as_text(cells), raw.frame[name].dtype, target)
        names_classes = target.order or target.kind == "nominal"
        if names_classes or class_key(target.positive) in _words_among(cells):
            return cells, target
        return self.label(cells), target


def _in_place_of(cells: pd.Series, raw: RawTable, values: pd.Series) -> pd.Series:
    """Give each of the table's cells the value that the same text has in its source."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.mask(cells.abs() == float("inf"))
    by_text = values.set_axis(raw.text(str(cells.name))).groupby(level=0).first()
    return _as_text(cells).map(by_text).astype(values.dtype)


def _as_text(cells: pd.Series) -> pd.Series:
    return RawTable.as_named(cells.to_frame("cells"), "").text("cells").reindex(cells.index)


def _words_among(cells: pd.Series) -> set[str]:
    """List the values that are no plain numbers, such as the "5+" that a user may call positive."""
    if pd.api.types.is_numeric_dtype(cells):
        return set()
    words = known_labels(cells).dropna()
    return set(words[pd.to_numeric(words, errors="coerce").isna()].map(class_key)) - {class_key(None)}


def _categorical_target(
    words: pd.Series, dtype: pd.CategoricalDtype, target: Target
) -> tuple[pd.Series, Target]:
    """Take three or more categories for classes, in any order that they have, unless the user says else."""
    known = known_labels(words)
    present = set(known.dropna())
    classes = [name for name in _as_text(pd.Series(dtype.categories)) if name in present]
    is_open = target.kind is None and target.cut is None and target.positive is None and not target.order
    if is_open and len(classes) > 2:
        if dtype.ordered:
            return words, replace(target, order=classes)
        order = argument("Target.order")
        notice(
            f"The categories of '{target.name}' are taken as nominal. If they have an order, give {order}."
        )
        target = replace(target, kind="nominal")
    numbers = pd.to_numeric(known, errors="coerce").astype(float)
    return numbers if numbers.count() == known.count() else words, target


def with_whole_names(columns: Columns, names: Collection[str]) -> Columns:
    """Join the parts of a column's name that the command line has split at its commas."""
    known = [normal_name(name) for name in names if "," in name]
    groups = {group: _rejoined(patterns, known) for group, patterns in columns.groups.items()}
    return replace(columns, groups=groups)


def _rejoined(patterns: Sequence[str], names: Collection[str]) -> list[str]:
    if not patterns:
        return []
    for length in range(len(patterns), 1, -1):
        whole = ",".join(patterns[:length])
        # Only the last part may hold a wildcard, or "a*,b*" would be one pattern.
        is_pattern = "*" not in whole.rpartition(",")[0]
        wanted = normal_name(whole)
        if wanted in names or (is_pattern and any(fnmatchcase(name, wanted) for name in names)):
            return [whole, *_rejoined(patterns[length:], names)]
    return [patterns[0], *_rejoined(patterns[1:], names)]


def tell_of_idle_columns(raw: RawTable, features: pd.DataFrame) -> None:
    """Tell of the columns of a user's table that no model can learn from."""
    if idle := [name for name, cells in features.items() if cells.nunique(dropna=False) < 2]:
        notice(f"These features have one value or none in {raw.name}, so they tell nothing: {some(idle)}.")
    # pandas and R write their row numbers into a first column without a name.
    unnamed = raw.unnamed.drop(columns=1, errors="ignore").astype("str").replace(r"^\s*$", None, regex=True)
    if places := list(unnamed.columns[unnamed.notna().any()]):
        notice(f"{raw.name}: the columns at these positions have no name, and are not used: {some(places)}.")
