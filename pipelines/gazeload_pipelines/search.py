"""The Optuna search inside one training set, and the choice of the trials to average."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import optuna
import pandas as pd

from gazeload_pipelines.dataset import Dataset
from gazeload_pipelines.family import Family
from gazeload_pipelines.inner import Attempt, InnerValidation
from gazeload_pipelines.options import Search
from gazeload_pipelines.predictor import Predictor
from gazeload_pipelines.recipe import Recipe
from gazeload_pipelines.schemes import Scheme

_MOST_AVERAGED = 4
_RANDOM_TRIALS = 2


@dataclass(frozen=True)
class Tuned:
    """The fitted model, the descriptions of its recipes (best first), and one record per trial."""

    predictor: Predictor
    recipes: list[dict[str, Any]]
    trials: list[dict[str, Any]]


def tune(data: Dataset, scheme: type[Scheme], families: Sequence[Family], search: Search, seed: int) -> Tuned:
    inner = InnerValidation(data, scheme, seed)
    if len(families) == 1 and families[0].published:
        recipe = Recipe.default(families[0])
        return Tuned(inner.fit(recipe), [recipe.describe()], [])
    with _quiet_optuna():
        attempts, trials = _run_trials(inner, families, search)
    chosen = _choose_across_kinds(attempts, inner)
    records = [
        {
            "trial": trial.number,
            "state": trial.state.name.lower(),
            "inner_loss": attempts[trial.number].loss if trial.number in attempts else None,
            "chosen": trial.number in chosen,
            **trial.user_attrs["recipe"],
        }
        for trial in trials
    ]
    best = [attempts[number] for number in chosen]
    return Tuned(inner.finish(best), [one.recipe.describe() for one in best], records)


def _run_trials(
    inner: InnerValidation, families: Sequence[Family], search: Search
) -> tuple[dict[int, Attempt], list[optuna.trial.FrozenTrial]]:
    """Each family's defaults come first, and are never pruned."""
    tunable = {family.name: family for family in families if family.tunable}
    attempts: dict[int, Attempt] = {}

    def objective(trial: optuna.Trial) -> float:
        if trial.number < len(families):
            recipe = Recipe.default(families[trial.number])
        else:
            recipe = Recipe.suggested(tunable[trial.suggest_categorical("model", list(tunable))], trial)
        trial.set_user_attr("recipe", recipe.describe())

        def prune_if_behind(step: int, loss: float) -> None:
            trial.report(loss, step)
            if trial.should_prune():
                raise optuna.TrialPruned

        attempts[trial.number] = inner.attempt(recipe, prune_if_behind)
        return attempts[trial.number].loss

    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=len(families) + _RANDOM_TRIALS, seed=inner.seed),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=max(3, len(families))),
    )
    for family in families:
        study.enqueue_trial({"model": family.name})
    trials = search.trials if tunable else min(len(families), search.trials or len(families))
    study.optimize(objective, n_trials=trials, timeout=search.seconds)
    return attempts, [trial for trial in study.trials if trial.state.is_finished()]


def _choose_across_kinds(attempts: dict[int, Attempt], inner: InnerValidation) -> list[int]:
    """The best tabular trials, the best that read series, or both if their average is better still."""
    kinds: dict[bool, dict[int, Attempt]] = {}
    for number, attempt in attempts.items():
        kinds.setdefault(bool(attempt.recipe.family.series), {})[number] = attempt
    choices = [_choose(kind, inner.units) for kind in kinds.values()]
    both = sorted(
        (number for choice in choices for number in choice), key=lambda number: attempts[number].loss
    )
    return min([*choices, both], key=lambda choice: inner.loss_of_average([attempts[one] for one in choice]))


def _choose(attempts: dict[int, Attempt], units: pd.DataFrame) -> list[int]:
    """The trials to average, best first.

    The lowest loss on a few inner folds is partly luck. So a trial displaces its family's defaults only
    with a lead of more than a standard error, and families that are not clearly behind are averaged.
    Beside an incumbent, a family needs a lead of two over that: among many, one has less by luck.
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
    for incumbent in [number for number in finalists if attempts[number].recipe.family.incumbent]:
        finalists = [number for number in finalists if number == incumbent or lead(number, incumbent) > 2]
    finalists.sort(key=lambda number: attempts[number].loss)
    return [number for number in finalists if lead(finalists[0], number) < 2][:_MOST_AVERAGED]


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
