"""A vendor's table, whose columns are found under the spellings of all its versions."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile, NoRecordingError
from gazeload.io.raw_table import RawTable
from gazeload.io.table_reading import find_header, parse_rows, repeated_headers
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

# From our name to patterns for the squashed header, separated by spaces, the preferred one first.
Spellings = Mapping[str, str]
# Picks the headers of the trial variables from all of a table's headers.
VariablePicker = Callable[[list[str]], Iterable[str]]

_HEAD_ROWS = 300


@dataclass(frozen=True)
class VendorTable:
    """An export's table, whose columns are asked for by our own names.

    `headers` has the header found for each of our names, and `variables` the others that were kept.
    `joints` are the rows in which the header stood again.
    """

    raw: RawTable
    headers: dict[str, str]
    variables: list[str]
    all_headers: list[str]
    joints: pd.Index = field(default_factory=lambda: pd.Index([]))

    def __contains__(self, name: str) -> bool:
        return name in self.headers

    def only(self, rows: pd.Series) -> "VendorTable":
        """Keep the rows for which `rows` is true."""
        return replace(self, raw=self.raw.only(rows))

    def require(self, name: str, what: str, remedy: str) -> None:
        """Refuse a table that lacks this column, which the message calls `what`."""
        if name not in self:
            present = some(filter(None, self.all_headers), 12)
            raise InputError(f"{self.raw.name} lacks {what}. It has: {present}. {remedy}")

    def numbers(self, name: str) -> pd.Series:
        """Read a column as numbers. All are missing if there is no such column."""
        return finite_numbers(self.raw, self.headers.get(name))

    def text(self, name: str) -> pd.Series:
        """Read a column as text. All cells are missing if there is no such column."""
        if name not in self:
            return pd.Series(None, self.raw.frame.index, dtype="str")
        return self.raw.text(self.headers[name])

    def measurements(self, names: Collection[str]) -> pd.DataFrame:
        """Read as numbers those of these columns that the table has."""
        columns = {name: self.numbers(name) for name in names if name in self}
        return pd.DataFrame(columns, self.raw.frame.index)

    def reject(self, wrong: pd.Series, name: str, problem: str) -> None:
        """Refuse the table if any row is `wrong`, and name that row's cell in this column."""
        self.raw.reject(wrong, self.headers[name], problem)

    def times(self, name: str = "time_ms") -> pd.Series:
        """Read a column of times, in the file's own unit. Every row must have one."""
        times = self.numbers(name)
        self.reject(times.isna(), name, "is not a time, but every row needs one. Correct or remove the row.")
        return times


def read_vendor_table(
    file: ExportFile, spellings: Spellings, variables: VariablePicker = lambda headers: (), skip_rows: int = 0
) -> VendorTable:
    """Parse a whole file with the user's names for columns, and note the columns that are not needed."""
    table = parse_vendor_table(file.text(), file.name, spellings, file.options.columns, variables, skip_rows)
    note_joints(file, table)
    unused = [header for header in table.all_headers if header and header not in table.raw]
    if unused:
        file.note("read", f"{len(unused):,} of its columns are not needed: {some(unused, 3)}.")
    return table


def note_joints(file: ExportFile, table: VendorTable) -> None:
    """Count the repeated headers, and warn if no column tells the files on both sides of one apart."""
    if table.joints.empty:
        return
    file.drop(table.joints, "Rows that repeat the header")
    keys = pd.concat([table.text(name) for name in ("participant", "recording", "task", "trial")], axis=1)
    keys = keys.fillna("")
    continues_trial = (keys == keys.shift()).all(axis=1)
    rows_after = keys.index.searchsorted(table.joints)
    if continues_trial.iloc[rows_after[rows_after < len(keys)]].any():
        file.warn(
            "joined",
            "Its header stands again within a trial, so several files were joined. If those are different "
            "recordings, import the files themselves.",
        )


def frame_as_vendor_table(file: ExportFile, raw: RawTable, spellings: Spellings) -> VendorTable:
    """Find the known columns of a table that was no text. All others are its `variables`."""
    all_headers = list(raw.frame)
    headers = match_headers(all_headers, spellings, file.options.columns, file.name)
    variables = [header for header in all_headers if header not in headers.values()]
    return VendorTable(raw, headers, variables, all_headers)


