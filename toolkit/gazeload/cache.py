"""Arrays that are slow to make, kept on disk under a key of all that they depend on."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from gazeload.notices import notice


def cache_folder(kind: str) -> Path:
    return Path(os.environ.get("GAZELOAD_CACHE") or user_cache_path("gazeload", appauthor=False)) / kind


def key_of(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def recall(folder: Path, key: str) -> NDArray[Any] | None:
    """None if the array was never kept, or is damaged."""
    try:
        return np.load(folder / f"{key}.npy")
    except (OSError, ValueError, EOFError):
        return None


def keep(folder: Path, key: str, array: NDArray[Any]) -> None:
    """Whole or not at all. A cache that can't be written costs time, and nothing else."""
    scratch = folder / f".{uuid.uuid4().hex}.npy"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        np.save(scratch, array)
        scratch.replace(folder / f"{key}.npy")
    except OSError as error:
        notice(f"Can't write to the cache {folder} ({error.strerror}). Name another in GAZELOAD_CACHE.")
        with suppress(OSError):
            scratch.unlink()
