"""The SQLite database of a store in a folder: making it, migrating it, and following a move.

MLflow has no API to read a database's revision, or to change the paths in it, so those are plain SQL.
"""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from importlib.metadata import version
from itertools import count
from pathlib import Path

from mlflow import MlflowClient
from mlflow.utils.file_utils import local_file_uri_to_path

from gazeload.io.cache import cached, key_of
from gazeload.io.staging import staged_folder
from gazeload.tracking.names import EXPERIMENT, sqlite_uri
from gazeload_base.errors import StoreError
from gazeload_base.findings import notice

# A new store is opened like one that was moved from here.
_NOWHERE = "file:///new/artifacts"
_VERSION_PATHS = (("model_versions", "source"), ("model_versions", "storage_location"))
_ALL_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    *_VERSION_PATHS,
)


def create_database(path: Path) -> None:
    with staged_folder(path.parent) as scratch:
        (scratch / path.name).write_bytes(_empty_database()[0])


def needs_migration(database: Path) -> bool:
    return _revision(database) not in (None, _empty_database()[1])


def migrate(database: Path) -> None:
    """A copy is migrated and then swapped in, so that a failure or a crash leaves the store as it was."""
    names = (database.with_name(f"{database.stem}-backup-{number}.db") for number in count(1))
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


def follow_move(database: Path, registry: Path | None) -> None:
    """Mend the paths of a store that was moved or copied, and those in the database of its own registry.

    MLflow keeps absolute paths, so such a store would read and write in its old place.
    """
    for old, new in _moved_locations(database).items():
        # After a mere copy, the registry's versions are still where they were.
        if registry and not Path(local_file_uri_to_path(old)).exists():
            _replace_location(registry, _VERSION_PATHS, old, new)
        _replace_location(database, _ALL_PATHS, old, new)


def _moved_locations(database: Path) -> dict[str, str]:
    """Find the experiments' folders that came along with the database: each old location, and the new one."""
    moved = {}
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        if not _has_table(connection, "experiments"):
            return {}
        experiments = connection.execute("SELECT experiment_id, name, artifact_location FROM experiments")
        for number, name, location in experiments.fetchall():
            if not location or not (location.startswith("file:") or "://" not in location):
                continue
            if name == EXPERIMENT and location.startswith("file:") and location.endswith("/artifacts"):
                folder: Path | None = database.with_name("artifacts")
            else:
                folder = _folder_with_runs(connection, number, location, database.parent)
            if folder and location not in (folder.as_uri(), str(folder)):
                moved[location] = folder.as_uri()
    return moved


def _folder_with_runs(
    connection: sqlite3.Connection, experiment: int, location: str, home: Path
) -> Path | None:
    """Find the folder in `home` that ends as the location does, and that holds a run of the experiment."""
    parts = local_file_uri_to_path(location).replace("\\", "/").rstrip("/").split("/")
    # MLflow's own default is `mlruns/ID`, with the database inside `mlruns` or beside it.
    for folder in (home.joinpath(*parts[-1:]), home.joinpath(*parts[-2:])):
        if folder.is_dir():
            runs = connection.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [experiment])
            if any((folder / run_id).is_dir() for (run_id,) in runs.fetchall()):
                return folder
    return None


def _replace_location(database: Path, columns: Sequence[tuple[str, str]], old: str, new: str) -> None:
    """Point every path in or below the old location to the new one."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, column in columns:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, :length + 1) "
                f"WHERE substr({column} || '/', 1, :length + 1) = :old || '/'",
                {"new": new, "old": old, "length": len(old)},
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
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        if not _has_table(connection, "alembic_version"):
            return None
        row = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    return row[0] if row else None


def _has_table(connection: sqlite3.Connection, table: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone())
