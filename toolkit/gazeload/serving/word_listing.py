"""The page of `explain`: one trial's code, with each word coloured by what it adds to the score."""

from typing import Any

import pandas as pd

from gazeload.pages.exhibits import Table
from gazeload.pages.rendering import render

_STRONGEST = 15


def words_page(words: pd.DataFrame, reference: str, trial: str) -> str:
    sizes, rows = words["attribution"].abs(), list[dict[str, Any]]()
    placed = words.assign(file=words.get("file", ""), strength=sizes / (sizes.max() or 1))
    for file, of_file in placed.groupby("file", sort=False):
        rows += [{"heading": file}] * bool(file)
        for line, own in of_file.groupby("line"):
            spaces = own["column"] - (own["column"] + own["word"].str.len()).shift(fill_value=1)
            rows.append({"number": line, "words": own.assign(spaces=spaces).to_dict("records")})
    cells = words.loc[sizes.nlargest(_STRONGEST).index].filter(
        ["word", "file", "line", "fixations", "attribution"]
    )
    cells = cells.astype(str).assign(attribution=cells["attribution"].map("{:+z.4f}".format))
    return render(
        "serving/words.html",
        reference=reference,
        trial=trial,
        rows=rows,
        tables={"words": Table(words, cells)},
    )
