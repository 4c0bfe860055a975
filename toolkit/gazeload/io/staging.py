"""Changing a folder all at once, or not at all.

New files are written to a hidden scratch folder. The moves that put them in place are first listed in an undo
journal. If a move fails, the earlier ones are undone at once. After a kill, the next command that writes to
the folder undoes them, and until then no file is lost and no new file stands beside one that it outdates.
"""

import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from gazeload_base.errors import InputError

# The file of checksums, the scratch folders and their locks all begin with this.
HIDDEN = ".gazeload-"
_SCRATCH_DIGITS = 12
_SCRATCH_PATTERN = HIDDEN + "[0-9a-f]" * _SCRATCH_DIGITS
# It lies in a scratch folder for as long as a change is unfinished.
_JOURNAL = "moves.json"
# Windows refuses these characters, and takes these names for devices.
_UNFIT_FOR_WINDOWS = re.compile(r'[<>:"|?*]|^(?i:con|prn|aux|nul|com[1-9]|lpt[1-9])$')

# A source and a target, both relative to the folder that is changed.
_Move = tuple[Path, Path]


def check_folder_destination(path: Path, *, empty: bool = False) -> None:
    """Refuse a folder that can't be written to, after undoing any change that a kill left unfinished."""
    check_name(path)
    nearest = _nearest_existing(path)
    if not nearest.is_dir() or not _is_writable(nearest):
        raise InputError(f"Can't write to {path}: {nearest} is not a writable folder. Choose another place.")
    _clean_up_after_kills(nearest)
    if empty and path.exists() and _visible_entries(path):
        raise InputError(
            f"{path} already holds files, and they are not overwritten. Name a new or empty folder."
        )


def check_name(path: Path) -> None:
    """Refuse a path that this system can't make."""
    if sys.platform != "win32":
        return
    for name in path.relative_to(path.anchor).parts:
        if _UNFIT_FOR_WINDOWS.search(name):
            raise InputError(
                f"Can't write to {path}: Windows does not allow the name {name}. Choose another."
            )


def is_half_changed(folder: Path) -> bool:
    return any(folder.glob(f"{_SCRATCH_PATTERN}/{_JOURNAL}"))


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `path` only if the block succeeds."""
    with scratch_for(path) as files:
        yield files
        move_in(files, path)


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """Yield an empty folder on the same disk as `path`, and remove it in the end."""
    try:
        nearest = _nearest_existing(path)
        _clean_up_after_kills(nearest)
        with _new_scratch(nearest) as scratch:
            files = scratch / "files"
            files.mkdir()
            yield files
    except OSError as error:
        message = f"Can't write to {path}: {error.strerror or error}."
        if isinstance(error, PermissionError):
            message += " Close any program that has one of its files open."
        raise InputError(message) from error


def move_in(files: Path, folder: Path, outdated: Collection[str] = (), kept_in: str | None = None) -> None:
    """Move the files into a folder, which keeps its other ones, but for the `outdated`.

    Those are deleted, or with `kept_in` moved to a new subfolder of that name.
    """
    folder = folder.resolve()
    if not folder.exists() and _rename_to_new_folder(files, folder):
        return

    visible = _visible_entries(files)
    if not outdated and len(visible) == 1 and visible[0].is_file():
        # One file is replaced in one step, so it needs no journal. Its checksum has to be there first.
        for hidden in list(files.glob(f"{HIDDEN}*")):
            hidden.replace(folder / hidden.name)
        visible[0].replace(folder / visible[0].name)
        return

    with _new_scratch(folder) as scratch:
        files.replace(scratch / "new")
        (scratch / "old" / "kept").mkdir(parents=True)
        _carry_out(_plan_moves(scratch, outdated, kept_in), scratch / _JOURNAL)


def _rename_to_new_folder(files: Path, folder: Path) -> bool:
    """Give the files' folder its final name. This fails if another process has made that one meanwhile."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        files.replace(folder)
    except OSError:
        if not folder.exists():
            raise
        return False
    return True


