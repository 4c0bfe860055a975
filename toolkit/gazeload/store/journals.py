"""A study's journal: files in the store, or Optuna's tables in a database."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from filelock import Timeout
from optuna.exceptions import StorageInternalError
from sqlalchemy.exc import SQLAlchemyError

from gazeload.store.location import Store, failure, without_password
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import notice
from gazeload_pipelines.execution.journal import FINAL_SEARCH, Journal, StoredLogbook, database

_DATABASE_ERRORS = (SQLAlchemyError, StorageInternalError)


def reach_storage(storage: str) -> str:
    """The URL to use. The tables are made now, as workers that each made them would collide."""
    url = storage.replace("postgres://", "postgresql://", 1)
    if url.startswith("postgresql://") and find_spec("psycopg") is None:
        raise InputError(
            f'{argument("storage")} needs psycopg. In your clone of gazeload, run: pip install ".[cluster]"'
        )
    try:
        # Another study may be making the tables at this moment.
        with suppress(*_DATABASE_ERRORS):
            database(url)
        database(url)
    except (*_DATABASE_ERRORS, ImportError, RuntimeError, ValueError) as error:
        remedy = f"Give {argument('storage')} a URL such as postgresql://user@host/database."
        raise failure(f"the storage {without_password(url)}", error, url, remedy) from error
    return url


@contextmanager
def open_journal(store: Store, key: str, storage: str | None = None) -> Iterator[Journal]:
    """The journal of the study with this key, which one process at a time may have."""
    folder, again = store.journals / key, "The same command carries on."
    try:
        lock = store.lock(key)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            notice("The same study is running in another process. Waiting for it.")
            lock.acquire()
        try:
            if storage is None:
                folder.mkdir(exist_ok=True)
            if _has_begun(folder, storage):
                notice("This study was begun before. Its finished trials and folds are not repeated.")
            yield lambda name: StoredLogbook(f"{key}/{name}", storage or store.journals)
        finally:
            lock.release()
    except OSError as error:
        raise failure(f"the journal in {folder}", error, store.uri, again) from error
    except _DATABASE_ERRORS as error:
        raise failure(
            f"the storage {without_password(storage or '')}", error, storage or store.uri, again
        ) from error


def _has_begun(folder: Path, storage: str | None) -> bool:
    if storage is None:
        return any(folder.iterdir())
    try:
        database(storage).get_study_id_from_name(f"{folder.name}/{FINAL_SEARCH}")
    except KeyError:
        return False
    return True
