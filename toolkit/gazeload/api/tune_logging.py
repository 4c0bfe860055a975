"""What MLflow shows of a tuned study: its parameters, metrics, data set, folds and version tags."""

import json
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag
from mlflow.types import ColSpec, Schema

from gazeload.analysis.three_answers import new_unit
from gazeload.analysis.tune_result import TuneResult
from gazeload.tables.inputs import Inputs
from gazeload.tracking.old_runs import RunFiles
from gazeload.tracking.registry import ANSWER_PREFIX
from gazeload.tracking.runs import PARENT_TAG, create_ended_run, log_datasets, log_values
from gazeload_base.wording import YES
from gazeload_pipelines.validation.evaluation import Evaluation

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
# These facts describe a data set, as far as a study has them.
_PROFILE_FACTS = ("participants", "tasks", "groups")
_CONTEXT_TAG = "mlflow.data.context"


def log_study(
    client: MlflowClient, experiment: str, result: TuneResult, evaluation: Evaluation, folder: Path
) -> None:
    """Log a study's values, its data sets, the files in `folder`, and its folds to the result's run."""
    facts = {name: fact for name, fact in result.metrics["study"].items() if name != "run_id"}
    log_values(client, result.run_id, _run_parameters(result, facts), _run_metrics(result, evaluation))
    log_datasets(client, result.run_id, _datasets(result))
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
    """Collect what MLflow shows as the run's metrics. A run has room for few, so the main ones come first."""
    metrics = evaluation.metrics
    main_metrics = (metrics["primary_metric"], metrics["verdict_metric"])
    logged: dict[str, Any] = {name: value for name, value in metrics.items() if isinstance(value, float)}
    for name in main_metrics:
        logged[f"{name}_low"], logged[f"{name}_high"] = metrics["intervals"][name]

    logged["answers"] = {name: answer["answer"] == YES for name, answer in metrics["answers"].items()}
    for part, name in (("evidence", "p"), ("permutation", "p_value"), ("search_metric", "value")):
        if metrics.get(part):
            logged[part] = {name: metrics[part][name]}

    groups = result.importance.set_index("group").sort_values("share", ascending=False)
    logged["importance"] = groups["share"].to_dict()
    logged["baselines"] = {}
    for baseline, scores in metrics["baselines"].items():
        logged["baselines"][baseline] = {name: scores[name] for name in main_metrics}
    logged["shap"] = groups["mean_abs_shapley"].to_dict()
    logged["gain"] = groups["gain"].to_dict()
    return logged


def _datasets(result: TuneResult) -> list[DatasetInput]:
    """Describe the table that the study was tuned on, and any other that it was tested on."""
    facts = result.metrics["study"]
    inputs = result.model.trained.inputs
    test = facts.get("test")
    # With test data, the study's own counts are those of the test.
    training_counts = test["trained_on"] if test else facts
    datasets = {"training": _dataset(facts["data"], facts["data_fingerprint"], inputs, training_counts)}
    if test:
        datasets["testing"] = _dataset(facts["test_data"], test["fingerprint"], inputs, facts)
    return [DatasetInput(dataset, [InputTag(_CONTEXT_TAG, use)]) for use, dataset in datasets.items()]


def _dataset(name: str, fingerprint: str, inputs: Inputs, facts: dict[str, Any]) -> Dataset:
    """Describe one feature table. Runs on the very same table share its entry."""
    columns = [ColSpec("string" if column in inputs.text else "double", column) for column in inputs.groups]
    profile = {"num_rows": facts["rows"], "level": inputs.level}
    profile |= {fact: facts[fact] for fact in _PROFILE_FACTS if fact in facts}
    return Dataset(
        name=name or "table",
        digest=fingerprint,
        # MLflow's own source for a table that a program has made. The run has the rows in its record.
        source_type="code",
        source=json.dumps({"tags": {"mlflow.source.name": "gazeload"}}),
        schema=json.dumps({"mlflow_colspec": Schema(columns).to_dict()}) if columns else None,
        profile=json.dumps(profile),
    )


def _log_folds(client: MlflowClient, experiment: str, result: TuneResult) -> None:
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
    tags["scheme"] = "study" if facts.get("test") else new_unit(facts)
    metric = result.metrics["primary_metric"]
    score = result.metrics[metric]
    # In metrics.json, a score that is not defined is null.
    tags[metric] = "nan" if score is None else str(score)
    for question, answer in result.metrics["answers"].items():
        tags[ANSWER_PREFIX + question] = answer["answer"]
    return tags
