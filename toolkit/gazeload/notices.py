"""Notices tell what was left out or assumed. They are warnings of the logger `gazeload`."""

import logging

notice = logging.getLogger("gazeload").warning
