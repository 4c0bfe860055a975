"""Running the trials of one Optuna study: first the portfolio, and then what the sampler proposes."""

import itertools
import math
import time
import warnings
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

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
from gazeload_pipelines.search.inner import AfterFold, CrossValidated, InnerValidation
from gazeload_pipelines.search.objective import Objective
from gazeload_pipelines.search.options import Search

# Under this name, the records of a nominal target's search have the class that they are for.
CLASS = "class"
# The Optuna parameter that chooses the family.
_MODEL = "model"
# The sampler and the pruner learn from the earlier trials only once there are so many.
_FEWEST_STARTUP_TRIALS = 4
# A sampled trial goes on to its next inner fold only if it is among the best so many percent.
_SURVIVING_PERCENT = 25
_LONGEST_ERROR = 500
_MOST_DRAWS = 20


class _Outcome(NamedTuple):
    """How a trial ended. A complete one has a value, and a failed one an error."""

    state: TrialState
    value: float | None = None
    error: str | None = None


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
        """Run trials until the budget is spent. Those that the checkpoint has are not run again.

        Returns:
            The trials within the budget, and the results of the complete ones by their numbers.
        """
        portfolio = _portfolio(self.families, self.inner.data)
        tunable = [family.name for family in self.families if family.is_tunable]
        optuna_study = self._open_study(len(portfolio), tunable)

        trials: list[FrozenTrial] = []
        while not _is_budget_spent(search, trials):
            number = len(trials)
            fixed = portfolio[number] if number < len(portfolio) else None
            if fixed is None and not tunable:
                break
            trial = finished_trial(optuna_study, number) or self._run_trial(optuna_study, number, fixed)
            trials.append(trial)
        return trials, self._complete_results(trials)

    def _open_study(self, fixed_trials: int, tunable: Collection[str]) -> optuna.Study:
        """Open the Optuna study, with a sampler that draws only the families that have something to tune."""
        startup_trials = max(fixed_trials, _FEWEST_STARTUP_TRIALS)
        return open_study(
            self.checkpoint,
            self.study_name,
            self.objective.direction,
            f"{self.objective.title} on the inner folds",
            sampler=ResumableTPESampler(self.inner.seed, startup_trials, allowed={_MODEL: tunable}),
            pruner=optuna.pruners.PercentilePruner(_SURVIVING_PERCENT, n_startup_trials=startup_trials),
        )

    def _run_trial(self, optuna_study: optuna.Study, number: int, fixed: Configuration | None) -> FrozenTrial:
        """Run a `fixed` configuration or else a sampled one, and record it. Only the latter may be pruned."""
        start = time.perf_counter()
        if fixed is None:
            trial, configuration = self._begin_sampled(optuna_study, number)
        else:
            trial, configuration = self._begin_fixed(optuna_study, number, fixed), fixed
        trial.set_user_attr("recipe", configuration.to_recipe())

        def report_and_prune(fold_number: int, scores: Floats) -> None:
            """Report the value so far, and stop a sampled trial that lags behind the others."""
            # A trial that is resumed or tried again has reported its first folds already.
            reported = optuna_study.get_trials(deepcopy=False)[number].intermediate_values
            if fold_number not in reported:
                trial.report(self.objective.value(scores), fold_number)
            if fixed is None and trial.should_prune():
                raise optuna.TrialPruned

        outcome = self._try(number, configuration, report_and_prune)
        if outcome.error:
            # A library can turn Ctrl-C into an error of its own, so a trial fails only if it does so twice.
            outcome = self._try(number, configuration, report_and_prune)
        if outcome.error:
            trial.set_user_attr("error", outcome.error)
        trial.set_user_attr("seconds", time.perf_counter() - start)
        finished = optuna_study.tell(trial, outcome.value, outcome.state)
        self.checkpoint.after_trial(optuna_study, finished)
        return finished

    def _begin_sampled(self, optuna_study: optuna.Study, number: int) -> tuple[optuna.Trial, Configuration]:
        """Begin a trial, and let the sampler choose its family and then that family's parameters."""
        trial = begin_trial(optuna_study, self.checkpoint, number)
        families = {family.name: family for family in self.families}
        name = trial.suggest_categorical(_MODEL, list(families))
        return trial, families[name].suggest(trial)

    def _begin_fixed(self, optuna_study: optuna.Study, number: int, fixed: Configuration) -> optuna.Trial:
        """Begin a trial with the parameters of this configuration, so that the sampler learns from it."""
        family_names = [family.name for family in self.families]
        values = {_MODEL: fixed.family.name}
        distributions: dict[str, BaseDistribution] = {_MODEL: CategoricalDistribution(family_names)}
        for name, (value, distribution) in fixed.family.trial_params(fixed).items():
            widened = _widen_to_hold(distribution, value)
            if widened is not None:
                values[name] = value
                distributions[name] = widened

        trial = begin_trial(optuna_study, self.checkpoint, number, values)
        # Optuna records a fixed value only when it is asked for.
        with warnings.catch_warnings(action="ignore"):
            for name, distribution in distributions.items():
                suggest_value(trial, name, distribution)
        return trial

    def _try(self, number: int, configuration: Configuration, after_fold: AfterFold) -> _Outcome:
        """Cross-validate and judge a configuration. An error of its estimator makes the trial fail."""
        try:
            result = self._cross_validate(number, configuration, after_fold)
            value = self.objective.value(result.scores)
        except optuna.TrialPruned:
            return _Outcome(TrialState.PRUNED)
        except (OSError, MemoryError, InputError, *DATABASE_ERRORS):
            # These tell of the machine, and must not be kept as the trial's fault.
            raise
        except Exception as error:  # noqa: BLE001 (an estimator, which may be the user's, can raise anything)
            on_one_line = " ".join(f"{type(error).__name__}: {error}".split())
            return _Outcome(TrialState.FAIL, error=on_one_line[:_LONGEST_ERROR])
        if not math.isfinite(value):
            return _Outcome(TrialState.FAIL, error="scores that are not finite")
        return _Outcome(TrialState.COMPLETE, value)

    def _cross_validate(
        self, number: int, configuration: Configuration, after_fold: AfterFold | None = None
    ) -> CrossValidated:
        """Cross-validate a trial's configuration, unless the checkpoint has its scores."""

        def compute() -> dict[str, Any]:
            result = self.inner.cross_validate(configuration, after_fold)
            return {"calibration": asdict(result.calibration), "scores": pack(result.scores)}

        stored = self.checkpoint.result((self.study_name, number), compute)
        calibration = self.inner.data.kind.calibration(**stored["calibration"])
        return CrossValidated(configuration, calibration, unpack(stored["scores"]))

    def _complete_results(self, trials: Sequence[FrozenTrial]) -> dict[int, CrossValidated]:
        """Read the results of the complete trials from the checkpoint. There must be at least one."""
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
        return results


