"""Text and tables for a paper in LaTeX. Tables have the style of booktabs."""

import unicodedata
from collections.abc import Iterable, Sequence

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


def latex_table(table: pd.DataFrame, are_numbers: Sequence[bool]) -> str:
    """Typeset a table whose cells are text. Columns of numbers are aligned to the right."""
    alignments = "".join("r" if is_number else "l" for is_number in are_numbers)
    lines = [
        r"% Needs \usepackage{booktabs}",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _latex_row(table.columns),
        r"\midrule",
        *(_latex_row(row) for row in table.to_numpy()),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: Iterable[str]) -> str:
    return " & ".join(latex_text(cell) for cell in cells) + r" \\"


def latex_text(text: str) -> str:
    """Escape any text so that every LaTeX engine sets it without a package."""
    return "".join(_typeset(letter) for letter in unicodedata.normalize("NFC", text))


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
