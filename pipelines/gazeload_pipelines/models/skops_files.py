"""scikit-learn estimators as skops files, which load only the classes that are trusted."""

import sys
from functools import cache
from importlib import import_module
from typing import Any

from gazeload_base.errors import StoreError

# These are parts of scikit-learn's own estimators that skops does not trust by itself. Registering a model
# adds its classes.
TRUSTED_TYPES = {
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
}


def to_skops(estimator: Any) -> bytes:
    return import_skops().dumps(estimator)


def from_skops(content: bytes) -> Any:
    needed = import_skops().get_untrusted_types(data=content)
    if refused := [name for name in needed if name not in TRUSTED_TYPES]:
        raise StoreError(
            f"The model holds types that are not trusted: {', '.join(refused)}. Load the code that registers "
            "its estimator, as a plugin or by importing it, and list them there in `trusted_types`."
        )
    return import_skops().loads(content, trusted=needed)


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
