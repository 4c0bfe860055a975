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

# How people write that a value is unknown, in lower case, and how programs do.
MISSING = ["", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
NO_NUMBER = ["", "NA", "."]

_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float")
_ID_COLUMNS = ["participant", "task", "family", "file", "fragment", "word"]
_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
_SPACING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBER_LIKE = rf"[+-]?[\d.,{_SPACING}]*\d[\d.,]*(e[+-]?\d+)?"
# The apostrophe that `write_table` puts before text that a spreadsheet would run.
_GUARDED = r"^'('*[=+\-@])"


def normal_name(name: object) -> str:
    """Spell a column's name in the way in which names are compared."""
    return re.sub(r"[\s-]+", "_", str(name).strip().casefold())


def unnumbered_name(name: str) -> str:
    """Remove the number that a column got for having the name of an earlier one."""
    return re.sub(r" \(\d+\)$", "", name)


def name_lookup(known: Collection[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """Map the spellings that a header may use to our own names. `aliases` maps ours to the user's."""
    lookup = {normal_name(name): name for name in known}
    for ours, theirs in aliases.items():
        if ours in known:
            lookup[normal_name(theirs)] = ours
    return lookup


def are_most(is_number: pd.Series, cells: pd.Series) -> bool:
    """Tell whether numbers fill most cells, or are most of the distinct values beside a common word."""
    return bool(is_number.mean() > 0.5 or is_number[~cells.duplicated()].mean() > 0.5)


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
        self.name = name
        self.separator = separator
        names = _column_names(frame.columns, lookup, name)
        is_named = np.array([bool(column) for column in names], dtype=bool)
        self.unnamed = frame.set_axis(range(1, len(names) + 1), axis=1).loc[:, ~is_named]
        self.frame = _without_blank_rows(frame.set_axis(names, axis=1).loc[:, is_named])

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
        """Raise if any of these columns is absent."""
        absent = [repr(column) for column in columns if column not in self]
        if absent:
            noun = "column" if len(absent) == 1 else "columns"
            raise InputError(
                f"{self.name} lacks the {noun} {some(absent)}. "
                f"It has: {some(self.frame.columns, 12)}. {remedy}"
            )

    def reject(self, wrong: pd.Series, column: str, problem: str) -> None:
        """Raise if any row is wrong. `problem` continues "the cell ..." and gives the remedy."""
        if wrong.any():
            self._fail(wrong.index[wrong.to_numpy(dtype=bool)], column, problem)

    def reject_duplicates(self, keys: pd.DataFrame, remedy: str) -> None:
        """Raise if two rows have the same keys."""
        # Samples are mostly in order, and seeing that takes a tenth of the time of `duplicated`.
        if rise_in_runs(keys):
            return
        is_repeated = keys.duplicated()
        if is_repeated.any():
            row = is_repeated.idxmax()
            first_row = keys.loc[:row].duplicated(keep="last").idxmax()
            key = ", ".join(f"{column} {value}" for column, value in keys.loc[row].items())
            raise InputError(f"{self.name}, rows {first_row} and {row}: duplicate key ({key}). {remedy}")

    def text(self, column: str, strip: bool = True) -> pd.Series:
        """Read a column as text, less outer spaces. Only an empty cell is missing, as `NA` may be a name."""
        cells = self.frame[column]
        # Only `read_long_csv` makes categories of a text file's cells, and it has found them tidy.
        if self.separator and cells.dtype == "category":
            return cells
        if not isinstance(cells.dtype, pd.StringDtype):
            cells = cells.astype(object).map(_as_text, na_action="ignore")
        cells = cells.astype("str")
        if strip:
            cells = cells.str.strip()
        if self.separator and cells.str.startswith("'").any():
            cells = cells.str.replace(_GUARDED, r"\1", regex=True)
        return cells.where(cells != "")

    def numbers(self, column: str) -> pd.Series:
        """Read a column as floats, in any locale's spelling. A cell that is no number raises."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.astype(float)
        # Plain numbers are tried first: parsing takes 9 times as long on a request, and 25 times on a file.
        if cells.dtype == object and pd.api.types.infer_dtype(cells) in _NUMERIC_OBJECTS:
            # A whole number can be too large for a float.
            with suppress(OverflowError, TypeError):
                return cells.astype(float)
        if self.separator == ",":
            with suppress(pa.ArrowInvalid):
                return _cast(cells)
        return self._parse_numbers(column)

    def ungrouped_numbers(self, column: str) -> pd.Series:
        """Read a column of a program's export, in which a point or a comma always marks decimals."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.astype(float)
        # Plain numbers are tried first, as tidying the cells takes 7 times as long.
        if cells.dtype == "str":
            with suppress(pa.ArrowInvalid):
                return _cast(cells)
        try:
            return _cast(self._known_cells(column).str.replace(",", "."))
        except pa.ArrowInvalid:
            return self.numbers(column)

    def numbers_or_text(self, column: str) -> pd.Series:
        """Read a column as numbers if it mostly holds them, so that a stray word is an error and no class."""
        return self.numbers(column) if self.has_mostly_numbers(column) else self.text(column)

    def has_mostly_numbers(self, column: str) -> bool:
        """Tell whether most known cells are numbers, or true and false. An empty column counts too."""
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
        """Read a column as text in lower case, in which every mark for an unknown value is missing."""
        cells = self.text(column).str.lower().str.replace("\N{MINUS SIGN}", "-")
        return cells.where(~cells.isin(MISSING))

    def _parse_numbers(self, column: str) -> pd.Series:
        """Parse numbers as people write them, with thousands separators or decimal commas."""
        cells = self._known_cells(column).replace({"true": "1", "false": "0"})
        cells = _remove_thousands_separators(cells)
        self._reject_doubtful_marks(column, cells)
        cells = cells.str.replace(",", ".")
        self.reject(
            cells.notna() & ~cells.str.fullmatch(_NUMBER),
            column,
            "is not a number. Write plain numbers without units, and leave unknown ones empty.",
        )
        return _cast(cells)

    def _reject_doubtful_marks(self, column: str, cells: pd.Series) -> None:
        """Refuse numbers such as 1,234 and 1.234, unless the table shows that their mark is decimal."""
        for mark in ",.":
            is_marked = cells.str.contains(mark, regex=False)
            if not is_marked.any():
                continue
            may_be_thousands = cells[is_marked].str.fullmatch(_maybe_thousands(mark)).all()
            if may_be_thousands and not self._is_decimal_mark(mark, column):
                self._fail(
                    is_marked.index[is_marked],
                    column,
                    f"is ambiguous: '{mark}' may mark decimals or thousands. Save the table without "
                    "thousands separators, and with decimal points and commas between the columns.",
                    AmbiguousNumberError,
                )

    def _is_decimal_mark(self, mark: str, column: str) -> bool:
        """Judge a mark by the table's other numbers, or else by what is usual with the file's separator."""
        if self._decimal_marks:
            return mark in self._decimal_marks
        has_semicolons = self.separator == ";"
        if mark == ",":
            return has_semicolons
        # Where semicolons are usual, points group thousands, and times in ms are that large.
        return not (has_semicolons and column.endswith("_ms"))

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some measurement uses in a way that can't be a thousands separator."""
        marks: set[str] = set()
        for column in self.frame.columns.difference(_ID_COLUMNS):
            cells = self.text(column)
            for mark in {",", "."} - marks:
                decimals = cells[cells.str.fullmatch(rf"[+-]?\d*[{mark}]\d+")]
                if not decimals.str.fullmatch(_maybe_thousands(mark)).all():
                    marks.add(mark)
        return marks

    def _fail(
        self, rows: pd.Index, column: str, problem: str, error: type[CellError] = CellError
    ) -> NoReturn:
        """Raise an error that shows the first of these rows, and counts the others."""
        cell = self.text(column).fillna("")[rows[0]]
        others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        shown = f"'{cell[:60]}'" if cell else "the cell"
        raise error(f"{self.name}, row {rows[0]}{others}, column '{column}': {shown} {problem}")


def _column_names(columns: pd.Index, lookup: Mapping[str, str], table_name: str) -> list[str]:
    """Give each column our name for it, or else its header. A column without a header gets an empty name."""
    headers = [re.sub(_GUARDED, r"\1", str(column).strip()) for column in columns]
    # Where both spellings stand in one table, the user's own name wins and ours is just another column.
    aliased = set()
    for spelling in map(normal_name, headers):
        if spelling in lookup and spelling != normal_name(lookup[spelling]):
            aliased.add(lookup[spelling])
    names = [_column_name(header, lookup, aliased) for header in headers]

    for name, count in Counter(filter(None, names)).items():
        is_needed = name in lookup.values() or "__" in name
        if count > 1 and is_needed:
            raise InputError(
                f"{table_name} has {count} columns named '{name}'. Rename or remove all but one."
            )
    return _number_repeats(names)


def _column_name(header: str, lookup: Mapping[str, str], aliased: Collection[str]) -> str:
    """Name one column. `aliased` has those of our names for which the table has a column of the user's."""
    # This is how pandas names an index that it wrote without a header.
    if re.fullmatch(r"Unnamed: \d+", header):
        return ""
    ours = lookup.get(normal_name(header))
    if ours in aliased and normal_name(header) == normal_name(ours):
        return f"{header} (replaced)"
    if ours:
        return ours
    is_feature = "__" in header
    return header.lower() if is_feature else header


def _number_repeats(names: list[str]) -> list[str]:
    """Turn a second "note" into "note (2)". `unnumbered_name` undoes that."""
    counts = Counter[str]()
    numbered = []
    for name in names:
        counts[name] += 1
        is_repeat = name and counts[name] > 1
        numbered.append(f"{name} ({counts[name]})" if is_repeat else name)
    return numbered


def _without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows in which every cell is missing, empty or only spaces."""
    is_blank = np.ones(len(frame), dtype=bool)
    for _, cells in frame.items():
        is_empty = cells.isna()
        if isinstance(cells.dtype, pd.StringDtype):
            is_empty = is_empty | (cells == "") | cells.str.isspace()
        is_blank &= is_empty.to_numpy(dtype=bool)
        if not is_blank.any():
            return frame
    return frame[~is_blank]


def _remove_thousands_separators(cells: pd.Series) -> pd.Series:
    """Remove a thousands separator, if some cell of the column shows that it can't be a decimal mark."""
    for separators, decimal_marks in ((",", "."), (".", ","), (_SPACING, ".,")):
        pattern = rf"[+-]?[1-9]\d{{0,2}}([{separators}]\d{{3}})+([{decimal_marks}]\d+)?"
        is_grouped = cells.str.fullmatch(pattern)
        is_doubtful = cells.str.fullmatch(_maybe_thousands(",."))
        if (is_grouped & ~is_doubtful).any():
            return cells.mask(is_grouped, cells.str.replace(f"[{separators}]", "", regex=True))
    return cells


def _maybe_thousands(marks: str) -> str:
    """Make the pattern of a number such as 1,234, whose one mark may be decimal or group thousands."""
    return rf"[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}"


def _cast(cells: pd.Series) -> pd.Series:
    """Convert numbers as programs write them. Any other spelling raises `ArrowInvalid`."""
    text = pa.array(cells)
    is_missing = pc.is_in(text, pa.array(NO_NUMBER, text.type))
    if pc.any(is_missing).as_py():
        text = pc.if_else(is_missing, None, text)
    numbers = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(numbers, index=cells.index, copy=False)


def _as_text(value: object) -> str:
    """Spell a cell. An id of 3 stays "3" where a gap has made its column one of floats."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
