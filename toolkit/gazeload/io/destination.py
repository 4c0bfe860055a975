"""Where a command's result goes. It replaces an earlier result whole, and never any other file."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from gazeload.io.cache import cache_folder
from gazeload.io.staging import HIDDEN, check_folder_destination, check_name, move_in, scratch_for
from gazeload.io.writing import checksum
from gazeload_base.errors import InputError, argument

# A line has a file's checksum, and then either two spaces and its name, or one space and its origin as JSON.
_CHECKSUMS_FILE = f"{HIDDEN}written"


@dataclass(frozen=True)
class Destination:
    """A folder, the `names` of all files that a result may have in it, and the `inputs` to be kept safe.

    Making one checks it, so that a command fails before its work and not after it.
    """

    folder: Path
    names: Sequence[str]
    inputs: Sequence[Path] = ()
    _first_stamps: set[tuple[str, int, int]] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        self._check()
        self._first_stamps.update(self._stamps())

    @classmethod
    def of_file(cls, path: Path, suffixes: Sequence[str], inputs: Sequence[Path] = ()) -> "Destination":
        """Make the destination of a result that is one file, with one of these suffixes."""
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise InputError(f"Can't write to {path}. Name a file that ends in {' or '.join(suffixes)}.")
        return cls(path.parent, [path.name], inputs)

    @contextmanager
    def replaced(self, origin: dict[str, Any] | None = None) -> Iterator[Path]:
        """Yield a scratch folder, whose files take the place of the earlier result if the block succeeds.

        An `origin` says what they were made from, and `origin_of` finds it again.
        """
        with ExitStack() as locks, scratch_for(self.folder) as scratch:
            yield scratch

            _wait_for_turn(locks)
            self._check()
            if not self._stamps() <= self._first_stamps:
                raise InputError(
                    f"Another command has written its result to {self.folder} meanwhile, and that one is "
                    f"kept. Run this one again with another {argument('out')}."
                )

            written = [path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file()]
            assert set(written) <= set(self.names), "a file that is not named would not be checked"
            self._write_checksums(scratch, written, origin)
            outdated = [name for name in self.names if name not in written and (self.folder / name).exists()]
            move_in(scratch, self.folder, outdated)

    def _check(self) -> None:
        """Raise unless every file of the result can be written without harm to an input or a user's file."""
        subfolders = [(self.folder / name).parent for name in self.names]
        for folder in dict.fromkeys([self.folder, *subfolders]):
            check_folder_destination(folder)

        inputs = {path.resolve() for path in self.inputs}
        checksum_lines = set(_read_checksum_lines(self.folder))
        for name in self.names:
            path = self.folder / name
            check_name(path)
            if path.resolve() in inputs:
                if path.exists():
                    harm = "is an input, and would be overwritten"
                else:
                    harm = "lies in the study, and would be read as one of its tables"
                raise InputError(f"{path} {harm}. Choose another {argument('out')}.")
            if os.path.lexists(path) and not self._is_ours(name, checksum_lines):
                raise InputError(
                    f"{path} is not as gazeload wrote it, and would be overwritten. Move it away, or choose "
                    f"another {argument('out')}."
                )
            if _is_held_open(path):
                raise InputError(f"{path} is open in another program, and can't be replaced. Close it.")

    def _is_ours(self, name: str, checksum_lines: set[bytes]) -> bool:
        try:
            return (self.folder / name).is_file() and _checksum_line(self.folder, name) in checksum_lines
        except OSError:
            return False

    def _stamps(self) -> set[tuple[str, int, int]]:
        """Give the name, the inode and the time of change of each result file that is there now."""
        stamps = set()
        for name in self.names:
            path = self.folder / name
            if path.exists():
                status = path.stat()
                stamps.add((name, status.st_ino, status.st_mtime_ns))
        return stamps

    def _write_checksums(self, scratch: Path, written: list[str], origin: dict[str, Any] | None) -> None:
        """Write the folder's checksums to the scratch folder, followed by those of the new files."""
        new_lines = [_checksum_line(scratch, name) for name in written]
        if origin:
            for name in written:
                new_lines.append(f"{checksum(scratch / name)} {json.dumps(origin)}".encode())
        earlier_lines = [line for line in _read_checksum_lines(self.folder) if line not in new_lines]
        content = b"".join(line + b"\n" for line in earlier_lines + new_lines)
        (scratch / _CHECKSUMS_FILE).write_bytes(content)


def origin_of(path: Path) -> dict[str, Any]:
    """Tell what a file was made from, if it is as gazeload wrote it and still in its folder."""
    origins = {}
    for line in _read_checksum_lines(path.parent):
        digest, _, rest = line.partition(b" ")
        if rest.startswith(b"{"):
            origins[digest] = rest
    # Without any origin, the checksum of a large file is spared.
    if not origins:
        return {}
    try:
        return json.loads(origins.get(checksum(path).encode(), b"{}"))
    except (OSError, ValueError, RecursionError):
        return {}


def _is_held_open(path: Path) -> bool:
    """Tell whether a program, such as Excel, keeps Windows from replacing a file."""
    if sys.platform != "win32" or not path.is_file():
        return False
    try:
        path.rename(path)
    except PermissionError:
        return True
    return False


def _checksum_line(folder: Path, name: str) -> bytes:
    return os.fsencode(f"{checksum(folder / name)}  {name}")


def _read_checksum_lines(folder: Path) -> list[bytes]:
    try:
        return (folder / _CHECKSUMS_FILE).read_bytes().splitlines()
    except OSError:
        return []


def _wait_for_turn(locks: ExitStack) -> None:
    """Take the lock under which commands put their results in place, if the cache can hold one."""
    with suppress(OSError):
        folder = cache_folder("locks")
        folder.mkdir(parents=True, exist_ok=True)
        locks.enter_context(FileLock(folder / "results.lock"))
