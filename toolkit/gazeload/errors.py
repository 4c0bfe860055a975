"""Every mistake of a user is a GazeloadError, whose message names the place and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class GazeloadError(Exception):
    """The base of all errors that gazeload raises on purpose."""


class InputError(GazeloadError, ValueError):
    """A file, table, setting or argument can't be used as it is."""


class StoreError(GazeloadError):
    """A store can't be reached, or lacks the run or model that was asked for."""


@contextmanager
def as_input_errors() -> Iterator[None]:
    """The other two packages can't import this one, so their errors join the tree at the public functions."""
    from gazeload_features.errors import FeatureError
    from gazeload_pipelines.errors import PipelineError

    try:
        yield
    except (FeatureError, PipelineError) as error:
        raise InputError(str(error)) from error
