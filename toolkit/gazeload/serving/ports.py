"""Taking a port, with a clear message when that fails."""

import socket

from gazeload_base.errors import InputError, argument

LOOPBACK = "127.0.0.1"


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Can't listen on {host}:{port} ({error}). Choose another {argument('port')}."
        ) from error
