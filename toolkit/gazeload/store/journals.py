"""A study's journal: files in the store, or Optuna's tables in a database."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import Timeout
from optuna.exceptions import StorageInternalError
from sqlalchemy.exc import SQLAlchemyError

from gazeload.store.location import Store, failure, without_password
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.policy import notice
from gazeload_pipelines.execution.journal import Logbook, StoredLogbook, database

_DATABASE_ERRORS = (SQLAlchemyError, StorageInternalError)
# The logbook that says which code last worked on a study, and whether it came to the end.
_PROGRESS = "progress"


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


@dataclass(frozen=True)
class OpenJournal:
    """A study's logbooks. A study that other code had begun starts anew beside those, in the next `round`."""

    study: str
    place: Path | str
    round: int = 1

    @property
    def key(self) -> str:
        return self._numbered(self.study)

    def __call__(self, name: str) -> Logbook:
        return StoredLogbook(f"{self.study}/{self._numbered(name)}", self.place)

    def _numbered(self, name: str) -> str:
        return name if self.round == 1 else f"{name}.{self.round}"


@contextmanager
def open_journal(store: Store, key: str, code: str, storage: str | None = None) -> Iterator[OpenJournal]:
    """The journal of the study with this key, which one process at a time may have.

    `code` is a digest of all code behind it. Nothing that other code has finished is taken up.
    """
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
            journal = OpenJournal(key, storage or store.journals)
            progress = journal(_PROGRESS)
            before = next((one for one in progress.entries() if isinstance(one, dict)), None)
            if before:
                journal = _taken_up(replace(journal, round=before["round"]), before, code)
            progress.add(now := {"code": code, "round": journal.round, "is_finished": False})
            yield journal
            progress.add(now | {"is_finished": True})
        finally:
            lock.release()
    except OSError as error:
        raise failure(f"the journal in {folder}", error, store.uri, again) from error
    except _DATABASE_ERRORS as error:
        raise failure(
            f"the storage {without_password(storage or '')}", error, storage or store.uri, again
        ) from error


def _taken_up(journal: OpenJournal, before: dict[str, Any], code: str) -> OpenJournal:
    if before["code"] == code:
        notice("This study was begun before. Its finished trials and folds are not repeated.")
        return journal
    if not before["is_finished"]:
        notice("Other code began this study, so it starts anew.")
    return replace(journal, round=journal.round + 1)
