"""A study under nested validation, as tables and figures."""

import json
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, mean_of_known, ratio
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.explain.feature_shap import ShapValues
from gazeload_pipelines.explain.shapley import MOST_EXACT_GROUPS, shapley_shares
from gazeload_pipelines.search.choice import Tuned, check_failures
from gazeload_pipelines.search.objective import scorer_value
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.search.setting_importance import setting_importance
from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import (
    BASELINES,
    CHANCE,
    CONTEXT,
    READING_TIME,
    WITH_GAZE,
)
from gazeload_pipelines.validation.baselines.built_in import CONTEXT_WITH_GAZE
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.outer_folds import FoldResult, gather, gather_predictions, run_folds
from gazeload_pipelines.validation.permutation import null_scores, p_value
from gazeload_pipelines.validation.plan import OuterFold, Plan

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


SHAPLEY_PREFIX, GAIN_PREFIX = "shapley__", "gain__"


@dataclass(frozen=True)
class Evaluation:
    """All tables are of held-out rows. `final` is the model that the same search gives on all rows.

    A study with series has no `shap`. `fold_features` has, for each fold, the features that it measured with
    settings or norms of its own.
    """

    plan: Plan
    search: Search
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    baseline_predictions: pd.DataFrame
    contributions: pd.DataFrame
    importance: pd.DataFrame
    folds: pd.DataFrame
    trials: pd.DataFrame
    studies: pd.DataFrame
    shap: ShapValues | None
    final: Tuned
    feature_trials: pd.DataFrame | None
    setting_importance: pd.DataFrame | None
    fold_features: list[pd.DataFrame]


def evaluate(plan: Plan, search: Search, runner: Runner, journal: Journal = Checkpoint) -> Evaluation:
    results, final = run_folds(plan, search, runner, journal)
    searches: list[FoldResult | Tuned] = [*results, final]
    trials = trial_table(plan, [searched.trials for searched in searches])
    check_failures(trials)
    null = null_scores(plan, search, runner, journal)
    bootstrap = bootstrap_of(plan)
    model = gather_predictions(plan, [result.predictions for result in results])
    baselines = {
        name: gather_predictions(plan, [result.baselines[name] for result in results])
        for name in results[0].baselines
    }
    shapley = gather(plan, [result.shapley for result in results])
    gains = gather(plan, [result.gains for result in results])
    folds = _fold_table(plan, results)
    metrics = _metrics(plan, bootstrap, model, baselines)
    if search.metric:
        value = np.mean([_scorer_value(search.metric, plan.data, given) for given in model])
        metrics["search_metric"] = {"name": search.metric, "value": float(value)}
    metrics["one_class_folds"] = {
        side: folds.loc[folds[f"one_class_{side}"], "held_out"].tolist() for side in ("train", "test")
    }
    paper_shares = pd.DataFrame([result.paper_impurity for result in results]).mean()
    if len(paper_shares):
        metrics["paper_groups"] = paper_shares.sort_values(ascending=False).to_dict()
    if len(null):
        observed = metrics[plan.data.kind.verdict_metric]
        metrics["permutation"] = {"p_value": p_value(observed, null), "null_scores": null.tolist()}
    own = [_own_features(plan, fold, one) for fold, one in zip(plan.folds, results, strict=True)]
    rows, shap = _row_keys(plan), None if plan.data.series else _shap(plan, results, own)
    if shap:
        metrics["shap_rows"] = len(shap.features)
    by_group = [
        pd.DataFrame(np.vstack(list(values)), columns=plan.data.group_names).add_prefix(prefix)
        for prefix, values in ((SHAPLEY_PREFIX, shapley), (GAIN_PREFIX, gains))
    ]
    return Evaluation(
        plan=plan,
        search=search,
        metrics=metrics,
        predictions=rows.assign(**_columns(plan, model)),
        baseline_predictions=pd.concat(
            [rows.assign(baseline=name, **_columns(plan, repeats)) for name, repeats in baselines.items()],
            ignore_index=True,
        ),
        contributions=rows.join(by_group),
        importance=_importance(plan, results, bootstrap, shapley, gains),
        folds=folds,
        trials=trials,
        studies=study_table(plan, [[*searched.feature_trials, *searched.trials] for searched in searches]),
        shap=shap,
        final=final,
        feature_trials=feature_trial_table(plan, [one.feature_trials for one in searches]),
        setting_importance=setting_importance([one.trials for one in searches], bool(search.metric)),
        fold_features=own,
    )


