"""Text and tables for a paper in LaTeX. Tables have the style of booktabs."""

import unicodedata
from collections.abc import Sequence

import pandas as pd

_ESCAPES = (
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\N{EN DASH}": "--"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # After a row's end, these two would be read as its options.
    | {"[": "{[}", "*": "{*}"}
)
# Beyond ASCII, what pdfLaTeX sets without any package.
_KNOWN = set("ßæÆøØœŒłŁ±×²°µ…")  # noqa: RUF001
_KNOWN_ACCENTED = set("àáâãäåçèéêëìíîïñòóôõöùúûüýćčěńňőřśşšűźżžğ")


def latex_table(table: pd.DataFrame, are_numbers: Sequence[bool]) -> str:
    """Every cell is text already."""
    header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in [list(table), *table.to_numpy()])
    columns = "".join("r" if is_number else "l" for is_number in are_numbers)
    opening = ["% Needs \\usepackage{booktabs}", f"\\begin{{tabular}}{{{columns}}}", r"\toprule"]
    return "\n".join([*opening, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def latex_text(text: str) -> str:
    return "".join(map(_typeset, unicodedata.normalize("NFC", text)))


def _typeset(letter: str) -> str:
    if not letter.isprintable():
        return " "
    if letter in _ESCAPES or letter.isascii() or letter in _KNOWN or letter.lower() in _KNOWN_ACCENTED:
        return _ESCAPES.get(letter, letter)
    # pdfLaTeX would stop at it, so only the engines that know Unicode get to see it.
    return f"\\ifdefined\\Umathcode {letter}\\else (U+{ord(letter):04X})\\fi{{}}"
