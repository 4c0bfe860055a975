"""Registered models: giving a run a version, and loading one by name."""

import json
import math
import re
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import mlflow.models
import numpy as np
import pandas as pd
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModelOutput

from gazeload.io.table_reading import PathArg
from gazeload.model.model import Model
from gazeload.tracking.names import BUNDLE, MODEL_FOLDER, PLUGINS, check_model_name
from gazeload.tracking.store import Store, missing_as, unless_it_exists, without_password
from gazeload_base.errors import GazeloadError, InputError, StoreError, argument
from gazeload_base.findings import listening
from gazeload_base.wording import some
from gazeload_features.core.registry import MEASURES, measure_key
from gazeload_pipelines.targets.target_kind import KINDS

# What the store said of each model that was loaded from it, in the form of `plugins_by_measure`.
STORED_PLUGINS: WeakKeyDictionary[Model, Mapping[str, str]] = WeakKeyDictionary()


def check_ready(model: Model) -> None:
    """Refuse a model that can't score all that it was made for."""
    require_measures(STORED_PLUGINS.get(model, {}))
    score_once(model)


def own_measures(model: Model) -> dict[str, str]:
    """Find the user's own measures that the model computes, each with the name of its module."""
    keys = map(measure_key, model.trained.inputs.groups)
    measures = [MEASURES[key] for key in keys if key in MEASURES]
    return {measure.key: measure.compute.__module__ for measure in measures if not measure.is_built_in}


def plugins_by_measure(model: Model) -> dict[str, str]:
    """Name the file of each own measure, or give "" for one of a notebook."""
    if model.trained.study_memory is None:
        # It was trained on a bare feature table, and needs no more than another.
        return {}
    paths = {
        key: getattr(sys.modules.get(module), "__file__", None) for key, module in own_measures(model).items()
    }
    return {key: Path(path or "").name for key, path in paths.items()}


def require_measures(plugins: Mapping[str, str]) -> None:
    """Refuse to go on without one of these measures. The mapping is that of `plugins_by_measure`."""
    missing = [key for key in plugins if key not in MEASURES]
    if not missing:
        return
    files = sorted({plugins[key] for key in missing} - {""})
    home = f"the plugin {some(files)}" if files else "a plugin"
    raise InputError(
        f"The model needs {some(missing)} from {home}, which is not loaded. Give that file as a plugin "
        "before the command's name, or in Python import it."
    )


def score_once(model: Model) -> None:
    """Make the model score, and raise the cause if it can't."""
    trained = model.trained
    try:
        # Real rows are the fairer trial: a user's own measure may well refuse a made-up recording.
        if trained.background is not None:
            scores = trained.ensemble.score(trained.background.rows)
            if not np.isfinite(scores).all():
                raise StoreError("The model gives no finite scores for its own training rows.")
        if trained.background is None or trained.inputs.encoders:
            tables = {name: pd.DataFrame(rows) for name, rows in trained.example_tables.items()}
            with listening(quiet=True):
                model.predict(tables.get("features", tables), despite_errors=True)
    except GazeloadError:
        raise
    except Exception as error:
        # The estimator may be the user's, and can raise anything.
        raise StoreError(f"The stored model fails to score, with {type(error).__name__}: {error}.") from error


CHAMPION = "champion"

# A new name is made with this tag, which has all that its first version needs, and loses it once it has one.
_PENDING = "gazeload.pending"


def register_version(client: MlflowClient, name: str, run_id: str, tags: dict[str, str]) -> str:
    """Give the run a version, and return the reference that loads it. It never displaces a champion."""
    _try_stored_model(client, run_id)
    return _add_version(client, name, run_id, tags)


def _add_version(client: MlflowClient, name: str, run_id: str, tags: dict[str, str]) -> str:
    """Take each step that is still to do, so that a registration that was cut short is completed."""
    logged = _logged_model(client, name, run_id, tags)
    earlier = [one for one in client.search_model_versions(f"run_id = '{run_id}'") if one.name == name]
    with _interruptions_deferred():
        with unless_it_exists():
            client.create_registered_model(name, {_PENDING: json.dumps([run_id, tags])})
        version = earlier or [
            client.create_model_version(
                name, logged.artifact_location, run_id, tags, model_id=logged.model_id
            )
        ]
        number = int(version[0].version)
        registered = client.get_registered_model(name)
        if (champion := registered.aliases.get(CHAMPION)) is None:
            client.set_registered_model_alias(name, CHAMPION, str(champion := number))
        if _PENDING in registered.tags:
            client.delete_registered_model_tag(name, _PENDING)
    return name if int(champion) == number else f"{name}@{number}"


def _try_stored_model(client: MlflowClient, run_id: str) -> None:
    """Load the run's model as it was stored and make it score, so that no version is of no use."""
    with tempfile.TemporaryDirectory() as scratch:
        bundle = client.download_artifacts(run_id, f"{MODEL_FOLDER}/artifacts/{BUNDLE}", scratch)
        try:
            score_once(Model.load(bundle))
        except GazeloadError as error:
            raise StoreError(
                f"The results are in run {run_id}, but its model is not registered. {error}"
            ) from error


