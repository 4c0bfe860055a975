"""A study's journal: files in the store, or Optuna's tables in a database."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gazeload.store.location import Store, failure, without_password
from gazeload_base.arguments import argument
from gazeload_base.errors import GazeloadError, InputError
from gazeload_base.policy import notice
from gazeload_pipelines.execution.journal import (
    DATABASE_ERRORS,
    JournalError,
    Logbook,
    StoredLogbook,
    as_journal_error,
    database,
)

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
        with suppress(*DATABASE_ERRORS):
            database(url)
        database(url)
    except (*DATABASE_ERRORS, ImportError, RuntimeError, ValueError) as error:
        remedy = f"Give {argument('storage')} a URL such as postgresql://user@host/database."
        raise failure(f"the storage {without_password(url)}", error, remedy) from error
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
    folder = store.journals / key
    try:
        with ExitStack() as stack:
            with as_journal_error():
                stack.enter_context(_held(store.lock(key)))
                if storage is None:
                    folder.mkdir(exist_ok=True)
            journal = OpenJournal(key, storage or store.journals)
            progress = journal(_PROGRESS)
            before = next((entry for entry in progress.entries() if isinstance(entry, dict)), None)
            if before:
                journal = _taken_up(replace(journal, round=before["round"]), before, code)
            now = {"code": code, "round": journal.round, "is_finished": False}
            progress.add(now)
            yield journal
            progress.add(now | {"is_finished": True})
    except JournalError as error:
        what = f"the storage {without_password(storage)}" if storage else f"the journal in {folder}"
        raise failure(what, error, "The same command carries on.") from error
    except OSError as error:
        raise _stopped_by(error) from error


def _stopped_by(error: OSError) -> GazeloadError:
    """Tell of a file that failed in the work itself, as in a user's estimator."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return failure("the disk", error, "Make room, and run the same command again.")
    return InputError(
        f"The work stopped with {type(error).__name__}: {error}. Mend that, and the same command carries on."
    )


@contextmanager
def _held(lock: FileLock) -> Iterator[None]:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notice("The same study is running in another process. Waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _taken_up(journal: OpenJournal, before: dict[str, Any], code: str) -> OpenJournal:
    if before["code"] == code:
        notice("This study was begun before. Its finished trials and folds are not repeated.")
        return journal
    if not before["is_finished"]:
        notice("Other code began this study, so it starts anew.")
    return replace(journal, round=journal.round + 1)
