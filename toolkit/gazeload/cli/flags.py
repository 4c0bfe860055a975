"""The options that several commands share, and the parsing of their values."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import gazeload
from gazeload.cli.shell import quote
from gazeload_base.errors import InputError

Command = Callable[..., None]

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
StorageOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Keep Optuna's studies in this database, such as postgresql://..."),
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
DataArgument = Annotated[
    Path, typer.Argument(metavar="STUDY|TABLE", help="A study folder, or a CSV or Parquet table.")
]
LevelOption = Annotated[
    str | None,
    typer.Option(help="line, fragment, trial or participant. Default: where the study has the target."),
]
CovariateOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="What the gaze has to go beyond, such as a site; repeat for more. The order of the trials is "
        "added wherever it is known.",
    ),
]
PortOption = Annotated[int, typer.Option("--port", help="The port; 0 takes a free one.")]
FolderOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Also write the results to this folder.")
]


def option(metavar: str, description: str, *names: str) -> Any:
    """Declare an option whose value is shown as `metavar` in the help."""
    return typer.Option(*names, metavar=metavar, help=description)


def with_options(**builders: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command groups of options that other commands also have.

    A builder declares a group's options as its parameters, and builds one value from them. The command gets
    that value as the argument of the builder's name here.
    """
    groups = {name: inspect.signature(builder).parameters for name, builder in builders.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            for name, builder in builders.items():
                values = {parameter: arguments.pop(parameter) for parameter in groups[name]}
                arguments[name] = builder(**values)
            command(**arguments)

        parameters = []
        for name, own in inspect.signature(command).parameters.items():
            for parameter in groups.get(name, {name: own}).values():
                parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
        # Typer reads a command's options from these two.
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def parse_settings(assignments: list[str] | None) -> dict[str, dict[str, str]]:
    """Turn the values of --set into feature settings by section."""
    settings: dict[str, dict[str, str]] = {}
    for key, value in parse_pairs(assignments, "--set", "fixation.long_ms=300"):
        section, _, name = key.partition(".")
        settings.setdefault(section, {})[name] = value
    return settings


def parse_label_map(assignments: list[str] | None) -> dict[object, object]:
    """Turn the values of --test-map into the new value of each old one, or None where that is empty."""
    label_map: dict[object, object] = {}
    for assignment in assignments or []:
        # Several pairs are parted by commas, and a single pair may have commas in its words.
        for pair in assignment.split(",") if assignment.count("=") > 1 else [assignment]:
            old, sign, new = (part.strip() for part in pair.partition("="))
            if not old or not sign or old in label_map:
                raise InputError("--test-map takes each value once, as in --test-map 1=0,2=0,3=,4=1,5=1.")
            label_map[old] = new or None
    return label_map


def store_words(store: str | None) -> list[str]:
    """List the words that name this store in a command that the user may paste."""
    from gazeload.tracking.store import Store

    if not store:
        return []
    return ["--store", Store.at(store).name]


def parse_pairs(assignments: list[str] | None, flag: str, example: str) -> list[tuple[str, str]]:
    """Split each NAME=VALUE that was given to a flag."""
    pairs = []
    for assignment in assignments or []:
        name, _, value = assignment.partition("=")
        if not name.strip() or not value.strip():
            raise InputError(f"{flag} takes a name and a value, as in {flag} {example}.")
        pairs.append((name.strip(), value.strip()))
    return pairs


def as_flag(name: str, value: object) -> str:
    """Spell an argument of the Python API as its flag, for a message."""
    argument = name.rpartition(".")[2]
    flag = _RENAMED.get(name, "--" + argument.replace("_", "-"))
    if isinstance(value, dict) and name == "test_map":
        pairs = ",".join(f"{old}={new}" for old, new in value.items())
        return f"{flag} {quote(pairs)}"
    if isinstance(value, dict):
        return " ".join(_column_flag(flag, ours, theirs) for ours, theirs in value.items())
    if isinstance(value, list):
        return " ".join(f"{flag} {quote(entry)}" for entry in value)
    if isinstance(value, tuple):
        size = "x".join(map(str, value))
        return f"{flag} {size}"
    if value in (None, True):
        return flag
    return f"{flag} {quote(value)}"


def _column_flag(flag: str, ours: str, theirs: str) -> str:
    """Spell one pair of column names. The participant and the task have flags of their own."""
    if ours in ("participant", "task"):
        return f"--{ours} {quote(theirs)}"
    pair = f"{ours}={theirs}"
    return f"{flag} {quote(pair)}"


def target_options(
    target: Annotated[str, option("NAME", "A highlight label, or a column.")],
    cut: Annotated[
        float | None, typer.Option(help="Make the target binary: values above this are positive.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(help="Make the target binary: this value is positive.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option(help="binary, ordinal, continuous or nominal. Default: by the values.")
    ] = None,
    order: Annotated[
        str | None, option("VALUES", "Make the target ordinal: its values, as in low,medium,high.")
    ] = None,
    missing: Annotated[
        list[float] | None, option("NUMBER", "A label that stands for no answer, such as -99.")
    ] = None,
    valid: Annotated[
        list[float] | None, option("NUMBER", "A label that only looks like such a code.")
    ] = None,
) -> "gazeload.Target":
    """Build the `Target` from its options."""
    return gazeload.Target(target, cut, positive, kind, order or (), missing or (), valid or ())


def column_options(
    participant: Annotated[str, option("COLUMN", "A table's participant column.")] = "participant",
    task: Annotated[str, option("COLUMN", "A table's task column.")] = "task",
    family: Annotated[str, option("COLUMN", "A table's column of task families.")] = "family",
    key: Annotated[list[str] | None, option("COLUMN", "Tells a trial's rows apart in a table.")] = None,
    group: Annotated[
        list[str] | None, option("NAME=COLUMNS", "A feature group, such as skin=eda_*,gsr.")
    ] = None,
    exclude: Annotated[list[str] | None, option("COLUMN", "Not a feature; may hold *.")] = None,
    dwell: Annotated[str | None, option("COLUMN", "A table's reading time.")] = None,
) -> "gazeload.Columns":
    """Build the `Columns` from the options that say how to read a table."""
    groups: dict[str, list[str]] = {}
    for name, patterns in parse_pairs(group, "--group", "skin=eda_*,gsr"):
        groups.setdefault(name, []).extend(patterns.split(","))
    return gazeload.Columns(
        participant=participant,
        task=task,
        family=family,
        keys=key or (),
        groups=groups,
        exclude=exclude or (),
        dwell=dwell,
    )