def parse_vendor_table(
    text: str,
    name: str,
    spellings: Spellings,
    user_columns: Mapping[str, str],
    variables: VariablePicker = lambda headers: (),
    skip_rows: int = 0,
    unescaped_quotes: bool = True,
) -> VendorTable:
    """Find a table's header, and parse the columns that are known, named by the user, or `variables`."""
    user_spellings = {ours: header_pattern(theirs) for ours, theirs in user_columns.items()}
    spellings = {**spellings, **user_spellings}
    patterns = " ".join(spellings.values()).split()
    any_spelling = re.compile("|".join(patterns))

    def count_known(cells: list[str]) -> int:
        return len({cell for cell in map(squashed, cells) if any_spelling.fullmatch(cell)})

    header = find_header(text, count_known, skip_rows)
    header = replace(header, cells=[cell.strip() for cell in header.cells])
    headers = match_headers(header.cells, spellings, user_columns, name)
    picked = dict.fromkeys(variables(header.cells))
    variable_headers = [cell for cell in picked if cell and cell not in headers.values()]
    positions = sorted({header.cells.index(cell) for cell in (*headers.values(), *variable_headers)})
    if not positions:
        raise InputError(
            f"{name} has no header that this format knows. Check {argument('Reading.format')}, or give "
            f"{argument('Reading.columns')}."
        )
    frame = parse_rows(text[header.end :].encode(), header, name, positions, unescaped_quotes)
    joints = repeated_headers(frame)
    if len(joints):
        frame = frame.drop(joints)
    raw = RawTable.as_named(frame, name, header.separator)
    if raw.frame.empty:
        raise NoRecordingError(f"{name} has a header but no rows. Export it again.")
    return VendorTable(raw, headers, variable_headers, header.cells, joints)


def match_headers(
    cells: list[str], spellings: Spellings, user_columns: Mapping[str, str], name: str
) -> dict[str, str]:
    """Find the header for each of our names. Those that the user named come first, and must be there."""
    headers = {}
    for ours, theirs in user_columns.items():
        matches = [cell for cell in cells if squashed(cell) == squashed(theirs)]
        if not matches:
            raise InputError(
                f"{name} has no column '{theirs}' for {ours}. It has: {some(filter(None, cells), 40)}."
            )
        headers[ours] = theirs if theirs in matches else matches[0]
    free = {squashed(cell): cell for cell in reversed(cells) if cell not in headers.values()}
    for ours, patterns in spellings.items():
        matches = [free[cell] for pattern in patterns.split() for cell in free if re.fullmatch(pattern, cell)]
        if matches and ours not in headers:
            headers[ours] = matches[0]
    return headers


def has_header(file: ExportFile, *patterns: str) -> bool:
    """Tell whether one of the file's first rows has a cell for each of these squashed patterns."""
    rows = re.split(r"[\r\n]+", file.head, maxsplit=_HEAD_ROWS)[:_HEAD_ROWS]
    for row in rows:
        # Searching the whole row is quick, and rules out most rows.
        if not all(re.search(pattern, squashed(row)) for pattern in patterns):
            continue
        cells = [squashed(cell) for cell in re.split(r"[,;\t|]", row)]
        if all(any(re.fullmatch(pattern, cell) for cell in cells) for pattern in patterns):
            return True
    return False


def squashed(header: str) -> str:
    """Keep letters and digits alone, in lower case, as versions differ in spaces, brackets and capitals."""
    return re.sub(r"[\W_]", "", header.casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


def header_pattern(header: str) -> str:
    """Make the pattern that matches this header once it is squashed."""
    return re.escape(squashed(header))


def per_eye(spellings: Spellings, left: str = "left", right: str = "right") -> dict[str, str]:
    """Repeat each spelling for both eyes, with the vendor's word for that eye in place of `EYE`."""
    expanded = {}
    for eye, word in (("left", left), ("right", right)):
        for ours, theirs in spellings.items():
            expanded[f"{ours}_{eye}"] = theirs.replace("EYE", word)
    return expanded


def finite_numbers(raw: RawTable, header: str | None) -> pd.Series:
    """Read a column that a program wrote. Infinite values are missing, as are all without such a column."""
    if header is None or header not in raw:
        return pd.Series(np.nan, raw.frame.index)
    values = raw.ungrouped_numbers(header)
    return values.where(np.isfinite(values))
