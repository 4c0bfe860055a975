"""The linear families: the composite, the lasso, and logistic and ridge regression."""

import math
import sys
from typing import Any

from optuna.distributions import FloatDistribution
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.families.tabular_family import TabularFamily, with_short_tails
from gazeload_pipelines.models.encoding import NormalScoreEncoder, TableEncoder
from gazeload_pipelines.models.selection import ForwardSelection, MostCorrelated


class CompositeFamily(TabularFamily):
    """A ridge so strong that it all but sums the features' normal scores, each by its correlation.

    Where many features measure the same few things and rows are few, that beats weighing one against another.
    """

    def encoder(self, data: Dataset) -> TableEncoder:
        return NormalScoreEncoder(data.table_columns)

    def selector(self, configuration: Configuration) -> MostCorrelated:
        return MostCorrelated(configuration.k_features or sys.maxsize)


def _standardized(model: Any) -> Pipeline:
    return Pipeline([("scale", StandardScaler()), ("model", model)])


register_family(
    CompositeFamily(
        "composite",
        _standardized(LogisticRegression()),
        {"model__C": FloatDistribution(1e-4, 0.3, log=True)},
        sized=lambda rows, width: {"model__C": 2 / rows},
        few_rows_weight=1,
    ),
    CompositeFamily(
        "composite",
        _standardized(Ridge()),
        {"model__alpha": FloatDistribution(10, 1e4, log=True)},
        sized=lambda rows, width: {"model__alpha": 2.0 * rows},
        few_rows_weight=1,
    ),
    # Penalties follow the lasso's rate, sqrt(log p / n).
    TabularFamily(
        "lasso",
        with_short_tails(
            model=LogisticRegression(l1_ratio=1, solver="liblinear", intercept_scaling=10, max_iter=1000)
        ),
        {"model__C": FloatDistribution(0.01, 3, log=True)},
        sized=lambda rows, width: {"model__C": 4 / math.sqrt(rows * math.log1p(width))},
    ),
    TabularFamily(
        "lasso",
        _standardized(
            TransformedTargetRegressor(Lasso(max_iter=5000, tol=1e-3), transformer=StandardScaler())
        ),
        {"model__regressor__alpha": FloatDistribution(0.001, 0.5, log=True)},
        sized=lambda rows, width: {"model__regressor__alpha": 0.5 * math.sqrt(math.log1p(width) / rows)},
    ),
    TabularFamily(
        "logistic",
        _standardized(LogisticRegression(max_iter=1000)),
        {"model__C": FloatDistribution(1e-3, 10, log=True)},
        sized=lambda rows, width: {"model__C": min(1.0, 5 / width)},
        selection=ForwardSelection,
    ),
    TabularFamily(
        "ridge",
        _standardized(Ridge()),
        {"model__alpha": FloatDistribution(0.3, 1e4, log=True)},
        sized=lambda rows, width: {"model__alpha": float(width)},
        selection=ForwardSelection,
    ),
)
