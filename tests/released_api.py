"""What programs can rely on. Run this once for each release, and never again for an old one:

python tests/released_api.py > tests/fixtures/api-VERSION.json
"""

import inspect
import json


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
            for member in (one for one in vars(base) if not one.startswith("_")):
                found = getattr(thing, member)
                api[f"{name}.{member}"] = _parameters(found) if callable(found) else []
    return api


if __name__ == "__main__":
    import typer

    import gazeload
    from gazeload.cli import app

    entries = api_of(gazeload, typer.main.get_command(app)).items()
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(parts)}" for name, parts in entries) + "\n}")
