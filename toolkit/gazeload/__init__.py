"""From programmers' eye movements to honestly scored, servable models.

`__init__.pyi` lists the whole public API. Each name is imported on first use, which keeps start-up quick.
"""

import ast
import os
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.4.0"
# MLflow reads this when it is imported, and otherwise reports its use to its makers.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


def _read_public_names() -> dict[str, str]:
    """Map each name that the stub file imports to the module that defines it."""
    stub = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
    modules = {}
    for statement in stub.body:
        if isinstance(statement, ast.ImportFrom):
            for imported in statement.names:
                modules[imported.name] = statement.module
    return modules


_MODULE_OF = _read_public_names()
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gazeload' has no attribute '{name}'")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
