"""Prints api.md from the docstrings of the public names: python docs/make_api.py > docs/api.md"""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator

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
    "Experiments": "run Experiment",
    "Using a model": (
        "Model predict serve load_model export_model register_run list_models promote Promotion ui"
    ),
    "scikit-learn": (
        "as_estimator GazeClassifier GazeRegressor UndersamplingEnsemble ParticipantSplit TaskSplit "
        "ParticipantTaskSplit"
    ),
    "Extending": "measure Gaze register_model baseline register_scheme reader ExportFile Export",
    "Errors": "GazeloadError InputError StoreError",
}


def signature_text(name: str, function: object) -> str:
    """Write a signature with its defaults, and without its annotations."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        has_star = any(word.startswith("*") for word in words)
        if parameter.kind is parameter.KEYWORD_ONLY and not has_star:
            words.append("*")
        word = parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            word = f"*{word}"
        if parameter.default is not parameter.empty:
            word += f"={parameter.default!r}".replace("<factory>", "{}")
        if word != "self":
            words.append(word)
    return textwrap.fill(f"{name}({', '.join(words)})", 100, subsequent_indent="    ")


def table(headers: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [f"| {headers} |", "|---|---|"]
    lines += [f"| {first} | {second} |" for first, second in rows]
    return "\n".join(lines)


def section(name: str, public: object, depth: int) -> Iterator[str]:
    """Turn a docstring into paragraphs of Markdown."""
    docstring = inspect.getdoc(public)
    yield f"{'#' * depth} {name}"
    if "\nArgs:\n" in docstring or not inspect.isclass(public):
        yield f"```text\n{signature_text(name, public)}\n```"
    for block in docstring.split("\n\n"):
        heading, _, body = block.partition(":\n")
        body = textwrap.dedent(body)
        if heading in ("Args", "Attributes"):
            entries = [entry.split(": ", 1) for entry in re.sub(r"\n +", " ", body).splitlines()]
            title = "Parameter" if heading == "Args" else "Attribute"
            yield table(f"{title} | Meaning", [(f"`{key}`", meaning) for key, meaning in entries])
        elif heading == "Examples":
            yield f"```pycon\n{body}\n```"
        elif heading == "Returns":
            yield f"**Returns:** {body}"
        else:
            yield block


def documented_methods(public: object) -> dict[str, object]:
    """Find the methods that gazeload documents. Those of scikit-learn work as they do everywhere."""
    if not inspect.isclass(public) or issubclass(public, gazeload.ParticipantSplit.__base__):
        return {}
    our_classes = [base for base in public.__mro__ if base.__module__.startswith("gazeload")]
    methods = {}
    for base in our_classes:
        for name in vars(base):
            if name.startswith("_") or name.endswith("_request"):
                continue
            member = getattr(public, name)
            if callable(member) and member.__doc__:
                methods[name] = member
    return methods


def page() -> Iterator[str]:
    """Yield the paragraphs of the whole page."""
    yield "# Python API"
    yield (
        "These names of the package `gazeload`, and `gazeload.__version__`, are the whole public API. This "
        "page is\ngenerated from their docstrings by `docs/make_api.py`. Every example begins with `import "
        "gazeload`."
    )
    links = {}
    for topic, names in TOPICS.items():
        links[topic] = ", ".join(f"[{name}](#{name.lower()})" for name in names.split())
    yield table("Topic | Names", links.items())
    for topic, names in TOPICS.items():
        yield f"## {topic}"
        for name in names.split():
            public = getattr(gazeload, name)
            yield from section(name, public, 3)
            for method_name, method in documented_methods(public).items():
                yield from section(f"{name}.{method_name}", method, 4)


if __name__ == "__main__":
    print("\n\n".join(page()))
