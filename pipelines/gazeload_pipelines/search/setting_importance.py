"""Which settings mattered, from the trials of all searches of a study together."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from gazeload_pipelines.execution.checkpoint import quiet_optuna

# A setting is judged only if so many trials have it.
_FEWEST_TRIALS = 20
# A setting matters as far as it sets apart this share of the trials.
_BEST_SHARE = 0.25


class _RankedTrial(NamedTuple):
    """A trial's settings, their distributions as JSON, and its rank within its search from 0 (best) to 1."""

    values: dict[str, Any]
    distributions: dict[str, str]
    rank: float


def suggestions_of(trial: optuna.trial.FrozenTrial) -> dict[str, list[Any]]:
    """Give the value and the distribution of each of a trial's parameters, in a form that JSON can hold."""
    return {
        name: [value, distribution_to_json(trial.distributions[name])] for name, value in trial.params.items()
    }


@quiet_optuna()
def setting_importance(
    searches: Sequence[Sequence[dict[str, Any]]], maximize: bool = False
) -> pd.DataFrame | None:
    """Rank the settings by how much they mattered, with Optuna's PED-ANOVA.

    Args:
        searches: The records of each search's trials.
        maximize: Whether a higher value is better.

    Returns:
        Each `setting` with its `importance` and its number of `trials`, or None where fewer than two settings
        varied in enough trials.
    """
    trials = [trial for records in searches for trial in _ranked_trials(records, maximize)]
    counts = Counter(name for trial in trials for name in trial.values)
    settings = [name for name, count in counts.items() if count >= _FEWEST_TRIALS and _varies(name, trials)]
    if len(settings) < 2:
        return None

    optuna_study = _pooled_study(trials, settings)
    with warnings.catch_warnings(action="ignore"):
        evaluator = PedAnovaImportanceEvaluator(target_quantile=_BEST_SHARE)
        importances = get_param_importances(optuna_study, evaluator=evaluator)
    rows = [(name, importance, counts[name]) for name, importance in importances.items()]
    return pd.DataFrame(rows, columns=["setting", "importance", "trials"])


def _ranked_trials(records: Sequence[dict[str, Any]], maximize: bool) -> list[_RankedTrial]:
    """Rank the trials of one search within their class, with the pruned ones last. Drop the failed ones.

    Searches differ in their rows, so their values can't be compared, but their ranks can.
    """
    table = pd.DataFrame(records).reindex(columns=["class", "value"]).astype({"value": float})
    by_class = table.groupby("class", dropna=False)["value"]
    ranks = by_class.rank(ascending=not maximize, pct=True, na_option="bottom").tolist()
    trials = []
    for record, rank in zip(records, ranks, strict=True):
        if record["state"] != "fail":
            values = {name: value for name, (value, _) in record["suggested"].items()}
            distributions = {name: text for name, (_, text) in record["suggested"].items()}
            trials.append(_RankedTrial(values, distributions, rank))
    return trials


def _varies(setting: str, trials: Sequence[_RankedTrial]) -> bool:
    values = {trial.values[setting] for trial in trials if setting in trial.values}
    return len(values) > 1


def _pooled_study(trials: Sequence[_RankedTrial], settings: Sequence[str]) -> optuna.Study:
    """Put the trials of all searches into one Optuna study, with their ranks as their values."""
    widest = {name: _widest_distribution(name, trials) for name in settings}
    optuna_study = optuna.create_study()
    for trial in trials:
        params = {name: trial.values[name] for name in settings if name in trial.values}
        if params:
            distributions = {name: widest[name] for name in params}
            pooled = optuna.trial.create_trial(params=params, distributions=distributions, value=trial.rank)
            optuna_study.add_trial(pooled)
    return optuna_study


def _widest_distribution(setting: str, trials: Sequence[_RankedTrial]) -> BaseDistribution:
    """Span all ranges of a setting. A fixed trial may have widened its range to hold its own value."""
    texts = [trial.distributions[setting] for trial in trials if setting in trial.distributions]
    distributions: list[Any] = [json_to_distribution(text) for text in dict.fromkeys(texts)]
    widest = distributions[0]
    if len(distributions) > 1:
        widest.low = min(distribution.low for distribution in distributions)
        widest.high = max(distribution.high for distribution in distributions)
    return widest
