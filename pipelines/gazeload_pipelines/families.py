"""The registry of model families."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from sklearn.base import is_classifier, is_regressor

from gazeload_pipelines.builtin_families import BUILT_IN
from gazeload_pipelines.errors import PipelineError
from gazeload_pipelines.family import Family, Space

_FAMILIES: dict[tuple[str, bool], Family] = {
    (one.name, is_classifier(one.estimator)): one for one in BUILT_IN
}


def register_model(
    name: str, estimator: Any, space: Space | None = None, *, trusted_types: Iterable[str] = ()
) -> None:
    """Offer a scikit-learn classifier or regressor under `--model NAME`.

    The estimator's own parameters are the first trial. `space` maps parameter names to Optuna distributions.
    One name may have both a classifier and a regressor. `trusted_types` names the classes inside the fitted
    estimator, other than its own and scikit-learn's, that may be loaded from a store.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise PipelineError(f"'{name}' can't name a model. Use lower-case letters, digits, '-' and '_'.")
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (hasattr(estimator, "predict_proba") or is_regressor(estimator))):
        raise PipelineError(f"The model '{name}' must be a regressor, or a classifier with predict_proba.")
    for parameter, distribution in (space or {}).items():
        if parameter not in estimator.get_params() or not isinstance(distribution, BaseDistribution):
            raise PipelineError(
                f"The space of '{name}' must map the estimator's parameters to Optuna distributions, "
                f"which '{parameter}' does not."
            )
    key = name, is_classifier(estimator)
    if key in _FAMILIES:
        raise PipelineError(f"The model '{name}' is already registered. Choose another name.")
    own_type = f"{type(estimator).__module__}.{type(estimator).__name__}"
    _FAMILIES[key] = Family(name, estimator, dict(space or {}), trusted_types=(own_type, *trusted_types))


def families_named(names: Sequence[str], binary: bool) -> list[Family]:
    """The named families, or the default ones, for a binary or a numeric target."""
    offered = {name: family for (name, classifies), family in _FAMILIES.items() if classifies == binary}
    for name in names:
        if name not in offered:
            raise PipelineError(
                f"There is no model '{name}' for a {'binary' if binary else 'numeric'} target. "
                f"Use any of: {', '.join(offered)}."
            )
    defaults = [name for name, family in offered.items() if family.searched_by_default]
    return [offered[name] for name in dict.fromkeys(names or defaults)]


def registered_families() -> list[Family]:
    return list(_FAMILIES.values())
