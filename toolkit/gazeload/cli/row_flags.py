"""The options by which `tune` and `evidence` are told of the rows, the target and a table's columns."""

from pathlib import Path
from typing import Annotated

import typer

import gazeload
from gazeload.cli.flags import parse_pairs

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
