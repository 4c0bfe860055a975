"""The page of `explain`: one trial's code, with each word coloured by what it adds to the score."""

from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.checking.treatment import study_facts, treatment_of
from gazeload.io.display import Table
from gazeload.pages.rendering import render
from gazeload.study.folder import as_study, is_table
from gazeload_base.findings import listening

_STRONGEST = 15


def words_page(words: pd.DataFrame, reference: str, trial: str, data: Path) -> str:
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
    # Its findings have been told already.
    with listening(quiet=True):
        study = None if is_table(data) else as_study(data)
    return render(
        "serving/words.html",
        reference=reference,
        trial=trial,
        rows=rows,
        treatment=treatment_of(study_facts(study)) if study else None,
        tables={"words": Table(words, cells)},
    )
