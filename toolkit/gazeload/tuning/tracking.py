"""A study's settings, scores and files as an MLflow run, with a child run for each fold."""

import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gazeload.tracking.runs import ended_run, log_values
from gazeload.tuning.result import TuneResult
from gazeload_pipelines.validation.evaluation import Evaluation

if TYPE_CHECKING:
    from mlflow import MlflowClient

_LOGGED_MEASURES = 20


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
