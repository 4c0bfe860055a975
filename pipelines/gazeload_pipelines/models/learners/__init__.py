"""The learners: one protocol, and a module for each way to learn."""

from gazeload_base.discovery import import_modules_of

import_modules_of(__name__)
