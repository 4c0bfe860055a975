"""The options that say how to read exports, which `import` and `predict` share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gazeload
from gazeload.cli.flags import option, parse_pairs
from gazeload_base.errors import InputError

if TYPE_CHECKING:
    from gazeload import Editor


def import_options(
    code: Annotated[
        list[Path] | None, option("PATH", "Source files or folders, with boxes and screenshots.")
    ] = None,
    format_name: Annotated[
        str | None, option("NAME", "The reader. Default: by each file's content.", "--format")
    ] = None,
    screen: Annotated[
        str | None, option("WxH", "The screen in pixels, where the export does not state it.")
    ] = None,
    participant: Annotated[
        str | None, option("NAME", "The column or trial variable that names the participant.")
    ] = None,
    task: Annotated[str | None, option("NAME", "The column or trial variable that names the task.")] = None,
    column: Annotated[
        list[str] | None, option("OURS=YOURS", "A table's column, such as time_ms=Time.")
    ] = None,
    time_unit: Annotated[str | None, option("UNIT", "A table's unit of time: s, ms, us or ns.")] = None,
    sample_rate: Annotated[
        float | None, option("HZ", "The rate of a table's samples that have no times.")
    ] = None,
    missing: Annotated[
        list[float] | None, option("NUMBER", "A table's mark for lost gaze, such as -1.")
    ] = None,
    gaze_unit: Annotated[
        str | None, option("UNIT", "A table's unit of place: px, fraction, deg, height or norm.")
    ] = None,
    origin: Annotated[
        str | None,
        option("PLACE", "Where its places count from: top-left, bottom-left, centre or centre-down."),
    ] = None,
    label_column: Annotated[
        list[str] | None, option("OURS=YOURS", "A label table's column, such as participant=subject_nr.")
    ] = None,
    eye: Annotated[str | None, option("left|right", "Use this eye alone.")] = None,
    run: Annotated[str | None, option("ID|FILTER", "The fixation run of an iTrace Toolkit database.")] = None,
    pattern: Annotated[
        str | None, option("PATTERN", "The files' names, such as {participant}_{task}.")
    ] = None,
    trial_start: Annotated[
        str | None, option("REGEX", "The message that starts a trial; a group names the task.")
    ] = None,
    trial_end: Annotated[str | None, option("REGEX", "The message that ends a trial.")] = None,
    join_repeats: Annotated[
        bool, typer.Option("--join-repeats", help="A task that is shown again is one trial.")
    ] = False,
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Go on without the exports that can't be read.")
    ] = False,
    skip_task: Annotated[list[str] | None, option("PATTERN", 'Tasks to leave out, such as "cross*".')] = None,
    detect: Annotated[
        str, option("METHOD", "vendor, ivt, idt, or auto: the vendor's fixations, else ivt.")
    ] = "auto",
    detection: Annotated[
        list[str] | None, option("NAME=VALUE", "A setting of the detection, such as velocity=40.")
    ] = None,
    screen_mm: Annotated[float | None, option("MM", "The screen's width.")] = None,
    distance_mm: Annotated[float | None, option("MM", "The screen's distance from the eyes.")] = None,
    editor: Annotated[
        str | None,
        option(
            "LEFT,TOP,WIDTH,HEIGHT",
            "In pixels: the code's corner, and a character's size. Tab size and first line may follow.",
        ),
    ] = None,
    placement: Annotated[
        str | None,
        option(
            "HOW", "How screenshots were shown on a screen of another size: centre, top-left, fit or stretch."
        ),
    ] = None,
    correct_offset: Annotated[
        bool, typer.Option("--correct-offset", help="Estimate each trial's vertical offset.")
    ] = False,
    correct_drift: Annotated[
        bool, typer.Option("--correct-drift", help="Estimate an error that changes over time and place.")
    ] = False,
) -> dict[str, Any]:
    """Build the arguments of `import_study` from their options."""
    columns = dict(parse_pairs(column, "--column", "time_ms=Time"))
    if participant:
        columns["participant"] = participant
    if task:
        columns["task"] = task
    reading = gazeload.Reading(
        format=format_name,
        columns=columns,
        time_unit=time_unit,
        sample_rate=sample_rate,
        missing=missing or (),
        eye=eye,
        screen=_parse_screen(screen),
        run=run,
        skip_damaged=skip_damaged,
        gaze_unit=gaze_unit,
        origin=origin,
        label_columns=dict(parse_pairs(label_column, "--label-column", "participant=subject_nr")),
    )
    stimuli = gazeload.Stimuli(
        code=code or (),
        editor=_parse_editor(editor),
        correct_offset=correct_offset,
        correct_drift=correct_drift,
        placement=placement,
    )
    trials = gazeload.Trials(
        pattern=pattern, start=trial_start, end=trial_end, join_repeats=join_repeats, skip=skip_task or ()
    )
    settings: dict[str, Any] = {"method": detect, "screen_mm": screen_mm, "distance_mm": distance_mm}
    settings.update(_parse_detection(detection))
    return {
        "reading": reading,
        "stimuli": stimuli,
        "trials": trials,
        "detection": gazeload.Detection(**settings),
    }


def _parse_screen(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    size = re.fullmatch(r"\s*(\d{1,5})\s*[xX,\N{MULTIPLICATION SIGN}]\s*(\d{1,5})\s*", text)
    if not size:
        raise InputError(f"--screen '{text}' is not a size in pixels. Write it as 1920x1080.")
    return int(size[1]), int(size[2])


def _parse_editor(text: str | None) -> "Editor | None":
    """Read the four sizes in pixels, and the tab size and first line that may follow them."""
    if text is None:
        return None
    try:
        left, top, width, height, *counts = text.split(",")
        return gazeload.Editor(float(left), float(top), float(width), float(height), *map(int, counts))
    except (ValueError, TypeError):
        raise InputError(
            f"--editor '{text}' is not LEFT,TOP,WIDTH,HEIGHT with sizes above 0. Write it as 80,60,9.6,22."
        ) from None


def _parse_detection(assignments: list[str] | None) -> dict[str, float]:
    """Read the numeric settings of `Detection`."""
    known = [name for name in vars(gazeload.Detection()) if name != "method"]
    settings = {}
    for name, value in parse_pairs(assignments, "--detection", "velocity=40"):
        is_number = re.fullmatch(r"\d+(\.\d*)?|\.\d+", value)
        if name not in known or not is_number:
            raise InputError(
                f"--detection takes a number for any of: {', '.join(known)}. It got {name}={value}."
            )
        settings[name] = int(value) if value.isdigit() else float(value)
    return settings
