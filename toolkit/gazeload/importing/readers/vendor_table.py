"""A vendor's table, whose columns are found under the spellings of all its versions."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile, NoRecordingError
from gazeload.io.raw_table import RawTable
from gazeload.io.table_reading import find_header, parse_rows
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

# From our name to patterns for the squashed header, separated by spaces, the preferred one first.
Spellings = Mapping[str, str]
Variables = Callable[[list[str]], Iterable[str]]
_HEAD_ROWS = 300


def squashed(header: str) -> str:
    """Letters and digits alone, in lower case: versions differ in spaces, brackets and capitals."""
    return re.sub(r"[\W_]", "", header.casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


def has_header(file: ExportFile, *patterns: str) -> bool:
    """Whether one of the file's first rows has a cell for each pattern."""
    for row in re.split(r"[\r\n]+", file.head, maxsplit=_HEAD_ROWS)[:_HEAD_ROWS]:
        if all(re.search(pattern, squashed(row)) for pattern in patterns):
            cells = [squashed(cell) for cell in re.split(r"[,;\t|]", row)]
            if all(any(re.fullmatch(pattern, cell) for cell in cells) for pattern in patterns):
                return True
    return False


def per_eye(spellings: Spellings, left: str = "left", right: str = "right") -> dict[str, str]:
    """Each entry for both eyes, with their marks in place of `EYE`."""
    marks = {"left": left, "right": right}
    return {
        f"{ours}_{eye}": theirs.replace("EYE", marks[eye])
        for eye in marks
        for ours, theirs in spellings.items()
    }


@dataclass(frozen=True)
class VendorTable:
    """An export's table, whose columns are asked for by our own names.

    `headers` has the header found for each of our names, and `variables` the others that were kept.
    """

    raw: RawTable
    headers: dict[str, str]
    variables: list[str]
    all_headers: list[str]

    def __contains__(self, name: str) -> bool:
        return name in self.headers

    def only(self, rows: pd.Series) -> "VendorTable":
        return replace(self, raw=self.raw.only(rows))

    def require(self, name: str, what: str, remedy: str) -> None:
        if name not in self:
            found = some(filter(None, self.all_headers), 12)
            raise InputError(f"{self.raw.name} lacks {what}. It has: {found}. {remedy}")

    def numbers(self, name: str) -> pd.Series:
        """A column as numbers. All are missing if there is no such column."""
        if name not in self:
            return pd.Series(np.nan, self.raw.frame.index)
        values = self.raw.ungrouped_numbers(self.headers[name])
        return values.where(np.isfinite(values))

    def text(self, name: str) -> pd.Series:
        if name not in self:
            return pd.Series(None, self.raw.frame.index, dtype="str")
        return self.raw.text(self.headers[name])

    def measurements(self, names: Collection[str]) -> pd.DataFrame:
        return pd.DataFrame(
            {name: self.numbers(name) for name in names if name in self}, self.raw.frame.index
        )

    def reject(self, wrong: pd.Series, name: str, problem: str) -> None:
        self.raw.reject(wrong, self.headers[name], problem)

    def times(self, name: str = "time_ms") -> pd.Series:
        times = self.numbers(name)
        self.reject(times.isna(), name, "is not a time, but every row needs one. Correct or remove the row.")
        return times


def read_vendor_table(
    file: ExportFile, spellings: Spellings, variables: Variables = lambda headers: (), skip_rows: int = 0
) -> VendorTable:
    table = parse_vendor_table(file.text(), file.name, spellings, file.options.columns, variables, skip_rows)
    tell_of_unused_columns(file, table)
    return table


def tell_of_unused_columns(file: ExportFile, table: VendorTable) -> None:
    if unused := [name for name in table.all_headers if name and name not in table.raw]:
        file.note("read", f"{len(unused):,} of its columns are not needed: {some(unused, 3)}.")


def parse_vendor_table(
    text: str,
    name: str,
    spellings: Spellings,
    own: Mapping[str, str],
    variables: Variables = lambda headers: (),
    skip_rows: int = 0,
    unescaped_quotes: bool = True,
) -> VendorTable:
    """Only the columns that are known, the user's `own`, or picked by `variables` are parsed."""
    spellings = {**spellings, **{ours: re.escape(squashed(theirs)) for ours, theirs in own.items()}}
    known = re.compile("|".join(" ".join(spellings.values()).split()))
    header = find_header(
        text, lambda cells: len({one for one in map(squashed, cells) if known.fullmatch(one)}), skip_rows
    )
    header = replace(header, cells=[cell.strip() for cell in header.cells])
    headers = match_headers(header.cells, spellings, own, name)
    others = [one for one in dict.fromkeys(variables(header.cells)) if one and one not in headers.values()]
    kept = sorted({header.cells.index(one) for one in (*headers.values(), *others)})
    if not kept:
        raise InputError(
            f"{name} has no header that this format knows. Check {argument('Reading.format')}, or give "
            f"{argument('Reading.columns')}."
        )
    frame = parse_rows(text[header.end :].encode(), header, name, kept, unescaped_quotes)
    raw = RawTable.as_named(frame, name, header.separator)
    if raw.frame.empty:
        raise NoRecordingError(f"{name} has a header but no rows. Export it again.")
    return VendorTable(raw, headers, others, header.cells)


def match_headers(
    cells: list[str], spellings: Spellings, own: Mapping[str, str], name: str
) -> dict[str, str]:
    headers = {}
    for ours, theirs in own.items():
        found = [cell for cell in cells if cell == theirs] or [
            c for c in cells if squashed(c) == squashed(theirs)
        ]
        if not found:
            raise InputError(
                f"{name} has no column '{theirs}' for {ours}. It has: {some(filter(None, cells), 40)}."
            )
        headers[ours] = found[0]
    free = {squashed(cell): cell for cell in reversed(cells) if cell not in headers.values()}
    for ours, patterns in spellings.items():
        found = [free[cell] for pattern in patterns.split() for cell in free if re.fullmatch(pattern, cell)]
        if found and ours not in headers:
            headers[ours] = found[0]
    return headers
