"""The trials of a run's searches as tables. The final search has no repeat or fold."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.validation.plan import Plan

# The trials of each fold's search, and last those of the final one.
Searches = Sequence[Sequence[dict[str, Any]]]
_OUTCOME = ["trial", "state", "inner_loss", "chosen"]
_RECIPE = ["model", "k_features", "undersample", "params"]


def trial_table(plan: Plan, searches: Searches) -> pd.DataFrame:
    columns = [*_OUTCOME, *_RECIPE, "error", "value", "weight"]
    if plan.data.kind.outputs:
        columns.insert(0, CLASS)
    return _table(plan, searches, columns, "params").astype({"k_features": "Int64"})


def feature_trial_table(plan: Plan, searches: Searches) -> pd.DataFrame | None:
    table = _table(plan, searches, ["group", "trial", "inner_loss", "chosen", "settings"], "settings")
    return table if len(table) else None


def study_table(plan: Plan, searches: Searches) -> pd.DataFrame:
    """List the Optuna studies that hold these trials, of models or of a `group`'s feature settings."""
    table = _table(plan, searches, [CLASS, "group", "study_name"]).drop_duplicates(ignore_index=True)
    return table.drop(columns=[name for name in (CLASS, "group") if table[name].isna().all()])


def _table(plan: Plan, searches: Searches, columns: list[str], *as_json: str) -> pd.DataFrame:
    places: list[dict[str, Any]] = [
        *({"repeat": fold.repeat, "fold": fold.number} for fold in plan.folds),
        {},
    ]
    records = [
        place | trial | {name: json.dumps(trial[name]) for name in as_json}
        for place, trials in zip(places, searches, strict=True)
        for trial in trials
    ]
    table = pd.DataFrame(records, columns=["repeat", "fold", *columns])
    return table.astype({"repeat": "Int64", "fold": "Int64"})
