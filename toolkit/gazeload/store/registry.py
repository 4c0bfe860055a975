"""Registered models: writing one in MLflow's format, giving it a version, and loading it by name."""

import re
import shutil
import tempfile
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from gazeload.errors import InputError, StoreError
from gazeload.model.model import Model
from gazeload.store.location import Store, missing_as
from gazeload.tables.reading import PathArg
from gazeload_features.notices import some

CHAMPION = "champion"
MODEL_FOLDER = "model"
_BUNDLE = "bundle"
_NAME = re.compile(r"\w[\w .-]{0,199}")
_LIBRARIES = (
    "mlflow numpy pandas scipy scikit-learn imbalanced-learn lightgbm xgboost xgboost-cpu optuna skops "
    "tree-sitter"
)
_SEQUENCE_LIBRARIES = "tensorflow tensorflow-cpu keras torch transformers"


def library_versions(model: Model) -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES.split() + _SEQUENCE_LIBRARIES.split() * model._has_network:
        try:
            # A build's own mark, as in 2.13.0+cpu, is in no package index.
            versions[name] = version(name).partition("+")[0]
        except PackageNotFoundError:
            continue
    return versions


def check_model_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"'{name}' can't name a model. Use up to 200 letters, digits, spaces, '.', '_' and '-'."
        )


def write_mlflow_model(model: Model, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, _BUNDLE))
        # MLflow records where the script was, and a shared store should not tell where gazeload is installed.
        script = shutil.copy(Path(__file__).parents[1] / "model" / "mlflow_entry.py", scratch)
        mlflow.pyfunc.save_model(
            path=str(folder),
            python_model=str(script),
            artifacts={_BUNDLE: str(Path(scratch, _BUNDLE))},
            # gazeload itself is not listed: it is in no package index, where its name could be anyone's.
            pip_requirements=[f"{name}=={number}" for name, number in library_versions(model).items()],
            metadata={"target": model.target.name, "level": model.level},
        )


def register(client: MlflowClient, name: str, run_id: str, tags: dict[str, str]) -> tuple[int, bool]:
    """The new version, and whether it became the champion. It never displaces one."""
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{client.get_run(run_id).info.artifact_uri}/{MODEL_FOLDER}"
    number = client.create_model_version(name, source, run_id, tags=tags).version
    becomes_champion = CHAMPION not in client.get_registered_model(name).aliases
    if becomes_champion:
        client.set_registered_model_alias(name, CHAMPION, number)
    return int(number), becomes_champion


def registered_model(store: Store, client: MlflowClient, name: str) -> Any:
    known = some(model.name for model in client.search_registered_models()) or "none; use `tune --register`"
    with missing_as(f"The store {store.name} has no model '{name}'. It has: {known}."):
        return client.get_registered_model(name)


def load_model(reference: str, *, store: PathArg | None = None) -> Model:
    """A registered model: `NAME` for its champion, `NAME@ALIAS`, or `NAME@VERSION`."""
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
