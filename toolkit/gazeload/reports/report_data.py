"""What a report is made from. It is all in the run's files, so that a report can be made again later."""

import json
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
from gazeload.tracking.old_runs import RunFiles, upgrade_run
from gazeload.tracking.run_files import ABOUT_FILE, read_facts, read_json, read_result_table
from gazeload_base.arrays import Floats
from gazeload_pipelines.explain.attribution import tree_nodes
from gazeload_pipelines.explain.feature_shap import ShapValues
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.nominal import CLASS_SCORE
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named
from gazeload_pipelines.validation.baselines.baseline_registry import CHANCE, tested_baselines

REPORT_PAGE = "report.html"
_FIGURES = """scores ladder confusion roc precision_recall calibration fit groups beeswarm dependence tree
    search setting_importance pupil_window families"""
_TABLES = """scores ladder classes leads participants tasks groups measures features settings protocol quality
    every_score feature_settings telling_groups telling_measures paper_groups families"""
REPORT_FILES = (REPORT_PAGE, *METHODS_FILES, *exhibit_files(_FIGURES.split(), _TABLES.split()))
_EXPLAINED_FEATURES_FILE = "explained_features.parquet"
_RECORD_TABLES = ("baselines", "tree", "lines", "highlights", "findings", "participants")

# A chosen model with its settings, as a run stores it.
Configuration = dict[str, Any]


@dataclass(frozen=True)
class ReportData:
    """All that a report is made from.

    Attributes:
        metrics: The run's metrics.json.
        inputs: The fields of the model's `Inputs`.
        about: What was done to the data, and the libraries' versions. A run of the first format has none.
        tables: The result files, the baselines' predictions, and what is known of the study.
        shap: The SHAP values of the held-out scores, if the model has any.
    """

    metrics: dict[str, Any]
    inputs: dict[str, Any]
    about: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    shap: ShapValues | None = None

    @property
    def study(self) -> dict[str, Any]:
        """The part of the metrics that says what was tuned, and how."""
        return self.metrics["study"]

    @property
    def subject(self) -> str:
        """What each saved figure and table is of: the target, and any other study that it was tested on."""
        subject = self.study["target"]
        if self.study.get("test_data"):
            subject += f", tested on {self.study['test_data']}"
        return f"{subject} (simulated)" if self.study["simulated"] else subject

    @property
    def families(self) -> pd.DataFrame | None:
        """The held-out scores of the average and of each model family, if several have one."""
        if "families" not in self.tables:
            return None
        scored = self.tables["families"].dropna(subset=self.metrics["verdict_metric"])
        return scored if len(scored) > 2 else None

    @property
    def kind(self) -> TargetKind:
        return kind_named(self.study["kind"], self.study["classes"])

    @property
    def baselines(self) -> dict[str, dict[str, Any]]:
        """The scores of each baseline that the model is tested against."""
        return tested_baselines(self.metrics["baselines"])

    @property
    def scores_by_method(self) -> dict[str, dict[str, Any]]:
        """The scores of the model and of each baseline, each with its `title`."""
        return {"model": self.metrics | {"title": "model"}, **self.baselines}

    @property
    def labels(self) -> Floats:
        """The label of each held-out row, as a number."""
        return self.kind.encode_labels(self.tables["predictions"]["label"])

    @property
    def has_search(self) -> bool:
        """Whether anything was tuned. The published ensemble is used as it is."""
        return len(self.tables["trials"]) > 0

    @property
    def fold_configurations(self) -> list[list[Configuration]]:
        """The models that each fold chose."""
        return [json.loads(text) for text in self.tables["folds"]["recipes"]]

    @property
    def final_configurations(self) -> list[Configuration]:
        """The models that were chosen on all rows."""
        return list(self.study["final"].values())

    @property
    def initial_feature_settings(self) -> pd.Series:
        """The feature settings before any was tuned, under names such as "pupil.window_end_ms"."""
        return pd.json_normalize(self.study["given_features"]).iloc[0]

    @property
    def final_feature_settings(self) -> pd.Series:
        """The final model's feature settings, under the same names."""
        return pd.json_normalize(self.study["features"]).iloc[0]

    def predictions_of(self, method: str) -> Predictions:
        """Return the predictions of "model" or of a baseline, in the order of the table of predictions."""
        baselines = self.tables["baselines"]
        chance = baselines[baselines["baseline"] == CHANCE]
        if method != "model":
            return self.kind.predictions_in(baselines[baselines["baseline"] == method], chance)
        # The published ensemble is not calibrated, and so has no base.
        return self.kind.predictions_in(self.tables["predictions"], chance if self.has_search else None)


