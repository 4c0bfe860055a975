"""Writing the report of a run: one page, with its figures and tables as files beside it."""

from pathlib import Path

import pandas as pd

from gazeload.analysis.evidence_wording import TEST_NOTE
from gazeload.analysis.result_tables import (
    BALANCED_NOTE,
    PAPER_GROUPS_NOTE,
    PAPER_GROUPS_TITLE,
    TIME_NOTE,
    context_note,
)
from gazeload.analysis.three_answers import claims, for_whom, telling_text, what_was_predicted
from gazeload.reports.listings import Reasons, has_listing, listings, score_table
from gazeload.reports.model_figures import tree_outline
from gazeload.reports.page import write_page
from gazeload.reports.report_data import REPORT_PAGE, ReportData
from gazeload.reports.run_figures import report_figures
from gazeload.reports.run_methods import methods_of
from gazeload.reports.run_tables import report_tables
from gazeload.reports.treatment_text import treatment_of


def write_report(material: ReportData, folder: Path) -> None:
    kind, level, known = material.kind, material.study["level"], material.tables
    scores, tables, listed, reasons = _held_out_scores(material), report_tables(material), None, None
    if material.shap:
        measures = known["feature_importance"].set_index("feature")["measure"]
        reasons = Reasons(material.shap, measures.to_dict())
    if has_listing(level, kind):
        learned = {name: kind.as_learned(scores[name]) for name in ("label", "predicted")}
        listed = listings(scores.assign(**learned), level, known["lines"], known.get("highlights"), reasons)
    else:
        tables["every_score"] = score_table(scores, kind, reasons)
    findings = None
    if "findings" in known:
        kinds = known["findings"].groupby(["severity", "code"], sort=False)
        findings = [rows.fillna("").to_dict("records") for _, rows in kinds]
    write_page(
        REPORT_PAGE,
        folder,
        report_figures(material),
        tables,
        methods_of(material),
        opening=[what_was_predicted(material.study), for_whom(material.study)],
        claims=claims(material.metrics),
        telling=material.metrics["evidence"] and telling_text(material.metrics["evidence"]),
        treatment=treatment_of(
            material.about | {"simulated": material.study["simulated"]}, material.metrics["left_out"]
        ),
        metrics=material.metrics,
        study=material.study,
        about=material.about,
        is_binary=kind.marks_rows,
        has_code=len(known["lines"]) > 0,
        unseen=known["unseen"].to_dict("records") if "unseen" in known else [],
        findings=findings,
        listings=listed,
        tree=list(tree_outline(known["tree"])) if "tree" in known else [],
        tree_size=len(known.get("tree", ())),
        context_note=context_note(
            "code" in material.inputs["groups"].values(), material.study.get("covariates", ())
        ),
        test_note=TEST_NOTE,
        time_note=TIME_NOTE,
        paper_title=PAPER_GROUPS_TITLE,
        paper_note=PAPER_GROUPS_NOTE,
        reads_series=bool(material.inputs["series"]),
        balanced_note=BALANCED_NOTE,
    )


def _held_out_scores(material: ReportData) -> pd.DataFrame:
    """Those of the first grouping, each with its fold's threshold."""
    predictions, folds = material.tables["predictions"], material.tables["folds"]
    rows = predictions.head(len(predictions) // material.study["repeats"])
    if material.kind.marks_rows:
        rows = rows.assign(
            threshold=rows["fold"].map(folds[folds["repeat"] == 0].set_index("fold")["threshold"])
        )
    return rows.drop(columns=["repeat", "fold"], errors="ignore")
