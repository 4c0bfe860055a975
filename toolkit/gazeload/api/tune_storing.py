"""Putting an evaluated study into the store. After an interruption, the same steps complete it."""

import hashlib
import json
import platform
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gazeload.analysis.feature_importance import importance_tables
from gazeload.analysis.three_answers import new_unit
from gazeload.analysis.tune_result import TuneResult
from gazeload.io.cache import key_of
from gazeload.io.destination import Destination
from gazeload.io.writing import write_json, write_table
from gazeload.model.building import build_model
from gazeload.model.trained import needed_inputs
from gazeload.reports.report_data import read_report_data, write_explanations, write_study_facts
from gazeload.reports.run_report import write_report
from gazeload.study.code import unseen_lines
from gazeload.tables.inputs import Inputs
from gazeload.tables.plain_tables import with_row_numbers
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable
from gazeload.tables.tunable_features import under
from gazeload.tracking.journals import OpenJournal
from gazeload.tracking.mlflow_models import write_mlflow_model
from gazeload.tracking.names import ALL_TABLES, FORMAT, FORMAT_TAG, MODEL_FOLDER, RECORD_FOLDER
from gazeload.tracking.registry import register_version
from gazeload.tracking.run_files import read_facts, write_record
from gazeload.tracking.runs import (
    OPEN_STUDY_TAG,
    description_tag,
    ended_run,
    interrupted_run,
    log_values,
    open_run,
)
from gazeload.tracking.store import Store
from gazeload_features.core.levels import PARTICIPANT, ROW, measured_level
from gazeload_pipelines.data.identities import TASK_SEPARATOR
from gazeload_pipelines.validation.evaluation import SHAPLEY_PREFIX, Evaluation

if TYPE_CHECKING:
    from mlflow import MlflowClient

_VERSION_FACTS = (
    "target",
    "level",
    "scheme",
    "simulated",
    "inputs",
    "folds_fingerprint",
    "labels_fingerprint",
)
_LOGGED_MEASURES = 20


def store_study(
    store: Store,
    journal: OpenJournal,
    target: Target,
    training: TrainingTable,
    evaluation: Evaluation,
    about: dict[str, Any],
    register: str | None,
    out: Destination | None,
    with_report: bool,
) -> TuneResult:
    """Log the study of this `journal` as a run, copy its files to `out`, and register its model.

    `about` has the facts of its rows, for the methods text.
    """
    model, unseen = (
        build_model(training, target, evaluation.plan, evaluation.search, evaluation.final),
        unseen_lines(training.study),
    )
    evaluation = _with_shown_keys(evaluation, model.level)
    facts, scores = _facts(journal.key, model.target, training, evaluation, len(unseen)), evaluation.metrics
    name = f"{target.name}, {model.level}, new {new_unit(facts)}" + " (simulated)" * facts["simulated"]
    # Runs of another budget share the journal, and must not be taken for this one.
    key = key_of(journal.key, evaluation.search.trials, evaluation.search.seconds)
    studies = evaluation.studies.assign(storage=evaluation.studies["study_name"].map(journal.storage_of))
    tags = {FORMAT_TAG: str(FORMAT), OPEN_STUDY_TAG: key} | description_tag(scores["verdict"])
    shap, predictions = evaluation.shap, evaluation.predictions
    folds = predictions.groupby([name for name in ("repeat", "fold") if name in predictions]).ngroup()
    explained = importance_tables(shap, training.inputs, folds) if shap else {}

    def written(run_id: str, folder: Path) -> TuneResult:
        result = TuneResult(
            run_id=run_id,
            metrics={**scores, "study": {"run_id": run_id, **facts}},
            predictions=evaluation.predictions,
            importance=evaluation.importance,
            folds=evaluation.folds,
            trials=evaluation.trials,
            studies=studies,
            model=model,
            reference=None,
            unseen=unseen,
            store=str(store.folder or store.uri),
            feature_trials=evaluation.feature_trials,
            setting_importance=evaluation.setting_importance,
            _shap=shap,
            **explained,
        )
        _write_files(result, training, evaluation, about, folder)
        if with_report:
            write_report(read_report_data(folder), folder)
        return result

    experiment = store.ensure()
    with store.client() as client, tempfile.TemporaryDirectory() as scratch:
        if run_id := interrupted_run(client, experiment, key):
            result = written(run_id, Path(scratch))
        else:
            with open_run(client, experiment, name, tags) as run_id:
                result = written(run_id, Path(scratch))
                write_mlflow_model(model, Path(scratch, MODEL_FOLDER))
                log_study(client, run_id, facts, model.trained.libraries, evaluation, result, Path(scratch))
        if out is not None:
            with out.replaced() as folder:
                inner = shutil.ignore_patterns(RECORD_FOLDER, MODEL_FOLDER)
                shutil.copytree(scratch, folder, dirs_exist_ok=True, ignore=inner)
        if register is not None:
            shown = {one: str(facts[one]) for one in _VERSION_FACTS} | {"scheme": new_unit(facts)}
            shown |= {one: str(scores[one]) for one in (scores["primary_metric"], "beats_baselines")}
            with store.lock("registry"):
                result = replace(result, reference=register_version(client, register, run_id, shown))
        client.delete_tag(run_id, OPEN_STUDY_TAG)
    return result


