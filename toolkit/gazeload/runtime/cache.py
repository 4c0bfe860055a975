"""What is slow to make, kept on disk under a key of all that they depend on."""

import hashlib
import io
import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from gazeload_base.notices import notice

_CHECKSUM_BYTES = 32
_MOST_BYTES_OF_A_KIND = 2**31


def cache_folder(kind: str) -> Path:
    return Path(os.environ.get("GAZELOAD_CACHE") or user_cache_path("gazeload", appauthor=False)) / kind


def key_of(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def recall(folder: Path, key: str) -> bytes | None:
    """None if it was never kept, or is damaged."""
    try:
        kept = (folder / key).read_bytes()
    except OSError:
        return None
    checksum, content = kept[:_CHECKSUM_BYTES], kept[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def keep(folder: Path, key: str, content: bytes) -> None:
    """Whole or not at all. A cache that can't be written costs time, and nothing else."""
    scratch = folder / f".{uuid.uuid4().hex}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch.write_bytes(hashlib.sha256(content).digest() + content)
        scratch.replace(folder / key)
    except OSError as error:
        notice(f"Can't write to the cache {folder} ({error.strerror}). Name another in GAZELOAD_CACHE.")
        with suppress(OSError):
            scratch.unlink()
    with suppress(OSError):
        _drop_oldest(folder)


def recall_array(folder: Path, key: str) -> NDArray[Any] | None:
    content = recall(folder, key)
    return None if content is None else np.load(io.BytesIO(content), allow_pickle=False)


def keep_array(folder: Path, key: str, array: NDArray[Any]) -> None:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    keep(folder, key, buffer.getvalue())


def _drop_oldest(folder: Path) -> None:
    total, files = 0, [(path.stat(), path) for path in folder.iterdir()]
    for facts, path in sorted(files, key=lambda file: -file[0].st_mtime):
        total += facts.st_size
        if total > _MOST_BYTES_OF_A_KIND:
            path.unlink()
