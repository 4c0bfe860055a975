"""The tables and the study.toml of an imported study."""

from typing import Any

import pandas as pd

from gazeload.importing.labels import Labels, add_trial_variables, move_path_labels
from gazeload.importing.notes import note
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.layout import Layout
from gazeload.importing.stimuli.participant_screens import Screens
from gazeload.io.raw_table import normal_name
from gazeload.study.provenance import code_checksum
from gazeload.study.schema import OUTSIDE_TRIALS, SCHEMAS
from gazeload.study.trial_order import ORDER_TABLE, order_of
from gazeload_base.errors import InputError
from gazeload_base.wording import counted, listed, some
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.signals.detection import Detection

OTHER_VARIABLES = "other_variables"
_BASELINE_MS = 500


def study_tables(
    layout: Layout, labels: Labels, path_labels: list[str], earlier_tasks: pd.DataFrame | None
) -> dict[str, pd.DataFrame]:
    """Make the study's tables. `path_labels` names the trial variables that the files' paths gave."""
    gaze = layout.gaze
    participants, variables = move_path_labels(labels.tables.get("participants"), gaze.variables, path_labels)
    trials, other_variables = add_trial_variables(labels.tables.get("trials"), variables)
    if other_variables is not None:
        note(
            "assumed",
            "Variables that mix words and numbers, or have a label's name, are in "
            f"{OTHER_VARIABLES}.csv: {', '.join(other_variables.columns.difference(TRIAL_KEYS))}.",
        )
    tables = {
        "fixations": _schema_columns("fixations", gaze.fixations),
        "samples": gaze.samples,
        "trials": trials,
        "participants": participants,
        ORDER_TABLE: order_of(gaze.spans),
        "highlights": labels.tables.get("highlights"),
        "tasks": _tasks_table(layout, labels.tables.get("tasks"), earlier_tasks),
        "fragments": _copy_to_repeats(labels.tables.get("fragments"), gaze.stimuli),
        "areas": _copy_to_repeats(labels.tables.get("areas"), gaze.stimuli),
        "boxes": None if layout.boxes is None else _schema_columns("boxes", layout.boxes),
        OTHER_VARIABLES: other_variables,
    }
    return {name: table for name, table in tables.items() if table is not None}


def study_settings(
    recordings: list[ReadRecording], layout: Layout, screens: Screens, left_out: list[str]
) -> dict[str, Any]:
    """Make the settings. `left_out` names what the user had the import leave out, for the methods text."""
    gaze = layout.gaze
    setup = {
        "screen": screens.size,
        "pupil_unit": _pupil_unit(recordings, gaze),
        "placement": layout.placement,
        "fixations": _describe_fixations(recordings, layout, screens, left_out),
    }
    settings: dict[str, Any] = {
        "format": 1,
        "simulated": any(recording.export.simulated for recording in recordings),
        "setup": without_empty_values(setup),
    }
    if gaze.samples is not None and "pupil" in gaze.samples:
        settings["pupil"] = {"baseline_ms": _BASELINE_MS}
        note(
            "assumed",
            f"A trial's first {_BASELINE_MS} ms are its pupil baseline. study.toml can change that.",
        )
    settings["exclude"] = _exclusions(gaze.fixations)
    settings["code_checksums"] = {
        path: code_checksum(content.decode())
        for path, content in layout.stimulus_files.files.items()
        if path.startswith("code/")
    }
    return without_empty_values(settings)


def without_empty_values(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value}


def _schema_columns(kind: str, table: pd.DataFrame) -> pd.DataFrame:
    """Keep the schema's required columns, and those of its optional ones that have any value."""
    schema = SCHEMAS[kind]
    optional = [name for name in schema.optional if name in table and table[name].notna().any()]
    return table[[*schema.required, *optional]]


def _tasks_table(
    layout: Layout, user_tasks: pd.DataFrame | None, earlier_tasks: pd.DataFrame | None
) -> pd.DataFrame | None:
    """Make the table of tasks. A repeat is of one family with its first showing, so that they share a fold.

    An earlier study's table keeps each column that this import does not bring, and the paths of the code
    and the screenshots that it does not bring.
    """
    stimuli = pd.Series(layout.gaze.stimuli, dtype="str")
    files = layout.stimulus_files
    tasks = pd.DataFrame(
        {"source": stimuli.map(files.sources), "image": stimuli.map(files.images)}, dtype="str"
    )
    if user_tasks is not None:
        tasks = tasks.join(_by_showing(user_tasks, stimuli).drop(columns=tasks.columns, errors="ignore"))
    if earlier_tasks is not None:
        earlier = _by_showing(earlier_tasks, stimuli)
        for column in earlier.columns.intersection(["source", "image"]):
            # A path that now holds another task's file is no longer this task's.
            is_taken = earlier[column].isin(tasks[column])
            tasks[column] = tasks[column].fillna(earlier[column].mask(is_taken))
        imported_columns = set(map(normal_name, tasks))
        kept_columns = [name for name in earlier if normal_name(name) not in imported_columns]
        tasks = tasks.join(earlier[kept_columns])
    is_repeated = stimuli.duplicated(keep=False)
    if is_repeated.any():
        families = tasks.reindex(columns=["family"])["family"].astype("str")
        tasks["family"] = families.fillna(stimuli.where(is_repeated))
    tasks = tasks.dropna(how="all").dropna(axis=1, how="all")
    return tasks.rename_axis("task").reset_index() if len(tasks) else None


