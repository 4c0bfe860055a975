"""What is slow to make, kept on disk under a key of all that it depends on."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from joblib import Memory
from platformdirs import user_cache_path

from gazeload_base.findings import notice

Value = TypeVar("Value")
_MOST_BYTES_OF_A_KIND = 2**31


def cache_folder(kind: str) -> Path:
    return Path(os.environ.get("GAZELOAD_CACHE") or user_cache_path("gazeload", appauthor=False)) / kind


def key_of(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def cached(kind: str, key: str, compute: Callable[[], Value]) -> Value:
    """The value that was kept under this key, or else a new one. A cache that fails only costs time."""
    try:
        memory = Memory(cache_folder(kind), verbose=0)
        recall = memory.cache(_computed, ignore=["compute"])
        is_kept = recall.check_call_in_cache(key, compute)
    except OSError as error:
        notice(
            f"Can't write to the cache {cache_folder(kind)} ({error.strerror}). Name another in "
            "GAZELOAD_CACHE."
        )
        return compute()
    value = recall(key, compute)
    if not is_kept:
        with suppress(OSError):
            memory.reduce_size(_MOST_BYTES_OF_A_KIND)
    return value


def _computed(key: str, compute: Callable[[], Value]) -> Value:
    return compute()
