"""The names that the docs show, on which programs can rely.

Run this once for each release, and never again for an old one:

python tests/helpers/released_api.py > tests/fixtures/api-VERSION.json
"""

import inspect
import json
import re
from pathlib import Path


def _parameters(thing):
    """Each with its default, and with its position if it can be given by position."""
    return [
        f"{'' if one.kind is one.KEYWORD_ONLY else position} {one.name}"
        + ("" if one.default is one.empty else f"={one.default!r}")
        for position, one in enumerate(inspect.signature(thing).parameters.values())
        if not one.name.startswith("_")
    ]


def _commands(command, words):
    yield (
        words,
        [f"{flag}={one.default!r}" for one in command.params for flag in (*one.opts, *one.secondary_opts)],
    )
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{words} {name}")


def api_of(package, command):
    api = dict(_commands(command, "gazeload"))
    for name in package.__all__:
        thing = getattr(package, name)
        if inspect.isclass(thing) and issubclass(thing, Exception):
            api[name] = [base.__name__ for base in thing.__mro__]
            continue
        api[name] = _parameters(thing)
        for base in (one for one in getattr(thing, "__mro__", ()) if one.__module__.startswith("gazeload")):
            # A parameter's default may also stand in the class, and is listed above.
            own = inspect.signature(thing).parameters
            for member in (one for one in vars(base) if not one.startswith("_") and one not in own):
                found = getattr(thing, member)
                api[f"{name}.{member}"] = _parameters(found) if callable(found) else []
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
