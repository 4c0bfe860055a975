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

from gazeload_pipelines.families.family import Configuration, Family, Params, Start, suggest
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.families.tabular_family import (
    FEATURE_COUNTS,
    K_FEATURES,
    TabularFamily,
    with_short_tails,
)
from gazeload_pipelines.models.selection import MOST_SELECTED, MostCorrelated

_MOST_CENTERS = 300


class SmoothFamily(TabularFamily):
    """Its cost grows fast with the features, so every trial selects some. None undersamples."""

    def suggest(self, trial: optuna.Trial) -> Configuration:
        return replace(Family.suggest(self, trial), k_features=suggest(trial, K_FEATURES, FEATURE_COUNTS))


def _kernel_size(rows: int, width: int) -> Params:
    return {"kernel__gamma": 0.4 / width, "kernel__n_components": min(rows, _MOST_CENTERS)}


_smooth = partial(SmoothFamily, starts=(Start(MOST_SELECTED),), selection=partial(MostCorrelated, pairs=True))
_SPLINE_SPACE = {"splines__n_knots": IntDistribution(3, 9)}
_KERNEL_SPACE = {"kernel__gamma": FloatDistribution(0.001, 0.3, log=True)}
_NETWORK_SPACE = {
    "model__alpha": FloatDistribution(0.3, 50, log=True),
    "model__hidden_layer_sizes": IntDistribution(8, 64, log=True),
}
_NETWORK: Params = {"hidden_layer_sizes": 32, "solver": "lbfgs", "max_iter": 150}
_KINDS: list[tuple[Any, Any, dict[str, FloatDistribution]]] = [
    (
        LogisticRegression(max_iter=300),
        MLPClassifier(alpha=10.0, **_NETWORK),
        {"model__C": FloatDistribution(0.03, 30, log=True)},
    ),
    (
        Ridge(0.25),
        MLPRegressor(alpha=3.0, **_NETWORK),
        {"model__alpha": FloatDistribution(0.01, 30, log=True)},
    ),
]

for _linear, _network, _penalty in _KINDS:
    register_family(
        _smooth(
            "splines",
            with_short_tails(splines=SplineTransformer(n_knots=4, degree=2), model=_linear),
            _SPLINE_SPACE | _penalty,
        ),
        _smooth(
            "kernel",
            with_short_tails(kernel=Nystroem(), model=_linear),
            _KERNEL_SPACE | _penalty,
            sized=_kernel_size,
        ),
        _smooth("mlp", with_short_tails(model=_network), _NETWORK_SPACE, standardizes_target=True),
    )
