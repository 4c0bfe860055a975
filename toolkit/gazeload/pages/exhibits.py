"""The figures and tables of a page. Each can be saved from the page, and is also written beside it."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from gazeload.files.writing import write_csv
from gazeload.pages.latex import latex_table
from gazeload.pages.methods_text import Methods
from gazeload.pages.rendering import render
from gazeload_base.wording import NO_VALUE

_NUMBER = r"([-+<] ?)?\d[\d,.]*%?( (\[|\(|of|±).*)?|-?"


@dataclass(frozen=True)
class Picture:
    """`alternative` says in words what the figure shows, and `inches` is its width."""

    svg: str
    pdf: bytes
    alternative: str
    inches: float

    @property
    def files(self) -> dict[str, bytes]:
        return {"svg": self.svg.encode(), "pdf": self.pdf}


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


def exhibit_files(figures: Iterable[str], tables: Iterable[str]) -> tuple[str, ...]:
    """The files that `write_page` writes beside a page that has all of these."""
    return (
        *(f"figures/{name}.{suffix}" for name in figures for suffix in ("svg", "pdf")),
        *(f"tables/{name}.{suffix}" for name in tables for suffix in ("csv", "tex")),
    )


def write_page(
    template: str,
    folder: Path,
    figures: Mapping[str, Picture],
    tables: Mapping[str, Table],
    methods: Methods | None,
    /,
    **values: object,
) -> None:
    """Write the page under its template's name, with its figures, tables and methods beside it."""
    for kind, exhibits in (("figures", figures), ("tables", tables)):
        for name, exhibit in exhibits.items():
            (folder / kind).mkdir(exist_ok=True)
            for suffix, content in exhibit.files.items():
                (folder / kind / f"{name}.{suffix}").write_bytes(content)
    for name, content in methods.files.items() if methods else ():
        (folder / name).write_bytes(content)
    page = render(template, figures=figures, tables=tables, methods=methods, **values)
    (folder / Path(template).name).write_text(page, encoding="utf-8")
