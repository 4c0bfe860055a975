"""Fill a page's template, and write its figures and tables beside it.

Every value is escaped, so users' text stays text.
"""

import math
import re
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
_MOST_LINES_SHOWN_WHOLE = 150
_CONTEXT_LINES = 2


@dataclass(frozen=True)
class Picture:
    """A drawn figure. `alternative` says in words what it shows, and `inches` is its width."""

    svg: str
    pdf: bytes
    alternative: str
    inches: float

    @property
    def files(self) -> dict[str, bytes]:
        return {"svg": self.svg.encode(), "pdf": self.pdf}


def exhibit_files(figures: Iterable[str], tables: Iterable[str]) -> tuple[str, ...]:
    """List the files that `write_page` writes beside a page that has all of these figures and tables."""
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
    for subfolder, exhibits in (("figures", figures), ("tables", tables)):
        for name, exhibit in exhibits.items():
            (folder / subfolder).mkdir(exist_ok=True)
            for suffix, content in exhibit.files.items():
                (folder / subfolder / f"{name}.{suffix}").write_bytes(content)
    if methods:
        for name, content in methods.files.items():
            (folder / name).write_bytes(content)
    page = render(template, figures=figures, tables=tables, methods=methods, **values)
    (folder / template).write_text(page, encoding="utf-8")


def render(template: str, **values: object) -> str:
    """Fill a template, and explain the terms that the page uses."""
    page = _environment().get_template(template).render(**values)
    return with_terms_explained(page)


@cache
def _environment() -> Environment:
    # The line end after a tag is kept, as it may be all that parts two sentences.
    environment = Environment(
        loader=PackageLoader("gazeload.reports"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(
        shown=_shown, counted=counted, listed=listed, base64=_base64, file_name=_file_name
    )
    return environment


def _shown(value: float | None, style: str = "g") -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else format(value, style)


def _base64(content: bytes) -> str:
    return b64encode(content).decode()


def _file_name(text: str) -> str:
    """Remove what some file system refuses in a name."""
    return re.sub(r"[\s\\/:*?\"'<>|]+", " ", text).strip()[:150]


def shown_lines(is_wanted: pd.Series) -> pd.Series:
    """Tell which lines of a file to show: all of a short one, else the wanted ones and some around them."""
    is_near = is_wanted.rolling(2 * _CONTEXT_LINES + 1, min_periods=1, center=True).max() > 0
    return is_near | (len(is_wanted) <= _MOST_LINES_SHOWN_WHOLE)
