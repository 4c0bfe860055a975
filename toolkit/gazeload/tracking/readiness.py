"""Checking that a model can score here, before it is registered, served or exported."""

import sys
from collections.abc import Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from gazeload.model.model import Model
from gazeload_base.errors import GazeloadError, InputError, StoreError
from gazeload_base.findings import listening
from gazeload_base.wording import some
from gazeload_features.core.registry import MEASURES, measure_key

# For each model that was loaded from a store, what `plugins_by_measure` gave when it was stored.
STORED_PLUGINS: WeakKeyDictionary[Model, Mapping[str, str]] = WeakKeyDictionary()


def check_ready(model: Model) -> None:
    """Refuse a model that can't score all that it was made for."""
    require_measures(STORED_PLUGINS.get(model, {}))
    score_once(model)


def require_measures(plugins: Mapping[str, str]) -> None:
    """Refuse to go on if one of these measures is not registered. `plugins` is from `plugins_by_measure`."""
    missing = [key for key in plugins if key not in MEASURES]
    if not missing:
        return
    file_names = sorted({plugins[key] for key in missing if plugins[key]})
    origin = f"the plugin {some(file_names)}" if file_names else "a plugin"
    raise InputError(
        f"The model needs {some(missing)} from {origin}, which is not loaded. Give that file as a plugin "
        "before the command's name, or in Python import it."
    )


def score_once(model: Model) -> None:
    """Make the model score, and raise the cause if it can't."""
    trained = model.trained
    try:
        # Real rows are the fairer test: a user's own measure may well refuse a made-up recording.
        if trained.background is not None:
            scores = trained.ensemble.score(trained.background.rows)
            if not np.isfinite(scores).all():
                raise StoreError("The model gives no finite scores for its own training rows.")
        # Those rows are encoded already, so only a recording shows whether the code encoder is there.
        if trained.background is None or trained.inputs.encoders:
            tables = {name: pd.DataFrame(rows) for name, rows in trained.example_tables.items()}
            with listening(quiet=True):
                model.predict(tables.get("features", tables), despite_errors=True)
    except GazeloadError:
        raise
    except Exception as error:
        # The estimator may be the user's, and can raise anything.
        raise StoreError(f"The stored model fails to score, with {type(error).__name__}: {error}.") from error


def modules_by_measure(model: Model) -> dict[str, str]:
    """Name the module of each measure of the user's that the model computes."""
    modules = {}
    for column in model.trained.inputs.groups:
        measure = MEASURES.get(measure_key(column))
        if measure is not None and not measure.is_built_in:
            modules[measure.key] = measure.compute.__module__
    return modules


def plugins_by_measure(model: Model) -> dict[str, str]:
    """Name the file of each measure of the user's that the model computes, or "" for one of a notebook."""
    if model.trained.study_memory is None:
        # It was trained on a bare feature table, and needs no more than another.
        return {}
    file_names = {}
    for key, module_name in modules_by_measure(model).items():
        path = getattr(sys.modules.get(module_name), "__file__", None)
        file_names[key] = Path(path).name if path else ""
    return file_names
