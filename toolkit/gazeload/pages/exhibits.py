"""The figures and tables of a page. Each can be saved from the page, and is also written beside it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gazeload.io.display import Table
from gazeload.pages.methods_text import Methods
from gazeload.pages.rendering import render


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
