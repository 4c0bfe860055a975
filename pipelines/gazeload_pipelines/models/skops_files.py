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
    """Write an estimator as the content of a skops file."""
    return _import_skops().dumps(estimator)


def from_skops(content: bytes) -> Any:
    """Load an estimator, unless it holds a type that neither our libraries nor the user vouch for."""
    skops = _import_skops()
    needed = skops.get_untrusted_types(data=content)
    refused = [name for name in needed if not _is_library_type(name) and name not in TRUSTED_TYPES]
    if refused:
        raise StoreError(
            f"The model holds types that are not trusted: {', '.join(refused)}. Load the code that registers "
            "its estimator, as a plugin or by importing it, and list them there in `trusted_types`."
        )
    try:
        return skops.loads(content, trusted=needed)
    except Exception as error:
        # The estimator may be the user's, and can raise anything as it is put together.
        raise StoreError(
            f"The model's estimator can't be loaded ({type(error).__name__}: {error}). Each of its classes "
            "and functions must have a name at the top level of a module, which a lambda has not."
        ) from error


def foreign_types(content: bytes) -> list[str]:
    """List the types in a skops file that load only where the user's own code has registered them."""
    needed = _import_skops().get_untrusted_types(data=content)
    return [name for name in needed if not _is_library_type(name)]


def full_name(thing: Any) -> str:
    """Give the name by which skops knows a class, a function, or the class of an object."""
    is_class_or_function = hasattr(thing, "__name__") and hasattr(thing, "__module__")
    if not is_class_or_function:
        thing = type(thing)
    return f"{thing.__module__}.{thing.__name__}"


def _is_library_type(name: str) -> bool:
    # The usual models need no more than the first set, which spares them the imports for the second.
    return name in _LIBRARY_TYPES or name in _defined_in_library_modules()


@cache
def _defined_in_library_modules() -> set[str]:
    """Collect the full names of the classes and functions that the trusted modules define."""
    names = set()
    for module_name in _LIBRARY_MODULES:
        for _, member in inspect.getmembers(import_module(module_name), callable):
            name = full_name(member)
            # A module also has what it imports from elsewhere.
            if name.startswith(f"{module_name}."):
                names.add(name)
    return names


@cache
def _import_skops() -> Any:
    """Import skops without PyTorch and Dask, which it would load if they are there: 0.7 s, and not 4.9 s."""
    adapters = {f"sklearn.externals.array_api_compat.{library}" for library in ("torch", "dask")}
    # Python refuses to import a module that is None in `sys.modules`.
    blocked: dict[str, Any] = dict.fromkeys(adapters - set(sys.modules))
    sys.modules.update(blocked)
    try:
        return import_module("skops.io")
    finally:
        for name in blocked:
            del sys.modules[name]