def _scorer_value(metric: str, data: Dataset, given: Predictions) -> float:
    """Apply a scorer to the held-out predictions. With classes, it is the mean of each against the others."""
    if not data.kind.outputs:
        return scorer_value(metric, data.kind, data.labels, given.scores, given.predicted)
    values = [
        scorer_value(
            metric, part.kind, part.labels, given.scores[:, number], (given.predicted == number + 1) * 1.0
        )
        for number, part in enumerate(data.parts().values())
    ]
    return float(np.mean(values))


def _own_features(plan: Plan, fold: OuterFold, result: FoldResult) -> pd.DataFrame:
    data, choice = plan.data.normed_on(fold.train), result.feature_choice
    if data.pooling:
        return data.remeasured(choice).features
    return data.remeasuring.features(choice) if data.remeasuring and choice else pd.DataFrame()


def bootstrap_of(plan: Plan) -> Bootstrap:
    # The seed is fixed so that runs on the same folds get the same resamples, and can be paired.
    return Bootstrap(plan.scheme.units(plan.data.keys), seed=0)


def group_draws(
    plan: Plan, bootstrap: Bootstrap, shapley: Floats, gains: Floats
) -> dict[str, dict[str, Floats]]:
    """Draws of each group's `gain` and `share`, from its parts by repeat, row and group."""
    names, by_row = plan.data.group_names, mean_of_known(list(gains))

    def mean_gains(weights: Floats) -> dict[str, Floats]:
        return dict(
            zip(names, ratio(weights @ np.nan_to_num(by_row), weights @ ~np.isnan(by_row)).T, strict=True)
        )

    return {
        "gain": bootstrap.draws(mean_gains),
        "share": bootstrap.draws(partial(shapley_shares, np.nansum(np.abs(shapley), axis=0), names)),
    }


def group_estimates(bootstrap: Bootstrap, draws: dict[str, dict[str, Floats]]) -> pd.DataFrame:
    """A row for each group, with each figure and its interval. The group that gains most comes first."""
    rows: dict[str, dict[str, float]] = {}
    for figure, by_group in draws.items():
        for group, own in by_group.items():
            names = (figure, f"{figure}_low", f"{figure}_high")
            rows.setdefault(group, {}).update(zip(names, astuple(bootstrap.estimate(own)), strict=True))
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("group").reset_index()
    return table.sort_values(["gain", "share"], ascending=False, kind="stable")


def _metrics(
    plan: Plan, bootstrap: Bootstrap, model: list[Predictions], baselines: dict[str, list[Predictions]]
) -> dict[str, Any]:
    data = plan.data
    judged = data.kind.verdict_metric

    def scores_of(repeats: list[Predictions]) -> tuple[dict[str, Any], Floats]:
        draws = bootstrap.metrics(data.kind, data.labels, repeats)
        estimates = {name: bootstrap.estimate(values) for name, values in draws.items()}
        scores = {name: estimate.value for name, estimate in estimates.items()}
        intervals = {name: [estimate.low, estimate.high] for name, estimate in estimates.items()}
        return {**scores, **_as_in_the_papers(plan, repeats), "intervals": intervals}, draws[judged]

    metrics, own = scores_of(model)
    compared = {}
    for name, repeats in baselines.items():
        if name == WITH_GAZE:
            continue
        scores, theirs = scores_of(repeats)
        difference, baseline = bootstrap.estimate(own - theirs), BASELINES[name].named_for(data)
        compared[name] = {
            **scores,
            "title": baseline.title,
            "phrase": baseline.phrase,
            "inputs": baseline.inputs(data),
            "difference": asdict(difference),
            "measure": judged,
            "beaten": difference.low > 0,
        }
    rungs = {name: compared[name] for name in (CHANCE, READING_TIME, CONTEXT) if name in compared}
    if WITH_GAZE in baselines:
        rungs[WITH_GAZE] = scores_of(baselines[WITH_GAZE])[0] | {"title": CONTEXT_WITH_GAZE.title}
    if len(model) > 1:
        metrics["repeats"] = [data.kind.metrics(data.labels, given) for given in model]
    return {
        "primary_metric": data.kind.primary_metric,
        "verdict_metric": judged,
        **metrics,
        "ladder": [
            {"rung": name, "title": one["title"], "value": one[judged]}
            | dict(zip(("low", "high"), one["intervals"][judged], strict=True))
            for name, one in rungs.items()
        ],
        "baselines": compared,
        "shapley_is_exact": len(data.group_names) <= MOST_EXACT_GROUPS,
    }


