"""The built-in model families, in the order in which they are tried."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from optuna.distributions import (
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from gazeload_pipelines.ensemble import UndersamplingEnsemble
from gazeload_pipelines.families.family import Family, Params, Space

BUILT_IN: list[Family] = []


def _add_searched(
    name: str, estimators: Iterable[Any], space: Space, defaults: Callable[[int, int], Params]
) -> None:
    for estimator in estimators:
        BUILT_IN.append(Family(name, estimator, space, defaults, searched_by_default=True))


def _standardised(model: Any) -> Pipeline:
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def _squashed(model: Any) -> Pipeline:
    """Long tails would let a few rows decide which features are kept."""
    squash = FunctionTransformer(np.arcsinh)
    return Pipeline([("centre", StandardScaler()), ("squash", squash), *_standardised(model).steps])


def _ranked(model: Any) -> Pipeline:
    return Pipeline([("rank", QuantileTransformer()), *_standardised(model).steps])


def _column_share(width: int, columns: int) -> float:
    """Wide tables repeat themselves, so a tree can do with a small part of the columns."""
    return min(0.8, max(0.1, columns / width))


_BOOSTING: Params = {
    "n_estimators": 150,
    "learning_rate": 0.05,
    "reg_lambda": 5.0,
    "max_bin": 31,
    "n_jobs": 1,
}
_BOOSTING_SPACE = {
    "learning_rate": FloatDistribution(0.02, 0.15, log=True),
    "reg_lambda": FloatDistribution(0.3, 50, log=True),
}
_LIGHTGBM: Params = {"num_leaves": 12, "min_child_samples": 6, "extra_trees": True, "force_col_wise": True}
_FOREST_SPACE = {"min_samples_leaf": IntDistribution(1, 12, log=True)}

# A penalty this strong all but sums the features' ranks, each weighted by its correlation with the target.
# Gaze features mostly measure the same few things, so with few rows that beats choosing among them.
BUILT_IN += [
    Family(
        "composite",
        _ranked(LogisticRegression()),
        {"model__C": FloatDistribution(1e-3, 0.3, log=True)},
        lambda rows, width: {"rank__n_quantiles": min(rows, 100), "model__C": 0.4 / width},
        incumbent=True,
    ),
    Family(
        "composite",
        _ranked(Ridge()),
        {"model__alpha": FloatDistribution(10, 1e4, log=True)},
        lambda rows, width: {"rank__n_quantiles": min(rows, 100), "model__alpha": 10.0 * width},
        incumbent=True,
    ),
]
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
    lambda rows, width: {"colsample_bytree": _column_share(width, 100)},
)
# Most gaze features repeat each other or are noise. The penalties follow the lasso's rate, sqrt(log p / n).
_add_searched(
    "lasso",
    [_squashed(LogisticRegression(l1_ratio=1, solver="liblinear", intercept_scaling=10, max_iter=1000))],
    {"model__C": FloatDistribution(0.01, 3, log=True)},
    lambda rows, width: {"model__C": 4 / math.sqrt(rows * math.log1p(width))},
)
_add_searched(
    "lasso",
    [_standardised(TransformedTargetRegressor(Lasso(max_iter=5000, tol=1e-3), transformer=StandardScaler()))],
    {"model__regressor__alpha": FloatDistribution(0.005, 0.5, log=True)},
    lambda rows, width: {"model__regressor__alpha": 0.5 * math.sqrt(math.log1p(width) / rows)},
)
_add_searched(
    "logistic",
    [_standardised(LogisticRegression(max_iter=1000))],
    {"model__C": FloatDistribution(1e-3, 3, log=True)},
    lambda rows, width: {"model__C": min(1.0, 5 / width)},
)
_add_searched(
    "ridge",
    [_standardised(Ridge())],
    {"model__alpha": FloatDistribution(0.3, 1e4, log=True)},
    lambda rows, width: {"model__alpha": float(width)},
)
_add_searched(
    "extra-trees",
    [
        ExtraTreesClassifier(100, min_samples_leaf=3, criterion="entropy"),
        ExtraTreesRegressor(100, min_samples_leaf=3),
    ],
    _FOREST_SPACE,
    lambda rows, width: {"max_features": _column_share(width, 50)},
)
_add_searched(
    "xgboost",
    [
        kind(**{**_BOOSTING, "n_estimators": 80, "learning_rate": 0.08}, max_depth=3, subsample=0.7)
        for kind in (XGBClassifier, XGBRegressor)
    ],
    {
        **_BOOSTING_SPACE,
        "max_depth": IntDistribution(1, 5),
        "min_child_weight": FloatDistribution(0.3, 8, log=True),
    },
    lambda rows, width: {"colsample_bytree": _column_share(width, 60)},
)
_add_searched(
    "random-forest",
    [kind(60, min_samples_leaf=3) for kind in (RandomForestClassifier, RandomForestRegressor)],
    _FOREST_SPACE,
    lambda rows, width: {"max_features": "sqrt" if width > 25 else 0.5},
)
BUILT_IN.append(
    Family(
        "tree",
        DecisionTreeClassifier(),
        {"max_depth": IntDistribution(2, 16, log=True), "min_samples_leaf": IntDistribution(1, 20, log=True)},
        always_undersampled=True,
    )
)
BUILT_IN.append(Family("paper", UndersamplingEnsemble(), published=True))
