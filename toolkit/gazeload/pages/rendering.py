"""Filling the HTML templates. Every value is escaped, so users' text stays text."""

import math
from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gazeload", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = _shown
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    return environment


def _shown(value: float | None, style: str = "g") -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else format(value, style)
