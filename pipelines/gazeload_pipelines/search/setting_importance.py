"""Which settings mattered, from the trials of all searches of a study together."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import distribution_to_json, json_to_distribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from gazeload_pipelines.execution.journal import quiet_optuna

_FEWEST_TRIALS = 20
# A setting matters as far as it sets apart this share of the trials.
_BEST_SHARE = 0.25


def suggestions_of(trial: optuna.trial.FrozenTrial) -> dict[str, list[Any]]:
    return {
        name: [value, distribution_to_json(trial.distributions[name])] for name, value in trial.params.items()
    }


@quiet_optuna()
def setting_importance(searches: Sequence[Sequence[dict[str, Any]]]) -> pd.DataFrame | None:
    """Each setting's `importance` and its `trials`, or None where too few trials varied any.

    Searches differ in their rows, so a trial counts by its rank within its own, where a pruned one is last.
    """
    ranked = [
        (trial["suggested"], rank)
        for trials in searches
        for trial, rank in zip(trials, _ranks(trials), strict=True)
        if trial["state"] != "fail"
    ]
    counts = Counter(name for suggested, _ in ranked for name in suggested)
    values = Counter(name for name, _ in {(name, one[0]) for own, _ in ranked for name, one in own.items()})
    names = [name for name in counts if counts[name] >= _FEWEST_TRIALS and values[name] > 1]
    if len(names) < 2:
        return None
    study = optuna.create_study()
    for suggested, rank in ranked:
        if own := [name for name in names if name in suggested]:
            params = {name: suggested[name][0] for name in own}
            spaces = {name: json_to_distribution(suggested[name][1]) for name in own}
            study.add_trial(optuna.trial.create_trial(params=params, distributions=spaces, value=rank))
    with warnings.catch_warnings(action="ignore"):
        found = get_param_importances(
            study, evaluator=PedAnovaImportanceEvaluator(target_quantile=_BEST_SHARE)
        )
    return pd.DataFrame(
        [(name, share, counts[name]) for name, share in found.items()],
        columns=["setting", "importance", "trials"],
    )


def _ranks(trials: Sequence[dict[str, Any]]) -> list[float]:
    table = pd.DataFrame(trials).reindex(columns=["class", "inner_loss"]).astype({"inner_loss": float})
    return table.groupby("class", dropna=False)["inner_loss"].rank(pct=True, na_option="bottom").tolist()
