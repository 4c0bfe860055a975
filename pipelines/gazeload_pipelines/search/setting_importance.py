"""Which settings mattered, from the trials of all searches of a study together."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from gazeload_pipelines.execution.checkpoint import quiet_optuna

_FEWEST_TRIALS = 20
# A setting matters as far as it sets apart this share of the trials.
_BEST_SHARE = 0.25


def suggestions_of(trial: optuna.trial.FrozenTrial) -> dict[str, list[Any]]:
    return {
        name: [value, distribution_to_json(trial.distributions[name])] for name, value in trial.params.items()
    }


@quiet_optuna()
def setting_importance(
    searches: Sequence[Sequence[dict[str, Any]]], maximize: bool = False
) -> pd.DataFrame | None:
    """Each setting's `importance` and its `trials`, or None where too few trials varied any.

    Searches differ in their rows, so a trial counts by its rank within its own, where a pruned one is last.
    """
    ranked = [
        (trial["suggested"], rank)
        for trials in searches
        for trial, rank in zip(trials, _ranks(trials, maximize), strict=True)
        if trial["state"] != "fail"
    ]
    counts = Counter(name for suggested, _ in ranked for name in suggested)
    values = Counter(name for name, _ in {(name, one[0]) for own, _ in ranked for name, one in own.items()})
    names = [name for name in counts if counts[name] >= _FEWEST_TRIALS and values[name] > 1]
    if len(names) < 2:
        return None
    # A fixed trial may have widened its range to hold its own value.
    widest = {name: _widest([own[name][1] for own, _ in ranked if name in own]) for name in names}
    study = optuna.create_study()
    for suggested, rank in ranked:
        if own := [name for name in names if name in suggested]:
            params = {name: suggested[name][0] for name in own}
            spaces = {name: widest[name] for name in own}
            study.add_trial(optuna.trial.create_trial(params=params, distributions=spaces, value=rank))
    with warnings.catch_warnings(action="ignore"):
        found = get_param_importances(
            study, evaluator=PedAnovaImportanceEvaluator(target_quantile=_BEST_SHARE)
        )
    return pd.DataFrame(
        [(name, share, counts[name]) for name, share in found.items()],
        columns=["setting", "importance", "trials"],
    )


def _widest(stored: Sequence[str]) -> BaseDistribution:
    distributions: list[Any] = list(map(json_to_distribution, dict.fromkeys(stored)))
    widest = distributions[0]
    if len(distributions) > 1:
        widest.low = min(distribution.low for distribution in distributions)
        widest.high = max(distribution.high for distribution in distributions)
    return widest


def _ranks(trials: Sequence[dict[str, Any]], maximize: bool) -> list[float]:
    table = pd.DataFrame(trials).reindex(columns=["class", "value"]).astype({"value": float})
    values = table.groupby("class", dropna=False)["value"]
    return values.rank(ascending=not maximize, pct=True, na_option="bottom").tolist()
