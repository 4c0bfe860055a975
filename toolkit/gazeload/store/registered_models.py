"""Registered models: writing one in MLflow's format, giving it a version, and loading it by name."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow import MlflowClient

from gazeload.files.table_reading import PathArg
from gazeload.modelling.model.model import Model, libraries_of
from gazeload.store.location import Store
from gazeload.store.names import MODEL_FOLDER, check_model_name
from gazeload.store.refusals import missing_as, unless_it_exists
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError, StoreError
from gazeload_base.notices import some

CHAMPION = "champion"
_BUNDLE = "bundle"


def write_mlflow_model(model: Model, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, _BUNDLE))
        # MLflow records where the script was, and a shared store should not tell where gazeload is installed.
        script = shutil.copy(Path(__file__).with_name("mlflow_entry.py"), scratch)
        mlflow.pyfunc.save_model(
            path=str(folder),
            python_model=str(script),
            artifacts={_BUNDLE: str(Path(scratch, _BUNDLE))},
            # gazeload itself is not listed: it is in no package index, where its name could be anyone's.
            pip_requirements=[f"{name}=={number}" for name, number in libraries_of(model).items()],
            metadata={"target": model.target.name, "level": model.level},
        )


def register_version(client: MlflowClient, name: str, run_id: str, tags: dict[str, str]) -> str:
    """Give the run a version, and return the reference that loads it. It never displaces a champion.

    Each step is taken only if it is still to do, so a registration that was cut short is completed.
    """
    source = f"{client.get_run(run_id).info.artifact_uri}/{MODEL_FOLDER}"
    earlier = [one for one in client.search_model_versions(f"run_id = '{run_id}'") if one.name == name]
    with _interruptions_deferred():
        with unless_it_exists():
            client.create_registered_model(name)
        number = int(
            (earlier[0] if earlier else client.create_model_version(name, source, run_id, tags)).version
        )
        if (champion := client.get_registered_model(name).aliases.get(CHAMPION)) is None:
            client.set_registered_model_alias(name, CHAMPION, str(champion := number))
    return name if int(champion) == number else f"{name}@{number}"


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
    known = (
        some(model.name for model in client.search_registered_models())
        or f"none; tune with {argument('register')}"
    )
    with missing_as(f"The store {store.name} has no model '{name}'. It has: {known}."):
        return client.get_registered_model(name)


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
    name, _, alias = reference.partition("@")
    check_model_name(name)
    alias, location = alias or CHAMPION, Store.at(store)
    with location.client() as client, tempfile.TemporaryDirectory() as scratch:
        registered = registered_model(location, client, name)
        choices = some(
            [*registered.aliases, *(f"versions up to {one.version}" for one in registered.latest_versions)]
        )
        with missing_as(f"The model '{name}' has no alias or version '{alias}'. It has: {choices}."):
            found = (client.get_model_version if alias.isdecimal() else client.get_model_version_by_alias)(
                name, alias
            )
        if not found.run_id:
            raise StoreError(f"The model '{name}' does not come from a gazeload run. Name one that does.")
        return Model.load(
            client.download_artifacts(found.run_id, f"{MODEL_FOLDER}/artifacts/{_BUNDLE}", scratch)
        )


def as_model(reference: str | Model, store: PathArg | None) -> Model:
    if not isinstance(reference, str | Model):
        raise InputError(
            f"A {type(reference).__name__} is not a model. Give a registered model's name, or a Model such "
            "as the `model` of what `tune` returns."
        )
    return load_model(reference, store=store) if isinstance(reference, str) else reference
