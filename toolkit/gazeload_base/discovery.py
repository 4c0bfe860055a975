"""Finding what registers itself, so that a new reader, family or baseline is one file and no other edit."""

import pkgutil
from importlib import import_module


def import_modules_of(package: str) -> None:
    """Import every module of a package, in the order of their names."""
    for module in pkgutil.iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")
