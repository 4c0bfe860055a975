"""Tables for a paper, in LaTeX's booktabs style."""

import pandas as pd

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\N{EN DASH}": "--"}
    # After a row's end, these two would be read as its options.
    | {"[": "{[}", "*": "{*}"}
)


def latex_table(table: pd.DataFrame) -> str:
    """Every cell is text already."""
    header, *rows = (
        " & ".join(cell.translate(_ESCAPES) for cell in row) + r" \\"
        for row in [list(table), *table.to_numpy()]
    )
    opening = ["% Needs \\usepackage{booktabs}", f"\\begin{{tabular}}{{{'l' * table.shape[1]}}}", r"\toprule"]
    return "\n".join([*opening, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])
