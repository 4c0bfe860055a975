"""scikit-learn estimators as skops files, which load only the classes that are trusted."""

import inspect
import sys
from functools import cache
from importlib import import_module
from typing import Any

from gazeload_base.errors import StoreError

# What the user's registered estimators hold. Registering a model adds to it.
TRUSTED_TYPES: set[str] = set()
# Parts of our own libraries' estimators that skops does not trust by itself.
_LIBRARY_TYPES = {
    "collections.OrderedDict",
    "collections.defaultdict",
    "gazeload_pipelines.ensemble.UndersamplingEnsemble",
    "imblearn.pipeline.Pipeline",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
}
# Every class and function that these modules define only computes.
_LIBRARY_MODULES = (
    "imblearn.combine",
    "imblearn.ensemble",
    "imblearn.over_sampling",
    "imblearn.under_sampling",
    "sklearn._loss._loss",
    "sklearn._loss.link",
    "sklearn._loss.loss",
    "sklearn.feature_selection",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._classification",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._ranking",
    "sklearn.metrics._regression",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
    "sklearn.neighbors._ball_tree",
    "sklearn.neural_network._stochastic_optimizers",
)


def to_skops(estimator: Any) -> bytes:
    return import_skops().dumps(estimator)


def from_skops(content: bytes) -> Any:
    needed = import_skops().get_untrusted_types(data=content)
    if refused := [name for name in _not_of_our_libraries(needed) if name not in TRUSTED_TYPES]:
        raise StoreError(
            f"The model holds types that are not trusted: {', '.join(refused)}. Load the code that registers "
            "its estimator, as a plugin or by importing it, and list them there in `trusted_types`."
        )
    try:
        return import_skops().loads(content, trusted=needed)
    except Exception as error:
        # The estimator may be the user's, and can raise anything as it is put together.
        raise StoreError(
            f"The model's estimator can't be loaded ({type(error).__name__}: {error}). Each of its classes "
            "and functions must have a name at the top level of a module, which a lambda has not."
        ) from error


def foreign_types(content: bytes) -> list[str]:
    """List the types in a skops file that load only where the user's own code has registered them."""
    return _not_of_our_libraries(import_skops().get_untrusted_types(data=content))


def full_name(thing: Any) -> str:
    """Give the name by which skops knows a class, a function, or the class of an object."""
    code = thing if hasattr(thing, "__name__") and hasattr(thing, "__module__") else type(thing)
    return f"{code.__module__}.{code.__name__}"


def _not_of_our_libraries(names: list[str]) -> list[str]:
    # The usual models need no more than the first set, which spares them the imports for the second.
    return [
        name for name in names if name not in _LIBRARY_TYPES and name not in _defined_in_library_modules()
    ]


@cache
def _defined_in_library_modules() -> set[str]:
    names = set()
    for module_name in _LIBRARY_MODULES:
        for _, member in inspect.getmembers(import_module(module_name), callable):
            # A module also has what it imports from elsewhere.
            if full_name(member).startswith(f"{module_name}."):
                names.add(full_name(member))
    return names


@cache
def import_skops() -> Any:
    """Where PyTorch and Dask are installed, importing skops would load them: 4.9 s in place of 0.7 s."""
    adapters = {f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask")} - set(sys.modules)
    blocked: dict[str, Any] = dict.fromkeys(adapters)
    sys.modules.update(blocked)
    try:
        return import_module("skops.io")
    finally:
        for name in adapters:
            del sys.modules[name]
