"""The families that fit smooth curves: additive splines, a Gaussian kernel, and a small neural network."""

from dataclasses import replace
from functools import partial
from typing import Any

import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import SplineTransformer

from gazeload_pipelines.families.family import Configuration, Family, Params, Space, Start
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.families.tabular_family import TabularFamily, suggest_k_features, with_short_tails
from gazeload_pipelines.models.selection import MOST_SELECTED, MostCorrelated

_MOST_CENTERS = 300
_SPLINE_SPACE = {"splines__n_knots": IntDistribution(3, 9)}
_KERNEL_SPACE = {"kernel__gamma": FloatDistribution(0.001, 0.3, log=True)}
_MLP_SPACE = {
    "model__alpha": FloatDistribution(0.3, 50, log=True),
    "model__hidden_layer_sizes": IntDistribution(8, 64, log=True),
}
_MLP_PARAMS: Params = {"hidden_layer_sizes": 32, "solver": "lbfgs", "max_iter": 150}


class SmoothFamily(TabularFamily):
    """A family whose cost grows fast with the features. Every trial selects some, and none undersamples."""

    def suggest(self, trial: optuna.Trial) -> Configuration:
        configuration = Family.suggest(self, trial)
        return replace(configuration, k_features=suggest_k_features(trial))


def _kernel_params(rows: int, width: int) -> Params:
    return {"kernel__gamma": 0.4 / width, "kernel__n_components": min(rows, _MOST_CENTERS)}


def _register(linear_model: Any, penalty_space: Space, mlp: Any) -> None:
    """Register the three families for one type of estimator. Splines and kernel end in the linear model."""
    smooth_family = partial(
        SmoothFamily, starts=(Start(k_features=MOST_SELECTED),), selection=partial(MostCorrelated, pairs=True)
    )
    splines = with_short_tails(splines=SplineTransformer(n_knots=4, degree=2), model=linear_model)
    kernel = with_short_tails(kernel=Nystroem(), model=linear_model)
    register_family(
        smooth_family("splines", splines, {**_SPLINE_SPACE, **penalty_space}),
        smooth_family("kernel", kernel, {**_KERNEL_SPACE, **penalty_space}, sized=_kernel_params),
        smooth_family("mlp", with_short_tails(model=mlp), _MLP_SPACE, standardizes_target=True),
    )


_register(
    LogisticRegression(max_iter=300),
    {"model__C": FloatDistribution(0.03, 30, log=True)},
    MLPClassifier(alpha=10.0, **_MLP_PARAMS),
)
_register(
    Ridge(alpha=0.25),
    {"model__alpha": FloatDistribution(0.01, 30, log=True)},
    MLPRegressor(alpha=3.0, **_MLP_PARAMS),
)
