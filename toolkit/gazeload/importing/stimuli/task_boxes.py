"""Giving each task its boxes, and each fixation its line, column and word."""

import pandas as pd

from gazeload.importing.notes import note
from gazeload.importing.readers.box_tables import read_boxes
from gazeload.importing.readers.export import ExportFile
from gazeload.importing.recordings.trial_tables import TrialTables
from gazeload.importing.stimuli.drawn_boxes import layout
from gazeload.importing.stimuli.shown import Shown
from gazeload.importing.stimuli.task_files import by_path, by_task
from gazeload.study.placing import with_places
from gazeload_base.errors import InputError, argument
from gazeload_features.screen.boxes import Editor, editor_boxes, places_in


def find_boxes(
    recorded: TrialTables,
    files: list[ExportFile],
    shown: Shown,
    editor: Editor | None,
    stimuli: list[str],
) -> dict[str, pd.DataFrame]:
    """The boxes that files, messages or the editor's geometry give, by stimulus."""
    drawn = _named_by_trials(recorded, files)
    unclaimed = {file: read_boxes(file) for file in files if not file.notes}
    for file, areas in unclaimed.items():
        for stimulus, own in areas.groupby("task") if "task" in areas else []:
            if stimulus in stimuli:
                drawn.setdefault(stimulus, (own, file))
                file.note("read", f"{len(own):,} boxes for {stimulus}.")
    loose = [file for file, areas in unclaimed.items() if "task" not in areas]
    for stimulus, file in by_task(loose, [one for one in stimuli if one not in drawn]).items():
        drawn[stimulus] = unclaimed[file], file
        file.note("read", f"{len(unclaimed[file]):,} boxes for {stimulus}.")
    boxes = {}
    for stimulus, (areas, origin) in drawn.items():
        boxes[stimulus], rebuilt = layout(
            areas, shown.texts.get(stimulus), origin.name if origin else stimulus
        )
        if rebuilt is not None:
            shown.add_code(stimulus, f"{stimulus}.txt", rebuilt)
            (origin.note if origin else note)(
                "assumed", "Without its code, the text is rebuilt from the words. Blank lines are estimates."
            )
        elif stimulus not in shown.texts and "line" not in areas:
            (origin.note if origin else note)(
                "assumed", "Without its code, the lines are numbered as if none were blank."
            )
    if editor:
        if not shown.texts:
            raise InputError(
                f"{argument('Stimuli.editor')} needs the code, and no source file fits a task. Name each "
                "file as its task."
            )
        boxes = {stimulus: editor_boxes(text, editor) for stimulus, text in shown.texts.items()} | boxes
    return boxes


def boxes_by_task(boxes: dict[str, pd.DataFrame], stimuli: dict[str, str]) -> pd.DataFrame | None:
    """The boxes of all tasks, with the id of each as `area`."""
    tables = [
        boxes[stimulus].rename_axis("area").reset_index().assign(task=task)
        for task, stimulus in stimuli.items()
        if len(boxes.get(stimulus, ()))
    ]
    return pd.concat(tables, ignore_index=True) if tables else None


def on_boxes(fixations: pd.DataFrame, boxes: pd.DataFrame) -> pd.DataFrame:
    """Place fixations by their pixels, or else by their interest areas' ids. An editor's own lines stay."""
    columns = fixations.reindex(columns=["x", "y", "line", "area"])
    has = columns.notna().groupby([fixations["participant"], fixations["task"]]).transform("any")
    if has["x"].any() and has["y"].any():
        fixations = with_places(fixations, boxes, has["x"] & ~has["line"])
    for task, rows in columns[~has["x"] & has["area"]].groupby(fixations["task"]):
        own = boxes[boxes["task"] == task]
        if "is_word" in own and own["is_word"].any():
            places = places_in(own, pd.Index(own["area"]).get_indexer(rows["area"]), rows["x"].to_numpy())
            fixations = places.set_axis(rows.index).combine_first(fixations)
    return fixations


def _named_by_trials(
    recorded: TrialTables, files: list[ExportFile]
) -> dict[str, tuple[pd.DataFrame, ExportFile | None]]:
    """EyeLink's messages name each trial's areas."""
    drawn: dict[str, tuple[pd.DataFrame, ExportFile | None]] = {}
    for task, uses in recorded.areas.items():
        stimulus = recorded.stimuli[task]
        for participant, named in uses:
            file = by_path(files, named, [participant]) if isinstance(named, str) else None
            areas = read_boxes(file) if file else named
            if isinstance(areas, str):
                continue
            if not drawn.setdefault(stimulus, (areas, file))[0].equals(areas):
                raise InputError(
                    f"The trials of the task '{stimulus}' have different interest areas, so they showed "
                    "different things. Name the trial variable that tells what was shown, with "
                    f"{argument('Reading.columns', {'task': 'NAME'})}."
                )
            if file:
                file.note("read", f"{len(areas):,} boxes for the task {stimulus}, for all who did it.")
    return drawn
