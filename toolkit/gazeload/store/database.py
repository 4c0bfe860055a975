"""The SQLite database of a store in a folder: making it, migrating it, and following a move.

MLflow has no API to read a database's revision, or to change the paths in it, so those are plain SQL.
"""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from itertools import count
from pathlib import Path

from mlflow import MlflowClient

from gazeload.files.staging import staged_folder
from gazeload.runtime.cache import cached, key_of
from gazeload.store.names import EXPERIMENT, sqlite_uri
from gazeload_base.errors import StoreError
from gazeload_base.policy import notice

# A new store is opened like one that was moved from here.
_NOWHERE = "file:///new/artifacts"
_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def create_database(path: Path) -> None:
    with staged_folder(path.parent) as scratch:
        (scratch / path.name).write_bytes(_empty_database()[0])


def needs_migration(database: Path) -> bool:
    return _revision(database) not in (None, _empty_database()[1])


def migrate(database: Path) -> None:
    """A copy is migrated and then swapped in, so that a failure or a crash leaves the store as it was."""
    names = (database.with_name(f"mlflow-backup-{number}.db") for number in count(1))
    backup = next(name for name in names if not name.exists())
    with (
        closing(sqlite3.connect(database, timeout=30)) as connection,
        closing(sqlite3.connect(backup)) as copy,
    ):
        connection.backup(copy)
    with tempfile.TemporaryDirectory(dir=database.parent, prefix=".gazeload-") as scratch:
        migrated = Path(shutil.copy(backup, scratch))
        upgrade = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_uri(migrated)]
        done = subprocess.run(upgrade, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            backup.unlink()
            cause = done.stderr.strip().rpartition("\n")[2]
            raise StoreError(
                f"MLflow can't migrate {database}, which is unchanged ({cause}). Upgrade MLflow, if a newer "
                "one wrote it."
            )
        shutil.copymode(database, migrated)
        migrated.replace(database)
    notice(f"The store is migrated to this MLflow. Its database as it was is {backup}.")


def follow_move(database: Path, artifact_root: str) -> None:
    """MLflow keeps absolute paths, so a moved or copied store would read and write in its old place."""
    old = _value(database, "experiments", f"artifact_location FROM experiments WHERE name = '{EXPERIMENT}'")
    if old is None or old == artifact_root or not (old.startswith("file:") and old.endswith("/artifacts")):
        return
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, column in _PATH_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, :length + 1) "
                f"WHERE substr({column}, 1, :length) = :old",
                {"new": artifact_root, "old": old, "length": len(old)},
            )


def _empty_database() -> tuple[bytes, str | None]:
    """A new database of the installed MLflow, and its revision. Making one takes seconds."""

    def make() -> tuple[bytes, str | None]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            path = Path(scratch, "empty.db")
            client = MlflowClient(sqlite_uri(path), sqlite_uri(path))
            client.create_experiment(EXPERIMENT, _NOWHERE)
            client.search_registered_models()
            with closing(sqlite3.connect(path)) as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute("UPDATE experiments SET artifact_location = ?", [_NOWHERE])
            return path.read_bytes(), _revision(path)

    return cached("stores", key_of(version("mlflow"), EXPERIMENT), make)


def _revision(database: Path) -> str | None:
    return _value(database, "alembic_version", "version_num FROM alembic_version")


def _value(database: Path, table: str, selection: str) -> str | None:
    """None where the table, or the row, is not there."""
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
            return None
        return (connection.execute(f"SELECT {selection}").fetchone() or [None])[0]
