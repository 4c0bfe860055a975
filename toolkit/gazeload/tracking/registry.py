"""Registered models: loading one by its name, and registering a run's model as a new version."""

import json
import math
import re
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow.models
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModel, LoggedModelOutput, Run
from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from gazeload.io.table_reading import PathArg
from gazeload.model.model import Model
from gazeload.tracking.names import BUNDLE, MODEL_FOLDER, PLUGINS, check_model_name
from gazeload.tracking.readiness import STORED_PLUGINS, score_once
from gazeload.tracking.runs import DESCRIPTION_TAG
from gazeload.tracking.store import Store, missing_as, unless_it_exists, without_password
from gazeload_base.errors import GazeloadError, InputError, StoreError, argument
from gazeload_base.wording import markdown_text, some
from gazeload_features.core.registry import measure_key
from gazeload_pipelines.targets.target_kind import KINDS

CHAMPION = "champion"
# A version's tags and a run's parameters have each of the three answers under this prefix.
ANSWER_PREFIX = "answers."
QUESTIONS = ("predicts", "beats_reading_time", "gaze_tells")
# A new name is made with this tag, which has all that its first version needs, and loses it once it has one.
_PENDING_TAG = "gazeload.pending"
_LONGEST_DESCRIPTION = 5000


def load_model(reference: str, *, store: PathArg | None = None) -> Model:
    """Load a registered model.

    Args:
        reference: `NAME` for the champion of that name, or `NAME@ALIAS` or `NAME@VERSION` for another
            version.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.

    Returns:
        A `Model`.

    Examples:
        >>> # The example of `tune` has registered this model.
        >>> gazeload.load_model("demand@1").level
        'fragment'
    """
    model_store = Store.of_models(store)
    return load_version(model_store, find_version(model_store, reference))


def as_model(reference: str | Model, store: PathArg | None) -> Model:
    """Load the model that a name refers to. A `Model` is returned as it is."""
    if isinstance(reference, Model):
        return reference
    if isinstance(reference, str):
        return load_model(reference, store=store)
    raise InputError(
        f"A {type(reference).__name__} is not a model. Give a registered model's name, or a Model such "
        "as the `model` of what `tune` returns."
    )


def split_reference(reference: str) -> tuple[str, str]:
    """Split a reference into the model's name and its alias or version.

    It may also be MLflow's `models:/NAME@ALIAS` or `models:/NAME/VERSION`.
    """
    if reference.startswith("models:/"):
        reference = reference.removeprefix("models:/").replace("/", "@", 1)
    name, _, alias = reference.partition("@")
    return name, alias or CHAMPION


def find_registered_model(store: Store, client: MlflowClient, name: str) -> RegisteredModel:
    """Get MLflow's record of a name, or else tell the user which names there are."""
    try:
        with missing_as(f"There is no model '{name}'."):
            registered = client.get_registered_model(name)
    except StoreError as error:
        names = [model.name for model in client.search_registered_models()]
        choices = some(names) or f"none; tune with {argument('register')}"
        raise StoreError(f"The store {store.name} has no model '{name}'. It has: {choices}.") from error
    return complete_registration(store, client, registered)


def find_version(store: Store, reference: str) -> ModelVersion:
    """Get MLflow's record of the version that the reference means now."""
    name, alias = split_reference(reference)
    check_model_name(name)
    with store.client() as client:
        registered = find_registered_model(store, client, name)
        choices = list(registered.aliases)
        if registered.latest_versions:
            newest = max(int(version.version) for version in registered.latest_versions)
            choices.append(f"versions up to {newest}")
            if alias == "latest":
                alias = str(newest)
        message = f"The model '{name}' has no alias or version '{alias}'. It has: {some(choices) or 'none'}."
        with missing_as(message):
            if alias.isdecimal():
                return client.get_model_version(name, alias)
            return client.get_model_version_by_alias(name, alias)


def load_version(store: Store, version: ModelVersion) -> Model:
    """Load a version from its own source, which outlives its run, and note the plugins that it needs."""
    with store.client() as client, tempfile.TemporaryDirectory() as scratch:
        source = client.get_model_version_download_uri(version.name, version.version)
        folder = download_artifacts(
            source, dst_path=scratch, tracking_uri=store.uri, registry_uri=store.registry.uri
        )
        bundle = Path(folder, "artifacts", BUNDLE)
        if not bundle.is_dir():
            raise StoreError(
                f"Version {version.version} of '{version.name}' has no model of gazeload's in "
                f"{without_password(source)}. Name a version that `tune` made."
            )
        model = Model.load(bundle)
        metadata = mlflow.models.Model.load(folder).metadata or {}

    takes_fixations = version.tags.get("inputs", "").startswith("fixations")
    if PLUGINS in metadata:
        STORED_PLUGINS[model] = metadata[PLUGINS]
    elif takes_fixations and model.trained.study_memory is not None:
        # Earlier formats name no plugins, but a model that took fixations had a measure for each feature.
        STORED_PLUGINS[model] = {measure_key(column): "" for column in model.trained.inputs.groups}
    return model


def read_version_metrics(store: Store, version: ModelVersion) -> dict[str, Any]:
    """Read the metrics.json of a version's run. If that is gone, give what the version's tags hold."""
    if version.run_id:
        with suppress(StoreError), store.client() as client, tempfile.TemporaryDirectory() as scratch:
            path = client.download_artifacts(version.run_id, "metrics.json", scratch)
            return json.loads(Path(path).read_bytes())
    tags = version.tags
    metric = primary_metric_in(tags)
    if not metric:
        return {}
    score = float(tags[metric])
    return {
        "primary_metric": metric,
        metric: score if math.isfinite(score) else None,
        "answers": {question: {"answer": answer} for question, answer in answers_in(tags).items()},
        "study": {"scheme": tags.get("scheme"), "simulated": tags.get("simulated") == "True"},
    }


