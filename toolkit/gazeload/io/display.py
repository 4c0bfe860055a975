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
    """A table's numbers in full for CSV, and its cells as people read them, less any empty column."""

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
        """The table as CSV and as LaTeX, by suffix."""
        csv = io.StringIO()
        write_csv(self.numbers, csv)
        tex = latex_table(self.cells, self.are_numbers)
        return {"csv": csv.getvalue().encode(), "tex": tex.encode()}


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
