"""Copied into every stored model as its MLflow entry point, so it may use gazeload's public API only."""

from typing import Any

import mlflow.models
import mlflow.pyfunc
import pandas as pd

import gazeload


class GazeloadModel(mlflow.pyfunc.PythonModel):
    # MLflow reads type hints as a signature, which coerces ids and numbers. The model validates instead.
    _skip_type_hint_validation = True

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
