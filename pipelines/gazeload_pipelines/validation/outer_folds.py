"""The outer folds: search on the training rows of each, then score and explain its held-out rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_pipelines.data.dataset import Dataset, FeatureChoice
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal, pack, unpack
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.explain.feature_shap import most_explained_rows, shap_values
from gazeload_pipelines.explain.shapley import GroupGame, background_rows, group_impurity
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

# Over all folds, so many rows get the groups' Shapley values.
_MOST_EXPLAINED_ROWS = 1500
# The name of the job that searches on all rows.
_FINAL_SEARCH = "final"


@dataclass(frozen=True)
class FoldResult:
    """What one outer fold found on its held-out rows. The last four fields are those of its `Tuned`.

    Attributes:
        predictions: The model's predictions.
        baselines: Each baseline's predictions, by its name.
        families: The predictions of each model family alone, by its name.
        shapley: Each group's part in each score, of the shape (test rows, groups). It is NaN in the rows that
            a large study leaves unexplained.
        gains: Each group's part in lowering each row's loss, in the same form.
        shap: The positions of some test rows, their SHAP values and their base. With series, it is empty.
        impurity: Each group's share of the decrease in impurity, or NaN without trees.
        paper_impurity: The same by the ICPC paper's groups. It is empty but for that paper's model.
        threshold: The score above which a binary target is predicted positive.
    """

    predictions: Predictions
    baselines: dict[str, Predictions]
    families: dict[str, Predictions]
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
        """Give the fields in a form that a checkpoint can hold, with every array as text."""
        return vars(self) | {
            "predictions": pack_predictions(self.predictions),
            "baselines": _pack_named(self.baselines),
            "families": _pack_named(self.families),
            "shapley": pack(self.shapley),
            "gains": pack(self.gains),
            "shap": [pack(array) for array in self.shap],
            "impurity": pack(self.impurity),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FoldResult":
        """Read what `to_json` has given."""
        arrays: dict[str, Any] = {
            "predictions": unpack_predictions(stored["predictions"]),
            "baselines": _unpack_named(stored["baselines"]),
            "families": _unpack_named(stored["families"]),
            "shapley": unpack(stored["shapley"]),
            "gains": unpack(stored["gains"]),
            "shap": [unpack(text) for text in stored["shap"]],
            "impurity": unpack(stored["impurity"]),
        }
        return cls(**stored | arrays)


def run_folds(plan: Plan, search: Search, runner: Runner, journal: Journal) -> tuple[list[FoldResult], Tuned]:
    """Run the search in each outer fold, and once more on all rows.

    Returns:
        The folds' results, and the final model. None of that model's own scores is ever reported.
    """
    families = families_for(search, plan.data)
    baselines = _baselines_for(plan.data)
    final_seed = derive_seed(plan.validation.seed)
    jobs: dict[str, Callable[[Checkpoint], Any]] = {}
    jobs[_FINAL_SEARCH] = partial(search_models, plan.data, plan.scheme, families, search, final_seed)
    for fold in plan.folds:
        jobs[fold.name] = partial(_run_fold, plan, fold, families, search, baselines)
    final, *stored_folds = runner.resume("Tuning folds and the final model", jobs, journal)
    return [FoldResult.from_json(stored) for stored in stored_folds], final


def predict_fold(
    plan: Plan,
    fold: OuterFold,
    families: Sequence[Family],
    search: Search,
    checkpoint: Checkpoint | None = None,
    each_family: bool = False,
) -> tuple[Tuned, Predictions]:
    """Search on a fold's training rows, and predict its test rows with the outcome."""
    data = plan.data.normed_on(fold.train)
    train = data.take(fold.train)
    tuned = search_models(train, plan.scheme, families, search, fold.seed, checkpoint, each_family)
    test = data.take(fold.test).remeasured(tuned.feature_choice)
    base = data.kind.chance(train.labels, len(test)).base
    return tuned, tuned.ensemble.predict(test.features, base)


def _baselines_for(data: Dataset) -> list[Baseline]:
    """List the baselines whose inputs the data have. A plain table has only chance and the user's own."""
    baselines = []
    for baseline in [*registered_baselines(), CONTEXT_WITH_GAZE]:
        needs_trials = baseline.name != CHANCE and not isinstance(baseline, DerivedBaseline)
        if data.is_plain and needs_trials:
            continue
        if baseline.inputs(data) is not None:
            baselines.append(baseline)
    return baselines


def _run_fold(
    plan: Plan,
    fold: OuterFold,
    families: Sequence[Family],
    search: Search,
    baselines: Sequence[Baseline],
    checkpoint: Checkpoint,
) -> dict[str, Any]:
    """Compute a fold's result as JSON, unless the checkpoint has one for the same budget."""

    def compute() -> dict[str, Any]:
        tuned, predictions = predict_fold(plan, fold, families, search, checkpoint, each_family=True)
        return _examine_fold(plan, fold, search, baselines, tuned, predictions).to_json()

    return checkpoint.result(("fold", search.trials, search.seconds), compute)


