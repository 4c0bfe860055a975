"""Options that several commands share, and the parsing of NAME=VALUE options."""

from typing import Annotated

import typer

from gazeload_base.errors import InputError

# The arguments whose flag is not simply their own name.
_RENAMED = {
    "Reading.label_columns": "--label-column",
    "Trials.skip": "--skip-task",
    "Columns.groups": "--group",
    "Columns.keys": "--key",
    "Detection.method": "--detect",
    "Reading.columns": "--column",
    "Search.encoders": "--encoder",
    "Search.models": "--model",
    "Trials.end": "--trial-end",
    "Trials.start": "--trial-start",
    "covariates": "--covariate",
    "encoders": "--encoder",
    "measures": "--measure",
    "source": "--from",
}

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="DIR|URI", help="The MLflow store. Default: $MLFLOW_TRACKING_URI, or else mlruns."
    ),
]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", help="Worker processes. Default: one per core, as memory allows.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, in place of --jobs."),
]
DespiteErrorsOption = Annotated[
    bool, typer.Option("--despite-errors", help="Also use the trials in which `check` finds an error.")
]
SeedOption = Annotated[int, typer.Option("--seed", help="Seeds all that is random.")]
SourceOption = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="DIR|URL", help="A copy of the authors' repository. Default: download it."
    ),
]
SettingsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="SECTION.NAME=VALUE", help="A feature setting, such as fixation.long_ms=300."
    ),
]
EncoderOption = Annotated[
    list[str] | None,
    typer.Option(
        "--encoder",
        metavar="NAME|DIR",
        help="A sequence model's code encoder; repeat to choose among several. "
        "Default: microsoft/codebert-base.",
    ),
]
SpaceOption = Annotated[
    str,
    typer.Option(
        "--space", help="A sequence model's search space: compact, or paper for FSE 2024's Table 2."
    ),
]
ReferenceArgument = Annotated[
    str,
    typer.Argument(
        metavar="NAME[@ALIAS]", help="A registered model, with an alias or a version. Default: champion."
    ),
]


def parse_settings(assignments: list[str] | None) -> dict[str, dict[str, str]]:
    settings: dict[str, dict[str, str]] = {}
    for key, value in parse_pairs(assignments, "--set", "fixation.long_ms=300"):
        section, _, name = key.partition(".")
        settings.setdefault(section, {})[name] = value
    return settings


def store_words(store: str | None) -> list[str]:
    from gazeload.tracking.store import Store

    return ["--store", Store.at(store).name] if store else []


def parse_pairs(assignments: list[str] | None, option: str, example: str) -> list[tuple[str, str]]:
    pairs = [assignment.partition("=")[::2] for assignment in assignments or []]
    if not all(name.strip() and value.strip() for name, value in pairs):
        raise InputError(f"{option} takes a name and a value, as in {option} {example}.")
    return [(name.strip(), value.strip()) for name, value in pairs]


def as_flag(name: str, value: object) -> str:
    """The flag that stands for an argument of the Python API, for use in messages."""
    flag = _RENAMED.get(name) or "--" + name.rpartition(".")[2].replace("_", "-")
    if isinstance(value, dict):
        return " ".join(
            f"--{ours} {theirs}" if ours in ("participant", "task") else f"{flag} {ours}={theirs}"
            for ours, theirs in value.items()
        )
    if isinstance(value, list):
        return " ".join(f"{flag} {one}" for one in value)
    if isinstance(value, tuple):
        return f"{flag} {'x'.join(map(str, value))}"
    return flag if value in (None, True) else f"{flag} {value}"
