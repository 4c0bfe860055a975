"""The entry point by which MLflow loads a stored model.

Every stored model holds a copy of this file, so it may use gazeload's public API only.
"""

import warnings
from functools import wraps
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import mlflow.models
import mlflow.pyfunc
import numpy as np
import pandas as pd

import gazeload

# The signature's column in which the caller's whole input passes MLflow's enforcement.
_WHOLE_INPUT = "gazeload_input"


def _pass_inputs_whole() -> None:
    """Have `PyFuncModel.predict` hand our models their input as it was given. Other models are not affected.

    The signature is needed for MLflow's server to read ids as text. But to enforce it, MLflow would refuse
    ids that are numbers, drop columns in another spelling and a table's `attrs`, and join a study's tables
    into one. It has no setting against that, and the model checks its input itself.
    """
    stock_predict = mlflow.pyfunc.PyFuncModel.predict
    if getattr(stock_predict, "passes_inputs_whole", False):
        return

    @wraps(stock_predict)
    def predict(self: Any, data: Any, *arguments: Any, **options: Any) -> Any:
        schema = self.metadata.get_input_schema()
        if schema is not None and _WHOLE_INPUT in schema.input_names():
            # The first model to be loaded installs this wrapper for all, so the names in it must not change.
            data = pd.DataFrame({_WHOLE_INPUT: [SimpleNamespace(given=data)]})
        return stock_predict(self, data, *arguments, **options)

    predict.passes_inputs_whole = True  # type: ignore[attr-defined]
    mlflow.pyfunc.PyFuncModel.predict = predict


def _read_input(model_input: Any) -> Any:
    """Turn any of MLflow's forms of input into a table, or into a study's tables by name."""
    if isinstance(model_input, pd.DataFrame) and _WHOLE_INPUT in model_input:
        model_input = model_input[_WHOLE_INPUT].iloc[0].given
    if isinstance(model_input, list):
        return _as_table(model_input)
    if not isinstance(model_input, dict):
        return model_input
    parts = _without_arrays(model_input)
    if any(_is_table(part) for part in parts.values()):
        return {name: _as_table(part) for name, part in parts.items()}
    return _as_table(parts)


def _is_table(part: Any) -> bool:
    """Tell one of a study's tables from a column of values."""
    if isinstance(part, list):
        return bool(part) and isinstance(part[0], dict)
    return isinstance(part, dict | pd.DataFrame)


def _as_table(content: Any) -> pd.DataFrame:
    """Make a table of a list of rows, of columns by name, or of a single row."""
    if isinstance(content, pd.DataFrame):
        return content
    if isinstance(content, list):
        return pd.DataFrame([_without_arrays(row) for row in content])
    if any(pd.api.types.is_list_like(column) for column in content.values()):
        return pd.DataFrame(content)
    return pd.DataFrame([content])


def _without_arrays(values: dict[str, Any]) -> dict[str, Any]:
    """Undo the arrays that MLflow's server makes of JSON's lists and values."""
    return {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()
    }


def _with_none_for_nan(scores: pd.DataFrame) -> pd.DataFrame:
    """Put None into the gaps. MLflow would write NaN, which is no JSON."""
    columns_with_gaps = scores.columns[scores.isna().any()]
    if columns_with_gaps.empty:
        return scores
    return scores.astype(dict.fromkeys(columns_with_gaps, object)).where(scores.notna(), None)


# MLflow asks for type hints, but would read them as a signature, which coerces ids and numbers.
with warnings.catch_warnings(record=True):

    class GazeloadModel(mlflow.pyfunc.PythonModel):
        def load_context(self, context: Any) -> None:
            config = context.model_config or {}
            for plugin in config.get("plugins", []):
                import_module(plugin)
            self._model = gazeload.Model.load(context.artifacts["bundle"])
            _pass_inputs_whole()

        def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
            options = params or {}
            scores = self._model.predict(_read_input(model_input), **options)
            return _with_none_for_nan(scores)


mlflow.models.set_model(GazeloadModel())