def _examine_fold(
    plan: Plan,
    fold: OuterFold,
    search: Search,
    baselines: Sequence[Baseline],
    tuned: Tuned,
    predictions: Predictions,
) -> FoldResult:
    """Explain a fold's model on its test rows, and fit the baselines on the features that the model had."""
    data = plan.data.normed_on(fold.train).remeasured(tuned.feature_choice)
    train = data.take(fold.train)
    test = data.take(fold.test)
    ensemble = tuned.ensemble

    background = background_rows(ensemble, train, fold.seed)
    shapley, gains = _explain_groups(ensemble, data, fold, background)
    shap = [] if data.series else _explain_features(ensemble, data, fold, background)
    baseline_predictions = {
        baseline.name: baseline.predict(train, test, plan.scheme, fold.seed) for baseline in baselines
    }
    base = data.kind.chance(train.labels, len(test)).base
    return FoldResult(
        predictions=predictions,
        baselines=baseline_predictions,
        families={name: alone.predict(test.features, base) for name, alone in tuned.by_family.items()},
        shapley=shapley,
        gains=gains,
        shap=shap,
        impurity=group_impurity(ensemble, train.groups, train.group_names),
        paper_impurity=_paper_impurity(ensemble, train) if search.models == (PAPER,) else {},
        threshold=getattr(ensemble.decision, "threshold", None),
        recipes=tuned.recipes,
        trials=tuned.trials,
        feature_choice=tuned.feature_choice,
        feature_trials=tuned.feature_trials,
    )


def _explain_groups(
    ensemble: AveragingEnsemble, data: Dataset, fold: OuterFold, background: pd.DataFrame
) -> tuple[Floats, Floats]:
    """Compute the `shapley` and the `gains` of a `FoldResult`."""
    explained = _rows_to_explain(data, fold, _MOST_EXPLAINED_ROWS)
    rows = fold.test[explained]
    groups = data.group_names
    game = GroupGame.play(ensemble, data.features.iloc[rows], background, data.groups, groups, fold.seed)
    shapley = np.full((len(fold.test), len(groups)), np.nan)
    gains = shapley.copy()
    shapley[explained] = game.contributions()
    gains[explained] = game.gains(data.kind, data.labels[rows])
    return shapley, gains


def _explain_features(
    ensemble: AveragingEnsemble, data: Dataset, fold: OuterFold, background: pd.DataFrame
) -> list[Floats]:
    """Compute the `shap` of a `FoldResult`."""
    explained = _rows_to_explain(data, fold, most_explained_rows(ensemble, background.shape[1]))
    shap = shap_values(ensemble, data.features.iloc[fold.test[explained]], background)
    return [explained.astype(float), shap.values, shap.base]


def _rows_to_explain(data: Dataset, fold: OuterFold, most: int) -> Ints:
    """Draw the fold's part of the `most` rows that all folds explain, as positions among its test rows."""
    share = min(1, most / len(data))
    count = math.ceil(len(fold.test) * share)
    return np.random.default_rng(fold.seed).permutation(len(fold.test))[:count]


def _paper_impurity(ensemble: AveragingEnsemble, train: Dataset) -> dict[str, float]:
    """Share out the decrease in impurity between the ICPC paper's groups."""
    groups = train.paper_groups
    names = list(dict.fromkeys(groups.values()))
    shares = group_impurity(ensemble, groups, names)
    # A fold whose training labels are all alike has no trees.
    if np.isnan(shares).any():
        return {}
    return dict(zip(names, shares.tolist(), strict=True))


def gather_folds(plan: Plan, per_fold: Sequence[Floats]) -> Floats:
    """Join the folds' values for their test rows into one array of the shape (repeats, rows, ...)."""
    values = np.empty((plan.validation.repeats, len(plan.data), *per_fold[0].shape[1:]))
    for fold, fold_values in zip(plan.folds, per_fold, strict=True):
        values[fold.repeat, fold.test] = fold_values
    return values


def gather_predictions(plan: Plan, per_fold: Sequence[Predictions]) -> list[Predictions]:
    """Join the folds' predictions into those for all rows, once for each repeat."""
    scores = gather_folds(plan, [predictions.scores for predictions in per_fold])
    predicted = gather_folds(plan, [predictions.predicted for predictions in per_fold])
    bases = [predictions.base for predictions in per_fold if predictions.base is not None]
    # An uncalibrated model has no base, and some folds' bases alone would be of no use.
    if len(bases) < len(per_fold):
        return list(map(Predictions, scores, predicted))
    return list(map(Predictions, scores, predicted, gather_folds(plan, bases)))


def pack_predictions(predictions: Predictions) -> list[str]:
    """Write predictions as text, for a checkpoint."""
    return [pack(array) for array in vars(predictions).values() if array is not None]


def unpack_predictions(packed: list[str]) -> Predictions:
    """Read what `pack_predictions` has written."""
    return Predictions(*map(unpack, packed))


def _pack_named(predictions: dict[str, Predictions]) -> list[tuple[str, list[str]]]:
    """Write named predictions as pairs, whose order any storage keeps."""
    return [(name, pack_predictions(predictions[name])) for name in predictions]


def _unpack_named(packed: list[tuple[str, list[str]]]) -> dict[str, Predictions]:
    return {name: unpack_predictions(texts) for name, texts in packed}