def _with_shown_keys(evaluation: Evaluation, level: str) -> Evaluation:
    """Take out the keys that only the folds and the baselines needed."""
    names = ("predictions", "baseline_predictions", "contributions")
    tables = {name: getattr(evaluation, name) for name in names}
    if level == PARTICIPANT:
        tables = {name: table.drop(columns="task") for name, table in tables.items()}
    if level == ROW:
        tables = {name: with_row_numbers(table) for name, table in tables.items()}
    return replace(evaluation, **tables)


def _facts(
    key: str, target: Target, training: TrainingTable, evaluation: Evaluation, unseen: int
) -> dict[str, Any]:
    """What was run, for the run's parameters and for `study` in metrics.json."""
    plan, study, inputs = evaluation.plan, training.study, training.inputs
    return {
        "target": target.name,
        "description": target.description,
        "kind": target.kind,
        "level": inputs.level,
        **asdict(plan.validation),
        "rows": len(plan.data),
        **_unit_counts(plan.data.keys, inputs, unseen),
        "encoders": list(inputs.encoders),
        "simulated": bool(study and study.config.simulated),
        "data_fingerprint": training.fingerprint(),
        "folds_fingerprint": plan.fingerprint(),
        "labels_fingerprint": hashlib.sha256(plan.data.labels.tobytes()).hexdigest()[:16],
        "inputs": needed_inputs(inputs, study is None or measured_level(inputs.level) in study.ready_made),
        "covariates": [] if training.covariates is None else [name.strip() for name in training.covariates],
        "journal": key,
        "cut": target.cut,
        "positive": target.positive,
        "classes": list(target.order),
        "search": asdict(evaluation.search) | {"encoders": list(inputs.encoders)},
        "features": training.settings
        and under(training.settings, evaluation.final.feature_choice).model_dump(),
        **(
            {"given_features": training.settings.model_dump()}
            if training.remeasuring and training.settings
            else {}
        ),
        "final": {f"recipe_{rank}": recipe for rank, recipe in enumerate(evaluation.final.recipes, 1)},
    }


def _unit_counts(keys: pd.DataFrame, inputs: Inputs, unseen: int) -> dict[str, Any]:
    units = keys[PARTICIPANT].nunique()
    if inputs.level == ROW:
        return {"groups": units, "grouped_by": inputs.aliases[PARTICIPANT] if units < len(keys) else None}
    tasks = keys["task"].str.split(TASK_SEPARATOR).explode().nunique()
    return {"participants": units, "tasks": tasks, "unseen_lines": unseen}


def _write_files(
    result: TuneResult, training: TrainingTable, evaluation: Evaluation, about: dict[str, Any], folder: Path
) -> None:
    for name in ALL_TABLES:
        if (table := getattr(result, name)) is not None:
            write_table(table, folder / f"{name}.csv")
    write_json(result.metrics, folder / "metrics.json")
    write_record(training, evaluation, folder)
    model = result.model
    write_study_facts(
        training.study, model.target.name, measured_level(model.level), model.trained.libraries, folder
    )
    explained = int(evaluation.contributions.filter(like=SHAPLEY_PREFIX).notna().any(axis=1).sum())
    record = folder / RECORD_FOLDER
    write_json(read_facts(record) | about | {"explained_rows": explained}, record / "about.json")
    write_explanations(result.predictions, evaluation.shap, evaluation.final.ensemble, folder)


def log_study(
    client: "MlflowClient",
    run_id: str,
    settings: Mapping[str, Any],
    libraries: Mapping[str, str],
    evaluation: Evaluation,
    result: TuneResult,
    files: Path,
) -> None:
    versions = {"gazeload": version("gazeload"), "python": platform.python_version(), **libraries}
    importance = evaluation.importance.set_index("group")
    figures = {
        **evaluation.metrics,
        "gain": importance["gain"].to_dict(),
        "importance": importance["share"].to_dict(),
        "impurity": importance["impurity_share"].to_dict(),
    }
    if result.measure_importance is not None:
        leaders = (
            result.measure_importance.drop_duplicates("measure").head(_LOGGED_MEASURES).set_index("measure")
        )
        figures |= {"shap": leaders["mean_abs_shap"].to_dict(), "direction": leaders["direction"].to_dict()}
    answers = {name: one["answer"] for name, one in evaluation.metrics["answers"].items()}
    tested = evaluation.metrics["evidence"]
    evidence = {"adjusted_for": tested["adjusted_for"]} if tested else {}
    log_values(
        client, run_id, {**settings, "answers": answers, "evidence": evidence, "version": versions}, figures
    )
    client.log_artifacts(run_id, str(files))
    experiment = client.get_run(run_id).info.experiment_id
    for fold in evaluation.folds.to_dict("records"):
        trials = evaluation.trials[
            evaluation.trials["repeat"].eq(fold["repeat"]) & evaluation.trials["fold"].eq(fold["fold"])
        ]
        _log_fold(client, experiment, run_id, fold, trials)


def _log_fold(
    client: "MlflowClient", experiment: str, parent: str, fold: dict[str, Any], trials: pd.DataFrame
) -> None:
    place = {name: fold.pop(name) for name in ("repeat", "fold", "held_out")}
    recipes = {f"recipe_{rank}": recipe for rank, recipe in enumerate(json.loads(fold.pop("recipes")), 1)}
    name = f"fold {place['fold']}: {place['held_out']}"
    run_id = ended_run(client, experiment, name, {"mlflow.parentRunId": parent}, "FINISHED")
    losses = trials[["trial", "inner_loss"]].dropna().itertuples(index=False)
    steps = [("inner_loss", loss, int(step)) for step, loss in losses]
    log_values(client, run_id, {**place, **recipes}, fold, steps)
