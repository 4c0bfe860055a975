"""Writing a model's scores in the form that a file's suffix asks for."""

from gazeload.files.destination import Destination
from gazeload.files.writing import write_json, write_table
from gazeload.modelling.model.model import Scored
from gazeload.pages.listings import has_listing, listings, score_cells
from gazeload.pages.rendering import render
from gazeload.serving.sarif import sarif_log

SCORE_SUFFIXES = (".csv", ".parquet", ".json", ".html", ".sarif")


def save_scores(scored: Scored, reference: str, destination: Destination) -> None:
    scores, target, level = scored.table, scored.model.target, scored.model.level
    with destination.replaced() as scratch:
        path = scratch / destination.names[0]
        if path.name.lower().endswith((".sarif", ".sarif.json")):
            write_json(sarif_log(scored), path)
        elif path.suffix.lower() == ".json":
            write_json(scores.to_dict("records"), path)
        elif path.suffix.lower() == ".html":
            is_listed = has_listing(level, scored.kind)
            page = render(
                "scores.html",
                reference=reference,
                target=target,
                warnings=scored.warnings,
                listings=listings(scores.loc[:, :"score"], level, scored.lines) if is_listed else None,
                scored=None if is_listed else score_cells(scores, scored.kind),
                scored_rows=len(scores),
                is_binary=scored.kind.marks_rows,
            )
            path.write_text(page, encoding="utf-8")
        else:
            write_table(scores, path)
