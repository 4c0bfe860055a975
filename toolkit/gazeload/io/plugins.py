"""Running a user's file, so that what it registers is known."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from gazeload_base.errors import InputError

# A cluster's workers can't import these, so their code is sent along.
loaded_plugins: list[ModuleType] = []


def load_plugin(path: Path) -> None:
    """Import a user's Python file under the name of its stem."""
    spec = importlib.util.spec_from_file_location(path.stem, path) if path.is_file() else None
    if spec is None or spec.loader is None:
        raise InputError(f"{path} is not a Python file. Name a plugin that ends in .py.")
    if path.stem in sys.modules:
        raise InputError(f"{path} is named like a module that is already loaded. Rename it.")
    # Worker processes and stored models find the plugin's classes by importing it under this name.
    sys.path.append(str(path.resolve().parent))
    module = importlib.util.module_from_spec(spec)
    sys.modules[path.stem] = module
    spec.loader.exec_module(module)
    loaded_plugins.append(module)
