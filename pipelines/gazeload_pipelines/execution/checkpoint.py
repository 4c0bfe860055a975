"""Keeping a job's work, so that an interrupted or a longer run carries on where it was.

A job's searches are Optuna studies in the checkpoint's storage. Its other results are JSON files beside them.
"""

import base64
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial
from sqlalchemy.exc import SQLAlchemyError

from gazeload_base.arrays import Floats

Result = dict[str, Any]
# Gives a job's checkpoint by the job's name.
Journal = Callable[[str], "Checkpoint"]
DATABASE_ERRORS = (SQLAlchemyError, StorageInternalError)


class JournalError(OSError):
    """The journal's own file or database failed, and not the work that it records."""


@contextmanager
def as_journal_error() -> Iterator[None]:
    """Mark a failure within the block as the journal's."""
    try:
        yield
    except (OSError, *DATABASE_ERRORS) as error:
        raise JournalError(str(error)) from error


class Checkpoint:
    """One job's Optuna studies and results. This one holds them in memory.

    `name` is the run's key, a slash, and the job's own name. The names of its studies begin with it.
    """

    def __init__(self, name: str = "search") -> None:
        self.name = name
        self._results: dict[str, Result] = {}

    @cached_property
    def storage(self) -> BaseStorage:
        return InMemoryStorage()

    def results(self) -> dict[str, Result]:
        """Read all results, by their keys."""
        return self._results

    def read(self, key: str) -> Result | None:
        """Read one result, or return None if there is none."""
        return self._results.get(key)

    def write(self, key: str, result: Result) -> None:
        self._results[key] = result

    def after_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        """Handle a finished trial, as a callback of Optuna does. By default, this does nothing."""

    def result(self, name: object, compute: Callable[[], Result]) -> Result:
        """Return the result that is kept under this name, or else compute and keep it."""
        key = hashlib.sha256(repr(name).encode()).hexdigest()[:16]
        result = self.read(key)
        if result is None:
            result = compute()
            self.write(key, result)
        return result


class StoredCheckpoint(Checkpoint):
    """A checkpoint in a folder, which only one process may use at a time.

    Its studies are in the database at `url`, or else in the journal file `folder/name.log`.
    """

    def __init__(self, name: str, folder: Path, url: str | None = None) -> None:
        super().__init__(name)
        self.folder = folder
        self.url = url

    def __reduce__(self) -> tuple[Any, ...]:
        # An open storage stays behind, and the worker opens its own.
        return StoredCheckpoint, (self.name, self.folder, self.url)

    @property
    def journal_file(self) -> Path:
        return self.folder / f"{self.name}.log"

    @cached_property
    def storage(self) -> BaseStorage:
        with as_journal_error():
            if self.url:
                return database(self.url)
            return JournalStorage(_JournalFile(self.journal_file))

    def results(self) -> dict[str, Result]:
        """Read all results that are whole."""
        results = {}
        for path in (self.folder / self.name).glob("*.json"):
            result = self.read(path.stem)
            if result is not None:
                results[path.stem] = result
        return results

    @as_journal_error()
    def read(self, key: str) -> Result | None:
        # A file that a kill or a full disk has cut short is no JSON, and is computed again.
        with suppress(FileNotFoundError, ValueError):
            return json.loads(self._path(key).read_bytes())
        return None

    @as_journal_error()
    def write(self, key: str, result: Result) -> None:
        path = self._path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result), encoding="utf-8")

    def _path(self, key: str) -> Path:
        return self.folder / self.name / f"{key}.json"


@cache
def database(url: str) -> BaseStorage:
    """Connect to Optuna's storage in a database, once for each process."""
    return RDBStorage(url, engine_kwargs={"pool_pre_ping": True})


class _JournalFile(JournalFileBackend):
    """Optuna's journal file, cleared of what a killed writer has left."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{path}.lock").unlink(missing_ok=True)
        if path.exists():
            _drop_torn_line(path)
        # The default lock is a symbolic link, which Windows allows only to some users.
        super().__init__(str(path), JournalFileOpenLock(str(path)))

    @as_journal_error()
    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        super().append_logs(logs)


def _drop_torn_line(path: Path) -> None:
    """Cut off an unfinished last line, to which the next line would be joined."""
    content = path.read_bytes()
    if not content.endswith(b"\n"):
        os.truncate(path, content.rfind(b"\n") + 1)


def pack(array: Floats) -> str:
    """Write an array as text, to the last bit."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def unpack(text: str) -> Floats:
    """Read an array that `pack` has written."""
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Silence Optuna's log within the block, but for errors."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
