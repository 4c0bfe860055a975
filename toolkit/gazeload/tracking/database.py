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

# A new database has its files here, and is then opened like one that was moved.
_NOWHERE = "file:///new/artifacts"
# The tables and columns in which MLflow keeps paths.
_VERSION_PATHS = (("model_versions", "source"), ("model_versions", "storage_location"))
_ALL_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    *_VERSION_PATHS,
)


def create_database(path: Path) -> None:
    """Write an empty database in one step, so that a kill leaves no half of one."""
    content, _ = _empty_database()
    with staged_folder(path.parent) as scratch:
        (scratch / path.name).write_bytes(content)


def needs_migration(database: Path) -> bool:
    """Tell whether another version of MLflow than the installed one laid out this database."""
    revision = _read_revision(database)
    _, current_revision = _empty_database()
    return revision not in (None, current_revision)


def migrate(database: Path) -> None:
    """Back up the database, and bring it to the installed MLflow's schema.

    A copy is migrated and then swapped in, so that a failure or a crash leaves the store as it was.
    """
    backup = _back_up(database)
    with tempfile.TemporaryDirectory(dir=database.parent, prefix=".gazeload-") as scratch:
        copy = Path(shutil.copy(backup, scratch))
        command = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_uri(copy)]
        process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if process.returncode:
            backup.unlink()
            last_line = process.stderr.strip().rpartition("\n")[2]
            raise StoreError(
                f"MLflow can't migrate {database}, which is unchanged ({last_line}). Upgrade MLflow, if a "
                "newer one wrote it."
            )
        shutil.copymode(database, copy)
        copy.replace(database)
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


def _empty_database() -> tuple[bytes, str | None]:
    """Return the content of a new database of the installed MLflow, and its revision."""
    # MLflow makes one by running all its migrations. Without the cache, the first `tune` in each new store
    # takes 1 s longer (1.9 s against 0.9 s to open the store, with MLflow 3.18).
    return cached("stores", key_of(version("mlflow"), EXPERIMENT), _make_empty_database)


def _make_empty_database() -> tuple[bytes, str | None]:
    """Have MLflow make a database with our experiment, and take this machine's paths out of it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, "empty.db")
        client = MlflowClient(sqlite_uri(path), sqlite_uri(path))
        client.create_experiment(EXPERIMENT, _NOWHERE)
        client.search_registered_models()
        with _connect(path) as connection, connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("UPDATE experiments SET artifact_location = ?", [_NOWHERE])
        return path.read_bytes(), _read_revision(path)


def _back_up(database: Path) -> Path:
    """Copy the database to the first free name of the form `mlflow-backup-N.db`, and return that."""
    candidates = (database.with_name(f"{database.stem}-backup-{number}.db") for number in count(1))
    backup = next(path for path in candidates if not path.exists())
    with _connect(database) as source, _connect(backup) as destination:
        source.backup(destination)
    return backup


def _moved_locations(database: Path) -> dict[str, str]:
    """Map the old location of each experiment whose folder came along with the database to its new one."""
    moved = {}
    with _connect(database) as connection:
        if not _has_table(connection, "experiments"):
            return {}
        experiments = connection.execute("SELECT experiment_id, name, artifact_location FROM experiments")
        for experiment_id, name, location in experiments.fetchall():
            if not _is_local(location):
                continue
            is_our_layout = location.startswith("file:") and location.endswith("/artifacts")
            if name == EXPERIMENT and is_our_layout:
                folder: Path | None = database.with_name("artifacts")
            else:
                folder = _folder_with_runs(connection, experiment_id, location, database.parent)
            if folder and location not in (folder.as_uri(), str(folder)):
                moved[location] = folder.as_uri()
    return moved


def _is_local(location: str | None) -> bool:
    if not location:
        return False
    return location.startswith("file:") or "://" not in location


def _folder_with_runs(
    connection: sqlite3.Connection, experiment_id: int, location: str, home: Path
) -> Path | None:
    """Find the folder in `home` that ends as the location does, and that holds a run of the experiment."""
    old_path = local_file_uri_to_path(location).replace("\\", "/")
    parts = old_path.rstrip("/").split("/")
    # MLflow's own default is `mlruns/ID`, with the database inside `mlruns` or beside it.
    for folder in (home.joinpath(*parts[-1:]), home.joinpath(*parts[-2:])):
        if not folder.is_dir():
            continue
        runs = connection.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [experiment_id])
        if any((folder / run_id).is_dir() for (run_id,) in runs.fetchall()):
            return folder
    return None


def _replace_location(database: Path, columns: Sequence[tuple[str, str]], old: str, new: str) -> None:
    """Point every path in or below the old location to the new one, in one transaction."""
    with _connect(database) as connection, connection:
        for table, column in columns:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, :length + 1) "
                f"WHERE substr({column} || '/', 1, :length + 1) = :old || '/'",
                {"new": new, "old": old, "length": len(old)},
            )


def _read_revision(database: Path) -> str | None:
    """Read the last of MLflow's migrations that the database has had, if it has had any."""
    with _connect(database) as connection:
        if not _has_table(connection, "alembic_version"):
            return None
        row = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    return row[0] if row else None


def _has_table(connection: sqlite3.Connection, table: str) -> bool:
    row = connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone()
    return row is not None


def _connect(database: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(database, timeout=30))
