"""The search inside one training set, and the choice of the trials to average."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.execution.journal import Logbook
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.models.predictor import Predictor
from gazeload_pipelines.search.inner import Attempt, InnerValidation
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.search.trials import run_trials

_MOST_AVERAGED = 4


@dataclass(frozen=True)
class Tuned:
    """The fitted model, the descriptions of its recipes (best first), and one record per trial."""

    predictor: Predictor
    recipes: list[dict[str, Any]]
    trials: list[dict[str, Any]]


def search_models(
    data: Dataset,
    scheme: type[Scheme],
    families: Sequence[Family],
    search: Search,
    seed: int,
    logbook: Logbook | None = None,
) -> Tuned:
    inner = InnerValidation(data, scheme, seed)
    if len(families) == 1 and families[0].own_decision:
        recipe = Recipe.default(families[0])
        return Tuned(inner.fit(recipe), [recipe.describe()], [])
    attempts, trials = run_trials(inner, families, search, logbook or Logbook())
    chosen = _choose_across_kinds(attempts, inner)
    records = [
        {
            "trial": trial.number,
            "state": trial.state.name.lower(),
            "inner_loss": attempts[trial.number].loss if trial.number in attempts else None,
            "chosen": trial.number in chosen,
            **trial.user_attrs["recipe"],
            "error": trial.user_attrs.get("error"),
        }
        for trial in trials
    ]
    best = [attempts[number] for number in chosen]
    return Tuned(inner.finish(best), [one.recipe.describe() for one in best], records)


def _choose_across_kinds(attempts: dict[int, Attempt], inner: InnerValidation) -> list[int]:
    """The best tabular trials, the best that read series, or both if their average is better still."""
    kinds: dict[bool, dict[int, Attempt]] = {}
    for number, attempt in attempts.items():
        kinds.setdefault(bool(attempt.recipe.family.series), {})[number] = attempt
    choices = [choose_trials(kind, inner.units) for kind in kinds.values()]
    both = sorted(
        (number for choice in choices for number in choice), key=lambda number: attempts[number].loss
    )
    return min([*choices, both], key=lambda choice: inner.loss_of_average([attempts[one] for one in choice]))


def choose_trials(attempts: dict[int, Attempt], units: pd.DataFrame) -> list[int]:
    """The trials to average, best first.

    The lowest loss on a few inner folds is partly luck. So a trial displaces its family's defaults only
    with a lead of more than a standard error, and families that are not clearly behind are averaged.
    A family may ask for a lead over itself, as among many others one has a small lead by luck.
    A trial that gives all rows one score is the last resort, however low its loss.
    """

    def lead(number: int, over: int) -> float:
        return attempts[number].lead_over(attempts[over], units)

    by_family: dict[str, list[int]] = {}
    ranking = {number: attempt for number, attempt in attempts.items() if attempt.ranks_rows}
    for number, attempt in (ranking or attempts).items():
        by_family.setdefault(attempt.recipe.family.name, []).append(number)
    finalists = []
    for default, *others in by_family.values():
        better = [number for number in others if lead(number, default) > 1]
        finalists.append(min(better or [default], key=lambda number: attempts[number].loss))
    for holder in list(finalists):
        needed = attempts[holder].recipe.family.lead_to_displace
        finalists = [number for number in finalists if number == holder or lead(number, holder) > needed]
    finalists.sort(key=lambda number: attempts[number].loss)
    return [number for number in finalists if lead(finalists[0], number) < 2][:_MOST_AVERAGED]
