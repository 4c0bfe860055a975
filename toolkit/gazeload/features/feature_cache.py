"""Feature tables, kept under a key of the recording's content, the settings and the code."""

import hashlib
import io
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from gazeload.runtime.cache import cache_folder, keep, key_of, recall
from gazeload.runtime.code_identity import library_versions, own_code
from gazeload_base.notices import notice
from gazeload_features.core.extraction import Spread, extract
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import registered_measures
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.core.trial_runs import run_starts

logger = logging.getLogger("gazeload")


def cached_features(
    recording: Recording, level: str, settings: FeatureSettings, spread: Spread | None = None
) -> pd.DataFrame:
    """As `extract`, with the same notices."""
    modules = [getattr(one.compute, "__module__", "") for one in registered_measures()]
    # A user's measure may depend on anything.
    if not all(name.startswith("gazeload_features.") for name in modules):
        return extract(recording, level, settings, spread=spread)
    tables = [recording.fixations, recording.samples, *vars(recording.code).values()]
    key = key_of(list(map(_digest, tables)), level, settings.model_dump(), own_code(), library_versions())
    folder = cache_folder("features")
    if content := recall(folder, key):
        table = pd.read_parquet(io.BytesIO(content))
        for message in table.attrs.pop("notices"):
            notice(message)
        return table
    with _heard_notices() as messages:
        table = extract(recording, level, settings, spread=spread)
    # With notices turned off, none were heard, and a later run would lack them.
    if logger.isEnabledFor(logging.WARNING):
        kept = table.copy(deep=False)
        kept.attrs = {"notices": messages}
        keep(folder, key, kept.to_parquet(index=False))
    return table


def _digest(table: pd.DataFrame | None) -> str | None:
    if table is None:
        return None
    digest = hashlib.sha256(repr([len(table), *table.dtypes.items()]).encode())
    for _, cells in table.items():
        if cells.dtype == float:
            digest.update(np.ascontiguousarray(cells.to_numpy()).data)
        else:
            # Ids repeat for thousands of rows.
            starts = run_starts(cells)
            digest.update(repr((starts.tolist(), cells.iloc[starts].tolist())).encode())
    return digest.hexdigest()


@contextmanager
def _heard_notices() -> Iterator[list[str]]:
    messages, thread = [], threading.get_ident()

    def hear(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            messages.append(record.getMessage())
        return True

    logger.addFilter(hear)
    try:
        yield messages
    finally:
        logger.removeFilter(hear)
