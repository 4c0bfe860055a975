"""How long work tells its caller how far it has come."""

from collections.abc import Callable

# Hears what is being done, how many of its jobs are finished, and how many there are.
Progress = Callable[[str, int, int], None]
