"""Feature tables, kept under a key of the recording's content, the settings and the code."""

import pandas as pd

from gazeload.io.cache import cached, key_of, library_versions, own_code, table_digest
from gazeload_base.findings import Finding, heed, listening
from gazeload_features.core.extraction import Spread, extract
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import registered_measures
from gazeload_features.core.settings import FeatureSettings


def cached_features(
    recording: Recording, level: str, settings: FeatureSettings, spread: Spread | None = None
) -> pd.DataFrame:
    """The table that `extract` gives, and its findings, from the cache where they are in it."""
    # A user's measure may depend on anything.
    if not all(one.is_built_in for one in registered_measures()):
        return extract(recording, level, settings, spread=spread)
    key = key_of(recording_digest(recording), level, settings.model_dump(), own_code(), library_versions())

    def compute() -> tuple[pd.DataFrame, list[Finding]]:
        with listening(quiet=True) as heard:
            return extract(recording, level, settings, spread=spread), list(heard)

    table, findings = cached("features", key, compute)
    heed(findings)
    return table


def recording_digest(recording: Recording) -> list[str | None]:
    return list(map(table_digest, [recording.fixations, recording.samples, *vars(recording.code).values()]))
