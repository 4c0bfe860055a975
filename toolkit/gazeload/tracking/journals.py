"""A run's journal: its Optuna studies and its finished work, in the store or in a database."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from gazeload.io.cache import describe_code, key_of, library_versions, own_code_digest, without_addresses
from gazeload.tables.features import recording_digest
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable
from gazeload.tracking.store import Store, store_error, without_password
from gazeload_base.errors import GazeloadError, InputError, argument
from gazeload_base.findings import notice
from gazeload_features.core.recording import Recording
from gazeload_pipelines.execution.checkpoint import (
    DATABASE_ERRORS,
    JournalError,
    StoredCheckpoint,
    as_journal_error,
    database,
)
from gazeload_pipelines.search.options import Search, families_for
from gazeload_pipelines.validation.baselines.baseline_registry import registered_baselines
from gazeload_pipelines.validation.plan import Plan

_CODE_KEY_DIGITS = 8


@dataclass(frozen=True)
class OpenJournal:
    """The checkpoints under one `key`, in a store's `folder` of journals and any database at `url`."""

    key: str
    folder: Path
    url: str | None = None

    def __call__(self, name: str) -> StoredCheckpoint:
        return StoredCheckpoint(f"{self.key}/{name}", self.folder, self.url)

    def storage_of(self, study_name: str) -> str:
        """Tell where an Optuna study is: the database's URL without its password, or a journal file."""
        if self.url:
            return without_password(self.url)
        checkpoint_name = study_name.split("/")[1]
        return str(self(checkpoint_name).journal_file)


@contextmanager
def open_journal(store: Store, work: str, code: str, storage: str | None = None) -> Iterator[OpenJournal]:
    """Open the journal of some work, which one process at a time may have.

    `work` is a digest of its data and settings, and `code` one of all code behind it. Nothing that other
    code has finished is taken up. `storage` is the URL of any database that keeps the journal.
    """
    journal = OpenJournal(f"{work}-{code[:_CODE_KEY_DIGITS]}", store.journals, storage)
    folder = store.journals / journal.key
    try:
        with ExitStack() as stack:
            with as_journal_error():
                stack.enter_context(_wait_for_lock(store.lock(journal.key)))
                if folder.exists():
                    notice("This study was begun before. Its finished trials and folds are not repeated.")
                elif any(store.journals.glob(f"{work}*/")):
                    notice("Other code began this study, so it starts anew.")
                folder.mkdir(exist_ok=True)
            yield journal
    except (JournalError, *DATABASE_ERRORS) as error:
        what = f"the storage {without_password(storage)}" if storage else f"the journal in {folder}"
        raise store_error(what, error, "The same command carries on.") from error
    except OSError as error:
        raise _file_error(error) from error


def study_key(target: Target, training: TrainingTable, plan: Plan, search: Search) -> str:
    """Digest the data and the settings. The budget is left out, so that a longer search carries on."""
    search_without_budget = asdict(search) | {"trials": None, "seconds": None}
    typed_target = replace(target, kind=training.kind.name)
    settings = repr([typed_target, training.inputs, plan.validation, search_without_budget])
    model_families = families_for(search, plan.data)
    spaces = repr([(family.name, family.estimator, family.space) for family in model_families])

    # A search that tunes feature settings measures the gaze again, so it depends on more than the table.
    gaze_digest = None
    gaze = training.remeasuring and training.remeasuring.gaze
    if gaze:
        recording = Recording(gaze.fixations, gaze.samples, gaze.code)
        gaze_digest = [recording_digest(recording), gaze.settings.model_dump()]
    return key_of(
        training.fingerprint(), plan.fingerprint(), settings, without_addresses(spaces), gaze_digest
    )


def code_key(plan: Plan, search: Search) -> str:
    """Digest all code behind a study: gazeload's, its libraries', and that of any parts of the user's."""
    model_families = families_for(search, plan.data)
    estimators = [describe_code(family.estimator) for family in model_families]
    libraries = [name for family in model_families for name in family.libraries]
    baseline_parts = []
    for baseline in registered_baselines():
        baseline_parts.append(describe_code(baseline))
        baseline_parts += [describe_code(part) for part in vars(baseline).values()]
    return key_of(
        estimators, describe_code(plan.scheme), baseline_parts, own_code_digest(), library_versions(libraries)
    )


def reach_storage(storage: str) -> str:
    """Connect to the database for Optuna's studies, and return the URL to use.

    The tables are made now, as workers that each made them would collide.
    """
    url = storage.replace("postgres://", "postgresql://", 1)
    if url.startswith("postgresql://") and find_spec("psycopg") is None:
        raise InputError(
            f'{argument("storage")} needs psycopg. In your clone of gazeload, run: pip install ".[cluster]"'
        )
    try:
        # Another study may be making the tables at this moment, so only a second failure counts.
        with suppress(*DATABASE_ERRORS):
            database(url)
        database(url)
    except (*DATABASE_ERRORS, ImportError, RuntimeError, ValueError) as error:
        remedy = f"Give {argument('storage')} a URL such as postgresql://user@host/database."
        raise store_error(f"the storage {without_password(url)}", error, remedy) from error
    return url


def _file_error(error: OSError) -> GazeloadError:
    """Make the error for a file that failed in the work itself, as in a user's estimator."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return store_error("the disk", error, "Make room, and run the same command again.")
    return InputError(
        f"The work stopped with {type(error).__name__}: {error}. Mend that, and the same command carries on."
    )


@contextmanager
def _wait_for_lock(lock: FileLock) -> Iterator[None]:
    """Hold the lock within the block. If another process has it, say so and wait."""
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notice("The same study is running in another process. Waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
