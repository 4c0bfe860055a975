"""What a result has to beat. A module in this folder adds its baseline by `register_baseline`."""

from gazeload_base.discovery import import_modules_of

import_modules_of(__name__)
