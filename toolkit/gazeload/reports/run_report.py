"""Write the report of a run: one page, with its figures and tables as files beside it."""

from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.analysis.evidence_wording import TEST_NOTE
from gazeload.analysis.result_tables import (
    BALANCED_NOTE,
    PAPER_GROUPS_NOTE,
    PAPER_GROUPS_TITLE,
    TIME_NOTE,
    context_note,
)
from gazeload.analysis.run_names import run_name
from gazeload.analysis.three_answers import claims, for_whom, telling_text, what_was_predicted
from gazeload.reports.listings import has_listing, listings, score_table
from gazeload.reports.model_figures import tree_outline
from gazeload.reports.page import write_page
from gazeload.reports.reasons import MeasureParts, Reasons
from gazeload.reports.report_data import REPORT_PAGE, ReportData
from gazeload.reports.run_figures import report_figures
from gazeload.reports.run_methods import methods_of
from gazeload.reports.run_tables import report_tables
from gazeload.reports.treatment_text import treatment_of
from gazeload_base.wording import metric_title, number, p_text, with_interval
from gazeload_pipelines.validation.baselines.baseline_registry import CHANCE, READING_TIME


def write_report(data: ReportData, folder: Path) -> None:
    """Write report.html, and its figures, tables and methods text beside it."""
    study, metrics = data.study, data.metrics
    tables = report_tables(data)
    scores = _held_out_scores(data)
    reasons = _reasons(data)
    code_listings = None
    if has_listing(study["level"], data.kind):
        scores = scores.assign(
            label=data.kind.encode_labels(scores["label"]),
            predicted=data.kind.encode_labels(scores["predicted"]),
        )
        lines, highlights = data.tables["lines"], data.tables.get("highlights")
        code_listings = listings(scores, study["level"], lines, highlights, reasons)
    else:
        tables["every_score"] = score_table(scores, data.kind, reasons)
    tree = data.tables.get("tree", pd.DataFrame())
    unseen_lines = data.tables.get("unseen", pd.DataFrame())
    has_code_features = "code" in data.inputs["groups"].values()
    write_page(
        REPORT_PAGE,
        folder,
        report_figures(data),
        tables,
        methods_of(data),
        subject=data.subject,
        run_name=run_name(study),
        closest=_closest_baseline(data),
        figures_of_answers=_figures_of_answers(data),
        opening=[what_was_predicted(study), for_whom(study)],
        claims=claims(metrics),
        telling=telling_text(metrics["evidence"]) if metrics["evidence"] else None,
        treatment=treatment_of(data.about | {"simulated": study["simulated"]}, metrics["left_out"]),
        metrics=metrics,
        study=study,
        about=data.about,
        is_binary=data.kind.marks_rows,
        has_code=len(data.tables["lines"]) > 0,
        reads_series=bool(data.inputs["series"]),
        unseen=unseen_lines.to_dict("records"),
        findings=_findings_by_cause(data),
        listings=code_listings,
        tree=list(tree_outline(tree)),
        tree_size=len(tree),
        context_note=context_note(has_code_features, study.get("covariates", ())),
        test_note=TEST_NOTE,
        time_note=TIME_NOTE,
        paper_title=PAPER_GROUPS_TITLE,
        paper_note=PAPER_GROUPS_NOTE,
        balanced_note=BALANCED_NOTE,
    )


def _held_out_scores(data: ReportData) -> pd.DataFrame:
    """Select the scores of the first repeat, each with its fold's threshold if the target is binary."""
    predictions, folds = data.tables["predictions"], data.tables["folds"]
    scores = predictions.head(len(predictions) // data.study["repeats"])
    if data.kind.marks_rows:
        thresholds = folds[folds["repeat"] == 0].set_index("fold")["threshold"]
        scores = scores.assign(threshold=scores["fold"].map(thresholds))
    return scores.drop(columns=["repeat", "fold"], errors="ignore")


def _reasons(data: ReportData) -> Reasons | None:
    if not data.shap:
        return None
    titles = data.tables["feature_importance"].set_index("feature")
    return Reasons(MeasureParts(data.shap, titles["measure"].to_dict(), titles["group"].to_dict()))


def _closest_baseline(data: ReportData) -> str:
    """Name the baseline that the model leads least, apart from chance."""
    rivals = [
        baseline
        for name, baseline in data.baselines.items()
        if name != CHANCE and baseline["difference"]["value"] is not None and "leader" not in baseline
    ]
    if not rivals:
        return ""
    closest = min(rivals, key=lambda baseline: baseline["difference"]["value"])
    lead = with_interval(**closest["difference"])
    return f"The best baseline is {closest['title']}, over which the model's lead is {lead}."


def _figures_of_answers(data: ReportData) -> dict[str, str]:
    """Give each of the three answers the one figure that it rests on."""
    metrics, metric = data.metrics, data.metrics["verdict_metric"]
    chance = number(metrics["baselines"][CHANCE][metric], 2)
    figures = {"predicts": f"{metric_title(metric)} {number(metrics[metric], 2)} against {chance}"}
    if READING_TIME in data.baselines:
        figures["beats_reading_time"] = f"lead {with_interval(**data.baselines[READING_TIME]['difference'])}"
    if metrics["evidence"] and metrics["evidence"]["features"]:
        figures["gaze_tells"] = p_text(metrics["evidence"]["p"])
    return figures


def _findings_by_cause(data: ReportData) -> list[list[dict[str, Any]]] | None:
    """Group the findings of `check`. A run without recordings was not checked."""
    if "findings" not in data.tables:
        return None
    causes = data.tables["findings"].groupby(["severity", "code"], sort=False)
    return [rows.fillna("").to_dict("records") for _, rows in causes]
