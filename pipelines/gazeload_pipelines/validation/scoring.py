"""The held-out scores of the model and of its baselines, with their intervals and their differences."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.search.objective import scorer_value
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
from gazeload_pipelines.validation.plan import Plan

# Each of these has the inputs of the one before it, and more.
_LADDER = (CHANCE, READING_TIME, CONTEXT, WITH_GAZE)


@dataclass(frozen=True)
class _Scored:
    """Every metric with the "intervals" of those that have one, and the draws of the verdict's metric."""

    metrics: dict[str, Any]
    verdict_draws: Floats


def held_out_metrics(
    plan: Plan,
    bootstrap: Bootstrap,
    model: list[Predictions],
    baselines: dict[str, list[Predictions]],
    search_metric: str | None,
) -> dict[str, Any]:
    """Score the model, and set it against each baseline.

    Args:
        plan: The rows and their folds.
        bootstrap: The resamples behind every interval.
        model: The model's predictions for all rows, once for each repeat.
        baselines: The same for each baseline, by its name.
        search_metric: The scikit-learn scorer that judged the trials, if there was one.
    """
    data = plan.data
    scored_model = _score(plan, bootstrap, model)
    scored_baselines = {name: _score(plan, bootstrap, repeats) for name, repeats in baselines.items()}

    metrics = {
        "primary_metric": data.kind.primary_metric,
        "verdict_metric": data.kind.verdict_metric,
        **scored_model.metrics,
    }
    if len(model) > 1:
        metrics["repeats"] = [data.kind.metrics(data.labels, predictions) for predictions in model]
    metrics["ladder"] = [
        _rung(name, scored_baselines[name], data) for name in _LADDER if name in scored_baselines
    ]
    metrics["baselines"] = {
        name: _comparison(name, scored, scored_model, data, bootstrap)
        for name, scored in scored_baselines.items()
        if name != WITH_GAZE
    }
    if search_metric:
        values = [_scorer_value(search_metric, data, predictions) for predictions in model]
        metrics["search_metric"] = {"name": search_metric, "value": float(np.mean(values))}
    return metrics


def _score(plan: Plan, bootstrap: Bootstrap, repeats: list[Predictions]) -> _Scored:
    """Compute every metric of one model or baseline, as a mean over the repeats."""
    kind = plan.data.kind
    draws = bootstrap.metrics(kind, plan.data.labels, repeats)
    estimates = {name: bootstrap.estimate(values) for name, values in draws.items()}
    metrics: dict[str, Any] = {name: estimate.value for name, estimate in estimates.items()}
    metrics.update(_published_metrics(plan, repeats))
    metrics["intervals"] = {name: [estimate.low, estimate.high] for name, estimate in estimates.items()}
    return _Scored(metrics, draws[kind.verdict_metric])


def _published_metrics(plan: Plan, repeats: list[Predictions]) -> dict[str, float]:
    """Compute the figures that follow a paper's protocol, as a mean over the repeats."""
    data = plan.data
    by_repeat = [
        data.kind.published_metrics(data.labels, predictions, fold_numbers, plan.validation.seed)
        for predictions, fold_numbers in zip(repeats, plan.fold_numbers(), strict=True)
    ]
    return pd.DataFrame(by_repeat).mean().to_dict()


def _rung(name: str, scored: _Scored, data: Dataset) -> dict[str, Any]:
    """Describe one step of the ladder from chance to gaze, by the verdict's metric."""
    baseline = CONTEXT_WITH_GAZE if name == WITH_GAZE else BASELINES[name]
    metric = data.kind.verdict_metric
    low, high = scored.metrics["intervals"][metric]
    title = baseline.named_for(data).title
    return {"rung": name, "title": title, "value": scored.metrics[metric], "low": low, "high": high}


def _comparison(
    name: str, scored: _Scored, model: _Scored, data: Dataset, bootstrap: Bootstrap
) -> dict[str, Any]:
    """Describe a baseline. It is beaten if the interval of the model's paired lead lies above 0."""
    baseline = BASELINES[name].named_for(data)
    difference = bootstrap.estimate(model.verdict_draws - scored.verdict_draws)
    return {
        **scored.metrics,
        "title": baseline.title,
        "phrase": baseline.phrase,
        "inputs": baseline.inputs(data),
        "difference": asdict(difference),
        "measure": data.kind.verdict_metric,
        "beaten": difference.low > 0,
    }


def _scorer_value(metric: str, data: Dataset, predictions: Predictions) -> float:
    """Apply a scorer to the held-out predictions. With classes, average it over each against the others."""
    if not data.kind.outputs:
        return scorer_value(metric, data.kind, data.labels, predictions.scores, predictions.predicted)
    values = []
    for position, part in enumerate(data.parts().values()):
        scores = predictions.scores[:, position]
        # The labels of a nominal target count from 1.
        decisions = (predictions.predicted == position + 1).astype(float)
        values.append(scorer_value(metric, part.kind, part.labels, scores, decisions))
    return float(np.mean(values))
