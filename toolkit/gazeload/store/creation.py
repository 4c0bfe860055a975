"""Making a store's database, whole or not at all. MLflow takes seconds for one, so it is made once."""

import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from mlflow import MlflowClient

from gazeload.files.writing import staged_folder
from gazeload.runtime.cache import cache_folder, keep, key_of, recall
from gazeload.store.names import EXPERIMENT, sqlite_uri

# A new store is opened like one that was moved from here.
_NOWHERE = "file:///new/artifacts"


def create_database(path: Path) -> None:
    folder, key = cache_folder("stores"), key_of(version("mlflow"), EXPERIMENT)
    if (content := recall(folder, key)) is None:
        keep(folder, key, content := _empty_database())
    with staged_folder(path.parent) as scratch:
        (scratch / path.name).write_bytes(content)


def _empty_database() -> bytes:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, "empty.db")
        client = MlflowClient(sqlite_uri(path), sqlite_uri(path))
        client.create_experiment(EXPERIMENT, _NOWHERE)
        client.search_registered_models()
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("UPDATE experiments SET artifact_location = ?", [_NOWHERE])
        return path.read_bytes()
