"""What each feature group is worth, by retraining without it, with it alone, and beside dwell time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.execution.journal import Journal, Logbook
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.explain.shapley import feature_effects, typical_rows
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.models.predictor import Predictor
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.outer_folds import (
    gather_predictions,
    packed_predictions,
    rows_to_explain,
    unpacked_predictions,
)
from gazeload_pipelines.validation.plan import OuterFold, Plan

Variant = tuple[str, str]
# The recipes that one fold chose for each part of the target, the best first.
FoldRecipes = dict[str | None, list[Recipe]]
_EVERYTHING: Variant = ("all", "")
_EXPLAINED_ROWS = 240


@dataclass(frozen=True)
class Ablation:
    """What retraining has shown about each feature group.

    `draws[figure][group]` are bootstrap draws on the primary metric; `effects` is per feature. The figures
    are `alone`, `loss_when_dropped`, and, where a table tells reading time, `gain_beyond_dwell`.
    """

    draws: dict[str, dict[str, Floats]]
    effects: pd.Series


def ablate(
    plan: Plan,
    recipes: Sequence[FoldRecipes],
    fold_features: Sequence[pd.DataFrame],
    reading_time: list[Predictions] | None,
    bootstrap: Bootstrap,
    runner: Runner,
    stage: str,
    journal: Journal,
) -> Ablation:
    """Each fold retrains its own best recipe and features, which were chosen without its held-out rows.

    Families that read series each see only some groups, so there all the fold's recipes are retrained.
    """
    data = plan.data
    jobs = {
        fold.name: partial(
            _kept, plan, fold, values, {name: own if data.series else own[:1] for name, own in chosen.items()}
        )
        for fold, chosen, values in zip(plan.folds, recipes, fold_features, strict=True)
    }
    kept = runner.resume(stage, jobs, journal)
    predictions = [
        {(figure, group): unpacked_predictions(given) for figure, group, given in fold["predictions"]}
        for fold in kept
    ]

    def primary(repeats: list[Predictions]) -> Floats:
        return bootstrap.metrics(data.kind, data.labels, repeats)[data.kind.primary_metric]

    score = {
        key: primary(gather_predictions(plan, [fold[key] for fold in predictions])) for key in predictions[0]
    }
    draws = {
        "alone": {group: score["alone", group] for group in data.group_names},
        "loss_when_dropped": {
            group: score[_EVERYTHING] - score["dropped", group] for group in data.group_names
        },
    }
    if reading_time and not data.series:
        dwell = primary(reading_time)
        draws["gain_beyond_dwell"] = {group: score["with_dwell", group] - dwell for group in data.group_names}
    return Ablation(draws, pd.DataFrame([dict(fold["effects"]) for fold in kept]).fillna(0).mean())


def _variants(data: Dataset) -> dict[Variant, list[str]]:
    variants = {_EVERYTHING: list(data.features)}
    for group in data.group_names:
        own = data.columns_in([group])
        variants["alone", group] = own
        variants["dropped", group] = data.columns_in(set(data.group_names) - {group})
        if data.dwell and not data.series:
            variants["with_dwell", group] = own + [column for column in data.dwell if column not in own]
    return variants


def _kept(
    plan: Plan, fold: OuterFold, values: pd.DataFrame, recipes: FoldRecipes, logbook: Logbook
) -> dict[str, Any]:
    return logbook.result(partial(_retrain, replace(plan, data=plan.data.with_values(values)), fold, recipes))


def _retrain(plan: Plan, fold: OuterFold, recipes: FoldRecipes) -> dict[str, Any]:
    train, test = plan.data.take(fold.train), plan.data.take(fold.test)
    variants = {key: tuple(columns) for key, columns in _variants(train).items()}

    def fit(data: Dataset) -> Predictor:
        parts = [
            InnerValidation(part, plan.scheme, fold.seed).fit(*recipes[name])
            for name, part in data.parts().items()
        ]
        return Predictor.joined(parts, data.kind)

    fitted = {columns: fit(train.select(columns)) for columns in set(variants.values())}
    whole, explained = fitted[variants[_EVERYTHING]], rows_to_explain(plan, fold, _EXPLAINED_ROWS)
    effects = feature_effects(
        whole, test.features.iloc[explained], typical_rows(whole, train, fold.seed)[::2]
    )
    base = train.kind.chance(train.labels, len(test)).base
    predictions = [
        (*key, packed_predictions(fitted[columns].predict(test.features, base)))
        for key, columns in variants.items()
    ]
    return {"predictions": predictions, "effects": list(effects.items())}
