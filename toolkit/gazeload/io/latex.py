"""Text and tables for a paper in LaTeX. Tables have the style of booktabs."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import pandas as pd

_ESCAPES = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\N{EN DASH}": "--",
    # After a row's end, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
}
# Beyond ASCII, what pdfLaTeX sets without any package.
_KNOWN = set("ßæÆøØœŒłŁ±×²°µ…")  # noqa: RUF001
_KNOWN_ACCENTED = set("àáâãäåçèéêëìíîïñòóôõöùúûüýćčěńňőřśşšűźżžğ")
# Widths are in characters, of which a page of two columns takes this many in small print.
_PAGE_WIDTH = 96
_COLUMN_GAP = 2
_LONGEST_WORD = 18
_EMS_A_CHARACTER = 0.56
# TeX can't measure a box that is much longer.
_MOST_SCALED_ROWS = 250
_TABLE_START = r"""% Needs \usepackage{booktabs}. Put a wide table into table*.
% With graphicx, it shrinks to fit its line."""
# A table that is too wide even when it is wrapped gets the largest print in which so many characters fit.
_PRINT_BY_WIDTH = {
    _PAGE_WIDTH: r"\footnotesize\setlength{\tabcolsep}{4pt}",
    115: r"\scriptsize\setlength{\tabcolsep}{2pt}",
    math.inf: r"\tiny\setlength{\tabcolsep}{1.5pt}",
}
_SCALED_END = r"""}\noindent\ifdim\wd0>\linewidth\ifdefined\resizebox
\setbox0=\hbox{\resizebox{\linewidth}{!}{\box0}}\fi\fi
\box0\endgroup"""
_UNSCALED_END = r"}\noindent\box0\endgroup"


def latex_table(table: pd.DataFrame, are_numbers: Sequence[bool]) -> str:
    """Typeset a table whose cells are text, wrapped to fit a page. Numbers are aligned to the right."""
    alignments = "".join("r" if is_number else "l" for is_number in are_numbers)
    header = list(table.columns)
    rows = table.to_numpy().tolist()
    widths = _column_widths(header, rows)
    total_width = sum(widths) + _COLUMN_GAP * len(widths)
    size = next(size for most, size in _PRINT_BY_WIDTH.items() if total_width <= most)
    lines = [
        _TABLE_START,
        rf"\begingroup{size}\setbox0=\hbox{{%",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _latex_row(header, widths, are_numbers),
        r"\midrule",
        *(_latex_row(row, widths, are_numbers) for row in rows),
        r"\bottomrule",
        r"\end{tabular}%",
        _SCALED_END if len(rows) <= _MOST_SCALED_ROWS else _UNSCALED_END,
    ]
    return "\n".join(lines) + "\n"


def _column_widths(header: list[str], rows: list[list[str]]) -> list[int]:
    """Give each column the width of its cells, and narrow those with the most to spare until all fit."""
    widths = []
    least_widths = []
    for title, *cells in zip(header, *rows, strict=True):
        longest_word = max(map(len, " ".join([title, *cells]).split()), default=1)
        least_widths.append(min(longest_word, _LONGEST_WORD))
        widths.append(max([least_widths[-1], len(title) // 2, *map(len, cells)]))
    widths = [min(width, _PAGE_WIDTH) for width in widths]
    while sum(widths) + _COLUMN_GAP * len(widths) > _PAGE_WIDTH and widths != least_widths:
        spare = [width - least for width, least in zip(widths, least_widths, strict=True)]
        widths[spare.index(max(spare))] -= 1
    return widths


def _latex_row(cells: Iterable[str], widths: Sequence[int], are_numbers: Sequence[bool]) -> str:
    return " & ".join(map(_latex_cell, cells, widths, are_numbers)) + r" \\"


def _latex_cell(text: str, width: int, is_number: bool) -> str:
    """Escape a cell, and wrap it if it is longer than its column is wide."""
    if len(text) <= width:
        return latex_text(text)
    ragged = r"\raggedleft" if is_number else r"\raggedright"
    return rf"\parbox[t]{{{_EMS_A_CHARACTER * width:.1f}em}}{{{ragged} {breakable_text(text)}\strut}}"


def breakable_text(text: str) -> str:
    """Escape a text, and let a line end within any word that is too long for a narrow column."""
    words = []
    for word in unicodedata.normalize("NFC", text).split():
        joint = r"\allowbreak{}" if len(word) > _LONGEST_WORD else ""
        words.append(joint.join(map(_typeset, word)))
    return " ".join(words)


def latex_text(text: str) -> str:
    """Escape any text so that every LaTeX engine sets it without a package."""
    return "".join(_typeset(letter) for letter in unicodedata.normalize("NFC", text))


@cache
def _typeset(letter: str) -> str:
    """Spell one letter for LaTeX."""
    if not letter.isprintable():
        return " "
    if letter in _ESCAPES:
        return _ESCAPES[letter]
    if letter.isascii() or letter in _KNOWN or letter.lower() in _KNOWN_ACCENTED:
        return letter
    # pdfLaTeX would stop at it, so only the engines that know Unicode get to see it.
    return f"\\ifdefined\\Umathcode {letter}\\else (U+{ord(letter):04X})\\fi{{}}"
