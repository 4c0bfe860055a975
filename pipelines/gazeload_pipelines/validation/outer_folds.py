"""The outer folds: search on the training rows of each, then score and explain its held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_pipelines.data.dataset import Dataset, FeatureChoice
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal, pack, unpack
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.explain.feature_shap import most_explained_rows, shap_values
from gazeload_pipelines.explain.shapley import GroupGame, group_impurity, typical_rows
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.families.undersampled import PAPER
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.search.choice import Tuned, search_models
from gazeload_pipelines.search.options import Search, families_for
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import (
    CHANCE,
    Baseline,
    DerivedBaseline,
    registered_baselines,
)
from gazeload_pipelines.validation.baselines.built_in import CONTEXT_WITH_GAZE
from gazeload_pipelines.validation.plan import OuterFold, Plan

_MOST_EXPLAINED_ROWS = 1500
_ARRAYS = ("shapley", "gains", "impurity")


@dataclass(frozen=True)
class FoldResult:
    """What one outer fold found on its held-out rows.

    `shapley` and `gains` have a row per test row, and NaN in those that a large study leaves unexplained.
    `shap` has the positions of some test rows, their SHAP values and their base. With series, it is empty.
    `paper_impurity` is the `impurity` by the ICPC paper's groups, and is empty but for that paper's model.
    """

    predictions: Predictions
    baselines: dict[str, Predictions]
    shapley: Floats
    gains: Floats
    shap: list[Floats]
    impurity: Floats
    paper_impurity: dict[str, float]
    threshold: float | None
    recipes: list[dict[str, Any]]
    trials: list[dict[str, Any]]
    feature_choice: FeatureChoice
    feature_trials: Sequence[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "predictions": pack_predictions(self.predictions),
            "baselines": [(name, pack_predictions(given)) for name, given in self.baselines.items()],
            "shap": list(map(pack, self.shap)),
            **{name: pack(vars(self)[name]) for name in _ARRAYS},
        }

    @classmethod
    def from_json(cls, kept: dict[str, Any]) -> "FoldResult":
        arrays: dict[str, Any] = {
            "predictions": unpack_predictions(kept["predictions"]),
            "baselines": {name: unpack_predictions(given) for name, given in kept["baselines"]},
            "shap": list(map(unpack, kept["shap"])),
            **{name: unpack(kept[name]) for name in _ARRAYS},
        }
        return cls(**kept | arrays)


def run_folds(plan: Plan, search: Search, runner: Runner, journal: Journal) -> tuple[list[FoldResult], Tuned]:
    """The folds' results, and the same search run on all rows. None of that one's scores is reported."""
    families, baselines = families_for(search, plan.data), _baselines_for(plan.data)
    jobs: dict[str, Callable[[Checkpoint], Any]] = {
        "final": partial(
            search_models, plan.data, plan.scheme, families, search, derive_seed(plan.validation.seed)
        ),
        **{fold.name: partial(_run_fold, plan, fold, families, search, baselines) for fold in plan.folds},
    }
    final, *folds = runner.resume("Tuning folds and the final model", jobs, journal)
    return list(map(FoldResult.from_json, folds)), final


def _baselines_for(data: Dataset) -> list[Baseline]:
    offered = [*registered_baselines(), CONTEXT_WITH_GAZE]
    if data.is_plain:
        offered = [rival for rival in offered if rival.name == CHANCE or isinstance(rival, DerivedBaseline)]
    return [rival for rival in offered if rival.inputs(data) is not None]


def pack_predictions(given: Predictions) -> list[str]:
    return [pack(part) for part in vars(given).values() if part is not None]


def unpack_predictions(kept: list[str]) -> Predictions:
    return Predictions(*map(unpack, kept))


def gather(plan: Plan, per_fold: Sequence[Floats]) -> Floats:
    """The folds' values for their test rows, as one array by repeat and row."""
    values = np.empty((plan.validation.repeats, len(plan.data), *per_fold[0].shape[1:]))
    for fold, part in zip(plan.folds, per_fold, strict=True):
        values[fold.repeat, fold.test] = part
    return values


