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

_NUMBER = r"([-+<] ?)?\d[\d,.]*%?( (\[|\(|of|±).*)?|-?"


@dataclass(frozen=True)
class Table:
    """A table's numbers in full for CSV, and its cells as people read them."""

    numbers: pd.DataFrame
    cells: pd.DataFrame

    def __post_init__(self) -> None:
        is_empty = self.cells.isin([NO_VALUE, ""]).all() & (len(self.cells) > 0)
        object.__setattr__(self, "cells", self.cells.loc[:, ~is_empty.to_numpy()])

    @cached_property
    def are_numbers(self) -> list[bool]:
        """For each column. The first one names the rows, if only by a number."""
        columns = (cells.astype(str) for _, cells in self.cells.items())
        return [at > 0 and bool(cells.str.fullmatch(_NUMBER).all()) for at, cells in enumerate(columns)]

    @cached_property
    def files(self) -> dict[str, bytes]:
        write_csv(self.numbers, text := io.StringIO())
        return {"csv": text.getvalue().encode(), "tex": latex_table(self.cells, self.are_numbers).encode()}


_MOST_ROWS = 30


def notebook_html(title: str, text: str = "", tables: Mapping[str, pd.DataFrame] | None = None) -> str:
    """A title, a paragraph, and each table that has rows under its caption."""
    parts = [f"<h4>{escape(title)}</h4>", f"<p>{escape(text)}</p>"]
    for caption, table in (tables or {}).items():
        if len(table):
            with pd.option_context("display.max_colwidth", None):
                cells = table.to_html(
                    index=False, max_rows=_MOST_ROWS, na_rep="", float_format="{:.3f}".format
                )
            parts += [f"<p><b>{escape(caption)}</b></p>", cells]
    # These classes keep Jupyter from reading `$...$` in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
