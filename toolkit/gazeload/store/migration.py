"""Bringing a store's database up to the installed MLflow, after a backup."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import cache
from itertools import count
from pathlib import Path

import mlflow.store.db_migrations
from alembic.script import ScriptDirectory

from gazeload.store.names import sqlite_uri
from gazeload_base.errors import StoreError
from gazeload_base.notices import notice


def is_old(database: Path) -> bool:
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
            return False
        (revision,) = connection.execute("SELECT version_num FROM alembic_version").fetchone() or [None]
    if revision not in (None, *_revisions()):
        raise StoreError(f"{database} was written by a newer MLflow than this one. Upgrade MLflow.")
    return revision not in (None, _revisions()[0])


def migrate(database: Path) -> None:
    """A copy is migrated and then swapped in, so that a failure or a crash leaves the store as it was."""
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        names = (database.with_name(f"mlflow-backup-{number}.db") for number in count(1))
        backup = next(name for name in names if not name.exists())
        with closing(sqlite3.connect(backup)) as copy:
            connection.backup(copy)
    with tempfile.TemporaryDirectory(dir=database.parent, prefix=".gazeload-") as scratch:
        migrated = Path(shutil.copy(backup, scratch))
        upgrade = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_uri(migrated)]
        done = subprocess.run(upgrade, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            backup.unlink()
            cause = done.stderr.strip().rpartition("\n")[2]
            raise StoreError(f"MLflow can't migrate {database}, which is unchanged: {cause}")
        shutil.copymode(database, migrated)
        migrated.replace(database)
    notice(f"The store is migrated to this MLflow. Its database as it was is {backup}.")


@cache
def _revisions() -> list[str]:
    """The latest first."""
    return [one.revision for one in ScriptDirectory(mlflow.store.db_migrations.__path__[0]).walk_revisions()]
