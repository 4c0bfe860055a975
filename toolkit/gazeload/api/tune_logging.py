"""What MLflow shows of a tuned study: its name, parameters, metrics, folds and version tags."""

import json
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gazeload.analysis.run_names import run_name as run_name
from gazeload.analysis.three_answers import new_unit
from gazeload.analysis.tune_result import TuneResult
from gazeload.tracking.old_runs import RunFiles
from gazeload.tracking.registry import ANSWER_PREFIX
from gazeload.tracking.runs import PARENT_TAG, create_ended_run, log_values
from gazeload_pipelines.validation.evaluation import Evaluation

if TYPE_CHECKING:
    from mlflow import MlflowClient

# These facts become tags of a registered version.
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


def log_study(
    client: "MlflowClient", experiment: str, result: TuneResult, evaluation: Evaluation, folder: Path
) -> None:
    """Log a study's values, the files in `folder`, and its folds to the result's run."""
    facts = {name: fact for name, fact in result.metrics["study"].items() if name != "run_id"}
    log_values(client, result.run_id, _run_parameters(result, facts), _run_metrics(result, evaluation))
    client.log_artifacts(result.run_id, str(folder))
    _log_folds(client, experiment, result)


def by_rank(configurations: Iterable[Any]) -> dict[str, Any]:
    return {f"recipe_{rank}": configuration for rank, configuration in enumerate(configurations, 1)}


def _run_parameters(result: TuneResult, facts: dict[str, Any]) -> dict[str, Any]:
    """Collect what MLflow shows as the run's parameters."""
    answers = {name: answer["answer"] for name, answer in result.metrics["answers"].items()}
    evidence = result.metrics["evidence"]
    versions = {"gazeload": version("gazeload"), "python": platform.python_version()}
    versions.update(result.model.trained.libraries)
    return {
        **facts,
        "answers": answers,
        "evidence": {"adjusted_for": evidence["adjusted_for"]} if evidence else {},
        "version": versions,
    }


def _run_metrics(result: TuneResult, evaluation: Evaluation) -> dict[str, Any]:
    """Collect what MLflow shows as the run's metrics: the scores, the groups, and the leading measures."""
    groups = result.importance.set_index("group")
    metrics = {
        **evaluation.metrics,
        "gain": groups["gain"].to_dict(),
        "importance": groups["share"].to_dict(),
        "impurity": groups["impurity_share"].to_dict(),
    }
    if result.measure_importance is not None:
        measures = result.measure_importance.drop_duplicates("measure").set_index("measure")
        leaders = measures.head(_LOGGED_MEASURES)
        metrics["shap"] = leaders["mean_abs_shap"].to_dict()
        metrics["direction"] = leaders["direction"].to_dict()
    return metrics


def _log_folds(client: "MlflowClient", experiment: str, result: TuneResult) -> None:
    """Log each outer fold as a child run, with its scores and the inner loss of each search trial."""
    tags = {PARENT_TAG: result.run_id}
    trials = result.trials
    for fold in result.folds.to_dict("records"):
        in_fold = trials["repeat"].eq(fold["repeat"]) & trials["fold"].eq(fold["fold"])
        losses = trials.loc[in_fold, ["trial", "inner_loss"]].dropna()
        steps = [("inner_loss", loss, int(trial)) for trial, loss in losses.itertuples(index=False)]

        # What is not taken out of the fold's row as a parameter is a score.
        parameters = {name: fold.pop(name) for name in ("repeat", "fold", "held_out")}
        parameters |= by_rank(json.loads(fold.pop("recipes")))
        name = f"fold {parameters['fold']}: {parameters['held_out']}"
        run_id = create_ended_run(client, experiment, name, tags, "FINISHED")
        # Under the studies' own names, the lucky scores of small folds would lead every search.
        log_values(client, run_id, parameters, {"fold": fold}, steps)


def version_tags(result: TuneResult | RunFiles) -> dict[str, str]:
    """Collect what the registry needs to list a version, and to compare it with the champion."""
    facts = result.metrics["study"]
    tags = {name: str(facts.get(name, "")) for name in _VERSION_FACTS}
    tags["scheme"] = new_unit(facts)
    metric = result.metrics["primary_metric"]
    score = result.metrics[metric]
    # In metrics.json, a score that is not defined is null.
    tags[metric] = "nan" if score is None else str(score)
    for question, answer in result.metrics["answers"].items():
        tags[ANSWER_PREFIX + question] = answer["answer"]
    return tags
