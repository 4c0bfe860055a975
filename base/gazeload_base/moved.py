"""Old module names for classes that have moved, so that users' pickles and skops files still load."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any


def classes_of(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__` that takes classes from another module, which is imported only then."""

    def find(name: str) -> Any:
        if not name[:1].isupper():
            raise AttributeError(f"'{name}' is not a class that moved to {module}")
        return getattr(import_module(module), name)

    return find


def keep_importable(package: str, moved: Mapping[str, str]) -> None:
    """`moved` has the new name of each old module, both from within the package."""
    for old, new in moved.items():
        sys.modules[f"{package}.{old}"] = stand_in = ModuleType(f"{package}.{old}")
        vars(stand_in)["__getattr__"] = classes_of(f"{package}.{new}")
