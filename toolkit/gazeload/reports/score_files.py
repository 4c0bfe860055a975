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
from gazeload.study.code import lines_of_row
from gazeload.study.config import EXCLUSION_NOTE
from gazeload.study.folder import as_study, is_table
from gazeload.tables.feature_titles import with_plain_names
from gazeload_base.findings import listening
from gazeload_base.wording import counted, listed, some
from gazeload_features.core.levels import PARTICIPANT, ROW, measured_level
from gazeload_pipelines.explain.feature_shap import SHAP_PREFIX
from gazeload_pipelines.targets.nominal import Nominal

SCORE_SUFFIXES = (".csv", ".parquet", ".json", ".html", ".sarif")
_HIGHEST_SCORES = 5
_MOST_CHARACTERS = 70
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
            path.write_text(_scores_page(scored, reference), encoding="utf-8")
        else:
            write_table(scored.table, path)


def _scores_page(scored: ScoredRows, reference: str) -> str:
    """Make the page of `predict`: the highest scores, whether they are held out, and then every score."""
    level, kind, study = scored.model.level, scored.kind, scored.rows.study
    scores = scored.with_scores
    scores = scores.loc[:, ~scores.columns.str.startswith(SHAP_PREFIX)]
    reasons = Reasons(scored.shap, scored.measures) if scored.shap else None
    threshold = {} if scored.threshold is None else {"threshold": scored.threshold}
    tables = {}
    code_listings = None
    if len(scores):
        if not isinstance(kind, Nominal):
            tables["highest"] = _highest_scores(scored)
        if has_listing(level, kind):
            decisions = scores.loc[:, :"score"].assign(
                predicted=kind.encode_labels(scores["predicted"]), **threshold
            )
            code_listings = listings(decisions, level, scored.lines, reasons=reasons)
        else:
            tables["every_score"] = score_table(scores.assign(**threshold), kind, reasons)

    training_row_count = training_readers = None
    if scored.in_training is not None:
        training_row_count = int(scored.in_training.sum())
        if level != ROW:
            training_readers = some(scored.table.loc[scored.in_training, PARTICIPANT].unique())
    return render(
        "scores.html",
        reference=reference,
        target=scored.model.target,
        answer=_answer(scored),
        treatment=treatment_of(study_facts(study, measured_level(level))) if study else None,
        warnings=[with_plain_names(warning) for warning in scored.warnings],
        notes=[with_plain_names(note) for note in scored.notes if not note.startswith(EXCLUSION_NOTE)],
        listings=code_listings,
        tables=tables,
        rows=len(scored.table),
        trained_on=training_row_count,
        readers=training_readers,
        is_plain=level == ROW,
        is_binary=kind.marks_rows,
    )


def _answer(scored: ScoredRows) -> str:
    """Sum up the scores in a sentence."""
    scores, level = scored.with_scores, scored.model.level
    if scores.empty:
        return f"No {level} got a score."
    rows = counted(len(scores), level)
    if level not in (PARTICIPANT, ROW):
        rows += f" of {counted(scores[PARTICIPANT].nunique(), PARTICIPANT)}"
    if scored.kind.marks_rows:
        return f"The model predicts yes for {scores['predicted'].astype(int).sum():,} of {rows}."
    if scored.kind.classes:
        counts = scores["predicted"].value_counts()
        classes = listed(f"'{name}' for {count:,}" for name, count in counts.items())
        return f"Of {rows}, the model predicts {classes}."
    return f"The scores of {rows} go from {scores['score'].min():.2f} to {scores['score'].max():.2f}."


def _highest_scores(scored: ScoredRows) -> Table:
    """Tabulate the highest scores. Lines and fragments are pooled over their readers, and show their code."""
    scores, level = scored.with_scores, scored.model.level
    is_code = level in ("line", "fragment")
    keys = list(scores.columns[: scores.columns.get_loc("score")])
    if is_code:
        keys.remove(PARTICIPANT)
    pooled = scores.groupby(keys)["score"].agg(score="mean", readers="size")
    highest = pooled.nlargest(_HIGHEST_SCORES, "score").reset_index()
    if not is_code:
        highest = highest.drop(columns="readers")
    cells = highest.astype(str).assign(score=highest["score"].map("{:.2f}".format))
    if is_code and len(scored.lines):
        cells["code"] = [_short_code(row, scored) for row in highest.to_dict("records")]
    return Table(highest, cells)


def _short_code(row: dict[str, Any], scored: ScoredRows) -> str:
    texts = lines_of_row(row, scored.lines, scored.model.level)["text"].str.strip()
    return textwrap.shorten(" ".join(texts), _MOST_CHARACTERS, placeholder=" ...")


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
