"""Settings for gazeload's own calls to MLflow, which leave the user's calls as they were."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# MLflow reads these on each use, and has no argument for them.
_DEFAULTS = {
    # An unreachable server otherwise takes minutes to fail.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    """Keep MLflow from printing within the block, unless the user has chosen a level for its log."""
    added = [name for name in _DEFAULTS if name not in os.environ]
    handlers = [] if "MLFLOW_LOGGING_LEVEL" in os.environ else list(logging.getLogger("mlflow").handlers)
    this_thread = threading.get_ident()

    def is_shown(record: logging.LogRecord) -> bool:
        # A handler may serve other loggers too.
        return record.thread != this_thread or not record.name.startswith("mlflow")

    os.environ.update({name: _DEFAULTS[name] for name in added})
    for handler in handlers:
        handler.addFilter(is_shown)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_shown)
        for name in added:
            os.environ.pop(name, None)
