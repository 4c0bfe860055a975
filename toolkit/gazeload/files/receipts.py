"""The hidden list of the files that gazeload wrote into a folder, and of what they were made from."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from gazeload.files.staging import HIDDEN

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