def _portfolio(families: Sequence[Family], data: Dataset) -> list[Configuration]:
    """List the fixed trials: each family's first, and then any further ones."""
    portfolio = []
    for starts in itertools.zip_longest(*(family.starts for family in families)):
        for family, start in zip(families, starts, strict=True):
            if start is not None:
                portfolio.append(family.start(start, data))
    return portfolio


def _is_budget_spent(search: Search, trials: Sequence[FrozenTrial]) -> bool:
    if search.trials is not None and len(trials) >= search.trials:
        return True
    seconds = sum(trial.user_attrs["seconds"] for trial in trials)
    return search.seconds is not None and seconds >= search.seconds


def _widen_to_hold(distribution: BaseDistribution, value: Any) -> BaseDistribution | None:
    """Widen a distribution to hold an estimator's default. Return None where no such range can."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution if value in storable_choices(distribution) else None
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    allowed_types = int if isinstance(distribution, IntDistribution) else int | float
    if not isinstance(value, allowed_types):
        return None
    if distribution.log and value <= 0:
        return None
    if distribution.step:
        fraction_of_step = (value - distribution.low) / distribution.step % 1
        if not np.isclose(fraction_of_step, [0, 1]).any():
            return None
    low = min(distribution.low, value)
    high = max(distribution.high, value)
    return type(distribution)(low, high, log=distribution.log, step=distribution.step)  # type: ignore[arg-type]


def open_study(checkpoint: Checkpoint, name: str, direction: Any, title: str, **options: Any) -> optuna.Study:
    """Create or load an Optuna study. `title` names its value, and `options` are a sampler and a pruner."""
    study = optuna.create_study(
        storage=checkpoint.storage, study_name=name, direction=direction, load_if_exists=True, **options
    )
    if "value" not in study.user_attrs:
        study.set_user_attr("value", title)
    return study


def finished_trial(study: optuna.Study, number: int) -> FrozenTrial | None:
    """Return the trial with this number, if an earlier run has finished it."""
    trials = study.get_trials(deepcopy=False)
    if number < len(trials) and trials[number].state.is_finished():
        return trials[number]
    return None


def begin_trial(
    study: optuna.Study, checkpoint: Checkpoint, number: int, fixed: Mapping[str, Any] | None = None
) -> optuna.Trial:
    """Begin the trial with this number, with any `fixed` values, or take it up where a kill has left it."""
    trials = study.get_trials(deepcopy=False)
    if number < len(trials) and trials[number].state == TrialState.RUNNING:
        study_id = checkpoint.storage.get_study_id_from_name(study.study_name)
        trial_id = checkpoint.storage.get_trial_id_from_study_id_trial_number(study_id, number)
        return optuna.Trial(study, trial_id)
    # A trial that was enqueued before a kill is still waiting, and `ask` takes that one.
    if number == len(trials) and fixed is not None:
        study.enqueue_trial(dict(fixed))
    return study.ask()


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
        """Draw one parameter's value, and draw again while that is not allowed."""
        allowed = self.allowed.get(param_name)
        name_hash = zlib.crc32(param_name.encode())
        for draw in range(_MOST_DRAWS):
            seed = derive_seed(self.seed, trial.number, name_hash, draw)
            # TPE would go on proposing a leader that is not allowed, so later draws are random.
            startup_trials = self.startup_trials if draw == 0 else trial.number + 1
            sampler = TPESampler(
                n_startup_trials=startup_trials, seed=seed, multivariate=False, constant_liar=False
            )
            value = sampler.sample_independent(study, trial, param_name, param_distribution)
            if allowed is None or value in allowed:
                return value
        assert allowed
        return min(allowed)
