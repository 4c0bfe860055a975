"""The held-out scores of each model family alone, beside those of their average."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.outer_folds import FoldResult, gather_predictions
from gazeload_pipelines.validation.plan import Plan

AVERAGE = "average"


def family_table(
    plan: Plan, bootstrap: Bootstrap, results: Sequence[FoldResult], average: list[Predictions]
) -> pd.DataFrame:
    """Make a row for the average, and then one for each family, the best first.

    A family that some fold could not fit, or had no time for, has a weight but no scores.
    """
    kind = plan.data.kind
    average_draws = bootstrap.metrics(kind, plan.data.labels, average)
    weights = _mean_weights(results)
    names = dict.fromkeys([*(name for result in results for name in result.families), *weights])

    rows = []
    for name in names:
        row: dict[str, Any] = {"family": name, "weight": weights.get(name, 0.0)}
        if all(name in result.families for result in results):
            draws = average_draws
            if len(names) > 1:
                predictions = gather_predictions(plan, [result.families[name] for result in results])
                draws = bootstrap.metrics(kind, plan.data.labels, predictions)
            difference = draws[kind.verdict_metric] - average_draws[kind.verdict_metric]
            row |= _with_intervals(bootstrap, draws | {"difference": difference})
        rows.append(row)

    average_row = {"family": AVERAGE, "weight": 1.0, **_with_intervals(bootstrap, average_draws)}
    table = pd.DataFrame([average_row, *rows])
    ranked = table[1:].sort_values(kind.verdict_metric, ascending=False, kind="stable")
    return pd.concat([table[:1], ranked], ignore_index=True)


def _mean_weights(results: Sequence[FoldResult]) -> dict[str, float]:
    """Compute each family's share of the average, as a mean over the folds and any classes."""
    recipes = pd.DataFrame([recipe for result in results for recipe in result.recipes])
    totals = recipes.groupby("model", sort=False)["weight"].sum()
    return (totals / totals.sum()).to_dict()


def _with_intervals(bootstrap: Bootstrap, draws: dict[str, Floats]) -> dict[str, float]:
    """Turn each figure's draws into the columns `name`, `name_low` and `name_high`."""
    columns: dict[str, float] = {}
    for name, values in draws.items():
        columns |= bootstrap.estimate(values).as_columns(name)
    return columns