def gather_predictions(plan: Plan, per_fold: Sequence[Predictions]) -> list[Predictions]:
    """One set of predictions for all rows per repeat."""
    parts = zip(*(vars(given).values() for given in per_fold), strict=True)
    return list(map(Predictions, *(gather(plan, part) for part in parts if part[0] is not None)))


def rows_to_explain(plan: Plan, fold: OuterFold, most: int) -> Ints:
    """The fold's part of at most `most` rows, as positions among its test rows."""
    count = int(np.ceil(len(fold.test) * min(1, most / len(plan.data))))
    return np.random.default_rng(fold.seed).permutation(len(fold.test))[:count]


def predict_fold(
    plan: Plan,
    fold: OuterFold,
    families: Sequence[Family],
    search: Search,
    checkpoint: Checkpoint | None = None,
) -> tuple[Tuned, Predictions]:
    data = plan.data.normed_on(fold.train)
    tuned = search_models(data.take(fold.train), plan.scheme, families, search, fold.seed, checkpoint)
    base = data.kind.chance(data.labels[fold.train], len(fold.test)).base
    test = data.take(fold.test).remeasured(tuned.feature_choice)
    return tuned, tuned.ensemble.predict(test.features, base)


def _run_fold(
    plan: Plan,
    fold: OuterFold,
    families: Sequence[Family],
    search: Search,
    baselines: Sequence[Baseline],
    checkpoint: Checkpoint,
) -> dict[str, Any]:
    def compute() -> dict[str, Any]:
        tuned, predictions = predict_fold(plan, fold, families, search, checkpoint)
        data = plan.data.normed_on(fold.train).remeasured(tuned.feature_choice)
        train, test = data.take(fold.train), data.take(fold.test)
        ensemble, names = tuned.ensemble, train.group_names
        explained = rows_to_explain(plan, fold, _MOST_EXPLAINED_ROWS)
        rows, background = test.features.iloc[explained], typical_rows(ensemble, train, fold.seed)
        game = GroupGame.play(ensemble, rows, background, train.groups, names, fold.seed)
        shapley, gains = np.full((2, len(test), len(names)), np.nan)
        shapley[explained], gains[explained] = (
            game.contributions(),
            game.gains(test.kind, test.labels[explained]),
        )
        return FoldResult(
            predictions=predictions,
            baselines={one.name: one.predict(train, test, plan.scheme, fold.seed) for one in baselines},
            shapley=shapley,
            gains=gains,
            shap=[] if train.series else _shap(replace(plan, data=data), fold, ensemble, background),
            impurity=group_impurity(ensemble, train.groups, names),
            paper_impurity=_paper_impurity(ensemble, train, search),
            threshold=getattr(ensemble.decision, "threshold", None),
            recipes=tuned.recipes,
            trials=tuned.trials,
            feature_choice=tuned.feature_choice,
            feature_trials=tuned.feature_trials,
        ).to_json()

    return checkpoint.result(("fold", search.trials, search.seconds), compute)


def _paper_impurity(ensemble: AveragingEnsemble, train: Dataset, search: Search) -> dict[str, float]:
    if search.models != (PAPER,):
        return {}
    groups = train.paper_groups
    names = list(dict.fromkeys(groups.values()))
    shares = group_impurity(ensemble, groups, names)
    # A fold whose training labels are all alike has no trees.
    return {} if np.isnan(shares).any() else dict(zip(names, shares.tolist(), strict=True))


def _shap(plan: Plan, fold: OuterFold, ensemble: AveragingEnsemble, background: pd.DataFrame) -> list[Floats]:
    explained = rows_to_explain(plan, fold, most_explained_rows(ensemble, background.shape[1]))
    found = shap_values(ensemble, plan.data.features.iloc[fold.test[explained]], background)
    return [explained.astype(float), found.values, found.base]
