"""Copied into every stored model as its MLflow entry point, so it may use gazeload's public API only."""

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
            data = pd.DataFrame({_WHOLE_INPUT: [SimpleNamespace(given=data)]})
        return stock_predict(self, data, *arguments, **options)

    predict.passes_inputs_whole = True  # type: ignore[attr-defined]
    mlflow.pyfunc.PyFuncModel.predict = predict


def _data(given: Any) -> Any:
    """Turn any of MLflow's forms of input into a table, or into a study's tables by name."""
    if isinstance(given, pd.DataFrame) and _WHOLE_INPUT in given:
        given = given[_WHOLE_INPUT].iloc[0].given
    if isinstance(given, list):
        return _table(given)
    if not isinstance(given, dict):
        return given
    parts = {name: _plain(part) for name, part in given.items()}
    if any(map(_is_table, parts.values())):
        return {name: _table(part) for name, part in parts.items()}
    return _table(parts)


def _is_table(part: Any) -> bool:
    if isinstance(part, list):
        return bool(part) and isinstance(part[0], dict)
    return isinstance(part, dict | pd.DataFrame)


def _table(content: Any) -> pd.DataFrame:
    """Make a table of a list of rows, of columns by name, or of a single row."""
    if isinstance(content, pd.DataFrame):
        return content
    if isinstance(content, list):
        return pd.DataFrame([{name: _plain(cell) for name, cell in row.items()} for row in content])
    is_one_row = not any(map(pd.api.types.is_list_like, content.values()))
    return pd.DataFrame([content] if is_one_row else content)


def _plain(value: Any) -> Any:
    """Undo the arrays that MLflow's server makes of JSON's lists and values."""
    return value.tolist() if isinstance(value, np.ndarray) else value


# MLflow asks for type hints, but would read them as a signature, which coerces ids and numbers.
with warnings.catch_warnings(record=True):

    class GazeloadModel(mlflow.pyfunc.PythonModel):
        def load_context(self, context: Any) -> None:
            for plugin in (context.model_config or {}).get("plugins", []):
                import_module(plugin)
            self._model = gazeload.Model.load(context.artifacts["bundle"])
            _pass_inputs_whole()

        def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
            scores = self._model.predict(_data(model_input), **(params or {}))
            gaps = scores.columns[scores.isna().any()]
            if gaps.empty:
                return scores
            # MLflow would write NaN, which is no JSON.
            return scores.astype(dict.fromkeys(gaps, object)).where(scores.notna(), None)


mlflow.models.set_model(GazeloadModel())
