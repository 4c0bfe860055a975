"""The registry of model families."""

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

# This name stands for all the families of the default search.
DEFAULT_SEARCH = "tabular"
_DEEP_BOOSTING = {
    "extra_trees": False,
    "n_estimators": 120,
    "learning_rate": 0.1,
    "num_leaves": 16,
    "reg_lambda": 1.0,
}
# Its portfolio: settings that complement each other. A family without a start is only sampled.
_PORTFOLIO: dict[str, tuple[Start, ...]] = {
    "gaussian-process": (Start(),),
    "lightgbm": (Start(64), Start(64, _DEEP_BOOSTING)),
    "lasso": (Start(),),
    "composite": (Start(12),),
    "kernel": (Start(64),),
    "extra-trees": (Start(64),),
    "splines": (Start(32),),
    "xgboost": (Start(64),),
    "logistic": (Start(12),),
    "ridge": (Start(12),),
    "mlp": (),
}
# By name and estimator type, as one name may have both a classifier and a regressor.
FAMILIES: dict[tuple[str, str], Family] = {}
_NOISE_ROWS, _NOISE_COLUMNS = 100, 40


def register_family(*families: Family) -> None:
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
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (
        is_estimator
        and (is_regressor(estimator) or (is_classifier(estimator) and hasattr(estimator, "predict_proba")))
    ):
        raise InputError(f"The model '{name}' must be a regressor, or a classifier with predict_proba.")
    for parameter, distribution in (space or {}).items():
        if parameter not in estimator.get_params() or not isinstance(distribution, BaseDistribution):
            raise InputError(
                f"The space of '{name}' must map the estimator's parameters to Optuna distributions, "
                f"which '{parameter}' does not."
            )
    register_family(UsersFamily(name, estimator, dict(space or {})))
    parts = [estimator]
    for distribution in (space or {}).values():
        parts += getattr(distribution, "choices", ())
    TRUSTED_TYPES.update(_types_within(parts), trusted_types)


def _types_within(parts: Sequence[Any]) -> set[str]:
    """Name the classes and functions that the user has put together, such as a pipeline's steps."""
    settings = [*parts]
    for part in parts:
        if hasattr(part, "get_params") and not isinstance(part, type):
            settings += part.get_params(deep=True).values()
    return {full_name(setting) for setting in settings}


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


def families_named(names: Sequence[str], kind: TargetKind) -> list[Family]:
    """Find the families with these names for this kind of target."""
    offered = {name: family for (name, learns), family in FAMILIES.items() if learns == kind.estimator_type}
    defaults = [
        replace(offered[name], starts=starts) for name, starts in _PORTFOLIO.items() if name in offered
    ]
    chosen: dict[str, Family] = {}
    for name in names:
        if name not in (DEFAULT_SEARCH, *offered):
            raise InputError(
                f"There is no model '{name}' for the {kind.name} target. "
                f"Use any of: {', '.join([DEFAULT_SEARCH, *sorted(offered)])}."
            )
        for family in defaults if name == DEFAULT_SEARCH else [offered[name]]:
            chosen.setdefault(family.name, family)
    return list(chosen.values())