def _logged_model(client: MlflowClient, name: str, run_id: str, tags: dict[str, str]) -> Any:
    """MLflow's interface lists a model under its experiment only if it is logged apart from its run."""
    run = client.get_run(run_id)
    found = client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run_id}'")
    # The name of a logged model may hold fewer characters than that of a registered one.
    logged = (
        found[0]
        if found
        else client.create_logged_model(run.info.experiment_id, re.sub(r"\W", "-", name), run_id, params=tags)
    )
    if logged.status != "READY":
        with tempfile.TemporaryDirectory() as scratch:
            client.log_model_artifacts(
                logged.model_id, client.download_artifacts(run_id, MODEL_FOLDER, scratch)
            )
        if not (run.outputs and run.outputs.model_outputs):
            client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
        for metric in tags.keys() & run.data.metrics.keys():
            client.log_metric(run_id, metric, run.data.metrics[metric], model_id=logged.model_id)
        client.finalize_logged_model(logged.model_id, "READY")
    return logged


def completed(store: Store, client: MlflowClient, registered: Any) -> Any:
    """MLflow makes a name and its version in two steps, so whoever meets a lone name takes the second."""
    if _PENDING not in registered.tags:
        return registered
    with store.lock("registry"):
        if pending := client.get_registered_model(registered.name).tags.get(_PENDING):
            _add_version(client, registered.name, *json.loads(pending))
    return client.get_registered_model(registered.name)


@contextmanager
def _interruptions_deferred() -> Iterator[None]:
    heard: list[int] = []
    # Only the main thread is interrupted, and only it may set a handler.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {one: signal.signal(one, lambda number, frame: heard.append(number)) for one in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if heard:
            signal.raise_signal(heard[0])


def registered_model(store: Store, client: MlflowClient, name: str) -> Any:
    try:
        with missing_as(""):
            found = client.get_registered_model(name)
    except StoreError as error:
        known = (
            some(one.name for one in client.search_registered_models())
            or f"none; tune with {argument('register')}"
        )
        raise StoreError(f"The store {store.name} has no model '{name}'. It has: {known}.") from error
    return completed(store, client, found)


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
    location = Store.of_models(store)
    return load_version(location, version_of(location, reference))


def name_and_alias(reference: str) -> tuple[str, str]:
    """Split a reference, which may also be MLflow's `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
    if reference.startswith("models:/"):
        reference = reference.removeprefix("models:/").replace("/", "@", 1)
    name, _, alias = reference.partition("@")
    return name, alias or CHAMPION


def version_of(store: Store, reference: str) -> Any:
    """Find MLflow's record of the version that the reference means now."""
    name, alias = name_and_alias(reference)
    check_model_name(name)
    with store.client() as client:
        registered = registered_model(store, client, name)
        newest = max((int(version.version) for version in registered.latest_versions), default=None)
        choices = [*registered.aliases]
        if newest:
            choices.append(f"versions up to {newest}")
            alias = str(newest) if alias == "latest" else alias
        missing = f"The model '{name}' has no alias or version '{alias}'. It has: {some(choices) or 'none'}."
        with missing_as(missing):
            if alias.isdecimal():
                return client.get_model_version(name, alias)
            return client.get_model_version_by_alias(name, alias)


def load_version(store: Store, version: Any) -> Model:
    """Load a version from its own source, which outlives its run."""
    with store.client() as client, tempfile.TemporaryDirectory() as scratch:
        source = client.get_model_version_download_uri(version.name, version.version)
        folder = Path(
            download_artifacts(
                source, dst_path=scratch, tracking_uri=store.uri, registry_uri=store.registry.uri
            )
        )
        bundle = folder / "artifacts" / BUNDLE
        if not bundle.is_dir():
            raise StoreError(
                f"Version {version.version} of '{version.name}' has no model of gazeload's in "
                f"{without_password(source)}. Name a version that `tune` made."
            )
        model = Model.load(bundle)
        metadata = mlflow.models.Model.load(str(folder)).metadata or {}
    if PLUGINS in metadata:
        STORED_PLUGINS[model] = metadata[PLUGINS]
    elif version.tags.get("inputs", "").startswith("fixations") and model.trained.study_memory is not None:
        # Earlier versions name no plugins, but one that took fixations had a measure for each feature.
        STORED_PLUGINS[model] = dict.fromkeys(map(measure_key, model.trained.inputs.groups), "")
    return model


def metrics_of(store: Store, version: Any) -> dict[str, Any]:
    """Read the metrics.json of a version's run. If that is gone, give what the version's tags hold."""
    if version.run_id:
        with suppress(StoreError), store.client() as client, tempfile.TemporaryDirectory() as scratch:
            path = client.download_artifacts(version.run_id, "metrics.json", scratch)
            return json.loads(Path(path).read_bytes())
    tags = version.tags
    metric = metric_among(tags)
    if not metric:
        return {}
    score = float(tags[metric])
    return {
        "primary_metric": metric,
        metric: score if math.isfinite(score) else None,
        "beats_baselines": tags.get("beats_baselines") == "True",
        "study": {"scheme": tags.get("scheme"), "simulated": tags.get("simulated") == "True"},
    }


def metric_among(tags: dict[str, str]) -> str:
    """Find the name of the held-out score among a version's tags, or give "" if it has none."""
    return next((kind.primary_metric for kind in KINDS.values() if kind.primary_metric in tags), "")


def as_model(reference: str | Model, store: PathArg | None) -> Model:
    if not isinstance(reference, str | Model):
        raise InputError(
            f"A {type(reference).__name__} is not a model. Give a registered model's name, or a Model such "
            "as the `model` of what `tune` returns."
        )
    return load_model(reference, store=store) if isinstance(reference, str) else reference
