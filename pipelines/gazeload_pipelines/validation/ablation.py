"""What each feature group is worth, by retraining without it, and with it alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import predict_by_gaussian_process
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.outer_folds import gather_predictions, pack_predictions, unpack_predictions
from gazeload_pipelines.validation.plan import OuterFold, Plan

# The configurations that one fold chose for each part of the target, each with its weight.
FoldConfigurations = dict[str | None, list[tuple[Configuration, float]]]
# What a model is retrained on: ("dropped", group), ("alone", group), or all features.
Variant = tuple[str, str]
_ALL_FEATURES: Variant = ("all", "")


def ablate(
    plan: Plan,
    recipes: Sequence[FoldConfigurations],
    fold_features: Sequence[pd.DataFrame],
    bootstrap: Bootstrap,
    runner: Runner,
    stage: str,
    journal: Journal,
) -> dict[str, dict[str, Floats]]:
    """Retrain each fold's models without each feature group, and with each group alone.

    A fold retrains its own configurations on its own features, which were chosen without its held-out rows.

    Returns:
        By group, the bootstrap draws of the primary metric with the group "alone", and of that metric's
        "loss_when_dropped".
    """
    jobs = {
        fold.name: partial(_ablate_fold, plan, fold, features, chosen)
        for fold, chosen, features in zip(plan.folds, recipes, fold_features, strict=True)
    }
    predictions_by_fold = runner.resume(stage, jobs, journal)

    data = plan.data
    draws = {}
    for variant in predictions_by_fold[0]:
        repeats = gather_predictions(plan, [predictions[variant] for predictions in predictions_by_fold])
        draws[variant] = bootstrap.metrics(data.kind, data.labels, repeats)[data.kind.primary_metric]

    alone = {group: draws["alone", group] for group in data.group_names}
    losses = {group: draws[_ALL_FEATURES] - draws["dropped", group] for group in data.group_names}
    return {"alone": alone, "loss_when_dropped": losses}


def _ablate_fold(
    plan: Plan, fold: OuterFold, features: pd.DataFrame, recipes: FoldConfigurations, checkpoint: Checkpoint
) -> dict[Variant, Predictions]:
    """Predict a fold's test rows by every variant, unless the checkpoint has those predictions."""

    def compute() -> dict[str, Any]:
        train, test = replace(plan, data=plan.data.with_values(features)).split(fold)
        retraining = _Retraining(train, test, recipes, plan.scheme, fold.seed)
        variants = retraining.predict_variants()
        return {"predictions": [(*variant, pack_predictions(variants[variant])) for variant in variants]}

    stored = checkpoint.result("ablation", compute)["predictions"]
    return {(change, group): unpack_predictions(packed) for change, group, packed in stored}


@dataclass(frozen=True)
class _Retraining:
    """One fold's rows, and the configurations that its search chose."""

    train: Dataset
    test: Dataset
    recipes: FoldConfigurations
    scheme: type[Scheme]
    seed: int

    def predict_variants(self) -> dict[Variant, Predictions]:
        """Predict the test rows from all features, without each group, and from each group alone."""
        groups = self.train.group_names
        predictions = {_ALL_FEATURES: self._predict_from(self.train.features)}
        for group in groups:
            other_columns = self.train.columns_in(set(groups) - {group})
            predictions["dropped", group] = self._predict_from(other_columns)
            predictions["alone", group] = self._predict_from_group(group)
        return predictions

    def _predict_from(self, columns: Iterable[str]) -> Predictions:
        """Fit the fold's configurations on these features, with their weights, and predict the test rows."""
        ensembles = []
        for class_name, part in self.train.select(columns).parts().items():
            configurations, weights = zip(*self.recipes[class_name], strict=True)
            inner = InnerValidation(part, self.scheme, self.seed)
            ensembles.append(inner.fit(*configurations, weights=weights))
        kind = self.train.kind
        base = kind.chance(self.train.labels, len(self.test)).base
        return AveragingEnsemble.join(ensembles, kind).predict(self.test.features, base)

    def _predict_from_group(self, group: str) -> Predictions:
        """Predict from one group with the baselines' learner, or from a series with the fold's models."""
        columns = self.train.columns_in([group])
        if self.train.series.intersection(columns):
            return self._predict_from(columns)
        train = self.train.select(columns)
        return predict_by_gaussian_process(train, self.test.features, self.scheme, self.seed)
