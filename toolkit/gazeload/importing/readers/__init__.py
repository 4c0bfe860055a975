"""Readers of what eye trackers export. A module in this folder adds its own by `reader`."""

from gazeload_base.discovery import import_modules_of

import_modules_of(__name__)
