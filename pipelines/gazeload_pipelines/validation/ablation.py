"""What each feature group is worth, by retraining without it, and with it alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import predict_with_one_learner
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.outer_folds import gather_predictions, pack_predictions, unpack_predictions
from gazeload_pipelines.validation.plan import OuterFold, Plan

Variant = tuple[str, str]
# The configurations that one fold chose for each part of the target, each with its weight.
FoldRecipes = dict[str | None, list[tuple[Configuration, float]]]
_EVERYTHING: Variant = ("all", "")


def ablate(
    plan: Plan,
    recipes: Sequence[FoldRecipes],
    fold_features: Sequence[pd.DataFrame],
    bootstrap: Bootstrap,
    runner: Runner,
    stage: str,
    journal: Journal,
) -> dict[str, dict[str, Floats]]:
    """Each group's bootstrap draws of the primary metric `alone`, and of its `loss_when_dropped`.

    Each fold retrains its own recipes on its own features, which were chosen without its held-out rows.
    """
    data = plan.data
    jobs = {
        fold.name: partial(_kept, plan, fold, values, chosen)
        for fold, chosen, values in zip(plan.folds, recipes, fold_features, strict=True)
    }
    kept = runner.resume(stage, jobs, journal)
    predictions = [
        {(figure, group): unpack_predictions(given) for figure, group, given in fold["predictions"]}
        for fold in kept
    ]

    def primary(repeats: list[Predictions]) -> Floats:
        return bootstrap.metrics(data.kind, data.labels, repeats)[data.kind.primary_metric]

    score = {
        key: primary(gather_predictions(plan, [fold[key] for fold in predictions])) for key in predictions[0]
    }
    return {
        "alone": {group: score["alone", group] for group in data.group_names},
        "loss_when_dropped": {
            group: score[_EVERYTHING] - score["dropped", group] for group in data.group_names
        },
    }


def _kept(
    plan: Plan, fold: OuterFold, values: pd.DataFrame, recipes: FoldRecipes, checkpoint: Checkpoint
) -> dict[str, Any]:
    return checkpoint.result(
        "ablation", partial(_retrain, replace(plan, data=plan.data.with_values(values)), fold, recipes)
    )


def _retrain(plan: Plan, fold: OuterFold, recipes: FoldRecipes) -> dict[str, Any]:
    train, test = plan.data.take(fold.train), plan.data.take(fold.test)
    base = train.kind.chance(train.labels, len(test)).base

    def by_the_model(columns: Iterable[str]) -> Predictions:
        parts = []
        for name, part in train.select(columns).parts().items():
            configurations, weights = zip(*recipes[name], strict=True)
            parts.append(InnerValidation(part, plan.scheme, fold.seed).fit(*configurations, weights=weights))
        return AveragingEnsemble.join(parts, train.kind).predict(test.features, base)

    found = {_EVERYTHING: by_the_model(train.features)}
    for group in train.group_names:
        own = train.columns_in([group])
        found["dropped", group] = by_the_model(train.columns_in(set(train.group_names) - {group}))
        # Only the run's own models can read a series.
        found["alone", group] = (
            by_the_model(own)
            if train.series.intersection(own)
            else predict_with_one_learner(train.select(own), test.features, plan.scheme, fold.seed)
        )
    return {"predictions": [(*key, pack_predictions(given)) for key, given in found.items()]}
