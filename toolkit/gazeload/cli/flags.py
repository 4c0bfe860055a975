"""The options that several commands share, and the parsing of their values."""

from pathlib import Path
from typing import Annotated

import typer

import gazeload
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
DataArgument = Annotated[
    Path, typer.Argument(metavar="STUDY|TABLE", help="A study folder, or a CSV or Parquet table.")
]
TargetOption = Annotated[str, typer.Option(metavar="NAME", help="A highlight label, or a column.")]
LevelOption = Annotated[
    str | None,
    typer.Option(help="line, fragment, trial or participant. Default: where the study has the target."),
]
CutOption = Annotated[
    float | None, typer.Option(help="Make the target binary: values above this are positive.")
]
PositiveOption = Annotated[str | None, typer.Option(help="Make the target binary: this value is positive.")]
KindOption = Annotated[
    str | None, typer.Option(help="binary, ordinal, continuous or nominal. Default: by the values.")
]
OrderOption = Annotated[
    str | None,
    typer.Option(metavar="VALUES", help="Make the target ordinal: its values, as in low,medium,high."),
]
MissingOption = Annotated[
    list[float] | None, typer.Option(metavar="NUMBER", help="A label that stands for no answer, such as -99.")
]
ValidOption = Annotated[
    list[float] | None, typer.Option(metavar="NUMBER", help="A label that only looks like such a code.")
]
ParticipantOption = Annotated[str, typer.Option(metavar="COLUMN", help="A table's participant column.")]
TaskOption = Annotated[str, typer.Option(metavar="COLUMN", help="A table's task column.")]
FamilyOption = Annotated[str, typer.Option(metavar="COLUMN", help="A table's column of task families.")]
KeyOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Tells a trial's rows apart in a table.")
]
GroupOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=COLUMNS", help="A feature group, such as skin=eda_*,gsr."),
]
ExcludeOption = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Not a feature; may hold *.")]
DwellOption = Annotated[str | None, typer.Option(metavar="COLUMN", help="A table's reading time.")]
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


def columns_of(
    participant: str,
    task: str,
    family: str,
    keys: list[str] | None,
    assignments: list[str] | None,
    exclude: list[str] | None,
    dwell: str | None,
) -> "gazeload.Columns":
    groups: dict[str, list[str]] = {}
    for group, patterns in parse_pairs(assignments, "--group", "skin=eda_*,gsr"):
        groups.setdefault(group, []).extend(patterns.split(","))
    return gazeload.Columns(
        participant=participant,
        task=task,
        family=family,
        keys=keys or (),
        groups=groups,
        exclude=exclude or (),
        dwell=dwell,
    )
