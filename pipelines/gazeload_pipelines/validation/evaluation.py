"""A study under nested validation: running its folds, and joining their results into tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, mean_of_known, ratio
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.explain.feature_shap import ShapValues
from gazeload_pipelines.explain.shapley import MOST_EXACT_GROUPS, shapley_shares
from gazeload_pipelines.search.choice import Tuned, check_failures
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.search.setting_importance import setting_importance
from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.family_scores import family_table
from gazeload_pipelines.validation.outer_folds import (
    FoldResult,
    gather_folds,
    gather_predictions,
    join_folds,
    search_jobs,
)
from gazeload_pipelines.validation.permutation import null_scores, p_value
from gazeload_pipelines.validation.plan import OuterFold, Plan
from gazeload_pipelines.validation.scoring import held_out_metrics

SHAPLEY_PREFIX = "shapley__"
GAIN_PREFIX = "gain__"

# The records of the trials of each fold's search, and last those of the final search.
_Searches = Sequence[Sequence[dict[str, Any]]]
_TRIAL_COLUMNS = [
    "trial",
    "state",
    "inner_loss",
    "chosen",
    "model",
    "k_features",
    "undersample",
    "params",
    "error",
    "value",
    "weight",
]
_FEATURE_TRIAL_COLUMNS = ["group", "trial", "inner_loss", "chosen", "settings"]


@dataclass(frozen=True)
class Evaluation:
    """The results of a study. Every score and explanation in it is of held-out rows.

    Attributes:
        metrics: The scores of the model and of the baselines, with their intervals.
        predictions: Each row's label, score and decision, once for each repeat.
        baseline_predictions: The same for each baseline.
        contributions: Each feature group's Shapley value and gain, for the rows of `predictions`.
        importance: A row for each feature group.
        families: A row for the average, and for each model family alone.
        folds: A row for each outer fold.
        trials: A row for each trial of a model. Those of the final search have no fold.
        studies: The Optuna studies that hold the trials.
        shap: The features' SHAP values for some rows. A study with series has none.
        final: The model that the same search gives on all rows.
        feature_trials: A row for each trial of feature settings, if those were tuned.
        setting_importance: How much each searched setting mattered, if enough trials varied them.
        fold_features: For each fold, the features that it measured with settings or norms of its own.
    """

    plan: Plan
    search: Search
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    baseline_predictions: pd.DataFrame
    contributions: pd.DataFrame
    importance: pd.DataFrame
    families: pd.DataFrame
    folds: pd.DataFrame
    trials: pd.DataFrame
    studies: pd.DataFrame
    shap: ShapValues | None
    final: Tuned
    feature_trials: pd.DataFrame | None
    setting_importance: pd.DataFrame | None
    fold_features: list[pd.DataFrame]


def evaluate(plan: Plan, search: Search, runner: Runner, journal: Journal = Checkpoint) -> Evaluation:
    """Run the search in every outer fold and on all rows, and score and explain the held-out predictions."""
    outcomes = runner.resume("Tuning folds and the final model", search_jobs(plan, search), journal)
    results, final = join_folds(plan, outcomes)
    check_trials(plan, results, final)
    return evaluation_of(plan, search, results, final, null_scores(plan, search, runner, journal))


def check_trials(plan: Plan, results: list[FoldResult], final: Tuned) -> None:
    """Refuse a study in which most of a family's trials failed."""
    check_failures(_trial_table(plan, [*(result.trials for result in results), final.trials]))


def evaluation_of(
    plan: Plan, search: Search, results: list[FoldResult], final: Tuned, null: Floats
) -> Evaluation:
    """Join the folds' results into scores and tables. `null` has the scores of any shuffled studies."""
    searches: list[FoldResult | Tuned] = [*results, final]
    model_trials = [searched.trials for searched in searches]
    feature_trials = [searched.feature_trials for searched in searches]
    trials = _trial_table(plan, model_trials)

    model = gather_predictions(plan, [result.predictions for result in results])
    baselines = {}
    for name in results[0].baselines:
        baselines[name] = gather_predictions(plan, [result.baselines[name] for result in results])
    shapley = gather_folds(plan, [result.shapley for result in results])
    gains = gather_folds(plan, [result.gains for result in results])
    fold_features = [
        _fold_features(plan, fold, result) for fold, result in zip(plan.folds, results, strict=True)
    ]
    shap = None if plan.data.series else _join_shap(plan, results, fold_features)
    folds = _fold_table(plan, results)

    bootstrap = bootstrap_of(plan)
    metrics = held_out_metrics(plan.for_baselines, bootstrap, model, baselines, search.metric)
    metrics.update(_fold_metrics(folds, results))
    metrics["shapley_is_exact"] = len(plan.data.group_names) <= MOST_EXACT_GROUPS
    if len(null):
        observed = metrics[plan.data.kind.verdict_metric]
        metrics["permutation"] = {"p_value": p_value(observed, null), "null_scores": null.tolist()}
    if shap:
        metrics["shap_rows"] = len(shap.features)

    keys = _row_keys(plan)
    return Evaluation(
        plan=plan,
        search=search,
        metrics=metrics,
        predictions=_prediction_table(plan, keys, model),
        baseline_predictions=_baseline_table(plan, keys, baselines),
        contributions=_contribution_table(plan, keys, shapley, gains),
        importance=_importance_table(plan, results, bootstrap, shapley, gains),
        families=family_table(plan, bootstrap, results, model),
        folds=folds,
        trials=trials,
        studies=_study_table(plan, searches),
        shap=shap,
        final=final,
        feature_trials=_feature_trial_table(plan, feature_trials),
        setting_importance=setting_importance(model_trials, maximize=bool(search.metric)),
        fold_features=fold_features,
    )


