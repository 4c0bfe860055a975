"""Keeping finished work, so that an interrupted study carries on where it was.

Each search has a logbook: an Optuna study that gets a trial, in one write, only once it is finished.
"""

import base64
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial
from sqlalchemy.exc import SQLAlchemyError

from gazeload_base.arrays import Floats

# A finished trial, or the result of a finished fold.
Entry = FrozenTrial | dict[str, Any]
_RESULT = "result"
# The name of the search on all rows, which every study has.
FINAL_SEARCH = "final"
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


class Logbook:
    """The finished trials and the result of one search.

    This one keeps nothing. A `name` is the study's key, a slash, and the search's own name.
    """

    name: str

    def entries(self) -> list[Entry]:
        return []

    def add(self, entry: Entry) -> None:
        pass

    def result(self, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The result that was kept, or else this one, which is then kept."""
        kept = [entry for entry in self.entries() if isinstance(entry, dict)]
        if not kept:
            self.add(result := compute())
        return kept[0] if kept else result


# Gives the logbook of a search by its name.
Journal = Callable[[str], Logbook]


def no_journal(name: str) -> Logbook:
    return Logbook()


@dataclass
class StoredLogbook(Logbook):
    """A logbook that outlasts the process.

    `place` is a folder of journal files, or a database's URL. Only one process may write a logbook.
    """

    name: str
    place: Path | str = field(repr=False)
    _study: optuna.Study | None = field(default=None, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredLogbook, (self.name, self.place)

    @as_journal_error()
    def entries(self) -> list[Entry]:
        study = self._open()
        return [*study.get_trials(deepcopy=False), *filter(None, [study.user_attrs.get(_RESULT)])]

    @as_journal_error()
    def add(self, entry: Entry) -> None:
        if isinstance(entry, dict):
            self._open().set_user_attr(_RESULT, entry)
        else:
            self._open().add_trial(entry)

    def _open(self) -> optuna.Study:
        if self._study is None:
            place = self.place
            storage = database(place) if isinstance(place, str) else _journal_file(place / f"{self.name}.log")
            with quiet_optuna():
                self._study = optuna.create_study(storage=storage, study_name=self.name, load_if_exists=True)
        return self._study


@cache
def database(url: str) -> BaseStorage:
    return RDBStorage(url, engine_kwargs={"pool_pre_ping": True})


class _NoLock(JournalFileOpenLock):
    """A file has one writer, and Optuna's own lock would outlive a killed one."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _journal_file(path: Path) -> BaseStorage:
    # A kill or a full disk can tear the last line, and the next one would then be joined to it.
    if path.exists() and not (content := path.read_bytes()).endswith(b"\n"):
        os.truncate(path, content.rfind(b"\n") + 1)
    return JournalStorage(JournalFileBackend(str(path), _NoLock(str(path))))


def packed(array: Floats) -> str:
    """An array as text, to the last bit."""
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def unpacked(text: str) -> Floats:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
