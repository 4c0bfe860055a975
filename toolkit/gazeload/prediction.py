"""Scoring new data with a registered model."""

import pandas as pd

from gazeload.store.registry import load_model
from gazeload.tables.reading import PathArg
from gazeload.training import DataArg


def predict(reference: str, data: DataArg, *, store: PathArg | None = None) -> pd.DataFrame:
    """The keys, `score` and `predicted` from `NAME[@ALIAS]`, for a study, fixations or a feature table."""
    return load_model(reference, store=store).predict(data)
