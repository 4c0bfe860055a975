"""The tables and the study.toml of an imported study."""

from typing import Any

import pandas as pd

from gazeload.importing.labels import Labels, with_path_labels, with_trial_variables
from gazeload.importing.notes import note
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.stimuli.layout import Layout
from gazeload.importing.stimuli.participant_screens import Screens
from gazeload.importing.stimuli.task_files import StimulusFiles
from gazeload.io.raw_table import normal_name
from gazeload.study.provenance import code_checksum
from gazeload.study.schema import OUTSIDE_TRIALS, SCHEMAS
from gazeload.study.trial_order import ORDER_TABLE, order_of
from gazeload_base.errors import InputError
from gazeload_base.wording import counted, listed, some
from gazeload_features.core.levels import TRIAL_KEYS

_BASELINE_MS = 500


def settings_for(
    recordings: list[ReadRecording], layout: Layout, screens: Screens, left_out: list[str]
) -> dict[str, Any]:
    """Make the settings. `left_out` names what the user had the import leave out, for the methods text."""
    fixations, samples, files = layout.gaze.fixations, layout.gaze.samples, layout.stimulus_files.files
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
    if layout.pictured_tasks and (screens.size is None or screens.is_assumed):
        assumed.append("each screenshot showed the whole screen")
    unknown = screens.unknown()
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


OTHER_VARIABLES = "other_variables"


def study_tables(
    layout: Layout, labels: Labels, from_paths: list[str], earlier_tasks: pd.DataFrame | None
) -> dict[str, pd.DataFrame]:
    """`from_paths` are the trial variables that the files' names gave."""
    gaze, given = layout.gaze, labels.tables
    participants, variables = with_path_labels(given.get("participants"), gaze.variables, from_paths)
    trials, others = with_trial_variables(given.get("trials"), variables)
    if others is not None:
        note(
            "assumed",
            "Variables that mix words and numbers, or have a label's name, are in "
            f"{OTHER_VARIABLES}.csv: {', '.join(others.columns.difference(TRIAL_KEYS))}.",
        )
    tables = {
        "fixations": _in_schema("fixations", gaze.fixations),
        "samples": gaze.samples,
        "trials": trials,
        "participants": participants,
        ORDER_TABLE: order_of(gaze.spans),
        "highlights": given.get("highlights"),
        "tasks": _tasks(gaze.stimuli, layout.stimulus_files, given.get("tasks"), earlier_tasks),
        "fragments": _for_repeats(given.get("fragments"), gaze.stimuli),
        "areas": _for_repeats(given.get("areas"), gaze.stimuli),
        "boxes": None if layout.boxes is None else _in_schema("boxes", layout.boxes),
        OTHER_VARIABLES: others,
    }
    return {name: table for name, table in tables.items() if table is not None}


def _in_schema(name: str, table: pd.DataFrame) -> pd.DataFrame:
    schema = SCHEMAS[name]
    kept = [*schema.required, *(one for one in schema.optional if one in table and table[one].notna().any())]
    return table[kept]


def _tasks(
    stimuli: dict[str, str], shown: StimulusFiles, given: pd.DataFrame | None, earlier: pd.DataFrame | None
) -> pd.DataFrame | None:
    """Make the table of tasks. A repeat is of one family with its first showing, so that they share a fold.

    An `earlier` study's table keeps each column that this import does not bring, and the paths of the code
    and the screenshots that it does not bring.
    """
    names = pd.Series(stimuli, dtype="str")
    table = pd.DataFrame({"source": names.map(shown.sources), "image": names.map(shown.images)}, dtype="str")
    if given is not None:
        table = table.join(_by_showing(given, names).drop(columns=table.columns, errors="ignore"))
    if earlier is not None:
        kept = _by_showing(earlier, names)
        for column in kept.columns.intersection(["source", "image"]):
            # A path that now holds another task's file is no longer this task's.
            table[column] = table[column].fillna(kept[column].mask(kept[column].isin(table[column])))
        brought = set(map(normal_name, table))
        table = table.join(kept[[name for name in kept if normal_name(name) not in brought]])
    if (is_repeated := names.duplicated(keep=False)).any():
        table["family"] = (
            table.reindex(columns=["family"])["family"].astype("str").fillna(names.where(is_repeated))
        )
    table = table.dropna(how="all").dropna(axis=1, how="all")
    return table.rename_axis("task").reset_index() if len(table) else None


def _by_showing(tasks: pd.DataFrame, stimuli: pd.Series) -> pd.DataFrame:
    """Give each showing of a task its own row's cells, or else those of the task that it repeats."""
    tasks = tasks.set_index("task")
    return tasks.reindex(stimuli.index).combine_first(tasks.reindex(stimuli).set_axis(stimuli.index))


def _for_repeats(ranges: pd.DataFrame | None, stimuli: dict[str, str]) -> pd.DataFrame | None:
    if ranges is None:
        return None
    repeats = [task for task in stimuli if task not in set(ranges["task"])]
    return pd.concat(
        [ranges, *(ranges[ranges["task"] == stimuli[task]].assign(task=task) for task in repeats)]
    )
