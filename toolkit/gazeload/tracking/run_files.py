"""A run's files: the record from which its models can be trained again, and its tables of results."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import MlflowClient

from gazeload.io.table_reading import read_table
from gazeload.io.writing import read_with_series, write_json, write_with_series
from gazeload.tables.inputs import Inputs
from gazeload.tables.training_table import TrainingTable
from gazeload.tracking.names import FORMAT, RECORD_FOLDER
from gazeload.tracking.old_runs import RunFiles, upgrade_run
from gazeload.tracking.runs import get_finished_run
from gazeload.tracking.store import Store
from gazeload_base.arrays import Floats
from gazeload_base.errors import StoreError
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.search.options import Search, Validation, families_for
from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.targets.target_kind import kind_named
from gazeload_pipelines.validation.ablation import FoldConfigurations
from gazeload_pipelines.validation.evaluation import GAIN_PREFIX, SHAPLEY_PREFIX, Evaluation
from gazeload_pipelines.validation.plan import Plan, make_plan, make_test_plan, planned_folds

ABOUT_FILE = "about.json"
_STUDY_FILE = "study.json"
_TABLE_FILE = "table.parquet"
_LABELS_FILE = "labels.parquet"
# A run with test data has those as its rows, and the training rows in this folder of its record.
_SOURCE_FOLDER = "training"
_CONTRIBUTIONS_FILE = "contributions.parquet"
_FOLD_FEATURES_FILE = "features-of-fold-{}.parquet"
_FEATURE_IMPORTANCE_FILE = "feature_importance.csv"

# A table, and the label of each of its rows.
_Rows = tuple[pd.DataFrame, pd.Series]

# In a table of results, all other columns hold numbers.
_TEXT_COLUMNS = (
    "participant",
    "task",
    "file",
    "fragment",
    "group",
    "family",
    "held_out",
    "recipes",
    "state",
    "model",
    "params",
    "error",
    "text",
    "class",
    "feature",
    "measure",
    "leading_feature",
    "statistic",
    "setting",
    "settings",
    "feature_settings",
)


@dataclass(frozen=True)
class Record:
    """A stored study, read back so that its models can be trained again.

    Attributes:
        run_id: The id of its run.
        name: The name of its run.
        plan: Its data and its folds.
        recipes: Each fold's chosen configurations, with their weights.
        fold_features: For each fold, any features that it measured with settings or norms of its own.
        shapley: The groups' Shapley values, of the shape (repeats, rows, groups).
        gains: The groups' gains, of the same shape. Those that the run did not keep are NaN.
        metrics: The content of its metrics.json.
        facts: The content of its about.json, which may be empty.
        feature_importance: Its table of that name, which may be empty.
    """

    run_id: str
    name: str
    plan: Plan
    recipes: list[FoldConfigurations]
    fold_features: list[pd.DataFrame]
    shapley: Floats
    gains: Floats
    metrics: dict[str, Any]
    facts: dict[str, Any]
    feature_importance: pd.DataFrame

    @cached_property
    def members(self) -> dict[str, set[str]]:
        """The features of each group. A form relative to the trial counts as the feature behind it."""
        data = self.plan.data
        return {group: set(data.columns_in([group])) - data.relative for group in data.group_names}


def write_record(training: TrainingTable, evaluation: Evaluation, run_folder: Path) -> None:
    """Write a study's rows, and how they were validated, into the run's folder `record`."""
    folder = run_folder / RECORD_FOLDER
    _write_rows(training, folder)
    evaluation.contributions.to_parquet(folder / _CONTRIBUTIONS_FILE, index=False)
    evaluation.baseline_predictions.to_parquet(folder / "baselines.parquet", index=False)
    for fold, features in enumerate(evaluation.fold_features):
        if not features.empty:
            features.to_parquet(folder / _FOLD_FEATURES_FILE.format(fold), index=False)
    study = {
        "format": FORMAT,
        "kind": training.kind.name,
        "classes": training.kind.classes,
        "inputs": asdict(training.inputs),
        "search": asdict(evaluation.search),
        "validation": asdict(evaluation.plan.validation),
        "folds_fingerprint": evaluation.plan.fingerprint(),
        "recipes": [json.loads(recipes) for recipes in evaluation.folds["recipes"]],
    }
    write_json(study, folder / _STUDY_FILE)


def write_source(training: TrainingTable, run_folder: Path) -> None:
    """Add the training rows to the record of a run that has test data."""
    _write_rows(training, run_folder / RECORD_FOLDER / _SOURCE_FOLDER)


def _write_rows(rows: TrainingTable, folder: Path) -> None:
    folder.mkdir()
    write_with_series(rows.table, rows.inputs.series, folder / _TABLE_FILE)
    rows.labels.to_frame("label").to_parquet(folder / _LABELS_FILE, index=False)


def _read_rows(folder: Path, series: Sequence[str]) -> _Rows:
    """Read the table and the labels that `_write_rows` has put into a folder."""
    return read_with_series(folder / _TABLE_FILE, series), pd.read_parquet(folder / _LABELS_FILE)["label"]


def read_record(store: Store, run_id: str) -> Record:
    """Read the record of a finished run, in this format or any earlier one, and rebuild its folds."""
    with store.client() as client, tempfile.TemporaryDirectory() as scratch:
        run = get_finished_run(store, client, run_id)
        folder = Path(client.download_artifacts(run_id, RECORD_FOLDER, scratch))
        study = read_json(folder / _STUDY_FILE)
        contributions = pd.read_parquet(folder / _CONTRIBUTIONS_FILE)
        series = study["inputs"]["series"]
        rows = _read_rows(folder, series)
        source = _read_rows(folder / _SOURCE_FOLDER, series) if (folder / _SOURCE_FOLDER).exists() else None
        fold_features = [_read_fold_features(folder, fold) for fold in range(len(study["recipes"]))]
        facts = read_facts(folder)
        metrics = read_json(Path(client.download_artifacts(run_id, "metrics.json", scratch)))
        feature_importance = _download_feature_importance(client, run_id, scratch)
    files = RunFiles(study, metrics, {"feature_importance": feature_importance})
    upgrade_run(files)

    plan = _rebuild_plan(run_id, study, rows, source)
    return Record(
        run_id=run_id,
        name=run.info.run_name,
        plan=plan,
        recipes=_rebuild_recipes(study, plan),
        fold_features=fold_features,
        shapley=_group_values(contributions, SHAPLEY_PREFIX, plan),
        gains=_group_values(contributions, GAIN_PREFIX, plan),
        metrics=metrics,
        facts=facts,
        feature_importance=files.tables["feature_importance"],
    )


def read_facts(record: Path) -> dict[str, Any]:
    """Read the about.json in a run's folder `record`. A run without one has no facts."""
    path = record / ABOUT_FILE
    if not path.exists():
        return {}
    return read_json(path)


