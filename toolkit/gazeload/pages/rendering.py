"""Filling the HTML templates. Every value is escaped, so users' text stays text."""

import math
from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from gazeload.pages.glossary import with_terms_explained
from gazeload_base.wording import counted, listed


def render(template: str, **values: object) -> str:
    return with_terms_explained(_environment().get_template(template).render(**values))


@cache
def _environment() -> Environment:
    # The line end after a tag is kept, as it may be all that parts two sentences.
    environment = Environment(
        loader=PackageLoader("gazeload", ""), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"shown": _shown, "counted": counted, "listed": listed}
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    return environment


def _shown(value: float | None, style: str = "g") -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else format(value, style)
