"""Write what `predict` and `explain` give, in the form that a file's suffix asks for."""

import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.analysis.treatment import study_facts
from gazeload.io.destination import Destination
from gazeload.io.display import Table
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_json, write_table
from gazeload.model.scoring import ScoredRows
from gazeload.reports.listings import Reasons, has_listing, listings, score_table
from gazeload.reports.page import render
from gazeload.reports.sarif import sarif_log
from gazeload.reports.treatment_text import treatment_of
from gazeload.study.code import lines_of
from gazeload.study.config import EXCLUSION_NOTE
from gazeload.study.folder import as_study, is_table
from gazeload.tables.feature_titles import with_plain_names
from gazeload_base.findings import listening
from gazeload_base.wording import counted, listed, some
from gazeload_features.core.levels import PARTICIPANT, ROW, measured_level
from gazeload_pipelines.explain.feature_shap import SHAP_PREFIX
from gazeload_pipelines.targets.nominal import Nominal

SCORE_SUFFIXES = (".csv", ".parquet", ".json", ".html", ".sarif")
_HIGHEST, _SHOWN_CHARACTERS = 5, 70
_STRONGEST = 15


def save_scores(
    scored: ScoredRows, reference: str, destination: Destination, repository: PathArg | None
) -> None:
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


def _page(scored: ScoredRows, reference: str) -> str:
    table, level, known = scored.given, scored.model.level, scored.in_training
    table = table.loc[:, ~table.columns.str.startswith(SHAP_PREFIX)]
    reasons = Reasons(scored.shap, scored.measures) if scored.shap else None
    threshold = {} if scored.threshold is None else {"threshold": scored.threshold}
    laid_out, study = None, scored.rows.study
    tables = {"highest": _highest(scored)} if len(table) and not isinstance(scored.kind, Nominal) else {}
    if has_listing(level, scored.kind) and len(table):
        decided = table.loc[:, :"score"].assign(
            predicted=scored.kind.as_learned(table["predicted"]), **threshold
        )
        laid_out = listings(decided, level, scored.lines, reasons=reasons)
    elif len(table):
        tables["every_score"] = score_table(table.assign(**threshold), scored.kind, reasons)
    return render(
        "scores.html",
        reference=reference,
        target=scored.model.target,
        answer=_answer(scored),
        treatment=study and treatment_of(study_facts(study, measured_level(level))),
        warnings=list(map(with_plain_names, scored.warnings)),
        notes=[with_plain_names(note) for note in scored.notes if not note.startswith(EXCLUSION_NOTE)],
        listings=laid_out,
        tables=tables,
        rows=len(scored.table),
        trained_on=None if known is None else int(known.sum()),
        readers=None
        if known is None or level == ROW
        else some(scored.table.loc[known, PARTICIPANT].unique()),
        is_plain=level == ROW,
        is_binary=scored.kind.marks_rows,
    )


def _answer(scored: ScoredRows) -> str:
    given, level = scored.given, scored.model.level
    if given.empty:
        return f"No {level} got a score."
    rows = counted(len(given), level)
    if level not in (PARTICIPANT, ROW):
        rows += f" of {counted(given[PARTICIPANT].nunique(), PARTICIPANT)}"
    if scored.kind.marks_rows:
        return f"The model predicts yes for {given['predicted'].astype(int).sum():,} of {rows}."
    if scored.kind.classes:
        counts = listed(
            f"'{name}' for {count:,}" for name, count in given["predicted"].value_counts().items()
        )
        return f"Of {rows}, the model predicts {counts}."
    return f"The scores of {rows} go from {given['score'].min():.2f} to {given['score'].max():.2f}."


def _highest(scored: ScoredRows) -> Table:
    """Lines and fragments are pooled over their readers."""
    given, level = scored.given, scored.model.level
    is_code, keys = level in ("line", "fragment"), list(given.loc[:, :"score"].columns[:-1])
    grouped = given.groupby([key for key in keys if key != PARTICIPANT or not is_code])["score"]
    top = grouped.agg(score="mean", readers="size").nlargest(_HIGHEST, "score").reset_index()
    top = top if is_code else top.drop(columns="readers")
    cells = top.astype(str).assign(score=top["score"].map("{:.2f}".format))
    if is_code and len(scored.lines):
        own = (lines_of(row, scored.lines, level)["text"].str.strip() for row in top.to_dict("records"))
        cells["code"] = [
            textwrap.shorten(" ".join(texts), _SHOWN_CHARACTERS, placeholder=" ...") for texts in own
        ]
    return Table(top, cells)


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
        "words.html",
        reference=reference,
        trial=trial,
        rows=rows,
        treatment=treatment_of(study_facts(study)) if study else None,
        tables={"words": Table(words, cells)},
    )