def read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8"))


def read_result_table(path: Path, keys: Sequence[str] = ()) -> pd.DataFrame:
    """Read one of a run's CSV files, so that ids stay text. `keys` names further columns of text."""
    raw = read_table(path, ["participant", "task", "group", "fold", "line"])
    columns = {}
    for name in raw.frame:
        if name in _TEXT_COLUMNS or name in keys:
            columns[name] = raw.text(name)
        else:
            columns[name] = raw.ungrouped_numbers(name)
    table = pd.DataFrame(columns).fillna({"file": ""})
    if "line" in table:
        table = table.astype({"line": "int64"})
    return table.reset_index(drop=True)


def _read_fold_features(folder: Path, fold: int) -> pd.DataFrame:
    path = folder / _FOLD_FEATURES_FILE.format(fold)
    if not path.exists():
        return pd.DataFrame()
    return pd.read_parquet(path)


def _download_feature_importance(client: MlflowClient, run_id: str, scratch: str) -> pd.DataFrame:
    file_names = {artifact.path for artifact in client.list_artifacts(run_id)}
    if _FEATURE_IMPORTANCE_FILE not in file_names:
        return pd.DataFrame()
    return read_result_table(Path(client.download_artifacts(run_id, _FEATURE_IMPORTANCE_FILE, scratch)))


def _rebuild_plan(run_id: str, study: dict[str, Any], rows: _Rows, source: _Rows | None) -> Plan:
    """Split the stored rows into folds again, and check that these are the run's own folds."""
    kind = kind_named(study["kind"], study["classes"])
    inputs = Inputs(**study["inputs"])
    data = TrainingTable(*rows, kind, inputs).dataset()
    validation = Validation(**study["validation"])
    if source is not None:
        return make_test_plan(TrainingTable(*source, kind, inputs).dataset(), data, validation)
    plan = make_plan(data, validation)
    if not study["stratified"]:
        plan = replace(plan, folds=planned_folds(plan.data.keys, plan.validation))
    if plan.fingerprint() != study["folds_fingerprint"]:
        raise StoreError(
            f"The folds of run {run_id} can't be rebuilt with the libraries installed here. Tune again."
        )
    return plan


def _rebuild_recipes(study: dict[str, Any], plan: Plan) -> list[FoldConfigurations]:
    """Turn each fold's stored recipes into weighted configurations, by the class that they are for."""
    model_families = families_for(Search(**study["search"]), plan.data)
    folds = []
    for stored_recipes in study["recipes"]:
        by_class = {}
        for class_name in plan.data.parts():
            recipes = [recipe for recipe in stored_recipes if recipe.get(CLASS) == class_name]
            by_class[class_name] = [
                (Configuration.from_recipe(recipe, model_families), recipe["weight"]) for recipe in recipes
            ]
        folds.append(by_class)
    return folds


def _group_values(contributions: pd.DataFrame, prefix: str, plan: Plan) -> Floats:
    """Take each group's column with this prefix. The result has the shape (repeats, rows, groups)."""
    columns = [prefix + group for group in plan.data.group_names]
    values = contributions.reindex(columns=columns).to_numpy()
    return values.reshape(plan.validation.repeats, len(plan.data), -1)
