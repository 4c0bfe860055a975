"""The study.toml of an imported study."""

from typing import Any

from gazeload.importing.notes import note
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.stimuli.layout import Layout
from gazeload.importing.stimuli.participant_screens import Screens
from gazeload.study.provenance import code_checksum
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload_base.errors import InputError
from gazeload_base.wording import counted, listed, some

_BASELINE_MS = 500


def settings_for(
    recordings: list[ReadRecording], layout: Layout, screens: Screens, left_out: list[str]
) -> dict[str, Any]:
    """Make the settings. `left_out` names what the user had the import leave out, for the methods text."""
    fixations, samples, files = layout.gaze.fixations, layout.gaze.samples, layout.shown.files
    measured = [table for table in (fixations, samples) if table is not None and "pupil" in table]
    with_pupil = {
        name for table in measured for name in table.loc[table["pupil"].notna(), "participant"].unique()
    }
    settings: dict[str, Any] = {
        "format": 1,
        "simulated": any(recording.export.simulated for recording in recordings),
        "setup": _setup(recordings, layout, screens, with_pupil, left_out),
    }
    if samples is not None and "pupil" in samples:
        settings["pupil"] = {"baseline_ms": _BASELINE_MS}
        note(
            "assumed",
            f"A trial's first {_BASELINE_MS} ms are its pupil baseline. study.toml can change that.",
        )
    # With lines they would be rows without highlights, and so count as negative.
    on_lines = fixations.loc[fixations["line"].notna(), "task"].unique() if "line" in fixations else []
    if 0 < len(outside := [task for task in on_lines if task.startswith(OUTSIDE_TRIALS)]) < len(on_lines):
        settings["exclude"] = [{"task": task, "reason": "recorded between the trials"} for task in outside]
    code = {path: content for path, content in files.items() if path.startswith("code/")}
    settings["code_checksums"] = {path: code_checksum(content.decode()) for path, content in code.items()}
    return {name: value for name, value in settings.items() if value}


def _setup(
    recordings: list[ReadRecording],
    layout: Layout,
    screens: Screens,
    with_pupil: set[str],
    left_out: list[str],
) -> dict[str, Any]:
    units = {
        recording.export.pupil_unit: recording.file.name
        for recording in recordings
        if recording.export.pupil_unit and recording.participant in with_pupil
    }
    if len(units) > 1:
        raise InputError(
            f"The pupil's unit differs between the recordings: "
            f"{some(f'{unit} in {name}' for unit, name in units.items())}. "
            "Its features would tell the tracker's setting. Export all in one unit, or without the pupil."
        )
    origin = _origin_of_fixations(recordings)
    if assumed := _assumed_screens(recordings, layout, screens):
        origin += f". The import assumed that {', and that '.join(assumed)}"
    if left_out:
        origin += f". The import left out {listed(left_out)}"
    setup = {"screen": screens.size, "pupil_unit": next(iter(units), None), "placement": layout.placement}
    setup["fixations"] = origin
    return {name: value for name, value in setup.items() if value}


def _assumed_screens(recordings: list[ReadRecording], layout: Layout, screens: Screens) -> list[str]:
    """Say what the fixations and their lines rest on, although no file and no option has stated it."""
    assumed = []
    if guesses := dict.fromkeys(guess for recording in recordings for guess in recording.guesses):
        assumed.append(f"the screen was {listed(guesses)}")
    if usual := [recording.export.usual_screen for recording in recordings if recording.is_on_usual_screen]:
        assumed.append("gaze in fractions of the screen was on one of {}x{} pixels".format(*usual[0] or ()))
    if layout.pictured and (screens.size is None or screens.is_assumed):
        assumed.append("each screenshot showed the whole screen")
    unknown = [name for name, (size, _) in screens.own.items() if size is None]
    if screens.size and unknown and screens.others():
        width, height = screens.size
        assumed.append(f"the screen had {width}x{height} pixels for {counted(len(unknown), 'participant')}")
    return assumed


def _origin_of_fixations(recordings: list[ReadRecording]) -> str:
    """A threshold follows each recording's noise, and so may have a range."""
    filters = [one.detection for one in recordings if one.detection]
    given = [one.format for one in recordings if one.export.fixations is not None and not one.detection]
    formats = [name for name in dict.fromkeys(given) if name != PLAIN_TABLE]
    ways = [f"taken from the export{f' ({listed(formats)})' if formats else ''}"] * bool(given)
    if filters:
        first, is_idt = filters[0], filters[0].method == "idt"
        limits = [one.dispersion if is_idt else one.velocity or 0 for one in filters]
        limit = " to ".join(dict.fromkeys(f"{one:.3g}" for one in (min(limits), max(limits))))
        calmed = ", after a moving median" * any((one.median_samples or 1) > 1 for one in filters)
        how = f"I-DT at {limit} degrees" if is_idt else f"I-VT at {limit} degrees a second"
        ways.append(
            f"found by {how}{calmed}, with gaps under {first.max_gap_ms:g} ms filled, neighbours within "
            f"{first.merge_ms:g} ms and {first.merge_angle:g} degrees merged, and those under "
            f"{first.shortest_ms:g} ms dropped"
        )
    return ", or where it had none ".join(ways)
