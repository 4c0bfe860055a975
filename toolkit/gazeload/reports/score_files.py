"""Write what `predict` and `explain` give, in the form that a file's suffix asks for."""

from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.analysis.treatment import study_facts
from gazeload.io.destination import Destination
from gazeload.io.display import Table
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_json, write_table
from gazeload.model.scoring import ScoredRows
from gazeload.reports.page import render
from gazeload.reports.sarif import sarif_log
from gazeload.reports.treatment_text import treatment_of
from gazeload.study.folder import as_study, is_table
from gazeload_base.findings import listening

SCORE_SUFFIXES = (".csv", ".parquet", ".json", ".html", ".sarif")
_STRONGEST_WORDS = 15


def save_scores(
    scored: ScoredRows, reference: str, destination: Destination, repository: PathArg | None
) -> None:
    """Write the scores to the destination's one file. `reference` names the model on a page."""
    with destination.replaced() as scratch:
        path = scratch / destination.names[0]
        if path.name.lower().endswith((".sarif", ".sarif.json")):
            write_json(sarif_log(scored, None if repository is None else Path(repository)), path)
        elif path.suffix.lower() == ".json":
            write_json(scored.table.to_dict("records"), path)
        elif path.suffix.lower() == ".html":
            # It loads matplotlib, which no other form needs.
            from gazeload.reports.scores_page import scores_page

            path.write_text(scores_page(scored, reference), encoding="utf-8")
        else:
            write_table(scored.table, path)


def words_page(words: pd.DataFrame, reference: str, trial: str, data: Path) -> str:
    """Make the page of `explain`: one trial's code, with each word coloured by its attribution."""
    strongest = words.loc[words["attribution"].abs().nlargest(_STRONGEST_WORDS).index]
    cells = strongest.filter(["word", "file", "line", "fixations"]).astype(str)
    cells["attribution"] = strongest["attribution"].map("{:+z.4f}".format)
    # The study's findings have been told already.
    with listening(quiet=True):
        study = None if is_table(data) else as_study(data)
    return render(
        "words.html",
        reference=reference,
        trial=trial,
        subject=f"{reference} {trial}",
        rows=_word_rows(words),
        treatment=treatment_of(study_facts(study)) if study else None,
        tables={"words": Table(words, cells)},
    )


def _word_rows(words: pd.DataFrame) -> list[dict[str, Any]]:
    """Lay out the words by line, each with the `spaces` before it and its `strength` from 0 to 1."""
    sizes = words["attribution"].abs()
    words = words.assign(file=words.get("file", ""), strength=sizes / (sizes.max() or 1))
    rows: list[dict[str, Any]] = []
    for file, in_file in words.groupby("file", sort=False):
        if file:
            rows.append({"heading": file})
        for line, on_line in in_file.groupby("line"):
            ends = on_line["column"] + on_line["word"].str.len()
            spaces = on_line["column"] - ends.shift(fill_value=1)
            rows.append({"number": line, "words": on_line.assign(spaces=spaces).to_dict("records")})
    return rows
