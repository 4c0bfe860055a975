"""What is slow to make, kept on disk under a digest of the data and the code that it depends on."""

import hashlib
import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import pandas as pd
from joblib import Memory
from platformdirs import user_cache_path

from gazeload_base.findings import notice
from gazeload_features.core.trial_runs import run_starts

PACKAGES = ("gazeload", "gazeload_base", "gazeload_features", "gazeload_pipelines")
_LIBRARIES = (
    "mlflow numpy pandas scipy scikit-learn imbalanced-learn lightgbm xgboost xgboost-cpu optuna skops "
    "shap pyarrow pygments tree-sitter tree-sitter-c tree-sitter-c-sharp tree-sitter-cpp tree-sitter-java "
    "tree-sitter-javascript tree-sitter-python"
)
_MOST_BYTES_OF_A_KIND = 2**31

Value = TypeVar("Value")


def cache_folder(kind: str) -> Path:
    return Path(os.environ.get("GAZELOAD_CACHE") or user_cache_path("gazeload", appauthor=False)) / kind


def key_of(*facts: Any) -> str:
    """Digest facts that JSON can hold."""
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def cached(kind: str, key: str, compute: Callable[[], Value]) -> Value:
    """Recall the value of this key, or compute and keep it. A cache that fails only costs time."""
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
    """Give joblib a function to cache whose only argument that counts is the key."""
    return compute()


def library_versions(others: Iterable[str] = ()) -> dict[str, str]:
    """Look up the versions of the libraries that every result depends on, and of these `others`."""
    versions = {}
    for name in (*_LIBRARIES.split(), *others):
        try:
            # A build's own mark, as in 2.13.0+cpu, is in no package index.
            versions[name] = version(name).partition("+")[0]
        except PackageNotFoundError:
            continue
    return versions


@cache
def own_code_digest() -> str:
    """Digest gazeload's source. In a clone, code changes while the version stays."""
    digest = hashlib.sha256()
    for package in PACKAGES:
        folder = Path(str(files(package)))
        for path in sorted(folder.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()


def describe_code(thing: Any) -> str:
    """Describe an estimator or a class, which may be a user's, by its settings and the code of its parts."""
    parts = {"": thing}
    if hasattr(thing, "get_params") and not inspect.isclass(thing):
        parts.update(thing.get_params())
    descriptions = [(name, part, _code_digest(part)) for name, part in parts.items()]
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return without_addresses(repr(descriptions))


def without_addresses(text: str) -> str:
    """Remove the memory addresses from a `repr`, as they differ between processes."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def _code_digest(thing: Any) -> str:
    """Digest the file that defines a class, a function, or an object's class."""
    code = thing if inspect.isclass(thing) or inspect.isfunction(thing) else type(thing)
    path = getattr(sys.modules.get(code.__module__), "__file__", None)
    if not path or not Path(path).is_file() or "<locals>" in code.__qualname__:
        # Such as a notebook's. Its pickle differs between processes, which at worst starts a new study.
        return hashlib.sha256(cloudpickle.dumps(code)).hexdigest()

    file_digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
    # An upgrade of a user's library may change any file but the one that has the class.
    library = sys.modules.get(code.__module__.partition(".")[0])
    release = getattr(library, "__version__", "")
    return f"{file_digest} {release}"


def table_digest(table: pd.DataFrame | None) -> str | None:
    """Digest a table's columns, types and cells, but not its index."""
    if table is None:
        return None
    digest = hashlib.sha256(repr([len(table), *table.dtypes.items()]).encode())
    for _, cells in table.items():
        if cells.dtype == float:
            digest.update(np.ascontiguousarray(cells.to_numpy()).data)
        else:
            # Ids repeat for thousands of rows.
            starts = run_starts(cells)
            runs = (starts.tolist(), cells.iloc[starts].tolist())
            digest.update(repr(runs).encode())
    return digest.hexdigest()
