"""An evaluation as tables and figures, with the verdict on whether the result is real."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.explain.shapley import MOST_EXACT_GROUPS, shapley_shares
from gazeload_pipelines.targets.metrics import (
    Predictions,
)
from gazeload_pipelines.validation.baselines import TITLES, baseline_inputs, tested_baselines
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.evaluation import Evaluation, gather, gather_predictions
from gazeload_pipelines.validation.permutation import p_value
from gazeload_pipelines.validation.plan import Plan


@dataclass(frozen=True)
class Summary:
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    baseline_predictions: pd.DataFrame
    contributions: pd.DataFrame
    importance: pd.DataFrame
    folds: pd.DataFrame
    trials: pd.DataFrame


def summarise(evaluation: Evaluation, null: Floats) -> Summary:
    plan, results = evaluation.plan, evaluation.folds
    bootstrap = bootstrap_of(plan)
    model = gather_predictions(plan, [result.predictions for result in results])
    baselines = {
        name: gather_predictions(plan, [result.baselines[name] for result in results])
        for name in results[0].baselines
    }
    shapley = gather(plan, [result.shapley for result in results])
    folds = _fold_table(evaluation)
    metrics = _metrics(plan, bootstrap, model, baselines)
    metrics["one_class_folds"] = {
        side: folds.loc[folds[f"one_class_{side}"], "held_out"].tolist() for side in ("train", "test")
    }
    if len(null):
        observed = metrics[metrics["primary_metric"]]
        metrics["permutation"] = {"p_value": p_value(observed, null), "null_scores": null.tolist()}
    rows = _row_keys(plan)
    return Summary(
        metrics=metrics,
        predictions=rows.assign(**_columns(plan, model)),
        baseline_predictions=pd.concat(
            [rows.assign(baseline=name, **_columns(plan, repeats)) for name, repeats in baselines.items()],
            ignore_index=True,
        ),
        contributions=rows.join(
            pd.DataFrame(np.vstack(list(shapley)), columns=plan.data.group_names).add_prefix("shapley__")
        ),
        importance=_importance(evaluation, bootstrap, shapley),
        folds=folds,
        trials=_trial_table(evaluation),
    )


def bootstrap_of(plan: Plan) -> Bootstrap:
    # The seed is fixed so that runs on the same folds get the same resamples, and can be paired.
    return Bootstrap(plan.scheme.units(plan.data.keys), seed=0)


def share_draws(plan: Plan, bootstrap: Bootstrap, shapley: Floats) -> dict[str, Floats]:
    """Draws of each group's share, from contributions by repeat, row and group."""
    return bootstrap.draws(partial(shapley_shares, np.nansum(np.abs(shapley), axis=0), plan.data.group_names))


def _metrics(
    plan: Plan, bootstrap: Bootstrap, model: list[Predictions], baselines: dict[str, list[Predictions]]
) -> dict[str, Any]:
    data = plan.data
    primary = data.kind.primary_metric

    def scores_of(repeats: list[Predictions]) -> tuple[dict[str, Any], Floats]:
        draws = bootstrap.metrics(data.kind, data.labels, repeats)
        estimates = {name: bootstrap.estimate(values) for name, values in draws.items()}
        scores = {name: estimate.value for name, estimate in estimates.items()}
        intervals = {name: [estimate.low, estimate.high] for name, estimate in estimates.items()}
        return {**scores, **_as_in_the_papers(plan, repeats), "intervals": intervals}, draws[primary]

    metrics, own = scores_of(model)
    compared = {}
    for name, columns in baseline_inputs(data).items():
        scores, theirs = scores_of(baselines[name])
        difference = bootstrap.estimate(own - theirs)
        compared[name] = {
            **scores,
            "inputs": columns,
            "difference": asdict(difference),
            "beaten": difference.low > 0,
        }
    if len(model) > 1:
        metrics["repeats"] = [data.kind.metrics(data.labels, given) for given in model]
    return {
        "verdict": _verdict(primary, metrics[primary], compared),
        "beats_baselines": all(baseline["beaten"] for baseline in compared.values()),
        "primary_metric": primary,
        **metrics,
        "baselines": compared,
        "shapley_is_exact": len(data.group_names) <= MOST_EXACT_GROUPS,
    }


