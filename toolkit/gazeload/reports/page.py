"""Fill a page's template, and write its figures and tables beside it.

Every value is escaped, so users' text stays text.
"""

import math
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from gazeload.io.display import Table
from gazeload.reports.glossary import with_terms_explained
from gazeload.reports.methods_text import Methods
from gazeload_base.wording import counted, listed

GAP = "\N{HORIZONTAL ELLIPSIS}"
_LONGEST_WHOLE_LINES, _CONTEXT_LINES = 150, 2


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
    (folder / template).write_text(page, encoding="utf-8")


def render(template: str, **values: object) -> str:
    return with_terms_explained(_environment().get_template(template).render(**values))


@cache
def _environment() -> Environment:
    # The line end after a tag is kept, as it may be all that parts two sentences.
    environment = Environment(
        loader=PackageLoader("gazeload.reports"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"shown": _shown, "counted": counted, "listed": listed}
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    return environment


def _shown(value: float | None, style: str = "g") -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else format(value, style)


def shown_lines(is_wanted: pd.Series) -> pd.Series:
    """Of a long file, only the wanted lines and some around them are shown."""
    is_near = is_wanted.rolling(2 * _CONTEXT_LINES + 1, 1, center=True).max() > 0
    return is_near | (len(is_wanted) <= _LONGEST_WHOLE_LINES)
