"""Opening a store, which is a folder with an SQLite database or any other tracking URI, and its errors.

MLflow takes seconds to load, so it is imported only when a client is asked for.
"""

import logging
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from gazeload.io.cache import cache_folder, key_of
from gazeload.io.staging import check_folder_destination
from gazeload.io.table_reading import PathArg
from gazeload.tracking.names import EXPERIMENT, sqlite_uri
from gazeload_base.errors import StoreError, argument

if TYPE_CHECKING:
    from mlflow import MlflowClient

_DATABASE_FILE = "mlflow.db"
_SQLITE_URI = re.compile(r"sqlite(\+pysqlite)?:///")
# These look like the name of a folder, but mean a kind of store to MLflow.
_OTHER_KIND_OF_STORE = re.compile(
    r"(?i)databricks(-uc)?$|(databricks(-uc)?|uc|file|https?|sqlite|mysql|mssql|postgresql)(\+\w+)?:"
)
_FULL_DISK = re.compile("No space left|quota exceeded|too large|disk is full|disk I/O error")

# Without this tag, MLflow's interface opens an experiment on its traces, and not on its runs.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
# MLflow reads these variables on each use, and has no argument for them.
_QUIET_ENVIRONMENT = {
    # An unreachable server otherwise takes minutes to fail.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@dataclass(frozen=True)
class Store:
    """The place where MLflow keeps runs and models.

    Attributes:
        uri: MLflow's tracking URI.
        database: The SQLite file, beside which the artifacts and journals lie, or None for a server.
        name: The store as the user named it, without any password.
        own_registry: The store of the registered models, where MLFLOW_REGISTRY_URI keeps them apart.
    """

    uri: str
    database: Path | None
    name: str
    own_registry: "Store | None" = None

    @classmethod
    def at(cls, place: PathArg | None) -> "Store":
        """Find the store at this place, or else where MLflow's variables say."""
        place = place or os.environ.get("MLFLOW_TRACKING_URI") or "mlruns"
        store = cls._parse(place, "MLFLOW_TRACKING_URI")
        registry_place = os.environ.get("MLFLOW_REGISTRY_URI")
        if registry_place:
            registry = cls._parse(registry_place, "MLFLOW_REGISTRY_URI")
            if registry.uri != store.uri:
                return replace(store, own_registry=registry)
        return store

    @classmethod
    def of_models(cls, place: PathArg | None) -> "Store":
        """Find the store for reading registered models, for which a registry alone is enough."""
        store = cls.at(place)
        has_no_runs = store.database is not None and not store.database.exists()
        return store.registry if has_no_runs else store

    @classmethod
    def _parse(cls, place: PathArg, variable: str) -> "Store":
        """Read a folder's name or a URI. `variable` is the environment variable that a refusal names."""
        text = os.fspath(place)
        if _SQLITE_URI.match(text):
            url = make_url(text)
            if url.database and url.database != ":memory:" and "uri" not in url.query:
                database = Path(url.database).resolve()
                return cls(sqlite_uri(database, url.query), database, text)
        if "://" in text:
            return cls(text, None, without_password(text))
        if not isinstance(place, os.PathLike) and _OTHER_KIND_OF_STORE.match(text):
            raise StoreError(
                f"To MLflow, '{without_password(text)}' names a kind of store that gazeload does not use. "
                f"Give {argument('store')} or {variable} a plain folder such as ./mlruns, or a URI "
                "such as sqlite:///mlflow.db or http://127.0.0.1:5000. A folder of that very name needs ./ "
                "before it."
            )
        database = Path(text).resolve() / _DATABASE_FILE
        return cls(sqlite_uri(database), database, text)

    @property
    def registry(self) -> "Store":
        return self.own_registry or self

    @property
    def folder(self) -> Path | None:
        """The folder that names this store, or None where only its URI does."""
        if self.database is None or self.database.name != _DATABASE_FILE:
            return None
        return self.database.parent

    @property
    def artifact_root(self) -> str | None:
        """The URI of the folder for the runs' files, or None where a server decides."""
        if self.database is None:
            return None
        return self.database.with_name("artifacts").as_uri()

    @property
    def journals(self) -> Path:
        """Where this machine keeps the journals and the locks of the store's studies."""
        if self.database is None:
            return cache_folder("tuning") / key_of(self.name)
        return self.database.with_name("tuning")

    @contextmanager
    def client(self, *, create: bool = False) -> Iterator["MlflowClient"]:
        """Open a client of this store alone, and report any failure within the block as a `StoreError`.

        MLflow's global tracking URI is neither read nor changed. With `create`, a missing store is made.
        """
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        from gazeload.tracking.database import follow_move

        try:
            with quiet_mlflow():
                self._prepare_database(create)
                registry_database = None
                if self.own_registry:
                    self.own_registry._prepare_database(create=True)
                    registry_database = self.own_registry.database
                if self.database:
                    follow_move(self.database, registry_database)
                yield MlflowClient(self.uri, self.registry.uri)
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ImportError) as error:
            what = f"the store {self.name}"
            remedy = f"Check {argument('store')}."
            if self.own_registry:
                what += f" with the registry {self.own_registry.name}"
                remedy = f"Check {argument('store')} and MLFLOW_REGISTRY_URI."
            raise store_error(what, error, remedy) from error

    def ensure(self) -> str:
        """Make or reach the store now, so that it can't fail after the work. Return the experiment's id."""
        with self.client(create=True) as client:
            if self.own_registry:
                client.search_registered_models(max_results=1)
            if self.find_experiment(client) is None:
                with unless_it_exists():
                    client.create_experiment(_experiment_name(), self.artifact_root, _EXPERIMENT_TAGS)
            experiment = self.find_experiment(client)
        if experiment.lifecycle_stage == "deleted":
            raise StoreError(
                f"The experiment '{experiment.name}' was deleted in {self.name}. "
                "Restore it, or name another in MLFLOW_EXPERIMENT_NAME."
            )
        return experiment.experiment_id

    def find_experiment(self, client: "MlflowClient") -> Any:
        """Find the experiment that gets new runs, as MLflow's variables say. None if it is yet to be made."""
        experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID")
        # `mlflow.set_experiment` sets the id too, and it means nothing in another store than the user's.
        users_store = os.environ.get("MLFLOW_TRACKING_URI")
        if not experiment_id or (users_store and not self._is_at(users_store)):
            return client.get_experiment_by_name(_experiment_name())

        message = f"The store {self.name} has no experiment {experiment_id}. Check MLFLOW_EXPERIMENT_ID."
        with missing_as(message):
            experiment = client.get_experiment(experiment_id)
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
        if name and name != experiment.name:
            raise StoreError(
                f"MLFLOW_EXPERIMENT_ID means the experiment '{experiment.name}', but MLFLOW_EXPERIMENT_NAME "
                f"is '{name}'. Unset one of them."
            )
        return experiment

    def lock(self, name: str) -> FileLock:
        """Make a lock between processes. The system frees it when its process ends, however that ends."""
        check_folder_destination(self.journals)
        self.journals.mkdir(parents=True, exist_ok=True)
        return FileLock(self.journals / f"{name}.lock")

    def _is_at(self, place: str) -> bool:
        try:
            return self._parse(place, "MLFLOW_TRACKING_URI").uri == self.uri
        except StoreError:
            return False

    def _prepare_database(self, create: bool) -> None:
        """Create or migrate the database if need be. Another process may do so first, hence the locks."""
        from gazeload.tracking.database import create_database, migrate, needs_migration

        if self.database is None:
            return
        if not self.database.exists():
            if not create:
                raise StoreError(
                    f"There is no store in {self.name}. Name one with {argument('store')}, or tune a model "
                    "to make one."
                )
            with self.lock("database"):
                if not self.database.exists():
                    create_database(self.database)
        if needs_migration(self.database):
            with self.lock("database"):
                if needs_migration(self.database):
                    migrate(self.database)


