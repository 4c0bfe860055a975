"""The linear families."""

import math
from typing import Any

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler

from gazeload_pipelines.families.family import Choices, Params
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.families.tabular_family import TabularFamily
from gazeload_pipelines.models.selection import ForwardSelection


class Composite(TabularFamily):
    """A penalty so strong that it all but sums the features' ranks, each weighted by its correlation.

    Gaze features mostly measure the same few things, so with few rows that beats choosing among them.
    """

    def suggested_choices(self, trial: optuna.Trial, params: Params) -> Choices:
        return Choices(params)


def _standardised(model: Any, *before: tuple[str, Any]) -> Pipeline:
    return Pipeline([*before, ("scale", StandardScaler()), ("model", model)])


register_family(
    Composite(
        "composite",
        _standardised(LogisticRegression(), ("rank", QuantileTransformer())),
        {"model__C": FloatDistribution(1e-3, 0.3, log=True)},
        sized=lambda rows, width: {"rank__n_quantiles": min(rows, 100), "model__C": 0.4 / width},
    ),
    Composite(
        "composite",
        _standardised(Ridge(), ("rank", QuantileTransformer())),
        {"model__alpha": FloatDistribution(10, 1e4, log=True)},
        sized=lambda rows, width: {"rank__n_quantiles": min(rows, 100), "model__alpha": 10.0 * width},
    ),
    # Most gaze features repeat each other or are noise. Penalties follow the lasso's rate, sqrt(log p / n).
    TabularFamily(
        "lasso",
        _standardised(
            LogisticRegression(l1_ratio=1, solver="liblinear", intercept_scaling=10, max_iter=1000),
            # Long tails would let a few rows decide which features are kept.
            ("centre", StandardScaler()),
            ("squash", FunctionTransformer(np.arcsinh)),
        ),
        {"model__C": FloatDistribution(0.01, 3, log=True)},
        sized=lambda rows, width: {"model__C": 4 / math.sqrt(rows * math.log1p(width))},
    ),
    TabularFamily(
        "lasso",
        _standardised(
            TransformedTargetRegressor(Lasso(max_iter=5000, tol=1e-3), transformer=StandardScaler())
        ),
        {"model__regressor__alpha": FloatDistribution(0.005, 0.5, log=True)},
        sized=lambda rows, width: {"model__regressor__alpha": 0.5 * math.sqrt(math.log1p(width) / rows)},
    ),
    TabularFamily(
        "logistic",
        _standardised(LogisticRegression(max_iter=1000)),
        {"model__C": FloatDistribution(1e-3, 10, log=True)},
        sized=lambda rows, width: {"model__C": min(1.0, 5 / width)},
        selection=ForwardSelection,
    ),
    TabularFamily(
        "ridge",
        _standardised(Ridge()),
        {"model__alpha": FloatDistribution(0.3, 1e4, log=True)},
        sized=lambda rows, width: {"model__alpha": float(width)},
        selection=ForwardSelection,
    ),
)
