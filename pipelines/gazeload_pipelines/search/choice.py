"""The search inside one training set, and the choice of the trials to average."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.remeasuring import FeatureChoice
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.execution.journal import Logbook
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.families.incumbent import INCUMBENT
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.models.predictor import Predictor
from gazeload_pipelines.search.feature_trials import search_features
from gazeload_pipelines.search.inner import CLEAR_LEAD, Attempt, InnerValidation
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.search.setting_importance import suggestions_of
from gazeload_pipelines.search.trials import CLASS, run_trials

_MOST_AVERAGED = 4


@dataclass(frozen=True)
class Tuned:
    """The fitted model, the descriptions of its recipes (best first), and one record per trial.

    It reads features that are measured with the `feature_choice`.
    """

    predictor: Predictor
    recipes: list[dict[str, Any]]
    trials: list[dict[str, Any]]
    feature_choice: FeatureChoice = field(default_factory=dict)
    feature_trials: Sequence[dict[str, Any]] = ()


def search_models(
    data: Dataset,
    scheme: type[Scheme],
    families: Sequence[Family],
    search: Search,
    seed: int,
    logbook: Logbook | None = None,
) -> Tuned:
    logbook = logbook or Logbook()
    choice, tried = search_features(data, scheme, search, seed, logbook)
    parts = [
        _search_part(InnerValidation(part, scheme, seed), families, search, logbook, name)
        for name, part in data.remeasured(choice).parts().items()
    ]
    return replace(_joined(parts, data), feature_choice=choice, feature_trials=tried)


def _joined(parts: list[Tuned], data: Dataset) -> Tuned:
    if len(parts) == 1:
        return parts[0]
    named = list(zip(data.kind.classes, parts, strict=True))
    return Tuned(
        Predictor.joined([part.predictor for part in parts], data.kind),
        [{**recipe, CLASS: name} for name, part in named for recipe in part.recipes],
        [{**trial, CLASS: name} for name, part in named for trial in part.trials],
    )


def _search_part(
    inner: InnerValidation, families: Sequence[Family], search: Search, logbook: Logbook, name: str | None
) -> Tuned:
    if len(families) == 1 and families[0].own_decision:
        recipe = Recipe.default(families[0])
        return Tuned(inner.fit(recipe), [recipe.describe()], [])
    attempts, trials = run_trials(inner, families, search, logbook, name)
    chosen = _chosen_of_both_kinds(attempts, inner)
    records = [
        {
            "trial": trial.number,
            "state": trial.state.name.lower(),
            "inner_loss": attempts[trial.number].loss if trial.number in attempts else None,
            "chosen": trial.number in chosen,
            **trial.user_attrs["recipe"],
            "error": trial.user_attrs.get("error"),
            "suggested": suggestions_of(trial),
        }
        for trial in trials
    ]
    best = [attempts[number] for number in chosen]
    return Tuned(inner.finish(best), [one.recipe.describe() for one in best], records)


def _chosen_of_both_kinds(attempts: dict[int, Attempt], inner: InnerValidation) -> list[int]:
    """Models of the table and models of series are chosen apart, and averaged unless one kind is far behind.

    A network suffers more than other models from the inner folds' fewer rows, so a small lead says little.
    """
    kinds: dict[bool, dict[int, Attempt]] = {}
    for number, attempt in attempts.items():
        kinds.setdefault(bool(attempt.recipe.family.series), {})[number] = attempt
    choices = [choose_trials(kind, inner.units, inner.data.has_whole_trials) for kind in kinds.values()]
    leader = min((attempts[choice[0]] for choice in choices), key=lambda attempt: attempt.loss)
    kept = [one for one in choices if leader.lead_over(attempts[one[0]], inner.units) < 2 * CLEAR_LEAD]
    return sorted((number for choice in kept for number in choice), key=lambda number: attempts[number].loss)


def choose_trials(attempts: dict[int, Attempt], units: pd.DataFrame, whole_trials: bool = False) -> list[int]:
    """The trials to average, best first.

    The lowest loss on a few inner folds is partly luck, so only a clear lead counts. A trial needs one to
    displace the first trial of its family. Where rows are whole trials, and so are few, a family needs one
    over the Gaussian process. Of the families that are left, those without a clear lag are averaged.
    """

    def leads(number: int, over: int) -> bool:
        return attempts[number].lead_over(attempts[over], units) > CLEAR_LEAD

    def loss(number: int) -> float:
        return attempts[number].loss

    by_family: dict[str, list[int]] = {}
    for number, attempt in attempts.items():
        by_family.setdefault(attempt.recipe.family.name, []).append(number)
    finalists = sorted(
        (
            min([first, *(one for one in later if leads(one, first))], key=loss)
            for first, *later in by_family.values()
        ),
        key=loss,
    )
    if whole_trials and INCUMBENT in by_family:
        holder = by_family[INCUMBENT][0]
        finalists = [one for one in finalists if one == holder or leads(one, holder)]
    return [one for one in finalists if not leads(finalists[0], one)][:_MOST_AVERAGED]