def _experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    """Keep MLflow from printing within the block, unless the user has chosen a level for its log."""
    added_variables = [name for name in _QUIET_ENVIRONMENT if name not in os.environ]
    handlers = []
    if "MLFLOW_LOGGING_LEVEL" not in os.environ:
        handlers = list(logging.getLogger("mlflow").handlers)
    this_thread = threading.get_ident()

    def is_shown(record: logging.LogRecord) -> bool:
        # A handler may serve other loggers too.
        return record.thread != this_thread or not record.name.startswith("mlflow")

    os.environ.update({name: _QUIET_ENVIRONMENT[name] for name in added_variables})
    for handler in handlers:
        handler.addFilter(is_shown)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_shown)
        for name in added_variables:
            os.environ.pop(name, None)


@contextmanager
def missing_as(message: str) -> Iterator[None]:
    """Say in our own words that something is not in the store."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise StoreError(message) from error


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """Ignore that the thing to be made exists already, as another study may make it at the same time."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def all_pages(search: Callable[..., Any], **arguments: str) -> list[Any]:
    """Run one of MLflow's searches, and follow it through all its pages."""
    page = search(**arguments)
    entries = list(page)
    while page.token:
        page = search(page_token=page.token, **arguments)
        entries += page
    return entries


def without_password(text: str) -> str:
    """Hide the password of each URI in a text."""
    text = re.sub(r"(://[^:/@]*):[^/]*@", r"\1:***@", text)
    return re.sub(r"(?<=password=)[^&]*", "***", text)


def store_error(what: str, error: BaseException, remedy: str) -> StoreError:
    """Make the error that says what can't be used, with the first line of the cause."""
    first_line = without_password(str(error)).strip().partition("\n")[0]
    cause = first_line[:300].rstrip(".")
    if _FULL_DISK.search(cause):
        remedy = "Make room on the disk, and run the same command again."
    return StoreError(f"Can't use {what}: {cause}. {remedy}")
