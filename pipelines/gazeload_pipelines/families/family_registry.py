"""The registry of model families."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from sklearn.base import is_classifier, is_regressor

from gazeload_base.errors import InputError
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.families.builtin_families import BUILT_IN
from gazeload_pipelines.families.family import Family, Space
from gazeload_pipelines.families.series_families import SERIES_FAMILIES, as_searched
from gazeload_pipelines.search.options import Search

# Stands for all the families of the default search.
_TABULAR = "tabular"
_FAMILIES = {(one.name, one.binary): one for one in (*BUILT_IN, *SERIES_FAMILIES)}


def register_model(
    name: str, estimator: Any, space: Space | None = None, *, trusted_types: Iterable[str] = ()
) -> None:
    """Offer a scikit-learn classifier or regressor under a name.

    The estimator's own parameters are the first trial. `space` maps parameter names to Optuna distributions.
    One name may have both a classifier and a regressor. `trusted_types` names the classes inside the fitted
    estimator, other than its own and scikit-learn's, that may be loaded from a store.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise InputError(f"'{name}' can't name a model. Use lower-case letters, digits, '-' and '_'.")
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (hasattr(estimator, "predict_proba") or is_regressor(estimator))):
        raise InputError(f"The model '{name}' must be a regressor, or a classifier with predict_proba.")
    for parameter, distribution in (space or {}).items():
        if parameter not in estimator.get_params() or not isinstance(distribution, BaseDistribution):
            raise InputError(
                f"The space of '{name}' must map the estimator's parameters to Optuna distributions, "
                f"which '{parameter}' does not."
            )
    key = name, is_classifier(estimator)
    if key in _FAMILIES or name == _TABULAR:
        raise InputError(f"The model '{name}' is already registered. Choose another name.")
    own_type = f"{type(estimator).__module__}.{type(estimator).__name__}"
    _FAMILIES[key] = Family(name, estimator, dict(space or {}), trusted_types=(own_type, *trusted_types))


def families_for(search: Search, data: Dataset) -> list[Family]:
    return searched_families(search, data.kind.estimator_type == "classifier", data.has_whole_trials)


def searched_families(search: Search, binary: bool, whole_trials: bool) -> list[Family]:
    """A table with one row a trial is small for its many features, so its default search has an incumbent."""
    defaults = [
        family.name
        for family in _FAMILIES.values()
        if family.binary == binary and (family.searched_by_default or (family.incumbent and whole_trials))
    ]
    names = [
        one for name in search.models or [_TABULAR] for one in (defaults if name == _TABULAR else [name])
    ]
    return [as_searched(family, search) for family in families_named(names, binary)]


def families_named(names: Sequence[str], binary: bool) -> list[Family]:
    offered = {name: family for (name, classifies), family in _FAMILIES.items() if classifies == binary}
    for name in names:
        if name not in offered:
            raise InputError(
                f"There is no model '{name}' for a {'binary' if binary else 'numeric'} target. "
                f"Use any of: {', '.join([_TABULAR, *offered])}."
            )
    return [offered[name] for name in dict.fromkeys(names)]


def registered_families() -> list[Family]:
    return list(_FAMILIES.values())
