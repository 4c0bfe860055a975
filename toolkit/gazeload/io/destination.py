"""Where a command's result goes. It replaces an earlier result whole, and never any other file."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from gazeload.io.cache import cache_folder
from gazeload.io.staging import HIDDEN, check_folder_destination, move_in, scratch_for
from gazeload_base.errors import InputError, argument

# A line has a file's checksum, and then either two spaces and its name, or one space and JSON.
RECEIPTS = f"{HIDDEN}written"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def receipt(folder: Path, name: str) -> bytes:
    return os.fsencode(f"{checksum(folder / name)}  {name}")


def origin_receipt(path: Path, origin: dict[str, Any]) -> bytes:
    return f"{checksum(path)} {json.dumps(origin)}".encode()


def receipts_in(folder: Path) -> list[bytes]:
    with suppress(OSError):
        return (folder / RECEIPTS).read_bytes().splitlines()
    return []


def origin_of(path: Path) -> dict[str, Any]:
    """What a file was made from, if it is as gazeload wrote it and still in its folder."""
    if lines := [line for line in receipts_in(path.parent) if line[64:66] == b" {"]:
        with suppress(OSError, ValueError, RecursionError):
            own = checksum(path).encode()
            return next((json.loads(line[65:]) for line in reversed(lines) if line.startswith(own)), {})
    return {}


@dataclass(frozen=True)
class Destination:
    """A folder, the `names` of all files that a result may have in it, and the `inputs` to be kept safe.

    Making one checks it, so that a command fails before its work and not after it.
    """

    folder: Path
    names: Sequence[str]
    inputs: Sequence[Path] = ()
    _at_first: dict[str, tuple[int, int]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._check()
        self._at_first.update(self._stamps())

    @classmethod
    def of_file(cls, path: Path, suffixes: Sequence[str], inputs: Sequence[Path] = ()) -> "Destination":
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise InputError(f"Can't write to {path}. Name a file that ends in {' or '.join(suffixes)}.")
        return cls(path.parent, [path.name], inputs)

    @contextmanager
    def replaced(self, origin: dict[str, Any] | None = None) -> Iterator[Path]:
        """A scratch folder, whose files take the place of the earlier result if the block succeeds.

        Their receipts also keep their `origin`, if one is given.
        """
        with ExitStack() as turn, scratch_for(self.folder) as scratch:
            yield scratch
            # Commands take turns from here until their files are in place, if the cache can hold a lock.
            with suppress(OSError):
                cache_folder("locks").mkdir(parents=True, exist_ok=True)
                turn.enter_context(FileLock(cache_folder("locks") / "results.lock"))
            self._check()
            if not self._stamps().items() <= self._at_first.items():
                raise InputError(
                    f"Another command has written its result to {self.folder} meanwhile, and that one is "
                    f"kept. Run this one again with another {argument('out')}."
                )
            written = [path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file()]
            assert set(written) <= set(self.names), "a file that is not named would not be checked"
            receipts = [receipt(scratch, name) for name in written]
            receipts += [origin_receipt(scratch / name, origin) for name in written] if origin else []
            earlier = [line for line in receipts_in(self.folder) if line not in receipts]
            (scratch / RECEIPTS).write_bytes(b"".join(line + b"\n" for line in [*earlier, *receipts]))
            outdated = [name for name in self.names if name not in written and (self.folder / name).exists()]
            move_in(scratch, self.folder, outdated)

    def _check(self) -> None:
        for folder in dict.fromkeys([self.folder, *((self.folder / name).parent for name in self.names)]):
            check_folder_destination(folder)
        inputs, receipts = {path.resolve() for path in self.inputs}, set(receipts_in(self.folder))
        for name in self.names:
            path = self.folder / name
            if path.resolve() in inputs:
                fate = "would be overwritten" if path.exists() else "would be read as one of its tables"
                whose = "is an input" if path.exists() else "lies in the study"
                raise InputError(f"{path} {whose}, and {fate}. Choose another {argument('out')}.")
            if os.path.lexists(path) and not self._is_ours(name, receipts):
                raise InputError(
                    f"{path} is not as gazeload wrote it, and would be overwritten. Move it away, or choose "
                    f"another {argument('out')}."
                )

    def _stamps(self) -> dict[str, tuple[int, int]]:
        found = {name: (self.folder / name).stat() for name in self.names if (self.folder / name).exists()}
        return {name: (one.st_ino, one.st_mtime_ns) for name, one in found.items()}

    def _is_ours(self, name: str, receipts: set[bytes]) -> bool:
        try:
            return (self.folder / name).is_file() and receipt(self.folder, name) in receipts
        except OSError:
            return False