def bootstrap_of(plan: Plan) -> Bootstrap:
    """Resample the units that the plan holds out."""
    # The seed is fixed so that runs on the same folds get the same resamples, and can be paired.
    return Bootstrap(plan.scheme.units(plan.data.keys), seed=0)


def group_draws(
    plan: Plan, bootstrap: Bootstrap, shapley: Floats, gains: Floats
) -> dict[str, dict[str, Floats]]:
    """Bootstrap each feature group's mean "gain", and its "share" of the absolute Shapley values.

    `shapley` and `gains` have the shape (repeats, rows, groups), with NaN in rows that were not explained.
    """
    groups = plan.data.group_names
    row_gains = mean_of_known(list(gains))
    known_gains = np.nan_to_num(row_gains)
    is_known = ~np.isnan(row_gains)

    def mean_gains(weights: Floats) -> dict[str, Floats]:
        means = ratio(weights @ known_gains, weights @ is_known)
        return dict(zip(groups, means.T, strict=True))

    magnitudes = np.nansum(np.abs(shapley), axis=0)
    return {
        "gain": bootstrap.draws(mean_gains),
        "share": bootstrap.draws(partial(shapley_shares, magnitudes, groups)),
    }


def group_estimates(bootstrap: Bootstrap, draws: dict[str, dict[str, Floats]]) -> pd.DataFrame:
    """Tabulate each figure of each group with its interval, from draws by figure and group.

    The group that gains most comes first. The index keeps each group's position in `draws`.
    """
    rows: dict[str, dict[str, float]] = {}
    for figure, draws_by_group in draws.items():
        for group, values in draws_by_group.items():
            row = rows.setdefault(group, {})
            row |= bootstrap.estimate(values).as_columns(figure)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("group").reset_index()
    return table.sort_values(["gain", "share"], ascending=False, kind="stable")


def _importance_table(
    plan: Plan, results: list[FoldResult], bootstrap: Bootstrap, shapley: Floats, gains: Floats
) -> pd.DataFrame:
    """Add the figures that have no interval to the groups' estimates."""
    table = group_estimates(bootstrap, group_draws(plan, bootstrap, shapley, gains))
    # The table is sorted, so these are aligned with it by their index.
    table["mean_abs_shapley"] = pd.Series(np.nanmean(np.abs(shapley), axis=(0, 1)))
    table["impurity_share"] = pd.DataFrame([result.impurity for result in results]).mean()
    return table.reset_index(drop=True)


def _row_keys(plan: Plan) -> pd.DataFrame:
    """List the rows' keys with the fold that tests each, once for each repeat."""
    keys = plan.data.keys.drop(columns="family", errors="ignore")
    repeats = [keys.assign(repeat=repeat, fold=numbers) for repeat, numbers in enumerate(plan.fold_numbers())]
    table = pd.concat(repeats, ignore_index=True)
    if len(repeats) == 1:
        return table.drop(columns="repeat")
    return table


def _prediction_table(plan: Plan, keys: pd.DataFrame, repeats: list[Predictions]) -> pd.DataFrame:
    """Put the labels and the predictions of all repeats beside the rows' keys."""
    kind = plan.data.kind
    labels = np.tile(plan.data.labels, len(repeats))
    scores = np.concatenate([predictions.scores for predictions in repeats])
    predicted = np.concatenate([predictions.predicted for predictions in repeats])
    return keys.assign(label=kind.decode_labels(labels), **kind.columns(Predictions(scores, predicted)))


def _baseline_table(plan: Plan, keys: pd.DataFrame, baselines: dict[str, list[Predictions]]) -> pd.DataFrame:
    tables = [
        _prediction_table(plan, keys.assign(baseline=name), repeats) for name, repeats in baselines.items()
    ]
    return pd.concat(tables, ignore_index=True)


def _contribution_table(plan: Plan, keys: pd.DataFrame, shapley: Floats, gains: Floats) -> pd.DataFrame:
    """Put each group's Shapley values and gains, of the shape (repeats, rows, groups), beside the keys."""
    groups = plan.data.group_names
    shapley_table = pd.DataFrame(np.concatenate(shapley), columns=groups).add_prefix(SHAPLEY_PREFIX)
    gain_table = pd.DataFrame(np.concatenate(gains), columns=groups).add_prefix(GAIN_PREFIX)
    return keys.join([shapley_table, gain_table])


