"""The registry of model families, the families of the default search, and users' own estimators."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from sklearn.base import clone, is_classifier, is_regressor

from gazeload_base.errors import InputError
from gazeload_pipelines.families.family import Family, Space, Start
from gazeload_pipelines.families.tabular_family import UsersFamily
from gazeload_pipelines.models.skops_files import TRUSTED_TYPES, from_skops, full_name, to_skops
from gazeload_pipelines.targets.target_kind import TargetKind

# By name and estimator type, as one name may have both a classifier and a regressor.
FAMILIES: dict[tuple[str, str], Family] = {}

# This name stands for all the families of the portfolio.
DEFAULT_SEARCH = "tabular"
_DEEP_BOOSTING = {
    "extra_trees": False,
    "n_estimators": 120,
    "learning_rate": 0.1,
    "num_leaves": 16,
    "reg_lambda": 1.0,
}
# The fixed trials of the default search, which complement each other. A family without any is only sampled.
_PORTFOLIO: dict[str, tuple[Start, ...]] = {
    "gaussian-process": (Start(),),
    "lightgbm": (Start(k_features=64), Start(k_features=64, params=_DEEP_BOOSTING)),
    "lasso": (Start(),),
    "composite": (Start(k_features=12),),
    "kernel": (Start(k_features=64),),
    "extra-trees": (Start(k_features=64),),
    "splines": (Start(k_features=32),),
    "xgboost": (Start(k_features=64),),
    "logistic": (Start(k_features=12),),
    "ridge": (Start(k_features=12),),
    "mlp": (),
}

_NOISE_ROWS = 100
_NOISE_COLUMNS = 40


def families_named(names: Sequence[str], kind: TargetKind) -> list[Family]:
    """Find the families with these names for this kind of target."""
    offered = {
        name: family
        for (name, estimator_type), family in FAMILIES.items()
        if estimator_type == kind.estimator_type
    }
    chosen: dict[str, Family] = {}
    for name in names:
        if name == DEFAULT_SEARCH:
            for default_name, starts in _PORTFOLIO.items():
                if default_name in offered:
                    chosen.setdefault(default_name, replace(offered[default_name], starts=starts))
        elif name in offered:
            chosen.setdefault(name, offered[name])
        else:
            raise InputError(
                f"There is no model '{name}' for the {kind.name} target. "
                f"Use any of: {', '.join([DEFAULT_SEARCH, *sorted(offered)])}."
            )
    return list(chosen.values())


def register_family(*families: Family) -> None:
    """Add families to the registry, under names that are not yet taken for their type of estimator."""
    for family in families:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", family.name):
            raise InputError(
                f"'{family.name}' can't name a model. Use lower-case letters, digits, '-' and '_'."
            )
        key = family.name, family.estimator_type
        if key in FAMILIES or family.name == DEFAULT_SEARCH:
            raise InputError(f"The model '{family.name}' is already registered. Choose another name.")
        FAMILIES[key] = family


def register_model(
    name: str, estimator: Any, space: Space | None = None, *, trusted_types: Iterable[str] = ()
) -> None:
    """Offer a scikit-learn estimator as a model family, which `Search` can then name among its `models`.

    Args:
        name: A new name, of lower-case letters, digits, "-" and "_". One name may have both a classifier and
            a regressor.
        estimator: A regressor, or a classifier with `predict_proba`, such as a pipeline with a sampler. It is
            tuned as it is, and its own parameters are the first trial.
        space: The Optuna distribution to search for each parameter that is to be tuned.
        trusted_types: The full names of any classes that fitting adds to the estimator, and that may be
            loaded from a store. The estimator's own class and those among its parameters need no entry.

    Examples:
        >>> from optuna.distributions import FloatDistribution
        >>> from sklearn.naive_bayes import GaussianNB
        >>> space = {"var_smoothing": FloatDistribution(1e-9, 1, log=True)}
        >>> gazeload.register_model("bayes", GaussianNB(), space)
    """
    if not _gives_scores(estimator):
        raise InputError(f"The model '{name}' must be a regressor, or a classifier with predict_proba.")
    space = dict(space or {})
    for parameter, distribution in space.items():
        if parameter not in estimator.get_params() or not isinstance(distribution, BaseDistribution):
            raise InputError(
                f"The space of '{name}' must map the estimator's parameters to Optuna distributions, "
                f"which '{parameter}' does not."
            )
    register_family(UsersFamily(name, estimator, space))
    TRUSTED_TYPES.update(_types_within(estimator, space), trusted_types)


def _gives_scores(estimator: Any) -> bool:
    """Tell whether this is an instance of a regressor, or of a classifier with probabilities."""
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        return False
    return is_regressor(estimator) or (is_classifier(estimator) and hasattr(estimator, "predict_proba"))


def _types_within(estimator: Any, space: Space) -> set[str]:
    """Name the classes and functions that the user has put together, such as a pipeline's steps."""
    parts = [estimator]
    for distribution in space.values():
        parts += getattr(distribution, "choices", ())
    nested_parts = []
    for part in parts:
        if hasattr(part, "get_params") and not isinstance(part, type):
            nested_parts += part.get_params(deep=True).values()
    return {full_name(part) for part in parts + nested_parts}


def check_storable(families: Sequence[Family]) -> None:
    """Refuse a user's estimator that could not be loaded from a store, before a search is spent on it."""
    for family in families:
        if not isinstance(family, UsersFamily):
            continue
        try:
            from_skops(to_skops(_fitted_to_noise(family.estimator)))
        except Exception as error:
            # The estimator is the user's, and can raise anything.
            raise InputError(
                f"The model '{family.name}' could not be loaded from a store. {error}"
            ) from error


def _fitted_to_noise(estimator: Any) -> Any:
    """Fit a copy to random numbers, as fitting adds parts. One that does not take those stays unfitted."""
    features = np.random.default_rng(0).random((_NOISE_ROWS, _NOISE_COLUMNS))
    labels = np.arange(_NOISE_ROWS) % 2
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        return clone(estimator).fit(features, labels)
    return estimator
