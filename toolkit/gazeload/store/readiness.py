"""Whether a stored model can score in this process, and which of the user's own code it needs for that."""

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

# What the store said of each model that was loaded from it, in the form of `plugins_by_measure`.
STORED_PLUGINS: WeakKeyDictionary[Model, Mapping[str, str]] = WeakKeyDictionary()


def check_ready(model: Model) -> None:
    """Refuse a model that can't score all that it was made for."""
    require_measures(STORED_PLUGINS.get(model, {}))
    score_once(model)


def own_measures(model: Model) -> dict[str, str]:
    """Find the user's own measures that the model computes, each with the name of its module."""
    keys = map(measure_key, model.trained.inputs.groups)
    measures = [MEASURES[key] for key in keys if key in MEASURES]
    return {measure.key: measure.compute.__module__ for measure in measures if not measure.is_built_in}


def plugins_by_measure(model: Model) -> dict[str, str]:
    """Name the file of each own measure, or give "" for one of a notebook."""
    if model.trained.extraction is None:
        # It was trained on a bare feature table, and needs no more than another.
        return {}
    paths = {
        key: getattr(sys.modules.get(module), "__file__", None) for key, module in own_measures(model).items()
    }
    return {key: Path(path or "").name for key, path in paths.items()}


def require_measures(plugins: Mapping[str, str]) -> None:
    """Refuse to go on without one of these measures. The mapping is that of `plugins_by_measure`."""
    missing = [key for key in plugins if key not in MEASURES]
    if not missing:
        return
    files = sorted({plugins[key] for key in missing} - {""})
    home = f"the plugin {some(files)}" if files else "a plugin"
    raise InputError(
        f"The model needs {some(missing)} from {home}, which is not loaded. Give that file as a plugin "
        "before the command's name, or in Python import it."
    )


def score_once(model: Model) -> None:
    """Make the model score, and raise the cause if it can't."""
    trained = model.trained
    try:
        # Real rows are the fairer trial: a user's own measure may well refuse a made-up recording.
        if trained.background is not None:
            scores = trained.ensemble.score(trained.background.rows)
            if not np.isfinite(scores).all():
                raise StoreError("The model gives no finite scores for its own training rows.")
        if trained.background is None or trained.inputs.encoders:
            tables = {name: pd.DataFrame(rows) for name, rows in trained.example_tables.items()}
            with listening(quiet=True):
                model.predict(tables.get("features", tables), despite_errors=True)
    except GazeloadError:
        raise
    except Exception as error:
        # The estimator may be the user's, and can raise anything.
        raise StoreError(f"The stored model fails to score, with {type(error).__name__}: {error}.") from error
