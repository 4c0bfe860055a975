"""Opening a store: a folder with an embedded database, or a tracking URI."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from gazeload.errors import StoreError
from gazeload.store.migration import migrate_if_old, sqlite_uri
from gazeload.tables.reading import PathArg
from gazeload.tables.writing import check_folder_destination

EXPERIMENT = "gazeload"
_DATABASE = "mlflow.db"
_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


@dataclass(frozen=True)
class Store:
    """`folder` is None for a store behind a URI. `name` is for messages, so it holds no password."""

    uri: str
    folder: Path | None
    name: str

    @classmethod
    def at(cls, place: PathArg | None) -> "Store":
        given = os.fspath(place or os.environ.get("MLFLOW_TRACKING_URI") or "mlruns")
        if "://" in given:
            return cls(given, None, re.sub(r"(://[^:/@]*):[^/]*@", r"\1:***@", given))
        folder = Path(given).resolve()
        return cls(sqlite_uri(folder / _DATABASE), folder, given)

    @property
    def artifact_root(self) -> str | None:
        return None if self.folder is None else (self.folder / "artifacts").as_uri()

    @contextmanager
    def client(self, *, create: bool = False) -> Iterator[MlflowClient]:
        """A client of this store alone. MLflow's global tracking URI is neither read nor changed."""
        try:
            self._prepare_folder(create)
            yield MlflowClient(self.uri, self.uri)
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ImportError) as error:
            cause = str(error).replace(self.uri, self.name).strip().partition("\n")[0][:300]
            raise StoreError(f"Can't use the store {self.name}: {cause} Check --store.") from error

    def ensure(self) -> str:
        """Make or reach the store now, so that it does not fail after the work. Returns the experiment."""
        with self.client(create=True) as client:
            return self._experiment_id(client)

    def _experiment_id(self, client: MlflowClient) -> str:
        experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            return client.create_experiment(EXPERIMENT, self.artifact_root)
        if experiment.lifecycle_stage == "deleted":
            raise StoreError(
                f"The experiment '{EXPERIMENT}' was deleted in {self.name}. "
                "Restore it, or use another --store."
            )
        return experiment.experiment_id

    def _prepare_folder(self, create: bool) -> None:
        if self.folder is None:
            return
        if (self.folder / _DATABASE).exists():
            migrate_if_old(self.folder / _DATABASE)
            self._follow_move(self.folder / _DATABASE)
        elif create:
            check_folder_destination(self.folder)
            self.folder.mkdir(parents=True, exist_ok=True)
        else:
            raise StoreError(
                f"There is no store in {self.name}. Name one with --store, or make one with `gazeload tune`."
            )

    def _follow_move(self, database: Path) -> None:
        """MLflow keeps absolute paths, so a moved or copied store would read and write in its old place."""
        with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone():
                return
            query = "SELECT artifact_location FROM experiments WHERE name = ?"
            (old,) = connection.execute(query, [EXPERIMENT]).fetchone() or [self.artifact_root]
            if old == self.artifact_root or not (old.startswith("file:") and old.endswith("/artifacts")):
                return
            for table, column in _PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, :length + 1) "
                    f"WHERE substr({column}, 1, :length) = :old",
                    {"new": self.artifact_root, "old": old, "length": len(old)},
                )


@contextmanager
def missing_as(message: str) -> Iterator[None]:
    """Say in our own words that something is not in the store."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise StoreError(message) from error
