"""MLflow's refusals that we expect."""

from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.exceptions import MlflowException

from gazeload_base.errors import StoreError


@contextmanager
def missing_as(message: str) -> Iterator[None]:
    """Say in our own words that something is not in the store."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise StoreError(message) from error


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """Another study may make the same thing at the same time."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
