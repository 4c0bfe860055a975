"""The command line. Commands import what they need when they run, so that --help is quick."""

import atexit
import errno
import gc
import io
import signal
import sys

from gazeload.cli.commands import app
from gazeload.cli.console import errors
from gazeload.cli.shell import run_command
from gazeload_base.errors import GazeloadError


def main() -> None:
    """Run the command line, and end on a user's mistake with its message alone."""
    # Libraries make a million lasting objects as they load. Searching those for garbage takes seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Leaving by an exception lets servers, workers and scratch folders be cleaned up.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Redirected output on Windows has a legacy encoding, which can't hold every id.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        run_command(app, sys.argv[1:])
    except GazeloadError as error:
        errors.print(f"Error: {error}", style="red", soft_wrap=True)
        sys.exit(1)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        errors.print(f"Error: {error.strerror}. Make room, and run the same command again.", style="red")
        sys.exit(1)