def answers_in(values: dict[str, str]) -> dict[str, str]:
    """Find those of the three answers that a version's tags or a run's parameters have."""
    return {name: values[ANSWER_PREFIX + name] for name in QUESTIONS if ANSWER_PREFIX + name in values}


def primary_metric_in(tags: dict[str, str]) -> str:
    """Find the name of the held-out score among a version's tags, or give "" if it has none."""
    for kind in KINDS.values():
        if kind.primary_metric in tags:
            return kind.primary_metric
    return ""


def register_version(client: MlflowClient, name: str, run_id: str, tags: dict[str, str]) -> str:
    """Give the run a version, and return the reference that loads it. It never displaces a champion."""
    _check_stored_model(client, run_id)
    return _add_version(client, name, run_id, tags)


def complete_registration(store: Store, client: MlflowClient, registered: RegisteredModel) -> RegisteredModel:
    """Add the first version of a name that a kill left without one, and return the name's current record.

    MLflow makes a name and its version in two steps, so whoever meets a lone name takes the second.
    """
    if _PENDING_TAG not in registered.tags:
        return registered
    name = registered.name
    with store.lock("registry"):
        # Another process may have finished it while this one waited for the lock.
        pending = client.get_registered_model(name).tags.get(_PENDING_TAG)
        if pending:
            run_id, tags = json.loads(pending)
            _add_version(client, name, run_id, tags)
    return client.get_registered_model(name)


def _check_stored_model(client: MlflowClient, run_id: str) -> None:
    """Load the run's model as it was stored and make it score, so that no useless version is registered."""
    with tempfile.TemporaryDirectory() as scratch:
        bundle = client.download_artifacts(run_id, f"{MODEL_FOLDER}/artifacts/{BUNDLE}", scratch)
        try:
            score_once(Model.load(bundle))
        except GazeloadError as error:
            raise StoreError(
                f"The results are in run {run_id}, but its model is not registered. {error}"
            ) from error


def _add_version(client: MlflowClient, name: str, run_id: str, tags: dict[str, str]) -> str:
    """Take each step of a registration that is still to do, so that one that was cut short is completed."""
    run = client.get_run(run_id)
    description = _describe_version(run, tags)
    logged = _log_model(client, name, run, tags, description)
    versions_of_run = client.search_model_versions(f"run_id = '{run_id}'")
    version = next((version for version in versions_of_run if version.name == name), None)

    with _defer_interruptions():
        with unless_it_exists():
            pending = {_PENDING_TAG: json.dumps([run_id, tags])}
            client.create_registered_model(name, pending, _describe_name(tags))
        if version is None:
            version = client.create_model_version(
                name,
                logged.artifact_location,
                run_id,
                tags,
                description=description,
                model_id=logged.model_id,
            )
        number = int(version.version)

        registered = client.get_registered_model(name)
        if CHAMPION not in registered.aliases:
            client.set_registered_model_alias(name, CHAMPION, str(number))
        if _PENDING_TAG in registered.tags:
            client.delete_registered_model_tag(name, _PENDING_TAG)

    champion = int(registered.aliases.get(CHAMPION, number))
    return name if champion == number else f"{name}@{number}"


def _describe_name(tags: dict[str, str]) -> str:
    """Describe a new name in Markdown, in words that stay true whatever its later versions predict."""
    text = f"Models of gazeload, first made to predict '{tags['target']}' for each {tags['level']}."
    return markdown_text(f"{text} Each version has its own description and held-out score.")


def _describe_version(run: Run, tags: dict[str, str]) -> str:
    """Say in Markdown what a version predicts and needs, and add its run's description, the verdict."""
    text = f"Predicts '{tags['target']}' for each {tags['level']}."
    if tags["inputs"]:
        text += f" It needs {tags['inputs']}."
    if tags["simulated"] == "True":
        text += " It was trained or tested on simulated data."
    paragraphs = [markdown_text(text), run.data.tags.get(DESCRIPTION_TAG, "")]
    return "\n\n".join(paragraphs).strip()[:_LONGEST_DESCRIPTION]


def _log_model(
    client: MlflowClient, name: str, run: Run, tags: dict[str, str], description: str
) -> LoggedModel:
    """Copy the run's model into a logged model of MLflow's, unless that is done already.

    MLflow's interface lists a model under its experiment only if it is logged apart from its run.
    """
    run_id = run.info.run_id
    experiment_id = run.info.experiment_id
    logged_before = client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'")
    if logged_before:
        logged = logged_before[0]
    else:
        # The name of a logged model may hold fewer characters than that of a registered one.
        logged_name = re.sub(r"\W", "-", name)
        logged = client.create_logged_model(
            experiment_id, logged_name, run_id, tags={DESCRIPTION_TAG: description}, params=tags
        )
    if logged.status == "READY":
        return logged

    with tempfile.TemporaryDirectory() as scratch:
        folder = client.download_artifacts(run_id, MODEL_FOLDER, scratch)
        client.log_model_artifacts(logged.model_id, folder)
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    metric = primary_metric_in(tags)
    if metric in run.data.metrics:
        client.log_metric(run_id, metric, run.data.metrics[metric], model_id=logged.model_id)
    client.finalize_logged_model(logged.model_id, "READY")
    return logged


@contextmanager
def _defer_interruptions() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until the block has ended."""
    received = []
    handlers_before = {}
    # Only the main thread is interrupted, and only it may set a handler.
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            handlers_before[number] = signal.signal(number, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        for number, handler in handlers_before.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
