"""Copied into every stored model as its MLflow entry point, so it may use gazeload's public API only."""

import warnings
from importlib import import_module
from typing import Any

import mlflow.models
import mlflow.pyfunc
import pandas as pd

import gazeload


def _data(given: Any) -> Any:
    """MLflow gives `inputs` as tables by name, and `instances` as columns by name."""
    if not isinstance(given, dict):
        return given
    if not all(
        isinstance(rows, pd.DataFrame) or isinstance(next(iter(rows), {}), dict) for rows in given.values()
    ):
        return pd.DataFrame(given)
    return {
        name: rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
        for name, rows in given.items()
    }


# MLflow asks for type hints, but would read them as a signature, which coerces ids and numbers.
with warnings.catch_warnings(record=True):

    class GazeloadModel(mlflow.pyfunc.PythonModel):
        def load_context(self, context: Any) -> None:
            for plugin in (context.model_config or {}).get("plugins", []):
                import_module(plugin)
            self._model = gazeload.Model.load(context.artifacts["bundle"])

        def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
            scores = self._model.predict(_data(model_input), **(params or {}))
            # MLflow would write NaN, which is no JSON.
            gaps = scores.columns[scores.isna().any()]
            return (
                scores.astype(dict.fromkeys(gaps, object)).where(scores.notna(), None)
                if len(gaps)
                else scores
            )


mlflow.models.set_model(GazeloadModel())
