"""Running the trials of one Optuna study: first the portfolio, and then what the sampler proposes."""

import itertools
import math
import time
import warnings
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from gazeload_base.arrays import Floats, derive_seed
from gazeload_base.errors import InputError
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.execution.checkpoint import DATABASE_ERRORS, Checkpoint, pack, quiet_optuna, unpack
from gazeload_pipelines.families.family import Configuration, Family, storable_choices, suggest_value
from gazeload_pipelines.search.inner import CrossValidated, InnerValidation
from gazeload_pipelines.search.objective import Objective
from gazeload_pipelines.search.options import Search

_MOST_DRAWS = 20


class ResumableTPESampler(BaseSampler):
    """Optuna's TPE sampler, seeded anew for each trial and parameter.

    A draw then depends on the finished trials alone, and not on what this process has drawn before.

    Args:
        seed: The seed of the study.
        startup_trials: The number of trials before which values are drawn at random.
        allowed: For some parameters, the only choices that may be drawn.
    """

    def __init__(self, seed: int, startup_trials: int, allowed: Mapping[str, Collection[str]] = {}) -> None:
        self.seed = seed
        self.startup_trials = startup_trials
        self.allowed = allowed

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: Any) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        allowed = self.allowed.get(param_name)
        for draw in range(_MOST_DRAWS):
            seed = derive_seed(self.seed, trial.number, zlib.crc32(param_name.encode()), draw)
            # TPE would go on proposing a leader that is not allowed, so later draws are random.
            startup_trials = self.startup_trials if draw == 0 else trial.number + 1
            sampler = TPESampler(
                n_startup_trials=startup_trials, seed=seed, multivariate=False, constant_liar=False
            )
            value = sampler.sample_independent(study, trial, param_name, param_distribution)
            if allowed is None or value in allowed:
                return value
        return min(allowed or ())


def open_study(checkpoint: Checkpoint, name: str, direction: Any, title: str, **options: Any) -> optuna.Study:
    """Create or load a study. `title` names its value, and the `options` are a sampler and a pruner."""
    study = optuna.create_study(
        storage=checkpoint.storage, study_name=name, direction=direction, load_if_exists=True, **options
    )
    if "value" not in study.user_attrs:
        study.set_user_attr("value", title)
    return study


def finished_trial(study: optuna.Study, number: int) -> FrozenTrial | None:
    trials = study.get_trials(deepcopy=False)
    return trials[number] if number < len(trials) and trials[number].state.is_finished() else None


def begin_trial(
    study: optuna.Study, checkpoint: Checkpoint, number: int, fixed: Mapping[str, Any] | None = None
) -> optuna.Trial:
    """Begin the trial with this number, with any `fixed` values, or take it up where a kill has left it."""
    trials = study.get_trials(deepcopy=False)
    if number < len(trials) and trials[number].state == TrialState.RUNNING:
        storage = checkpoint.storage
        study_id = storage.get_study_id_from_name(study.study_name)
        return optuna.Trial(study, storage.get_trial_id_from_study_id_trial_number(study_id, number))
    if number == len(trials) and fixed is not None:
        study.enqueue_trial(dict(fixed))
    return study.ask()


# Under this name, a trial or a recipe of a nominal target has the class that it is for.
CLASS = "class"

_MODEL = "model"

_FEWEST_UNGUIDED = 4

_SURVIVING_PERCENT = 25

_LONGEST_ERROR = 500


def portfolio_of(families: Sequence[Family], data: Dataset) -> list[Configuration]:
    """List the fixed trials: each family's first, and then any further ones."""
    rounds = itertools.zip_longest(*(family.starts for family in families))
    return [
        family.start(start, data)
        for starts in rounds
        for family, start in zip(families, starts, strict=True)
        if start is not None
    ]


