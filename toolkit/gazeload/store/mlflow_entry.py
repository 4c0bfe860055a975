"""Copied into every stored model as its MLflow entry point, so it may use gazeload's public API only."""

import warnings
from typing import Any

import mlflow.models
import mlflow.pyfunc
import pandas as pd

import gazeload

# MLflow asks for type hints, but would read them as a signature, which coerces ids and numbers.
with warnings.catch_warnings(record=True):

    class GazeloadModel(mlflow.pyfunc.PythonModel):
        def load_context(self, context: Any) -> None:
            self._model = gazeload.Model.load(context.artifacts["bundle"])

        def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
            if isinstance(model_input, dict):
                model_input = {
                    name: rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
                    for name, rows in model_input.items()
                }
            return self._model.predict(model_input)


mlflow.models.set_model(GazeloadModel())
