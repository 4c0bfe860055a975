"""The command that tests whether the gaze tells."""

from pathlib import Path
from typing import Annotated

import typer

import gazeload
from gazeload.cli.console import say
from gazeload.cli.flags import DespiteErrorsOption, SettingsOption, parse_settings
from gazeload.cli.results import print_test
from gazeload.cli.row_flags import (
    CovariateOption,
    CutOption,
    DataArgument,
    DwellOption,
    ExcludeOption,
    FamilyOption,
    GroupOption,
    KeyOption,
    KindOption,
    LevelOption,
    MissingOption,
    OrderOption,
    ParticipantOption,
    PositiveOption,
    TargetOption,
    TaskOption,
    ValidOption,
    columns_of,
)


def evidence(
    data: DataArgument,
    target: TargetOption,
    covariate: CovariateOption = None,
    level: LevelOption = None,
    cut: CutOption = None,
    positive: PositiveOption = None,
    kind: KindOption = None,
    order: OrderOption = None,
    missing: MissingOption = None,
    valid: ValidOption = None,
    participant: ParticipantOption = "participant",
    task: TaskOption = "task",
    family: FamilyOption = "family",
    key: KeyOption = None,
    group: GroupOption = None,
    exclude: ExcludeOption = None,
    dwell: DwellOption = None,
    settings: SettingsOption = None,
    despite_errors: DespiteErrorsOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write evidence.json to this folder.")
    ] = None,
) -> None:
    """Test whether the gaze tells anything beyond time, the code and the reader. It takes seconds."""
    found = gazeload.evidence(
        data,
        gazeload.Target(target, cut, positive, kind, order or (), missing or (), valid or ()),
        covariate or (),
        level=level,
        columns=columns_of(participant, task, family, key, group, exclude, dwell),
        settings=parse_settings(settings),
        out=out,
        despite_errors=despite_errors,
    )
    print_test(found.groups, found.directions, found.measures)
    say(f"\n{'Simulated data. ' * found.simulated}{found.sentence}", "bold")
    if out:
        say(f"\nWrote evidence.json and evidence_measures.csv to {out}.")
