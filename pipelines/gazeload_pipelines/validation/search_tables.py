"""The trials of a study's searches as tables. The final search has no repeat or fold."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.validation.plan import Plan

# The trials of each fold's search, and last those of the final one.
Searches = Sequence[Sequence[dict[str, Any]]]
_OF_A_TRIAL = [
    "trial",
    "state",
    "inner_loss",
    "chosen",
    "model",
    "k_features",
    "undersample",
    "params",
    "error",
]


def trial_table(plan: Plan, searches: Searches) -> pd.DataFrame:
    columns = [CLASS] * (len(plan.data.parts()) > 1) + _OF_A_TRIAL
    return _table(plan, searches, columns, "params").astype({"k_features": "Int64"})


def feature_trial_table(plan: Plan, searches: Searches) -> pd.DataFrame | None:
    table = _table(plan, searches, ["group", "trial", "inner_loss", "chosen", "settings"], "settings")
    return table if len(table) else None


def _table(plan: Plan, searches: Searches, columns: list[str], as_json: str) -> pd.DataFrame:
    places = [*({"repeat": fold.repeat, "fold": fold.number} for fold in plan.folds), {}]
    records = [
        {**place, **trial, as_json: json.dumps(trial[as_json])}
        for place, trials in zip(places, searches, strict=True)
        for trial in trials
    ]
    return pd.DataFrame(records, columns=["repeat", "fold", *columns]).astype(
        {"repeat": "Int64", "fold": "Int64"}
    )
