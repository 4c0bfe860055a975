"""The registry of model families: an estimator with good defaults, and the space searched around them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lightgbm import LGBMClassifier, LGBMRegressor
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from sklearn.base import is_classifier, is_regressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from gazeload_pipelines.ensemble import UndersamplingEnsemble
from gazeload_pipelines.errors import PipelineError

Params = dict[str, Any]
Space = Mapping[str, BaseDistribution]


@dataclass(frozen=True)
class Family:
    """`defaults` gives the settings that depend on the number of features, if any do."""

    name: str
    estimator: Any
    space: Space = field(default_factory=dict)
    defaults: Callable[[int], Params] = lambda _: {}
    searched_by_default: bool = False
    always_undersampled: bool = False
    published: bool = False
    trusted_types: tuple[str, ...] = ()


_FAMILIES: dict[tuple[str, bool], Family] = {}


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
    own_type = f"{type(estimator).__module__}.{type(estimator).__name__}"
    _add(Family(name, estimator, dict(space or {}), trusted_types=(own_type, *trusted_types)))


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


def _add(family: Family) -> None:
    key = family.name, is_classifier(family.estimator)
    if key in _FAMILIES:
        raise PipelineError(f"The model '{family.name}' is already registered. Choose another name.")
    _FAMILIES[key] = family


def _add_searched(
    name: str, estimators: Iterable[Any], space: Space, defaults: Callable[[int], Params]
) -> None:
    for estimator in estimators:
        _add(Family(name, estimator, space, defaults, searched_by_default=True))


def _standardised(model: Any) -> Pipeline:
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def _column_share(width: int) -> float:
    """Wide tables repeat themselves, so a tree can do with a small part of the columns."""
    return min(0.8, max(0.1, 70 / width))


_BOOSTING = {"n_estimators": 150, "learning_rate": 0.05, "reg_lambda": 5.0, "max_bin": 31, "n_jobs": 1}
_BOOSTING_SPACE = {
    "learning_rate": FloatDistribution(0.02, 0.15, log=True),
    "reg_lambda": FloatDistribution(0.3, 50, log=True),
}
_LIGHTGBM = {"num_leaves": 8, "min_child_samples": 8, "extra_trees": True, "force_col_wise": True}
_FOREST_SPACE = {"min_samples_leaf": IntDistribution(1, 12, log=True)}

_add_searched(
    "lightgbm",
    [
        kind(**_BOOSTING, **_LIGHTGBM, deterministic=True, verbose=-1)
        for kind in (LGBMClassifier, LGBMRegressor)
    ],
    {
        **_BOOSTING_SPACE,
        "num_leaves": IntDistribution(2, 24, log=True),
        "min_child_samples": IntDistribution(3, 40, log=True),
        "extra_trees": CategoricalDistribution([True, False]),
    },
    lambda width: {"colsample_bytree": _column_share(width)},
)
_add_searched(
    "logistic",
    [_standardised(LogisticRegression(max_iter=1000))],
    {"model__C": FloatDistribution(1e-3, 3, log=True)},
    lambda width: {"model__C": min(1.0, 5 / width)},
)
_add_searched(
    "ridge",
    [_standardised(Ridge())],
    {"model__alpha": FloatDistribution(0.3, 1e4, log=True)},
    lambda width: {"model__alpha": float(width)},
)
_add_searched(
    "extra-trees",
    [ExtraTreesClassifier(100, min_samples_leaf=2), ExtraTreesRegressor(100, min_samples_leaf=3)],
    _FOREST_SPACE,
    lambda width: {"max_features": _column_share(width)},
)
_add_searched(
    "xgboost",
    [
        kind(**{**_BOOSTING, "n_estimators": 80}, max_depth=3, subsample=0.7)
        for kind in (XGBClassifier, XGBRegressor)
    ],
    {
        **_BOOSTING_SPACE,
        "max_depth": IntDistribution(1, 5),
        "min_child_weight": FloatDistribution(0.3, 8, log=True),
    },
    lambda width: {"colsample_bytree": _column_share(width)},
)
_add_searched(
    "random-forest",
    [kind(60, min_samples_leaf=3) for kind in (RandomForestClassifier, RandomForestRegressor)],
    _FOREST_SPACE,
    lambda width: {"max_features": "sqrt" if width > 25 else 0.5},
)
_add(
    Family(
        "tree",
        DecisionTreeClassifier(),
        {"max_depth": IntDistribution(2, 16, log=True), "min_samples_leaf": IntDistribution(1, 20, log=True)},
        always_undersampled=True,
    )
)
_add(Family("paper", UndersamplingEnsemble(), published=True))