def _fold_features(plan: Plan, fold: OuterFold, result: FoldResult) -> pd.DataFrame:
    """Measure the features that differ in this fold from the study's own, for all rows."""
    data = plan.data.normed_on(fold.train)
    if data.pooling:
        return data.remeasured(result.feature_choice).features
    if data.remeasuring and result.feature_choice:
        return data.remeasuring.features(result.feature_choice)
    return pd.DataFrame()


def _join_shap(plan: Plan, results: list[FoldResult], fold_features: list[pd.DataFrame]) -> ShapValues:
    """Join the folds' SHAP values. The explained rows are indexed and sorted as in the predictions."""
    tables, values, bases = [], [], []
    for fold, result, features in zip(plan.folds, results, fold_features, strict=True):
        explained, fold_values, fold_base = result.shap
        rows = fold.test[explained.astype(int)]
        table = plan.data.take(rows).with_values(features).features
        tables.append(table.set_axis(fold.repeat * len(plan.data) + rows))
        values.append(fold_values)
        bases.append(fold_base)
    table = pd.concat(tables)
    order = np.argsort(table.index)
    return ShapValues(
        table.iloc[order], np.concatenate(values)[order], np.concatenate(bases)[order], plan.data.kind.outputs
    )


def _fold_table(plan: Plan, results: list[FoldResult]) -> pd.DataFrame:
    """Tabulate what each fold held out, how it scored, and what it chose."""
    rows = []
    for fold, result in zip(plan.folds, results, strict=True):
        train_labels = plan.training_labels(fold)
        test_labels = plan.data.labels[fold.test]
        is_nominal = result.predictions.scores.ndim > 1
        row = {
            "repeat": fold.repeat,
            "fold": fold.number,
            "held_out": fold.held_out,
            "train_rows": len(train_labels),
            "test_rows": len(fold.test),
            "one_class_train": np.ptp(train_labels) == 0,
            "one_class_test": np.ptp(test_labels) == 0,
            "base_rate": None if is_nominal else train_labels.mean(),
            "threshold": result.threshold,
            **plan.data.kind.metrics(test_labels, result.predictions),
            "recipes": json.dumps(result.recipes),
        }
        if result.feature_trials:
            row["feature_settings"] = json.dumps(result.feature_choice)
        rows.append(row)
    return pd.DataFrame(rows)


def _fold_metrics(folds: pd.DataFrame, results: list[FoldResult]) -> dict[str, Any]:
    """Name the folds that had only one class, and average any shares of the ICPC paper's groups."""
    metrics: dict[str, Any] = {
        "one_class_folds": {
            "train": folds.loc[folds["one_class_train"], "held_out"].tolist(),
            "test": folds.loc[folds["one_class_test"], "held_out"].tolist(),
        }
    }
    paper_shares = pd.DataFrame([result.paper_impurity for result in results]).mean()
    if len(paper_shares):
        metrics["paper_groups"] = paper_shares.sort_values(ascending=False).to_dict()
    return metrics


def _trial_table(plan: Plan, searches: _Searches) -> pd.DataFrame:
    columns = [CLASS, *_TRIAL_COLUMNS] if plan.data.kind.outputs else _TRIAL_COLUMNS
    table = _records_table(plan, searches, columns, json_column="params")
    return table.astype({"k_features": "Int64"})


def _feature_trial_table(plan: Plan, searches: _Searches) -> pd.DataFrame | None:
    table = _records_table(plan, searches, _FEATURE_TRIAL_COLUMNS, json_column="settings")
    return table if len(table) else None


def _study_table(plan: Plan, searches: Sequence[FoldResult | Tuned]) -> pd.DataFrame:
    """List the Optuna studies of these searches: those of a `group`'s feature settings, and of models."""
    records = [[*searched.feature_trials, *searched.trials] for searched in searches]
    table = _records_table(plan, records, [CLASS, "group", "study_name"]).drop_duplicates(ignore_index=True)
    unused = [column for column in (CLASS, "group") if table[column].isna().all()]
    return table.drop(columns=unused)


def _records_table(
    plan: Plan, searches: _Searches, columns: list[str], json_column: str | None = None
) -> pd.DataFrame:
    """Tabulate the trials of all searches, with their repeat and fold. The final search has neither."""
    rows = []
    for fold, records in zip([*plan.folds, None], searches, strict=True):
        for record in records:
            row = dict(record)
            if fold is not None:
                row.update(repeat=fold.repeat, fold=fold.number)
            if json_column:
                row[json_column] = json.dumps(record[json_column])
            rows.append(row)
    table = pd.DataFrame(rows, columns=["repeat", "fold", *columns])
    return table.astype({"repeat": "Int64", "fold": "Int64"})
