"""Writing a model's scores in the form that a file's suffix asks for."""

from pathlib import Path

from gazeload.files.destination import Destination
from gazeload.files.table_reading import PathArg
from gazeload.files.writing import write_json, write_table
from gazeload.modelling.model.model import Scored
from gazeload.pages.rendering import render
from gazeload.reporting.listings import has_listing, listings, score_table
from gazeload.reporting.reasons import Reasons
from gazeload.serving.sarif import sarif_log
from gazeload_base.listing import some
from gazeload_pipelines.explain.feature_shap import SHAP_PREFIX

SCORE_SUFFIXES = (".csv", ".parquet", ".json", ".html", ".sarif")


def save_scores(scored: Scored, reference: str, destination: Destination, repository: PathArg | None) -> None:
    scores = scored.table
    with destination.replaced() as scratch:
        path = scratch / destination.names[0]
        if path.name.lower().endswith((".sarif", ".sarif.json")):
            write_json(sarif_log(scored, None if repository is None else Path(repository)), path)
        elif path.suffix.lower() == ".json":
            write_json(scores.to_dict("records"), path)
        elif path.suffix.lower() == ".html":
            path.write_text(_page(scored, reference), encoding="utf-8")
        else:
            write_table(scores, path)


def _page(scored: Scored, reference: str) -> str:
    table, level, known = scored.given, scored.model.level, scored.in_training
    table = table.loc[:, ~table.columns.str.startswith(SHAP_PREFIX)]
    reasons = Reasons(scored.shap, scored.measures) if scored.shap else None
    threshold = {} if scored.threshold is None else {"threshold": scored.threshold}
    listed, tables = None, {}
    if has_listing(level, scored.kind) and len(table):
        decided = table.loc[:, :"score"].assign(
            predicted=scored.kind.as_learned(table["predicted"]), **threshold
        )
        listed = listings(decided, level, scored.lines, reasons=reasons)
    elif len(table):
        tables["every_score"] = score_table(table.assign(**threshold), scored.kind, reasons)
    return render(
        "serving/scores.html",
        reference=reference,
        target=scored.model.target,
        warnings=scored.warnings,
        notes=scored.notes,
        listings=listed,
        tables=tables,
        rows=len(scored.table),
        trained_on=None if known is None else int(known.sum()),
        readers="" if known is None else some(scored.table.loc[known, "participant"].unique()),
        is_binary=scored.kind.marks_rows,
    )
