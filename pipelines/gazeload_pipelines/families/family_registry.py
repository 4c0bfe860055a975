"""The registry of model families."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from optuna.distributions import BaseDistribution
from sklearn.base import is_classifier, is_regressor

from gazeload_base.errors import InputError
from gazeload_pipelines.families.family import Family, Space
from gazeload_pipelines.families.tabular_family import TabularFamily
from gazeload_pipelines.models.skops_files import TRUSTED_TYPES
from gazeload_pipelines.targets.target_kind import TargetKind

# This name stands for all the families of the default search.
DEFAULT_SEARCH = "tabular"
# Those families, each with the number of features that its first trial selects.
_DEFAULT_FAMILIES = {
    "gaussian-process": None,
    "lightgbm": 64,
    "lasso": None,
    "logistic": 12,
    "ridge": 12,
    "extra-trees": 8,
    "xgboost": 16,
}
# By name and estimator type, as one name may have both a classifier and a regressor.
FAMILIES: dict[tuple[str, str], Family] = {}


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
        estimator: A regressor, or a classifier with `predict_proba`. Its own parameters are the first trial.
        space: The Optuna distribution to search for each parameter that is to be tuned.
        trusted_types: The full names of any classes inside the fitted estimator, other than its own and
            scikit-learn's, that may be loaded from a store.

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
    register_family(TabularFamily(name, estimator, dict(space or {})))
    TRUSTED_TYPES.update([f"{type(estimator).__module__}.{type(estimator).__name__}", *trusted_types])


def families_named(names: Sequence[str], kind: TargetKind) -> list[Family]:
    """The families for this kind of target."""
    offered = {name: family for (name, learns), family in FAMILIES.items() if learns == kind.estimator_type}
    defaults = [replace(offered[name], first_k=k) for name, k in _DEFAULT_FAMILIES.items() if name in offered]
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
