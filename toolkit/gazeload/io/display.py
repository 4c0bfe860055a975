"""Tables as people read them, and how results show themselves in a notebook. Users' text stays text."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from markupsafe import escape

from gazeload.io.latex import latex_table
from gazeload.io.writing import write_csv
from gazeload_base.wording import NO_VALUE

# A number with any interval or total behind it, or an empty cell.
_NUMBER = r"([-+<] ?)?\d[\d,.]*%?( (\[|\(|of|±).*)?|-?"
_MOST_ROWS = 30


@dataclass(frozen=True)
class Table:
    """A table's numbers in full, and its cells as people read them, less any empty column."""

    numbers: pd.DataFrame
    cells: pd.DataFrame

    def __post_init__(self) -> None:
        if len(self.cells):
            is_empty = self.cells.isin([NO_VALUE, ""]).all().to_numpy()
            object.__setattr__(self, "cells", self.cells.loc[:, ~is_empty])

    @cached_property
    def are_numbers(self) -> list[bool]:
        """Whether each column holds numbers. The first one names the rows, if only by a number."""
        flags = []
        for position, (_, cells) in enumerate(self.cells.items()):
            is_number = cells.astype(str).str.fullmatch(_NUMBER)
            flags.append(position > 0 and bool(is_number.all()))
        return flags

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The files beside a page, by suffix: the numbers for programs, and the cells for a paper."""
        return {"csv": _csv(self.numbers), "tex": self.shown_files["tex"]}

    @cached_property
    def shown_files(self) -> dict[str, bytes]:
        """The files that a page offers, which have its cells and nothing else, with one line for each row."""
        cells = self.cells.astype(str).replace(r"[\r\n]+", " ", regex=True)
        cells.columns = pd.Index([" ".join(name.split()) for name in cells.columns])
        return {"csv": _csv(cells), "tex": latex_table(cells, self.are_numbers).encode()}


def _csv(table: pd.DataFrame) -> bytes:
    text = io.StringIO()
    write_csv(table, text)
    return text.getvalue().encode()


def notebook_html(title: str, text: str = "", tables: Mapping[str, pd.DataFrame] | None = None) -> str:
    """Write a title, a paragraph, and each table that has rows under its caption."""
    parts = [f"<h4>{escape(title)}</h4>", f"<p>{escape(text)}</p>"]
    for caption, table in (tables or {}).items():
        if len(table) == 0:
            continue
        with pd.option_context("display.max_colwidth", None):
            html = table.to_html(index=False, max_rows=_MOST_ROWS, na_rep="", float_format="{:.3f}".format)
        parts += [f"<p><b>{escape(caption)}</b></p>", html]
    # These classes keep Jupyter from reading `$...$` in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
