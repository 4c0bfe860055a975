"""The outer folds: search on the training rows of each, then score and explain its held-out rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_pipelines.data.dataset import Dataset, FeatureChoice
from gazeload_pipelines.execution.checkpoint import Checkpoint, pack, unpack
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

# Jobs by their names. Each takes the checkpoint of its name.
CheckpointJobs = dict[str, Callable[[Checkpoint], Any]]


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


def search_jobs(plan: Plan, search: Search, with_baselines: bool = True) -> CheckpointJobs:
    """Make the jobs that search in each outer fold, and once more on all rows.

    `join_folds` reads their results. Without baselines, it also needs the results of `baseline_jobs`.
    """
    families = families_for(search, plan.data)
    # A worker has no registry of a user's baselines, so they travel with the job.
    baselines = _baselines_for(plan.for_baselines.data) if with_baselines else []
    if plan.source is not None:
        return {_FINAL_SEARCH: partial(_run_test_fold, plan, families, search, baselines)}

    final_seed = derive_seed(plan.validation.seed)
    jobs: CheckpointJobs = {}
    jobs[_FINAL_SEARCH] = partial(search_models, plan.data, plan.scheme, families, search, final_seed)
    for fold in plan.folds:
        jobs[fold.name] = partial(_run_fold, plan, fold, families, search, baselines)
    return jobs


def baseline_jobs(plan: Plan) -> CheckpointJobs:
    """Make a job for each fold's baselines, which all searches that tune no feature settings can share."""
    baselines = _baselines_for(plan.for_baselines.data)
    return {fold.name: partial(_run_baselines, plan.for_baselines, fold, baselines) for fold in plan.folds}


def join_folds(
    plan: Plan, outcomes: Sequence[Any], shared_baselines: Sequence[dict[str, Any]] = ()
) -> tuple[list[FoldResult], Tuned]:
    """Read the `outcomes` of `search_jobs`, and any results of `baseline_jobs`.

    Returns:
        The folds' results, and the final model. Only with test data are that model's own scores reported.
    """
    final, *stored_folds = outcomes if plan.source is None else outcomes[0]
    if shared_baselines:
        stored_folds = [own | shared for own, shared in zip(stored_folds, shared_baselines, strict=True)]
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
    train, test = plan.split(fold)
    tuned = search_models(train, plan.scheme, families, search, fold.seed, checkpoint, each_family)
    base = train.kind.chance(train.labels, len(test)).base
    return tuned, tuned.ensemble.predict(test.remeasured(tuned.feature_choice).features, base)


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

    return checkpoint.result(_result_name(search, baselines), compute)


def _run_test_fold(
    plan: Plan,
    families: Sequence[Family],
    search: Search,
    baselines: Sequence[Baseline],
    checkpoint: Checkpoint,
) -> tuple[Tuned, dict[str, Any]]:
    """Search on all of the plan's source, and give the model together with its result on the test data."""
    (fold,) = plan.folds
    tuned, predictions = predict_fold(plan, fold, families, search, checkpoint, each_family=True)

    def compute() -> dict[str, Any]:
        return _examine_fold(plan, fold, search, baselines, tuned, predictions).to_json()

    return replace(tuned, by_family={}), checkpoint.result(_result_name(search, baselines), compute)


def _result_name(search: Search, baselines: Sequence[Baseline]) -> tuple[object, ...]:
    name = "fold" if baselines else "fold without baselines"
    return name, search.trials, search.seconds


def _run_baselines(
    plan: Plan, fold: OuterFold, baselines: Sequence[Baseline], checkpoint: Checkpoint
) -> dict[str, Any]:
    """Compute the part `baselines` of a fold's JSON, unless the checkpoint has it."""
    return checkpoint.result(
        "baselines", lambda: {"baselines": _pack_named(_predict_baselines(plan, fold, baselines, {}))}
    )


def _predict_baselines(
    plan: Plan, fold: OuterFold, baselines: Sequence[Baseline], choice: FeatureChoice
) -> dict[str, Predictions]:
    """Fit the baselines under the feature settings that the model had, and predict the fold's test rows."""
    if not baselines:
        return {}
    train, test = plan.split(fold, choice)
    return {baseline.name: baseline.predict(train, test, plan.scheme, fold.seed) for baseline in baselines}


def _examine_fold(
    plan: Plan,
    fold: OuterFold,
    search: Search,
    baselines: Sequence[Baseline],
    tuned: Tuned,
    predictions: Predictions,
) -> FoldResult:
    """Explain a fold's model on its test rows, and score those by each family and each baseline."""
    train, test = plan.split(fold, tuned.feature_choice)
    ensemble = tuned.ensemble

    background = background_rows(ensemble, train, fold.seed)
    shapley, gains = _explain_groups(ensemble, plan, fold, test, background)
    shap = [] if test.series else _explain_features(ensemble, plan, fold, test, background)
    base = train.kind.chance(train.labels, len(test)).base
    return FoldResult(
        predictions=predictions,
        baselines=_predict_baselines(plan.for_baselines, fold, baselines, tuned.feature_choice),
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
    ensemble: AveragingEnsemble, plan: Plan, fold: OuterFold, test: Dataset, background: pd.DataFrame
) -> tuple[Floats, Floats]:
    """Compute the `shapley` and the `gains` of a `FoldResult`."""
    explained = _rows_to_explain(plan, fold, _MOST_EXPLAINED_ROWS)
    groups = test.group_names
    game = GroupGame.play(ensemble, test.features.iloc[explained], background, test.groups, groups, fold.seed)
    shapley = np.full((len(test), len(groups)), np.nan)
    gains = shapley.copy()
    shapley[explained] = game.contributions()
    gains[explained] = game.gains(test.kind, test.labels[explained])
    return shapley, gains


def _explain_features(
    ensemble: AveragingEnsemble, plan: Plan, fold: OuterFold, test: Dataset, background: pd.DataFrame
) -> list[Floats]:
    """Compute the `shap` of a `FoldResult`."""
    explained = _rows_to_explain(plan, fold, most_explained_rows(ensemble, background.shape[1]))
    shap = shap_values(ensemble, test.features.iloc[explained], background)
    return [explained.astype(float), shap.values, shap.base]


def _rows_to_explain(plan: Plan, fold: OuterFold, most: int) -> Ints:
    """Draw the fold's part of the `most` rows that all folds explain, as positions among its test rows."""
    share = min(1, most / len(plan.data))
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
