"""A table as it was given, which hands out typed columns or names the cell that is wrong."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gazeload_base.errors import InputError
from gazeload_base.wording import some
from gazeload_features.core.trial_runs import rise_in_runs

MISSING = ["", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float")
_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
_SPACING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBER_LIKE = rf"[+-]?[\d.,{_SPACING}]*\d[\d.,]*(e[+-]?\d+)?"
NO_NUMBER = ["", "NA", "."]
# Undoes the apostrophe that `write_table` puts before text that a spreadsheet would run.
_GUARDED = r"^'('*[=+\-@])"


def normal_name(name: object) -> str:
    """The spelling in which column names are compared."""
    return re.sub(r"[\s-]+", "_", str(name).strip().casefold())


def first_name(name: str) -> str:
    """The name that a column shares with an earlier one, where it has been numbered for that."""
    return re.sub(r" \(\d+\)$", "", name)


def unguard(text: str) -> str:
    return re.sub(_GUARDED, r"\1", text)


def name_lookup(known: Collection[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """From the spellings that a header may use to our own names. `aliases` maps ours to the user's."""
    lookup = {normal_name(name): name for name in known}
    return lookup | {normal_name(theirs): ours for ours, theirs in aliases.items() if ours in known}


def are_most(is_number: pd.Series, cells: pd.Series) -> bool:
    """Tell whether numbers fill most cells, or are most of the distinct values beside a common word."""
    return bool(is_number.mean() > 0.5 or is_number[~cells.duplicated()].mean() > 0.5)


class LackingColumnError(InputError):
    """A table lacks a column that it needs."""


class CellError(InputError):
    """A cell is wrong."""


class AmbiguousNumberError(CellError):
    """A number can be read in two ways."""


class RawTable:
    """A table whose cells are still as they were given.

    `frame` is indexed by the row numbers that the user sees. `separator` is that of a text file.
    `unnamed` has the columns without a header, under their positions from 1.
    """

    def __init__(
        self, frame: pd.DataFrame, name: str, lookup: Mapping[str, str], separator: str = ""
    ) -> None:
        self.name, self.separator = name, separator
        headers = [unguard(str(header).strip()) for header in frame.columns]
        # Where both spellings stand in one table, the user's own name wins and ours is just another column.
        claimed = {
            lookup[key] for key in map(normal_name, headers) if key != normal_name(lookup.get(key, key))
        }
        names = [_own_name(header, lookup, claimed) for header in headers]
        for repeated, count in Counter(filter(None, names)).items():
            if count > 1 and (repeated in lookup.values() or "__" in repeated):
                raise InputError(
                    f"{name} has {count} columns named '{repeated}'. Rename or remove all but one."
                )
        seen = Counter[str]()
        for position, one in enumerate(names):
            seen[one] += 1
            names[position] += f" ({seen[one]})" * (bool(one) and seen[one] > 1)
        self.unnamed = frame.set_axis(range(1, len(names) + 1), axis=1).loc[:, [not name for name in names]]
        frame = frame.set_axis(names, axis=1).loc[:, [bool(name) for name in names]]
        self.frame = _without_blank_rows(frame)

    @classmethod
    def as_named(cls, frame: pd.DataFrame, name: str, separator: str = "") -> "RawTable":
        """Make a table that keeps the frame's headers as they are, and every row that is not blank."""
        table = cls(pd.DataFrame(), name, {}, separator)
        table.frame = _without_blank_rows(frame)
        return table

    def only(self, rows: pd.Series) -> "RawTable":
        return RawTable.as_named(self.frame[rows], self.name, self.separator)

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def require(self, columns: Collection[str], remedy: str) -> None:
        if absent := [column for column in columns if column not in self]:
            raise LackingColumnError(
                f"{self.name} lacks the column{'s' * (len(absent) > 1)} {some(map(repr, absent))}. "
                f"It has: {some(self.frame.columns, 12)}. {remedy}"
            )

    def reject(self, wrong: pd.Series, column: str, problem: str) -> None:
        """Raise if any row is wrong. `problem` continues "the cell ..." and gives the remedy."""
        if wrong.any():
            self._fail(wrong.index[wrong.to_numpy(dtype=bool)], column, problem)

    def reject_duplicates(self, keys: pd.DataFrame, remedy: str) -> None:
        if rise_in_runs(keys):
            return
        repeated = keys.duplicated()
        if repeated.any():
            row = repeated.idxmax()
            first = keys.loc[:row].duplicated(keep="last").idxmax()
            key = ", ".join(f"{column} {value}" for column, value in keys.loc[row].items())
            raise InputError(f"{self.name}, rows {first} and {row}: duplicate key ({key}). {remedy}")

    def text(self, column: str, strip: bool = True) -> pd.Series:
        """A column as text, less outer spaces. Only an empty cell is missing, as `NA` may be a name."""
        cells = self.frame[column]
        # Only `read_long_csv` makes categories of a text file's cells, and it has found them tidy.
        if self.separator and cells.dtype == "category":
            return cells
        if not isinstance(cells.dtype, pd.StringDtype):
            cells = cells.astype(object).map(_as_text, na_action="ignore")
        cells = cells.astype("str").str.strip() if strip else cells.astype("str")
        if self.separator and cells.str.startswith("'").any():
            cells = cells.str.replace(_GUARDED, r"\1", regex=True)
        return cells.where(cells != "")

    def numbers(self, column: str) -> pd.Series:
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.astype(float)
        # A request's numbers need no parsing. Whole ones can be too large for a float, though.
        if cells.dtype == object and pd.api.types.infer_dtype(cells) in _NUMERIC_OBJECTS:
            with suppress(OverflowError, TypeError):
                return cells.astype(float)
        try:
            values = _cast(cells) if self.separator == "," else None
        except pa.ArrowInvalid:
            values = None
        return self._spelled_numbers(column) if values is None else values

    def ungrouped_numbers(self, column: str) -> pd.Series:
        """A column of a program's export as numbers.

        Those have no thousands separators, so any mark is decimal.
        """
        with suppress(pa.ArrowInvalid):
            if self.frame[column].dtype == "str":
                return _cast(self.frame[column])
        try:
            return _cast(self._known_cells(column).str.replace(",", "."))
        except pa.ArrowInvalid:
            return self.numbers(column)

    def numbers_or_text(self, column: str) -> pd.Series:
        """Read a column as numbers if it mostly holds them, so that a stray word is an error and no class."""
        return self.numbers(column) if self.has_mostly_numbers(column) else self.text(column)

    def has_mostly_numbers(self, column: str) -> bool:
        if pd.api.types.is_numeric_dtype(self.frame[column]):
            return True
        known = self._known_cells(column).dropna()
        is_number = known.str.fullmatch(rf"{_NUMBER_LIKE}|-?inf")
        is_truth = known.isin(["true", "false"])
        return known.empty or are_most(is_number, known) or (is_number | is_truth).mean() > 0.5

    def has_categories(self, column: str) -> bool:
        """Tell whether a column's type says that its values are names. Numbers with an order stay numbers."""
        dtype = self.frame[column].dtype
        if not isinstance(dtype, pd.CategoricalDtype):
            return False
        return not (dtype.ordered and pd.api.types.is_numeric_dtype(dtype.categories))

    def _known_cells(self, column: str) -> pd.Series:
        cells = self.text(column).str.lower().str.replace("\N{MINUS SIGN}", "-")
        return cells.where(~cells.isin(MISSING))

    def _spelled_numbers(self, column: str) -> pd.Series:
        cells = self._known_cells(column).replace({"true": "1", "false": "0"})
        cells = _without_grouping(cells)
        self._reject_doubtful_marks(column, cells)
        cells = cells.str.replace(",", ".")
        self.reject(
            cells.notna() & ~cells.str.fullmatch(_NUMBER),
            column,
            "is not a number. Write plain numbers without units, and leave unknown ones empty.",
        )
        return _cast(cells)

    def _reject_doubtful_marks(self, column: str, cells: pd.Series) -> None:
        """1,234 and 1.234 are each a thousand times apart in two locales, so the table has to settle it."""
        for mark, other in (",.", ".,"):
            marked = cells.str.contains(mark, regex=False)
            if not marked.any() or not cells[marked].str.fullmatch(_maybe_thousands(mark)).all():
                continue
            usual = (
                self.separator == ";" if mark == "," else self.separator != ";" or not column.endswith("_ms")
            )
            if mark not in self._decimal_marks and (other in self._decimal_marks or not usual):
                self._fail(
                    marked.index[marked],
                    column,
                    f"is ambiguous: '{mark}' may mark decimals or thousands. Save the table without "
                    "thousands separators, and with decimal points and commas between the columns.",
                    AmbiguousNumberError,
                )

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some measurement uses in a way that can't be a thousands separator."""
        marks: set[str] = set()
        for column in self.frame.columns.difference(
            ["participant", "task", "family", "file", "fragment", "word"]
        ):
            cells = self.text(column)
            for mark in {",", "."} - marks:
                decimals = cells[cells.str.fullmatch(rf"[+-]?\d*[{mark}]\d+")]
                if not decimals.str.fullmatch(_maybe_thousands(mark)).all():
                    marks.add(mark)
        return marks

    def _fail(
        self, rows: pd.Index, column: str, problem: str, error: type[CellError] = CellError
    ) -> NoReturn:
        cell = self.text(column).fillna("")[rows[0]]
        others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        shown = f"'{cell[:60]}'" if cell else "the cell"
        raise error(f"{self.name}, row {rows[0]}{others}, column '{column}': {shown} {problem}")


