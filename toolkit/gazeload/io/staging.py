"""Changing a folder so that it is the old one or the new one, whatever fails or is killed meanwhile."""

import ctypes
import json
import os
import shutil
import sys
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from filelock import FileLock

from gazeload_base.errors import InputError

# The receipts, scratch folders and their locks all begin with this.
HIDDEN = ".gazeload-"
_SCRATCH = HIDDEN + "[0-9a-f]" * 12
# It lists the moves of a change for as long as that is unfinished.
_JOURNAL = "moves.json"
_MOST_LINKS = 10_000
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_folder_destination(path: Path, *, empty: bool = False) -> None:
    """Fail before the work is done, not after it. A change that a kill left unfinished is undone first."""
    nearest = _nearest(path)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Can't write to {path}: {nearest} is not a writable folder. Choose another place.")
    _tidy(nearest)
    if empty and path.exists() and any(not one.name.startswith(HIDDEN) for one in path.iterdir()):
        raise InputError(
            f"{path} already holds files, and they are not overwritten. Name a new or empty folder."
        )


def is_half_changed(folder: Path) -> bool:
    return any(folder.glob(f"{_SCRATCH}/{_JOURNAL}"))


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `path` only if the block succeeds."""
    with scratch_for(path) as files:
        yield files
        move_in(files, path)


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """An empty folder on the same disk as `path`, which is removed in the end."""
    try:
        _tidy(nearest := _nearest(path))
        with _new_scratch(nearest) as scratch:
            (files := scratch / "files").mkdir()
            yield files
    except OSError as error:
        remedy = " Close any program that has one of its files open." * isinstance(error, PermissionError)
        raise InputError(f"Can't write to {path}: {error.strerror or error}.{remedy}") from error


def move_in(files: Path, folder: Path, outdated: Collection[str] = (), kept_in: str | None = None) -> None:
    """Move the files into a folder, which keeps its other ones, but for the `outdated`.

    Those are deleted, or with `kept_in` moved to a new subfolder of that name.
    """
    folder = folder.resolve()
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            files.replace(folder)
        except OSError:
            # Another process may have made it meanwhile, and then the files join those that are there.
            if not folder.exists():
                raise
        else:
            return
    entries = sorted(files.iterdir(), key=lambda one: not one.name.startswith(HIDDEN))
    if (
        not outdated
        and sum(not one.name.startswith(HIDDEN) for one in entries) == 1
        and entries[-1].is_file()
    ):
        for entry in entries:
            entry.replace(folder / entry.name)
        return
    with _new_scratch(folder) as work:
        files.replace(work / "new")
        moves = _moves(folder, work.name, outdated, kept_in)
        with _stood_in_for(folder) as real:
            _carry_out(real, work.name, moves)


def _moves(folder: Path, work: str, outdated: Collection[str], kept_in: str | None) -> list[tuple[str, str]]:
    """From where to where, by paths within the folder."""
    new, old = Path(work, "new"), Path(work, "old")
    (folder / old / "kept").mkdir(parents=True)
    moves = [
        (Path(name), old / "kept" / name if kept_in else old / str(number))
        for number, name in enumerate(outdated)
    ]
    pending = sorted(Path(one.name) for one in (folder / new).iterdir())
    for name in pending:
        is_there = name.as_posix() not in outdated and os.path.lexists(folder / name)
        if is_there and (folder / name).is_dir() and (folder / new / name).is_dir():
            pending += sorted(name / one.name for one in (folder / new / name).iterdir())
        else:
            moves += [*[(name, old / str(len(moves)))] * is_there, (new / name, name)]
    moves += [(old / "kept", Path(kept_in))] if kept_in and outdated else []
    return [(source.as_posix(), target.as_posix()) for source, target in moves]


def _carry_out(folder: Path, work: str, moves: list[tuple[str, str]]) -> None:
    journal = folder / work / _JOURNAL
    journal.write_text(json.dumps(moves), encoding="utf-8")
    try:
        for source, target in moves:
            (folder / source).replace(folder / target)
        journal.unlink()
    except BaseException:
        _undo(journal)
        raise


def _undo(journal: Path) -> None:
    """This can itself be interrupted and repeated. A journal that was cut short has had no move yet."""
    folder, moves = journal.parents[1].resolve(), []
    with suppress(ValueError):
        moves = [(folder / source, folder / target) for source, target in json.loads(journal.read_bytes())]
    for source, target in reversed(moves):
        is_inside = all(one.parent.resolve().is_relative_to(folder) for one in (source, target))
        if is_inside and os.path.lexists(target) and not os.path.lexists(source):
            target.replace(source)
    journal.unlink()


@contextmanager
def _stood_in_for(folder: Path) -> Iterator[Path]:
    """Where the folder can be changed unseen, while a copy made of links takes its place.

    Only Linux swaps two folders in one step. Elsewhere the folder is changed where it is, and after a kill
    its journal lets the next command undo that.
    """
    with ExitStack() as stack:
        try:
            _tidy(folder.parent)
            hidden = stack.enter_context(_new_scratch(folder.parent)) / "folder"
            linked = _linked_copy(folder, hidden)
            _swap(folder, hidden)
        except OSError:
            hidden = folder
        try:
            yield hidden
        finally:
            if hidden != folder and not is_half_changed(hidden):
                _swap(folder, hidden)
                # Another program may have saved a file into the copy meanwhile.
                for path in (one for one in hidden.rglob("*") if one.is_file() and not one.is_symlink()):
                    if path.stat().st_ino not in linked:
                        path.replace(folder / path.relative_to(hidden))


def _linked_copy(folder: Path, copy: Path) -> set[int]:
    """Returns the numbers by which the system knows the copy's files."""
    # After a kill, a shell within the folder would be left in the hidden one.
    is_unfit = sys.platform != "linux" or Path.cwd().is_relative_to(folder)
    if is_unfit or any(islice(folder.rglob("*"), _MOST_LINKS, None)):
        raise OSError(f"{folder} is changed where it is")
    ignore = shutil.ignore_patterns(f"{_SCRATCH}*")
    shutil.copytree(folder, copy, symlinks=True, ignore=ignore, copy_function=os.link)
    return {one.lstat().st_ino for one in copy.rglob("*")}


def _swap(first: Path, second: Path) -> None:
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if rename is None or rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _nearest(path: Path) -> Path:
    return next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())


def _tidy(folder: Path) -> None:
    """No process holds the lock of a scratch folder that a kill left behind."""
    for left in folder.glob(_SCRATCH):
        with suppress(OSError), _own_scratch(left):
            if (left / _JOURNAL).exists():
                _undo(left / _JOURNAL)


@contextmanager
def _new_scratch(folder: Path) -> Iterator[Path]:
    with _own_scratch(folder / f"{HIDDEN}{uuid.uuid4().hex[:12]}") as scratch:
        scratch.mkdir()
        yield scratch


@contextmanager
def _own_scratch(scratch: Path) -> Iterator[Path]:
    """Hold its lock, and remove both in the end. This raises a TimeoutError if another process holds it."""
    lock = FileLock(f"{scratch}.lock", blocking=False)
    lock.acquire()
    try:
        yield scratch
    finally:
        # With a journal, it holds files of the old folder.
        if not (scratch / _JOURNAL).exists():
            shutil.rmtree(scratch, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()
