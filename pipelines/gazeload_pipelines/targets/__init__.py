"""The kinds of target. Each owns its labels, metrics, calibration and decision."""

from gazeload_base.discovery import import_modules_of

import_modules_of(__name__)