@dataclass(frozen=True)
class ModelSearch:
    """The search for models of one binary or numeric target, as the Optuna study `study_name`."""

    inner: InnerValidation
    families: Sequence[Family]
    objective: Objective
    checkpoint: Checkpoint
    study_name: str

    @quiet_optuna()
    def run(self, search: Search) -> tuple[list[FrozenTrial], dict[int, CrossValidated]]:
        """Return the trials within the budget, and the complete ones' results by their numbers."""
        portfolio = portfolio_of(self.families, self.inner.data)
        tunable = [family.name for family in self.families if family.is_tunable]
        startup_trials = max(len(portfolio), _FEWEST_UNGUIDED)
        study = open_study(
            self.checkpoint,
            self.study_name,
            self.objective.direction,
            f"{self.objective.title} on the inner folds",
            sampler=ResumableTPESampler(self.inner.seed, startup_trials, {_MODEL: tunable}),
            pruner=optuna.pruners.PercentilePruner(_SURVIVING_PERCENT, n_startup_trials=startup_trials),
        )
        trials: list[FrozenTrial] = []
        while not _is_spent(search, trials) and (tunable or len(trials) < len(portfolio)):
            number = len(trials)
            fixed = portfolio[number] if number < len(portfolio) else None
            trials.append(finished_trial(study, number) or self._run_trial(study, number, fixed))

        results = {}
        for trial in trials:
            if trial.state == TrialState.COMPLETE:
                configuration = Configuration.from_recipe(trial.user_attrs["recipe"], self.families)
                results[trial.number] = self._cross_validate(trial.number, configuration)
        if not results:
            first = trials[0].user_attrs
            raise InputError(
                f"Every trial failed, the first ({first['recipe']['model']}) with {first['error']}. "
                "Mend that, or choose another model."
            )
        return trials, results

    def _run_trial(self, study: optuna.Study, number: int, fixed: Configuration | None) -> FrozenTrial:
        start = time.perf_counter()
        trial, configuration = self._begin(study, number, fixed)
        trial.set_user_attr("recipe", configuration.to_recipe())

        def report(step: int, scores: Floats) -> None:
            if step not in study.get_trials(deepcopy=False)[number].intermediate_values:
                trial.report(self.objective.value(scores), step)
            if fixed is None and trial.should_prune():
                raise optuna.TrialPruned

        state, value, error = self._outcome(number, configuration, report)
        if error:
            # A library can turn Ctrl-C into an error of its own, so a trial fails only if it does so twice.
            state, value, error = self._outcome(number, configuration, report)
        if error:
            trial.set_user_attr("error", error)
        trial.set_user_attr("seconds", time.perf_counter() - start)
        finished = study.tell(trial, value, state)
        self.checkpoint.after_trial(study, finished)
        return finished

    def _begin(
        self, study: optuna.Study, number: int, fixed: Configuration | None
    ) -> tuple[optuna.Trial, Configuration]:
        """Begin a trial. A fixed one gets its parameters too, so that the sampler learns from it."""
        families = {family.name: family for family in self.families}
        if fixed is None:
            trial = begin_trial(study, self.checkpoint, number)
            return trial, families[trial.suggest_categorical(_MODEL, list(families))].suggest(trial)
        values = {_MODEL: fixed.family.name}
        distributions: dict[str, BaseDistribution] = {_MODEL: CategoricalDistribution(list(families))}
        for name, (value, distribution) in fixed.family.trial_params(fixed).items():
            if (wider := _widened(distribution, value)) is not None:
                values[name], distributions[name] = value, wider
        trial = begin_trial(study, self.checkpoint, number, values)
        with warnings.catch_warnings(action="ignore"):
            for name, distribution in distributions.items():
                suggest_value(trial, name, distribution)
        return trial, fixed

    def _outcome(
        self, number: int, configuration: Configuration, report: Any
    ) -> tuple[TrialState, float | None, str | None]:
        """Try a configuration, and return the trial's state, its value and its error."""
        try:
            value = self.objective.value(self._cross_validate(number, configuration, report).scores)
        except optuna.TrialPruned:
            return TrialState.PRUNED, None, None
        except (OSError, MemoryError, InputError, *DATABASE_ERRORS):
            # These tell of the machine, and must not be kept as the trial's fault.
            raise
        except Exception as error:  # noqa: BLE001 (an estimator, which may be the user's, can raise anything)
            return (
                TrialState.FAIL,
                None,
                " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_ERROR],
            )
        if not math.isfinite(value):
            return TrialState.FAIL, None, "scores that are not finite"
        return TrialState.COMPLETE, value, None

    def _cross_validate(
        self, number: int, configuration: Configuration, report: Any = None
    ) -> CrossValidated:
        """Cross-validate a trial's configuration, unless the checkpoint has its scores."""

        def compute() -> dict[str, Any]:
            result = self.inner.cross_validate(configuration, report)
            return {"calibration": asdict(result.calibration), "scores": pack(result.scores)}

        kept = self.checkpoint.result((self.study_name, number), compute)
        calibration = self.inner.data.kind.calibration(**kept["calibration"])
        return CrossValidated(configuration, calibration, unpack(kept["scores"]))


def _is_spent(search: Search, trials: Sequence[FrozenTrial]) -> bool:
    seconds = sum(trial.user_attrs["seconds"] for trial in trials)
    return len(trials) >= (search.trials or math.inf) or seconds >= (search.seconds or math.inf)


def _widened(distribution: BaseDistribution, value: Any) -> BaseDistribution | None:
    """Widen a distribution to hold an estimator's own value, if that is of its type."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution if value in storable_choices(distribution) else None
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    is_whole = isinstance(distribution, IntDistribution)
    if not isinstance(value, int if is_whole else int | float) or (distribution.log and value <= 0):
        return None
    if distribution.step and not np.isclose((value - distribution.low) / distribution.step % 1, [0, 1]).any():
        return None
    low, high = min(distribution.low, value), max(distribution.high, value)
    return type(distribution)(low, high, log=distribution.log, step=distribution.step)  # type: ignore[arg-type]
