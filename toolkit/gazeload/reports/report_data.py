"""What a report is made from. It is all in the run's files, so that a report can be made again later."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.analysis.check import check_study
from gazeload.analysis.treatment import study_facts
from gazeload.io.writing import write_json
from gazeload.reports.methods_text import METHODS_FILES
from gazeload.reports.page import exhibit_files
from gazeload.study.code import code_lines, with_derived_code
from gazeload.study.file_matching import in_same_files
from gazeload.study.folder import Study, recording_of
from gazeload.study.sources import known_sources
from gazeload.tracking.names import ALL_TABLES, RECORD_FOLDER, SHAP_FILE
from gazeload.tracking.old_runs import RunFiles, upgrade
from gazeload.tracking.run_files import ABOUT_FILE, read_facts, read_json, read_result_table
from gazeload_base.arrays import Floats
from gazeload_pipelines.explain.attribution import tree_nodes
from gazeload_pipelines.explain.feature_shap import ShapValues
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.nominal import CLASS_SCORE
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named
from gazeload_pipelines.validation.baselines.baseline_registry import CHANCE, tested_baselines

_EXPLAINED = "explained_features.parquet"
_OF_THE_STUDY = ("lines", "highlights", "findings", "participants")
REPORT_PAGE = "report.html"
_FIGURES = """scores ladder confusion roc precision_recall calibration fit groups beeswarm dependence tree
    search setting_importance pupil_window"""
_TABLES = """scores ladder classes leads participants tasks groups measures features settings protocol quality
    every_score feature_settings telling_groups telling_measures paper_groups"""
REPORT_FILES = (REPORT_PAGE, *METHODS_FILES, *exhibit_files(_FIGURES.split(), _TABLES.split()))


@dataclass(frozen=True)
class ReportData:
    """All that a report is made from.

    `tables` has the result files, the baselines' predictions, and what is known of the study.
    """

    metrics: dict[str, Any]
    inputs: dict[str, Any]
    about: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    shap: ShapValues | None = None

    @property
    def study(self) -> dict[str, Any]:
        return self.metrics["study"]

    @property
    def kind(self) -> TargetKind:
        return kind_named(self.study["kind"], self.study["classes"])

    @property
    def baselines(self) -> dict[str, dict[str, Any]]:
        return tested_baselines(self.metrics["baselines"])

    @property
    def methods(self) -> dict[str, dict[str, Any]]:
        """The scores of the model and of each baseline, each with its `title`."""
        return {"model": self.metrics | {"title": "model"}, **self.baselines}

    @property
    def labels(self) -> Floats:
        return self.kind.as_learned(self.tables["predictions"]["label"])

    def predictions_of(self, method: str) -> Predictions:
        """Those of the model or of a baseline, in the order of the table of predictions."""
        baselines = self.tables["baselines"]
        rows, chance = (baselines[baselines["baseline"] == name] for name in (method, CHANCE))
        if method != "model":
            return self.kind.predictions_in(rows, chance)
        # A model without trials was used as published, so it is not calibrated and has no base.
        return self.kind.predictions_in(
            self.tables["predictions"], chance if len(self.tables["trials"]) else None
        )


def write_study_facts(
    study: Study | None, target: str, level: str, libraries: dict[str, str], run_folder: Path
) -> None:
    """The part that a run's results and record lack."""
    about: dict[str, Any] = {"libraries": {"gazeload": version("gazeload"), **libraries}}
    tables = {}
    if study is not None:
        about |= study_facts(study, level) | {"has_samples": study.samples is not None}
        about["has_fragments"] = study.fragments is not None
    if study is not None and study.fixations is not None:
        sources = known_sources(study)
        checked = check_study(study, target).result
        tables = {"findings": checked.findings, "participants": checked.participants}
        tables["lines"] = code_lines(with_derived_code(recording_of(study, level), sources), sources)
        if study.highlights is not None and level != "trial":
            marked = study.highlights[study.highlights["label"].str.casefold() == target.casefold()]
            tables["highlights"] = in_same_files(marked, study.fixations)
    write_json(about, run_folder / RECORD_FOLDER / ABOUT_FILE)
    for name, table in tables.items():
        table.to_parquet(run_folder / RECORD_FOLDER / f"{name}.parquet", index=False)


def write_explanations(
    predictions: pd.DataFrame, shap: ShapValues | None, final: AveragingEnsemble, run_folder: Path
) -> None:
    if shap:
        values = shap.table()
        keys = predictions.loc[values.index, :"fold"]
        if shap.classes:
            keys["class"] = list(shap.classes) * len(shap.features)
        pd.concat([keys, values], axis=1).to_parquet(run_folder / SHAP_FILE, index=False)
        shap.features.to_parquet(run_folder / RECORD_FOLDER / _EXPLAINED, index=True)
    if (tree := tree_nodes(final)) is not None:
        tree.to_parquet(run_folder / RECORD_FOLDER / "tree.parquet", index=False)


def read_report_data(run_folder: Path) -> ReportData:
    record = run_folder / RECORD_FOLDER
    study = read_json(record / "study.json")
    run = RunFiles(study, read_json(run_folder / "metrics.json"), {})
    inputs, tables = study["inputs"], run.tables
    for name in ("feature_importance", "measure_importance"):
        if (path := run_folder / f"{name}.csv").exists():
            tables[name] = read_result_table(path)
    upgrade(run)
    named = [*inputs["extra_keys"], *(["label", "predicted"] if study["classes"] else [])]
    for name in (name for name in ALL_TABLES if name not in tables):
        if (path := run_folder / f"{name}.csv").exists():
            tables[name] = read_result_table(path, named)
    for name in ("baselines", "tree", *_OF_THE_STUDY):
        if (path := record / f"{name}.parquet").exists():
            tables[name] = pd.read_parquet(path)
    if classes := study["classes"]:
        # Reading a table takes the capitals out of names like these.
        scores = [CLASS_SCORE + name for name in classes]
        tables["predictions"] = tables["predictions"].rename(columns={name.lower(): name for name in scores})
    shap = None
    if (run_folder / SHAP_FILE).exists():
        values, features = (pd.read_parquet(one) for one in (run_folder / SHAP_FILE, record / _EXPLAINED))
        shap = ShapValues.from_table(values, features, kind_named(study["kind"], classes).outputs)
    return ReportData(run.metrics, inputs, read_facts(record), {"lines": code_lines(), **tables}, shap)