def hyperparameter_texts(configuration: Configuration, separator: str) -> list[str]:
    """Write each hyperparameter's name, without its pipeline step, and its value."""
    texts = []
    for name, value in configuration["params"].items():
        value_text = f"{value:.3g}" if isinstance(value, float) else str(value)
        texts.append(name.rpartition("__")[2] + separator + value_text)
    return texts


def write_study_facts(
    study: Study | None, target: str, level: str, libraries: dict[str, str], run_folder: Path
) -> None:
    """Add to a run's record what its report says of the study: its treatment, its quality and its code."""
    record = run_folder / RECORD_FOLDER
    about: dict[str, Any] = {"libraries": {"gazeload": version("gazeload"), **libraries}}
    tables = {}
    if study is not None:
        about |= study_facts(study, level)
        about["has_samples"] = study.samples is not None
        about["has_fragments"] = study.fragments is not None
        tables = _study_tables(study, target, level)
    write_json(about, record / ABOUT_FILE)
    for name, table in tables.items():
        table.to_parquet(record / f"{name}.parquet", index=False)


def _study_tables(study: Study, target: str, level: str) -> dict[str, pd.DataFrame]:
    """Check a study with recordings, and gather its lines of code and the target's highlights."""
    if study.fixations is None:
        return {}
    sources = known_sources(study)
    checked = check_study(study, target).result
    recording = with_derived_code(recording_of(study, level), sources)
    tables = {
        "findings": checked.findings,
        "participants": checked.participants,
        "lines": code_lines(recording, sources),
    }
    if study.highlights is not None and level != "trial":
        is_target = study.highlights["label"].str.casefold() == target.casefold()
        tables["highlights"] = in_same_files(study.highlights[is_target], study.fixations)
    return tables


def write_explanations(
    predictions: pd.DataFrame, shap: ShapValues | None, final: AveragingEnsemble, run_folder: Path
) -> None:
    """Write any SHAP values with their rows' keys and features, and any first tree of the final model."""
    record = run_folder / RECORD_FOLDER
    if shap:
        values = shap.table()
        keys = predictions.loc[values.index, :"fold"]
        if shap.classes:
            keys["class"] = list(shap.classes) * len(shap.features)
        pd.concat([keys, values], axis=1).to_parquet(run_folder / SHAP_FILE, index=False)
        shap.features.to_parquet(record / _EXPLAINED_FEATURES_FILE, index=True)
    tree = tree_nodes(final)
    if tree is not None:
        tree.to_parquet(record / "tree.parquet", index=False)


def read_report_data(run_folder: Path) -> ReportData:
    """Read a run's files, of this format or an earlier one."""
    record = run_folder / RECORD_FOLDER
    study = read_json(record / "study.json")
    run = RunFiles(study, read_json(run_folder / "metrics.json"), {})
    inputs, tables = study["inputs"], run.tables
    # An upgrade may rewrite these two.
    for name in ("feature_importance", "measure_importance"):
        if (run_folder / f"{name}.csv").exists():
            tables[name] = read_result_table(run_folder / f"{name}.csv")
    upgrade_run(run)

    classes = study["classes"]
    text_columns = list(inputs["extra_keys"])
    if classes:
        text_columns += ["label", "predicted"]
    for name in ALL_TABLES:
        if name not in tables and (run_folder / f"{name}.csv").exists():
            tables[name] = read_result_table(run_folder / f"{name}.csv", text_columns)
    tables["lines"] = code_lines()
    for name in _RECORD_TABLES:
        if (record / f"{name}.parquet").exists():
            tables[name] = pd.read_parquet(record / f"{name}.parquet")
    if classes:
        # Reading a table takes the capitals out of names like these.
        scores = [CLASS_SCORE + name for name in classes]
        tables["predictions"] = tables["predictions"].rename(columns={name.lower(): name for name in scores})

    shap = None
    if (run_folder / SHAP_FILE).exists():
        values = pd.read_parquet(run_folder / SHAP_FILE)
        features = pd.read_parquet(record / _EXPLAINED_FEATURES_FILE)
        shap = ShapValues.from_table(values, features, kind_named(study["kind"], classes).outputs)
    return ReportData(run.metrics, inputs, read_facts(record), tables, shap)
