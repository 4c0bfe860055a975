"""The files that let a stored study be taken up again: its rows, and how they were validated."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.io.table_reading import read_table
from gazeload.io.writing import read_with_series, write_json, write_with_series
from gazeload.tables.inputs import Inputs
from gazeload.tables.training_table import TrainingTable
from gazeload.tracking.names import FORMAT, RECORD_FOLDER
from gazeload.tracking.old_runs import RunFiles, upgrade
from gazeload.tracking.runs import finished_run
from gazeload.tracking.store import Store
from gazeload_base.arrays import Floats
from gazeload_base.errors import StoreError
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.search.options import Search, Validation, families_for
from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.targets.target_kind import kind_named
from gazeload_pipelines.validation.ablation import FoldRecipes
from gazeload_pipelines.validation.evaluation import GAIN_PREFIX, SHAPLEY_PREFIX, Evaluation
from gazeload_pipelines.validation.plan import Plan, make_plan, planned_folds

ABOUT_FILE = "about.json"
_TEXT = (
    "participant",
    "task",
    "file",
    "fragment",
    "group",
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


def read_facts(record: Path) -> dict[str, Any]:
    return read_json(record / ABOUT_FILE) if (record / ABOUT_FILE).exists() else {}


def read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8"))


def read_result_table(path: Path, keys: Sequence[str] = ()) -> pd.DataFrame:
    raw = read_table(path, ["participant", "task", "group", "fold", "line"])
    table = pd.DataFrame(
        {
            name: raw.text(name) if name in (*_TEXT, *keys) else raw.ungrouped_numbers(name)
            for name in raw.frame
        }
    )
    return (
        table.fillna({"file": ""}).astype({"line": "int64"} if "line" in table else {}).reset_index(drop=True)
    )


_FOLD_FEATURES = "features-of-fold-{}.parquet"

_FEATURES = "feature_importance.csv"


@dataclass(frozen=True)
class Record:
    """A stored study, read back so that its models can be trained again.

    `recipes` has each fold's chosen recipes, and `fold_features` any features that it measured with settings
    or norms of its own. `shapley` and `gains` go by repeat, row and group. Gains that the run did not keep
    are missing. The `facts` of its study and its `feature_importance` may be empty.
    """

    run_id: str
    name: str
    plan: Plan
    recipes: list[FoldRecipes]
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
    folder = run_folder / RECORD_FOLDER
    folder.mkdir()
    write_with_series(training.table, training.inputs.series, folder / "table.parquet")
    training.labels.to_frame("label").to_parquet(folder / "labels.parquet", index=False)
    evaluation.contributions.to_parquet(folder / "contributions.parquet", index=False)
    evaluation.baseline_predictions.to_parquet(folder / "baselines.parquet", index=False)
    for number, features in enumerate(evaluation.fold_features):
        if not features.empty:
            features.to_parquet(folder / _FOLD_FEATURES.format(number), index=False)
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
    write_json(study, folder / "study.json")


def read_record(store: Store, run_id: str) -> Record:
    with store.client() as client, tempfile.TemporaryDirectory() as scratch:
        run = finished_run(store, client, run_id)
        folder = Path(client.download_artifacts(run_id, RECORD_FOLDER, scratch))
        study = json.loads((folder / "study.json").read_text(encoding="utf-8"))
        labels, contributions = (
            pd.read_parquet(folder / f"{one}.parquet") for one in ("labels", "contributions")
        )
        metrics = json.loads(Path(client.download_artifacts(run_id, "metrics.json", scratch)).read_bytes())
        features, facts = pd.DataFrame(), read_facts(folder)
        if _FEATURES in {one.path for one in client.list_artifacts(run_id)}:
            features = read_result_table(Path(client.download_artifacts(run_id, _FEATURES, scratch)))
        table = read_with_series(folder / "table.parquet", study["inputs"]["series"])
        paths = [folder / _FOLD_FEATURES.format(number) for number in range(len(study["recipes"]))]
        fold_features = [pd.read_parquet(path) if path.exists() else pd.DataFrame() for path in paths]
    upgrade(stored := RunFiles(study, metrics, {"feature_importance": features}))
    features = stored.tables["feature_importance"]
    kind = kind_named(study["kind"], study["classes"])
    training = TrainingTable(table, labels["label"], kind, Inputs(**study["inputs"]))
    plan = make_plan(training.dataset(), Validation(**study["validation"]))
    if not study["stratified"]:
        plan = replace(plan, folds=planned_folds(plan.data.keys, plan.validation))
    if plan.fingerprint() != study["folds_fingerprint"]:
        raise StoreError(
            f"The folds of run {run_id} can't be rebuilt with the libraries installed here. Tune again."
        )
    shape = plan.validation.repeats, len(plan.data), -1
    shapley, gains = (
        contributions.reindex(columns=[prefix + one for one in plan.data.group_names])
        .to_numpy()
        .reshape(shape)
        for prefix in (SHAPLEY_PREFIX, GAIN_PREFIX)
    )
    families = families_for(Search(**study["search"]), plan.data)
    recipes = [
        {
            name: [
                (Configuration.from_recipe(recipe, families), recipe["weight"])
                for recipe in fold
                if recipe.get(CLASS) == name
            ]
            for name in plan.data.parts()
        }
        for fold in study["recipes"]
    ]
    return Record(
        run_id, run.info.run_name, plan, recipes, fold_features, shapley, gains, metrics, facts, features
    )
