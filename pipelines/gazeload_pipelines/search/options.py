"""What a study is asked to do: how results are validated, and what is searched."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from typing import Literal

from sklearn.metrics import get_scorer_names

from gazeload_base.errors import InputError, argument
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import scheme_named
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.families.family_registry import DEFAULT_SEARCH, families_named
from gazeload_pipelines.families.networks import DEFAULT_ENCODERS, SPACES
from gazeload_pipelines.targets.target_kind import BALANCED, THRESHOLD_RULES, TargetKind

DEFAULT_TRIALS = 12
# The words of `Search.features`.
ALL_FEATURES = "all"
ONLY = "only"
WITHOUT = "without"
# The rule that the threshold "auto" stands for under these metrics. Under any other, it is "balanced".
_THRESHOLD_OF_METRIC = {"accuracy": "accuracy", "f1_micro": "accuracy", "f1": "f1", "jaccard": "f1"}


@dataclass(frozen=True, kw_only=True)
class Validation:
    """How held-out scores are made.

    Args:
        scheme: What is new to the model when it is tested: "participant", "task", "participant-task" for
            both, or a scheme that you have registered.
        folds: The number of groups into which participants or task families are dealt. With "all", each one
            is left out alone. That is the default for up to 40 of them, and more are dealt into 10 groups.
        repeats: The number of different groupings to average over. More than one needs `folds`.
        permutations: How many times the whole study is run again on shuffled labels, to get a p-value.
        seed: The seed of everything that is random.
    """

    scheme: str = "participant"
    folds: int | Literal["all"] | None = None
    repeats: int = 1
    permutations: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        scheme_named(self.scheme)
        _check_at_least("Validation.folds", self.groups, 2)
        _check_at_least("Validation.repeats", self.repeats, 1)
        _check_at_least("Validation.permutations", self.permutations, 0)
        _check_at_least("Validation.seed", self.seed, 0)
        if self.repeats > 1 and self.groups is None:
            raise InputError(
                "Leaving each out alone has only one grouping. Give a number of "
                f"{argument('Validation.folds')} with {argument('Validation.repeats')}."
            )

    @property
    def groups(self) -> int | None:
        """The number of groups, or None where each one is left out alone."""
        return None if self.folds == "all" else self.folds


@dataclass(frozen=True, kw_only=True)
class Search:
    """What is tried inside each fold.

    Args:
        models: The names of the model families to try. By default, these are the families that "tabular"
            stands for.
        trials: The most trials in each fold. It is 12 if neither this nor `seconds` is given.
        seconds: The time after which a fold starts no further trial.
        relative: Whether to add each feature's share, z-score and rank within its trial.
        history: Whether the model may use the training labels of the same code, and where the scheme
            keeps the readers, those of the same reader.
        space: The settings that are searched for a sequence model: "compact", or "paper" for Table 2 of the
            FSE 2024 paper.
        encoders: The code encoders that a sequence model chooses from, as Hugging Face names or folders. The
            default is CodeBERT, and in the paper's space also GraphCodeBERT.
        threshold: The score above which a binary target is predicted positive. "balanced" serves both classes
            alike, "f1" and "accuracy" aim at those metrics, and a number between 0 and 1 is used as it is.
            "auto" is "balanced", unless the `metric` is an F1 or the accuracy.
        tune_features: Whether each fold also chooses the pupil window, the scan-path window, the cluster
            radii and the limits of long fixations. Each of those groups gets `trials` trials of its own. This
            needs a study with recordings.
        metric: The name of a scikit-learn scorer, such as "roc_auc", by which trials are judged and averaged.
            By default, that is the log loss, or for a number the squared error.
        features: The feature groups that the model may read: "all", or as in "only pupil,saccade" or "without
            time". The baselines and the test of whether the gaze tells always have them all.
    """

    models: Sequence[str] = ()
    trials: int | None = None
    seconds: float | None = None
    relative: bool = True
    history: bool = False
    space: str = "compact"
    encoders: Sequence[str | PathLike[str]] = ()
    threshold: str | float = "auto"
    tune_features: bool = False
    metric: str | None = None
    features: str = ALL_FEATURES

    def __post_init__(self) -> None:
        if self.space not in SPACES:
            raise InputError(f"Unknown space '{self.space}'. Use one of: {', '.join(SPACES)}.")
        _check_scorer_name(self.metric)
        group_choice(self.features)
        threshold = _resolve_threshold(self.threshold, self.metric)
        models = _unique_names(self.models)
        encoders = _unique_names(self.encoders) or DEFAULT_ENCODERS[self.space]
        _check_at_least("Search.trials", self.trials, 1)
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise InputError(f"{argument('Search.seconds')} must be above 0, not {self.seconds}.")

        # A frozen dataclass refuses plain assignment.
        object.__setattr__(self, "threshold", threshold)
        object.__setattr__(self, "models", models)
        object.__setattr__(self, "encoders", encoders)
        if self.trials is None and self.seconds is None:
            object.__setattr__(self, "trials", DEFAULT_TRIALS)


def group_choice(features: str) -> tuple[str, list[str]]:
    """Split a `Search.features` into its rule, `ONLY` or `WITHOUT`, and the groups that it names."""
    if features == ALL_FEATURES:
        return WITHOUT, []
    rule, _, names = str(features).strip().partition(" ")
    groups = [name.strip() for name in names.split(",")]
    if rule not in (ONLY, WITHOUT) or not all(groups):
        raise InputError(
            f"{argument('Search.features')} must be all, or as in 'only pupil,saccade' or 'without time', "
            f"not '{features}'."
        )
    return rule, groups


def searched_families(search: Search, kind: TargetKind) -> list[Family]:
    """Find the model families that a search tries for this kind of target, with its space and encoders."""
    families = families_named(search.models or [DEFAULT_SEARCH], kind)
    return [family.configured(search.space, search.encoders) for family in families]


def families_for(search: Search, data: Dataset) -> list[Family]:
    """Find the model families that a search tries on these data."""
    return searched_families(search, data.kind)


def _check_scorer_name(metric: str | None) -> None:
    """Refuse a name that is none of scikit-learn's scorers, and offer the nearest ones."""
    if metric is None or metric in get_scorer_names():
        return
    nearest = get_close_matches(str(metric), get_scorer_names(), cutoff=0.4) or ["roc_auc", "r2"]
    raise InputError(
        f"{argument('Search.metric')} takes the name of a scikit-learn scorer, and '{metric}' "
        f"is none. Try {' or '.join(nearest)}."
    )


def _resolve_threshold(threshold: str | float, metric: str | None) -> str | float:
    """Turn the user's threshold into the name of a rule, or into a number."""
    if threshold == "auto":
        return _THRESHOLD_OF_METRIC.get(metric or "", BALANCED)
    if threshold in THRESHOLD_RULES:
        return threshold
    with suppress(TypeError, ValueError):
        if 0 < float(threshold) < 1:
            return float(threshold)
    raise InputError(
        f"{argument('Search.threshold')} must be {', '.join(THRESHOLD_RULES)} or a number between 0 and 1, "
        f"not '{threshold}'."
    )


def _unique_names(names: Sequence[str | PathLike[str]]) -> tuple[str, ...]:
    """Turn one name or path, or several, into a tuple without repeats."""
    if isinstance(names, str | PathLike):
        return (str(names),)
    return tuple(dict.fromkeys(str(name) for name in names))


def _check_at_least(name: str, value: int | None, least: int) -> None:
    """Refuse a setting that is neither None nor a whole number from `least`."""
    if value is None:
        return
    if isinstance(value, str) or value < least or value != int(value):
        raise InputError(f"{argument(name)} must be a whole number from {least}, not {value}.")
