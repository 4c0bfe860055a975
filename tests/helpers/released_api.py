"""The names that the docs show, on which programs can rely.

Run this once for each release, and never again for an old one:

python tests/helpers/released_api.py > tests/fixtures/api-VERSION.json
"""

import inspect
import json
import re
from pathlib import Path


def _parameters(function):
    """List each parameter with its default, and with its position if it can be given by position."""
    parts = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if not parameter.name.startswith("_"):
            parts.append(f"{place} {parameter.name}{default}")
    return parts


def _commands(command, words):
    flags = []
    for option in command.params:
        flags += [f"{flag}={option.default!r}" for flag in (*option.opts, *option.secondary_opts)]
    yield words, flags
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{words} {name}")


def _members(public_class):
    """Yield the public attributes that gazeload's own classes define, but for the defaults of parameters."""
    parameters = inspect.signature(public_class).parameters
    for base in public_class.__mro__:
        if base.__module__.startswith("gazeload"):
            yield from (name for name in vars(base) if not name.startswith("_") and name not in parameters)


def api_of(package, command):
    api = dict(_commands(command, "gazeload"))
    for name in package.__all__:
        public = getattr(package, name)
        if inspect.isclass(public) and issubclass(public, Exception):
            api[name] = [base.__name__ for base in public.__mro__]
            continue
        api[name] = _parameters(public)
        for member_name in _members(public) if inspect.isclass(public) else ():
            member = getattr(public, member_name)
            api[f"{name}.{member_name}"] = _parameters(member) if callable(member) else []
    return api


def documented(api, manual):
    """The entries and the parts whose names stand as code in the manual."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`|^#+ [^\n]*", manual, re.S | re.M))
    words = set(re.findall(r"[\w-]+", code))

    def is_shown(text):
        return re.split(r"[ .]", text.partition("=")[0])[-1] in words

    return {name: list(filter(is_shown, parts)) for name, parts in api.items() if is_shown(name)}


if __name__ == "__main__":
    import typer

    import gazeload
    from gazeload.cli import app

    root = Path(gazeload.__file__).parents[2]
    manual = "\n".join(page.read_text("utf-8") for page in [root / "README.md", *root.glob("docs/*.md")])
    entries = documented(api_of(gazeload, typer.main.get_command(app)), manual).items()
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(parts)}" for name, parts in entries) + "\n}")
