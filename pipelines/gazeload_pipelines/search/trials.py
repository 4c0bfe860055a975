"""Running the Optuna trials of one search.

After an interruption the search starts over, with the kept outcomes in place of fitting. The sampler and the
pruner then pass through the same states, so the trials that follow are those of an undisturbed search.
"""

import itertools
import json
import math
import time
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from gazeload_base.errors import InputError
from gazeload_pipelines.execution.journal import Logbook, packed, quiet_optuna, unpacked
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.search.inner import Attempt, InnerValidation
from gazeload_pipelines.search.options import Search

# Under this name, a trial or a recipe of a nominal target has the class that it is for.
CLASS = "class"
_FEWEST_UNGUIDED = 4
# A sampled trial goes on after an inner fold only while it is among this many percent of the best.
_KEPT_PERCENT = 25
_LONGEST_ERROR = 500


@quiet_optuna()
def run_trials(
    inner: InnerValidation,
    families: Sequence[Family],
    search: Search,
    logbook: Logbook,
    of_class: str | None = None,
) -> tuple[dict[int, Attempt], list[FrozenTrial]]:
    """The complete trials' attempts by number, and all trials. Each family's defaults come first."""
    tunable = {family.name: family for family in families if family.is_tunable}
    kept = {_identity(one.user_attrs): one for one in logbook.entries() if isinstance(one, FrozenTrial)}
    given = list(map(Recipe.default, families))
    study = optuna.create_study(
        sampler=new_sampler(max(len(given), _FEWEST_UNGUIDED), inner.seed),
        pruner=optuna.pruners.PercentilePruner(_KEPT_PERCENT, n_startup_trials=max(3, len(given))),
    )
    most = search.trials if tunable else min(len(families), search.trials or len(families))
    attempts, spent = {}, 0.0
    for number in itertools.islice(itertools.count(), most):
        if spent >= (search.seconds or math.inf):
            break
        trial, recipe = _next_trial(study, tunable, given[number] if number < len(given) else None)
        about = {"number": number, "recipe": recipe.describe(), CLASS: of_class}
        earlier = kept.get(_identity(about))
        for step, loss in sorted(earlier.intermediate_values.items()) if earlier else ():
            trial.report(loss, step)
        outcome = earlier.user_attrs if earlier else _outcome(inner, recipe, trial)
        for name, value in (outcome | about).items():
            trial.set_user_attr(name, value)
        if "scores" in outcome:
            calibration, scores = (
                inner.data.kind.calibration(**outcome["calibration"]),
                unpacked(outcome["scores"]),
            )
            attempts[number] = inner.judged(recipe, calibration, scores)
            finished = study.tell(trial, attempts[number].loss)
        else:
            finished = study.tell(trial, state=TrialState.FAIL if "error" in outcome else TrialState.PRUNED)
        if not earlier:
            logbook.add(finished)
        spent += outcome["seconds"]
    if not attempts:
        first = study.trials[0].user_attrs
        raise InputError(
            f"Every trial failed, the first ({first['recipe']['model']}) with {first['error']}. "
            "Mend that, or choose another model."
        )
    return attempts, study.trials


def new_sampler(unguided_trials: int, seed: int) -> optuna.samplers.BaseSampler:
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return optuna.samplers.TPESampler(
            n_startup_trials=unguided_trials, seed=seed, multivariate=True, group=True, constant_liar=False
        )


def _next_trial(
    study: optuna.Study, tunable: dict[str, Family], given: Recipe | None
) -> tuple[optuna.Trial, Recipe]:
    """A given recipe also goes through the sampler, which would otherwise learn nothing from it."""
    if given and not given.family.is_tunable:
        return study.ask(), given
    if given:
        study.enqueue_trial({"model": given.family.name, **given.choices.answers})
    trial = study.ask()
    family = tunable[trial.suggest_categorical("model", list(tunable))]
    choices = family.suggested_choices(trial, {} if given else family.suggested_params(trial))
    return trial, Recipe(family, choices)


def _identity(about: dict[str, Any]) -> str:
    return json.dumps([about["number"], about.get("recipe"), about.get(CLASS)])


def _outcome(inner: InnerValidation, recipe: Recipe, trial: optuna.Trial) -> dict[str, Any]:
    """A trial fails only if it does so twice: a library can turn Ctrl-C into an error of its own."""
    start = time.perf_counter()
    outcome = _tried(inner, recipe, trial)
    if "error" in outcome:
        outcome = _tried(inner, recipe, trial)
    return outcome | {"seconds": time.perf_counter() - start}


def _tried(inner: InnerValidation, recipe: Recipe, trial: optuna.Trial) -> dict[str, Any]:
    def prune_if_behind(step: int, loss: float) -> None:
        if step not in trial.study.get_trials(deepcopy=False)[trial.number].intermediate_values:
            trial.report(loss, step)
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        attempt = inner.attempt(recipe, prune_if_behind)
    except optuna.TrialPruned:
        return {}
    except (OSError, MemoryError, InputError):
        # These tell of the machine, and must not be kept as the trial's fault.
        raise
    except Exception as error:  # noqa: BLE001 (a learner, which may be the user's, can raise anything)
        return {"error": " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_ERROR]}
    if not math.isfinite(attempt.loss):
        return {"error": "scores that are not finite"}
    return {"calibration": asdict(attempt.calibration), "scores": packed(attempt.scores)}
