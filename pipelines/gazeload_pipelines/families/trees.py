"""The families of boosted trees and of forests."""

from functools import partial

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from gazeload_pipelines.families.family import Params
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.families.tabular_family import TabularFamily
from gazeload_pipelines.models.boosters import lightgbm, xgboost
from gazeload_pipelines.models.selection import MostCorrelated

_BOOSTING: Params = {"reg_lambda": 5.0, "max_bin": 63, "n_jobs": 1}
_LIGHTGBM: Params = _BOOSTING | {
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
_XGBOOST: Params = _BOOSTING | {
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
_trees = partial(TabularFamily, selection=partial(MostCorrelated, pairs=True), standardizes_target=True)


def _booster_columns(rows: int, width: int) -> Params:
    """Wide tables repeat themselves, so a tree can do with a small part of the columns."""
    return {"colsample_bytree": min(0.6, max(0.1, 32 / width))}


def _extra_trees_columns(rows: int, width: int) -> Params:
    return {"max_features": min(width, max(4, round(1.5 * width**0.5)))}


def _forest_columns(rows: int, width: int) -> Params:
    return {"max_features": "sqrt" if width > 25 else 0.5}


for _lightgbm in (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor):
    register_family(_trees("lightgbm", _lightgbm(**_LIGHTGBM), _LIGHTGBM_SPACE, sized=_booster_columns))
for _xgboost in (xgboost.XGBClassifier, xgboost.XGBRegressor):
    register_family(_trees("xgboost", _xgboost(**_XGBOOST), _XGBOOST_SPACE, sized=_booster_columns))
for _extra_trees in (ExtraTreesClassifier(criterion="entropy"), ExtraTreesRegressor()):
    _extra_trees.set_params(n_estimators=50, min_samples_leaf=3)
    register_family(_trees("extra-trees", _extra_trees, _FOREST_SPACE, sized=_extra_trees_columns))
for _forest in (RandomForestClassifier(), RandomForestRegressor()):
    _forest.set_params(n_estimators=60, min_samples_leaf=3)
    register_family(_trees("random-forest", _forest, _FOREST_SPACE, sized=_forest_columns))
