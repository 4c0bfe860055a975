"""Every mistake of a user is a GazeloadError, whose message names the place and the remedy."""


class GazeloadError(Exception):
    """The root of all errors that gazeload raises on purpose. Its message names the cause and the remedy."""


class InputError(GazeloadError, ValueError):
    """A file, table, setting or argument can't be used as it is. This is also a `ValueError`."""


class StoreError(GazeloadError):
    """A store can't be reached, or it lacks the run or the model that was asked for."""
