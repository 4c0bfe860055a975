"""Prints api.md from the docstrings of the public names: python docs/make_api.py > docs/api.md"""

import inspect
import re
import textwrap
from collections.abc import Iterator

import gazeload

TOPICS = {
    "Importing": "import_study Reading Trials Stimuli Editor Detection ImportResult",
    "Studies": "read_study Study check CheckResult describe Description simulate get_dataset",
    "Features": "extract_features list_features Columns",
    "Testing": "evidence Evidence",
    "Tuning": (
        "tune Target Validation Search TuneResult report importance GroupComparison demo reproduce "
        "Reproduction"
    ),
    "Using a model": "Model predict serve load_model export_model list_models promote Promotion ui",
    "scikit-learn": (
        "as_estimator GazeClassifier GazeRegressor UndersamplingEnsemble ParticipantSplit TaskSplit "
        "ParticipantTaskSplit"
    ),
    "Extending": "measure Gaze register_model baseline register_scheme reader ExportFile Export",
    "Errors": "GazeloadError InputError StoreError",
}


def call(name: str, thing: object) -> str:
    """The signature, with its defaults and without its annotations."""
    words = []
    for one in inspect.signature(thing).parameters.values():
        if one.kind is one.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        default = "" if one.default is one.empty else f"={one.default!r}".replace("<factory>", "{}")
        words += [] if one.name == "self" else ["*" * (one.kind is one.VAR_POSITIONAL) + one.name + default]
    return textwrap.fill(f"{name}({', '.join(words)})", 100, subsequent_indent="    ")


def described(name: str, thing: object, depth: int) -> Iterator[str]:
    text = inspect.getdoc(thing)
    yield f"{'#' * depth} {name}"
    if "\nArgs:\n" in text or not inspect.isclass(thing):
        yield f"```text\n{call(name, thing)}\n```"
    for block in text.split("\n\n"):
        heading, _, body = block.partition(":\n")
        body = textwrap.dedent(body)
        if heading in ("Args", "Attributes"):
            rows = (entry.split(": ", 1) for entry in re.sub(r"\n +", " ", body).splitlines())
            title = "Parameter" if heading == "Args" else "Attribute"
            yield "\n".join(
                [f"| {title} | Meaning |", "|---|---|", *(f"| `{key}` | {text} |" for key, text in rows)]
            )
        elif heading == "Examples":
            yield f"```pycon\n{body}\n```"
        else:
            yield f"**Returns:** {body}" if heading == "Returns" else block


def methods(thing: object) -> list[str]:
    """Those that gazeload documents. scikit-learn's own, such as `fit`, work as they do everywhere."""
    own = [one for one in getattr(thing, "__mro__", ()) if one.__module__.startswith("gazeload")]
    if not own or issubclass(thing, gazeload.ParticipantSplit.__base__):
        return []
    found = {name: getattr(thing, name) for one in own for name in vars(one) if not name.startswith("_")}
    return [
        name for name, one in found.items() if callable(one) and one.__doc__ and not name.endswith("_request")
    ]


def page() -> Iterator[str]:
    yield "# Python API"
    yield (
        "These names of the package `gazeload`, and `gazeload.__version__`, are the whole public API. This "
        "page is\ngenerated from their docstrings by `docs/make_api.py`. Every example begins with `import "
        "gazeload`."
    )
    links = {
        topic: ", ".join(f"[{name}](#{name.lower()})" for name in names.split())
        for topic, names in TOPICS.items()
    }
    yield "\n".join(
        ["| Topic | Names |", "|---|---|", *(f"| {topic} | {names} |" for topic, names in links.items())]
    )
    for topic, names in TOPICS.items():
        yield f"## {topic}"
        for name in names.split():
            yield from described(name, thing := getattr(gazeload, name), 3)
            for method in methods(thing):
                yield from described(f"{name}.{method}", getattr(thing, method), 4)


if __name__ == "__main__":
    print("\n\n".join(page()))
