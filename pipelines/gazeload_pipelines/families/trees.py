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

_BOOSTING: Params = {"reg_lambda": 5.0, "max_bin": 31, "n_jobs": 1}
_LIGHTGBM: Params = {"n_estimators": 150, "learning_rate": 0.05, "num_leaves": 12, "min_child_samples": 6}
_LIGHTGBM |= {"extra_trees": True, "force_col_wise": True, "deterministic": True, "verbose": -1}
_XGBOOST: Params = {"n_estimators": 80, "learning_rate": 0.08, "max_depth": 3, "subsample": 0.7}
_BOOSTING_SPACE = {
    "learning_rate": FloatDistribution(0.02, 0.15, log=True),
    "reg_lambda": FloatDistribution(0.3, 50, log=True),
}
_LIGHTGBM_SPACE = _BOOSTING_SPACE | {
    "num_leaves": IntDistribution(2, 24, log=True),
    "min_child_samples": IntDistribution(3, 40, log=True),
    "extra_trees": CategoricalDistribution([True, False]),
}
_XGBOOST_SPACE = _BOOSTING_SPACE | {
    "max_depth": IntDistribution(1, 5),
    "min_child_weight": FloatDistribution(0.3, 8, log=True),
}
_FOREST_SPACE = {"min_samples_leaf": IntDistribution(1, 24, log=True)}
_WITH_PAIRS = partial(MostCorrelated, pairs=True)


def _column_share(width: int, columns: int) -> float:
    """Wide tables repeat themselves, so a tree can do with a small part of the columns."""
    return min(0.8, max(0.1, columns / width))


for _lightgbm, _extra_trees, _xgboost, _forest in (
    (
        lightgbm.LGBMClassifier,
        ExtraTreesClassifier(criterion="entropy"),
        xgboost.XGBClassifier,
        RandomForestClassifier,
    ),
    (lightgbm.LGBMRegressor, ExtraTreesRegressor(), xgboost.XGBRegressor, RandomForestRegressor),
):
    register_family(
        TabularFamily(
            "lightgbm",
            _lightgbm(**_BOOSTING, **_LIGHTGBM),
            _LIGHTGBM_SPACE,
            sized=lambda rows, width: {"colsample_bytree": _column_share(width, 100)},
            selection=_WITH_PAIRS,
        ),
        TabularFamily(
            "extra-trees",
            _extra_trees.set_params(n_estimators=50, min_samples_leaf=3),
            _FOREST_SPACE,
            sized=lambda rows, width: {"max_features": _column_share(width, 50)},
            selection=_WITH_PAIRS,
        ),
        TabularFamily(
            "xgboost",
            _xgboost(**_BOOSTING, **_XGBOOST),
            _XGBOOST_SPACE,
            sized=lambda rows, width: {"colsample_bytree": _column_share(width, 60)},
            selection=_WITH_PAIRS,
        ),
        TabularFamily(
            "random-forest",
            _forest(60, min_samples_leaf=3),
            _FOREST_SPACE,
            sized=lambda rows, width: {"max_features": "sqrt" if width > 25 else 0.5},
            selection=_WITH_PAIRS,
        ),
    )
