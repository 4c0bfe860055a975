"""The families of boosted trees and of forests."""

from collections.abc import Callable
from functools import partial
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from gazeload_pipelines.families.family import Params, Space
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.families.tabular_family import TabularFamily
from gazeload_pipelines.models.boosters import lightgbm, xgboost
from gazeload_pipelines.models.selection import MostCorrelated

_BOOSTING_PARAMS: Params = {"reg_lambda": 5.0, "max_bin": 63, "n_jobs": 1}
_LIGHTGBM_PARAMS: Params = _BOOSTING_PARAMS | {
    "n_estimators": 200,
    "learning_rate": 0.05,
    "num_leaves": 12,
    "min_child_samples": 6,
    "extra_trees": True,
    "subsample": 0.8,
    "subsample_freq": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}
_XGBOOST_PARAMS: Params = _BOOSTING_PARAMS | {
    "n_estimators": 100,
    "learning_rate": 0.06,
    "max_depth": 4,
    "min_child_weight": 1.0,
    "subsample": 0.7,
}
_BOOSTING_SPACE = {
    "n_estimators": IntDistribution(100, 500, log=True),
    "learning_rate": FloatDistribution(0.015, 0.15, log=True),
    "reg_lambda": FloatDistribution(0.3, 50, log=True),
}
_LIGHTGBM_SPACE = _BOOSTING_SPACE | {
    "num_leaves": IntDistribution(2, 31, log=True),
    "min_child_samples": IntDistribution(3, 40, log=True),
    "extra_trees": CategoricalDistribution([True, False]),
}
_XGBOOST_SPACE = _BOOSTING_SPACE | {
    "max_depth": IntDistribution(1, 6),
    "min_child_weight": FloatDistribution(0.3, 8, log=True),
}
_FOREST_SPACE = {"min_samples_leaf": IntDistribution(1, 24, log=True)}


def _booster_columns(rows: int, width: int) -> Params:
    """Give each tree fewer of the columns the wider the table is, as wide tables repeat themselves."""
    return {"colsample_bytree": min(0.6, max(0.1, 32 / width))}


def _extra_trees_columns(rows: int, width: int) -> Params:
    columns = max(4, round(1.5 * width**0.5))
    return {"max_features": min(width, columns)}


def _forest_columns(rows: int, width: int) -> Params:
    return {"max_features": "sqrt" if width > 25 else 0.5}


def _register(name: str, estimators: list[Any], space: Space, sized: Callable[[int, int], Params]) -> None:
    """Register a family's classifier and regressor. Trees learn interactions, so selection looks at pairs."""
    selection = partial(MostCorrelated, pairs=True)
    for estimator in estimators:
        register_family(
            TabularFamily(name, estimator, space, sized=sized, selection=selection, standardizes_target=True)
        )


_register(
    "lightgbm",
    [lightgbm.LGBMClassifier(**_LIGHTGBM_PARAMS), lightgbm.LGBMRegressor(**_LIGHTGBM_PARAMS)],
    _LIGHTGBM_SPACE,
    _booster_columns,
)
_register(
    "xgboost",
    [xgboost.XGBClassifier(**_XGBOOST_PARAMS), xgboost.XGBRegressor(**_XGBOOST_PARAMS)],
    _XGBOOST_SPACE,
    _booster_columns,
)
_register(
    "extra-trees",
    [
        ExtraTreesClassifier(n_estimators=50, min_samples_leaf=3, criterion="entropy"),
        ExtraTreesRegressor(n_estimators=50, min_samples_leaf=3),
    ],
    _FOREST_SPACE,
    _extra_trees_columns,
)
_register(
    "random-forest",
    [
        RandomForestClassifier(n_estimators=60, min_samples_leaf=3),
        RandomForestRegressor(n_estimators=60, min_samples_leaf=3),
    ],
    _FOREST_SPACE,
    _forest_columns,
)