def _plan_moves(scratch: Path, outdated: Collection[str], kept_in: str | None) -> list[_Move]:
    """List the moves that put the scratch folder's `new` files into the folder around it.

    All old files leave before the first new one comes, so that a kill never mixes two results.
    """
    folder = scratch.parent
    new = Path(scratch.name, "new")
    old = Path(scratch.name, "old")
    moves_out: list[_Move] = []
    moves_in: list[_Move] = []

    for name in outdated:
        target = old / "kept" / name if kept_in else old / str(len(moves_out))
        moves_out.append((Path(name), target))

    pending = sorted(Path(entry.name) for entry in (folder / new).iterdir())
    while pending:
        path = pending.pop(0)
        current = folder / path
        replacement = folder / new / path
        is_taken = os.path.lexists(current) and path.as_posix() not in outdated
        if is_taken and current.is_dir() and replacement.is_dir():
            # Two subfolders are merged, as the user's own files may lie in the old one.
            pending += sorted(path / entry.name for entry in replacement.iterdir())
            continue
        if is_taken:
            moves_out.append((path, old / str(len(moves_out))))
        moves_in.append((new / path, path))

    if kept_in and outdated:
        moves_in.append((old / "kept", Path(kept_in)))
    return moves_out + moves_in


def _carry_out(moves: list[_Move], journal: Path) -> None:
    """Write the moves to the journal and make them. If any fails, undo them all."""
    folder = journal.parents[1]
    entries = [(source.as_posix(), target.as_posix()) for source, target in moves]
    journal.write_text(json.dumps(entries), encoding="utf-8")
    try:
        for source, target in moves:
            (folder / source).replace(folder / target)
        journal.unlink()
    except BaseException:
        _undo(journal)
        raise


def _undo(journal: Path) -> None:
    """Take back those of a journal's moves that were made. This can itself be interrupted and repeated."""
    folder = journal.parents[1].resolve()
    try:
        moves = [(folder / source, folder / target) for source, target in json.loads(journal.read_bytes())]
    except ValueError:
        # A journal that was cut short has had no move yet.
        moves = []
    for source, target in reversed(moves):
        # A journal may have come with somebody else's folder.
        is_inside = all(path.parent.resolve().is_relative_to(folder) for path in (source, target))
        was_made = os.path.lexists(target) and not os.path.lexists(source)
        if is_inside and was_made:
            target.replace(source)
    journal.unlink()


def _clean_up_after_kills(folder: Path) -> None:
    """Undo and remove each scratch folder whose lock no process holds."""
    for scratch in folder.glob(_SCRATCH_PATTERN):
        with suppress(OSError), _locked_scratch(scratch):
            if (scratch / _JOURNAL).exists():
                _undo(scratch / _JOURNAL)


@contextmanager
def _new_scratch(folder: Path) -> Iterator[Path]:
    name = HIDDEN + uuid.uuid4().hex[:_SCRATCH_DIGITS]
    with _locked_scratch(folder / name) as scratch:
        scratch.mkdir()
        yield scratch


@contextmanager
def _locked_scratch(scratch: Path) -> Iterator[Path]:
    """Hold a scratch folder's lock, and remove both in the end.

    This raises a `TimeoutError` if another process holds the lock.
    """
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


def _nearest_existing(path: Path) -> Path:
    """Find the path itself, or else the innermost folder above it that exists."""
    path = path.absolute()
    for folder in (path, *path.parents):
        if os.path.exists(folder):  # noqa: PTH110 (`Path.exists` raises where access is denied)
            return folder
    raise InputError(f"Can't write to {path}: there is no drive {path.drive}. Choose another place.")


def _is_writable(folder: Path) -> bool:
    """Tell whether files can be made in a folder."""
    if sys.platform != "win32":
        return os.access(folder, os.W_OK)
    # There, `os.access` admits every folder, whatever its permissions are.
    try:
        with _new_scratch(folder):
            return True
    except OSError:
        return False


def _visible_entries(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not entry.name.startswith(HIDDEN)]
