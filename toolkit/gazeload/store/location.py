"""Opening a store: a folder with an embedded database, or a tracking URI.

MLflow takes seconds to load, so that waits until a client is asked for.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from sqlalchemy.exc import SQLAlchemyError

from gazeload.files.staging import check_folder_destination
from gazeload.files.table_reading import PathArg
from gazeload.runtime.cache import cache_folder, key_of
from gazeload.store.names import EXPERIMENT, sqlite_uri
from gazeload_base.arguments import argument
from gazeload_base.errors import StoreError

if TYPE_CHECKING:
    from mlflow import MlflowClient

_DATABASE = "mlflow.db"
_NO_FOLDER = re.compile(
    r"(?i)databricks(-uc)?$|(databricks(-uc)?|uc|file|https?|sqlite|mysql|mssql|postgresql)(\+\w+)?:"
)
# Without this tag, MLflow's interface opens an experiment on its traces, and not on its runs.
_FOR_MODELS = {"mlflow.experimentKind": "custom_model_development"}


@dataclass(frozen=True)
class Store:
    """The place where MLflow keeps runs and models.

    `folder` is None for a store behind a URI. `name` is for messages, so it holds no password.
    """

    uri: str
    folder: Path | None
    name: str

    @classmethod
    def at(cls, place: PathArg | None) -> "Store":
        given = os.fspath(place or os.environ.get("MLFLOW_TRACKING_URI") or "mlruns")
        if "://" in given:
            return cls(given, None, without_password(given))
        if not isinstance(place, os.PathLike) and _NO_FOLDER.match(given):
            raise StoreError(
                f"To MLflow, '{without_password(given)}' names a kind of store that gazeload does not use. "
                f"Give {argument('store')} or MLFLOW_TRACKING_URI a plain folder such as ./mlruns, or a URI "
                "such as sqlite:///mlflow.db or http://127.0.0.1:5000. A folder of that very name needs ./ "
                "before it."
            )
        folder = Path(given).resolve()
        return cls(sqlite_uri(folder / _DATABASE), folder, given)

    @property
    def artifact_root(self) -> str | None:
        return None if self.folder is None else (self.folder / "artifacts").as_uri()

    @contextmanager
    def client(self, *, create: bool = False) -> Iterator["MlflowClient"]:
        """A client of this store alone. MLflow's global tracking URI is neither read nor changed."""
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        try:
            self._prepare_folder(create)
            yield MlflowClient(self.uri, self.uri)
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ImportError) as error:
            raise failure(f"the store {self.name}", error, self.uri, f"Check {argument('store')}.") from error

    def ensure(self) -> str:
        """Make or reach the store now, so that it does not fail after the work. Returns the experiment."""
        with self.client(create=True) as client:
            return self._experiment_id(client)

    def _experiment_id(self, client: "MlflowClient") -> str:
        from gazeload.store.refusals import unless_it_exists

        if client.get_experiment_by_name(EXPERIMENT) is None:
            with unless_it_exists():
                client.create_experiment(EXPERIMENT, self.artifact_root, _FOR_MODELS)
        experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment.lifecycle_stage == "deleted":
            raise StoreError(
                f"The experiment '{EXPERIMENT}' was deleted in {self.name}. "
                f"Restore it, or use another {argument('store')}."
            )
        return experiment.experiment_id

    @property
    def journals(self) -> Path:
        """Where this machine keeps the journals and the locks of the store's studies."""
        return self.folder / "tuning" if self.folder else cache_folder("tuning") / key_of(self.name)

    def lock(self, name: str) -> FileLock:
        """The system frees it when its process ends, however that ends."""
        check_folder_destination(self.journals)
        self.journals.mkdir(parents=True, exist_ok=True)
        return FileLock(self.journals / f"{name}.lock")

    def _prepare_folder(self, create: bool) -> None:
        from gazeload.store.database import create_database, follow_move, migrate, needs_migration

        if self.folder is None:
            return
        database = self.folder / _DATABASE
        if not database.exists():
            if not create:
                raise StoreError(
                    f"There is no store in {self.name}. Name one with {argument('store')}, or tune a model "
                    "to make one."
                )
            with self.lock("database"):
                if not database.exists():
                    create_database(database)
        if needs_migration(database):
            with self.lock("database"):
                if needs_migration(database):
                    migrate(database)
        follow_move(database, str(self.artifact_root))


def without_password(uri: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(://[^:/@]*):[^/]*@", r"\1:***@", uri))


def failure(what: str, error: Exception, uri: str, remedy: str) -> StoreError:
    cause = str(error).replace(uri, without_password(uri)).strip().partition("\n")[0][:300].rstrip(".")
    if re.search("No space left|quota exceeded|too large|disk is full|disk I/O error", cause):
        remedy = "Make room on the disk, and run the same command again."
    return StoreError(f"Can't use {what}: {cause}. {remedy}")
