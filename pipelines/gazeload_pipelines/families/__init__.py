"""The model families that a search can try. A module in this folder adds its own by `register_family`."""

from gazeload_base.discovery import import_modules_of

import_modules_of(__name__)