def _own_name(header: str, lookup: Mapping[str, str], claimed: Collection[str]) -> str:
    """Empty for a column without a name, such as the index that pandas writes."""
    if re.fullmatch(r"Unnamed: \d+", header):
        return ""
    ours = lookup.get(normal_name(header))
    if ours in claimed and normal_name(header) == normal_name(ours):
        return f"{header} (replaced)"
    return ours or (header.lower() if "__" in header else header)


def _without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    blank = np.ones(len(frame), dtype=bool)
    for _, cells in frame.items():
        is_text = isinstance(cells.dtype, pd.StringDtype)
        blank &= (cells.isna() | (cells == "") | cells.str.isspace() if is_text else cells.isna()).to_numpy(
            dtype=bool
        )
        if not blank.any():
            return frame
    return frame[~blank]


def _without_grouping(cells: pd.Series) -> pd.Series:
    """Removes a thousands separator, if some cell of the column shows that it can't be a decimal mark."""
    for marks, decimal in ((",", "."), (".", ","), (_SPACING, ".,")):
        grouped = cells.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([{decimal}]\d+)?")
        if (grouped & ~cells.str.fullmatch(_maybe_thousands(",."))).any():
            return cells.mask(grouped, cells.str.replace(f"[{marks}]", "", regex=True))
    return cells


def _maybe_thousands(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}"


def _cast(cells: pd.Series) -> pd.Series:
    """Numbers as programs write them. Any other spelling raises ArrowInvalid."""
    text = pa.array(cells)
    is_missing = pc.is_in(text, pa.array(NO_NUMBER, text.type))
    known = pc.if_else(is_missing, None, text) if pc.any(is_missing).as_py() else text
    return pd.Series(pc.cast(known, pa.float64()).to_numpy(zero_copy_only=False), cells.index, copy=False)


def _as_text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