def _as_in_the_papers(plan: Plan, repeats: list[Predictions]) -> dict[str, float]:
    each = [
        plan.data.kind.published_metrics(plan.data.labels, given, folds, plan.validation.seed)
        for given, folds in zip(repeats, plan.fold_numbers(), strict=True)
    ]
    return pd.DataFrame(each).mean().to_dict()


def _row_keys(plan: Plan) -> pd.DataFrame:
    keys = plan.data.keys.drop(columns="family", errors="ignore")
    parts = [keys.assign(repeat=repeat, fold=numbers) for repeat, numbers in enumerate(plan.fold_numbers())]
    return pd.concat(parts, ignore_index=True).drop(columns=[] if len(parts) > 1 else ["repeat"])


def _columns(plan: Plan, repeats: list[Predictions]) -> dict[str, np.ndarray]:
    kind = plan.data.kind
    given = Predictions(
        *(np.concatenate([vars(one)[name] for one in repeats]) for name in ("scores", "predicted"))
    )
    return {"label": kind.as_given(np.tile(plan.data.labels, len(repeats))), **kind.columns(given)}


def _importance(
    plan: Plan, results: list[FoldResult], bootstrap: Bootstrap, shapley: Floats, gains: Floats
) -> pd.DataFrame:
    table = group_estimates(bootstrap, group_draws(plan, bootstrap, shapley, gains))
    return table.assign(
        mean_abs_shapley=pd.Series(np.nanmean(np.abs(shapley), axis=(0, 1))),
        impurity_share=pd.DataFrame([result.impurity for result in results]).mean(),
    ).reset_index(drop=True)


def _shap(plan: Plan, results: list[FoldResult], fold_features: list[pd.DataFrame]) -> ShapValues:
    """The folds' values, in the order of the predictions."""
    explained, values, base = zip(*(result.shap for result in results), strict=True)
    tables = []
    for fold, positions, own in zip(plan.folds, explained, fold_features, strict=True):
        rows = fold.test[positions.astype(int)]
        tables.append(
            plan.data.take(rows).with_values(own).features.set_axis(fold.repeat * len(plan.data) + rows)
        )
    features = pd.concat(tables)
    features = features.iloc[order := np.argsort(features.index)]
    return ShapValues(
        features, np.concatenate(values)[order], np.concatenate(base)[order], plan.data.kind.outputs
    )


def _fold_table(plan: Plan, results: list[FoldResult]) -> pd.DataFrame:
    data = plan.data
    return pd.DataFrame(
        {
            "repeat": fold.repeat,
            "fold": fold.number,
            "held_out": fold.held_out,
            "train_rows": len(fold.train),
            "test_rows": len(fold.test),
            "one_class_train": np.ptp(data.labels[fold.train]) == 0,
            "one_class_test": np.ptp(data.labels[fold.test]) == 0,
            "base_rate": None if result.predictions.scores.ndim > 1 else data.labels[fold.train].mean(),
            "threshold": result.threshold,
            **data.kind.metrics(data.labels[fold.test], result.predictions),
            "recipes": json.dumps(result.recipes),
            **({"feature_settings": json.dumps(result.feature_choice)} if result.feature_trials else {}),
        }
        for fold, result in zip(plan.folds, results, strict=True)
    )