def _by_showing(tasks: pd.DataFrame, stimuli: pd.Series) -> pd.DataFrame:
    """Give each showing of a task its own row's cells, or else those of the task that it repeats."""
    tasks = tasks.set_index("task")
    first_showings = tasks.reindex(stimuli).set_axis(stimuli.index)
    return tasks.reindex(stimuli.index).combine_first(first_showings)


def _copy_to_repeats(ranges: pd.DataFrame | None, stimuli: dict[str, str]) -> pd.DataFrame | None:
    """Give each repeat that has no fragments or areas of its own those of its first showing."""
    if ranges is None:
        return None
    tasks_with_ranges = set(ranges["task"])
    tables = [ranges]
    for task, stimulus in stimuli.items():
        if task not in tasks_with_ranges:
            tables.append(ranges[ranges["task"] == stimulus].assign(task=task))
    return pd.concat(tables)


def _exclusions(fixations: pd.DataFrame) -> list[dict[str, str]]:
    """Exclude the gaze between trials if it has lines, which would count as rows without a highlight."""
    if "line" not in fixations:
        return []
    tasks = fixations.loc[fixations["line"].notna(), "task"].unique()
    outside = [task for task in tasks if task.startswith(OUTSIDE_TRIALS)]
    if len(outside) == len(tasks):
        return []
    return [{"task": task, "reason": "recorded between the trials"} for task in outside]


def _pupil_unit(recordings: list[ReadRecording], gaze: TrialTables) -> str | None:
    """Find the one unit of all recordings that have a pupil."""
    with_pupil = set()
    for table in (gaze.fixations, gaze.samples):
        if table is not None and "pupil" in table:
            with_pupil.update(table.loc[table["pupil"].notna(), "participant"].unique())
    file_by_unit = {
        recording.export.pupil_unit: recording.file.name
        for recording in recordings
        if recording.export.pupil_unit and recording.participant in with_pupil
    }
    if len(file_by_unit) > 1:
        examples = some(f"{unit} in {name}" for unit, name in file_by_unit.items())
        raise InputError(
            f"The pupil's unit differs between the recordings: {examples}. "
            "Its features would tell the tracker's setting. Export all in one unit, or without the pupil."
        )
    return next(iter(file_by_unit), None)


def _describe_fixations(
    recordings: list[ReadRecording], layout: Layout, screens: Screens, left_out: list[str]
) -> str:
    """Say for the methods text where the fixations come from, what was assumed, and what was left out."""
    origins = []
    formats = dict.fromkeys(
        recording.format
        for recording in recordings
        if recording.export.fixations is not None and not recording.detection
    )
    vendors = [name for name in formats if name != PLAIN_TABLE]
    if vendors:
        origins.append(f"taken from the export ({listed(vendors)})")
    elif formats:
        origins.append("taken from the export")
    filters = [recording.detection for recording in recordings if recording.detection]
    if filters:
        origins.append(_describe_filters(filters))
    text = ", or where it had none ".join(origins)
    assumptions = _screen_assumptions(recordings, layout, screens)
    if assumptions:
        text += f". The import assumed that {', and that '.join(assumptions)}"
    if left_out:
        text += f". The import left out {listed(left_out)}"
    return text


def _describe_filters(filters: list[Detection]) -> str:
    """Describe the recordings' filter. Its threshold follows each one's noise, and so may have a range."""
    first = filters[0]
    if first.method == "idt":
        method = f"I-DT at {_range_text([settings.dispersion for settings in filters])} degrees"
    else:
        method = f"I-VT at {_range_text([settings.velocity or 0 for settings in filters])} degrees a second"
    if any((settings.median_samples or 1) > 1 for settings in filters):
        method += ", after a moving median"
    return (
        f"found by {method}, with gaps under {first.max_gap_ms:g} ms filled, neighbours within "
        f"{first.merge_ms:g} ms and {first.merge_angle:g} degrees merged, and those under "
        f"{first.shortest_ms:g} ms dropped"
    )


def _range_text(values: list[float]) -> str:
    lowest = f"{min(values):.3g}"
    highest = f"{max(values):.3g}"
    return lowest if lowest == highest else f"{lowest} to {highest}"


def _screen_assumptions(recordings: list[ReadRecording], layout: Layout, screens: Screens) -> list[str]:
    """Say what the fixations and their lines rest on, although no file and no option has stated it."""
    assumptions = []
    guesses = dict.fromkeys(guess for recording in recordings for guess in recording.guesses)
    if guesses:
        assumptions.append(f"the screen was {listed(guesses)}")
    for recording in recordings:
        if recording.is_on_usual_screen and recording.export.usual_screen:
            width, height = recording.export.usual_screen
            places = "in fractions" if recording.has_fractions else "from the centre"
            assumptions.append(f"gaze {places} of the screen was on one of {width}x{height} pixels")
            break
    if layout.pictured_tasks and (screens.size is None or screens.is_assumed):
        assumptions.append("each screenshot showed the whole screen")
    if screens.size and screens.unknown() and screens.others():
        width, height = screens.size
        participants = counted(len(screens.unknown()), "participant")
        assumptions.append(f"the screen had {width}x{height} pixels for {participants}")
    return assumptions