def _as_in_the_papers(plan: Plan, repeats: list[Predictions]) -> dict[str, float]:
    each = [
        plan.data.kind.published_metrics(plan.data.labels, given, folds, plan.validation.seed)
        for given, folds in zip(repeats, plan.fold_numbers(), strict=True)
    ]
    return pd.DataFrame(each).mean().to_dict()


def _verdict(primary: str, score: float, baselines: dict[str, dict[str, Any]]) -> str:
    tested = tested_baselines(baselines)
    named = {name: f"{TITLES[name]} ({one[primary]:.2f})" for name, one in tested.items()}
    beaten = [named[name] for name, one in tested.items() if one["beaten"]]
    others = [named[name] for name, one in tested.items() if not one["beaten"]]
    claims = [f"beats {' and '.join(beaten)}"] if beaten else []
    claims += [f"is not shown to beat {' or '.join(others)}"] if others else []
    caveat = "" if "reading_time" in baselines else "; reading time is not in the table, so was not tested"
    return (
        f"{'No' if others else 'Yes'}: the model ({primary.replace('_', ' ')} {score:.2f}) "
        f"{', but '.join(claims)}{caveat}."
    )


def _row_keys(plan: Plan) -> pd.DataFrame:
    keys = plan.data.keys.drop(columns="family", errors="ignore")
    parts = [keys.assign(repeat=repeat, fold=numbers) for repeat, numbers in enumerate(plan.fold_numbers())]
    return pd.concat(parts, ignore_index=True).drop(columns=[] if len(parts) > 1 else ["repeat"])


def _columns(plan: Plan, repeats: list[Predictions]) -> dict[str, np.ndarray]:
    label_type = plan.data.kind.label_type
    return {
        "label": np.tile(plan.data.labels, len(repeats)).astype(label_type),
        "score": np.concatenate([given.scores for given in repeats]),
        "predicted": np.concatenate([given.predicted for given in repeats]).astype(label_type),
    }


def _importance(evaluation: Evaluation, bootstrap: Bootstrap, shapley: Floats) -> pd.DataFrame:
    shares = [
        bootstrap.estimate(draws) for draws in share_draws(evaluation.plan, bootstrap, shapley).values()
    ]
    table = pd.DataFrame(
        {
            "group": evaluation.plan.data.group_names,
            "share": [estimate.value for estimate in shares],
            "share_low": [estimate.low for estimate in shares],
            "share_high": [estimate.high for estimate in shares],
            "mean_abs_shapley": np.nanmean(np.abs(shapley), axis=(0, 1)),
            "impurity_share": pd.DataFrame([result.impurity for result in evaluation.folds]).mean(),
        }
    )
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _fold_table(evaluation: Evaluation) -> pd.DataFrame:
    data = evaluation.plan.data
    return pd.DataFrame(
        {
            "repeat": fold.repeat,
            "fold": fold.number,
            "held_out": fold.held_out,
            "train_rows": len(fold.train),
            "test_rows": len(fold.test),
            "one_class_train": np.ptp(data.labels[fold.train]) == 0,
            "one_class_test": np.ptp(data.labels[fold.test]) == 0,
            "threshold": result.threshold,
            **data.kind.metrics(data.labels[fold.test], result.predictions),
            "recipes": json.dumps(result.recipes),
        }
        for fold, result in zip(evaluation.plan.folds, evaluation.folds, strict=True)
    )


def _trial_table(evaluation: Evaluation) -> pd.DataFrame:
    """The final search has no repeat or fold."""
    searches: list[tuple[int | None, int | None, list[dict[str, Any]]]] = [
        (fold.repeat, fold.number, result.trials)
        for fold, result in zip(evaluation.plan.folds, evaluation.folds, strict=True)
    ]
    records = [
        {"repeat": repeat, "fold": number, **trial, "params": json.dumps(trial["params"])}
        for repeat, number, trials in [*searches, (None, None, evaluation.final.trials)]
        for trial in trials
    ]
    columns = [
        "repeat",
        "fold",
        "trial",
        "state",
        "inner_loss",
        "chosen",
        "model",
        "k_features",
        "undersample",
        "params",
        "error",
    ]
    whole_numbers = dict.fromkeys(["repeat", "fold", "k_features"], "Int64")
    return pd.DataFrame(records, columns=columns).astype(whole_numbers)
