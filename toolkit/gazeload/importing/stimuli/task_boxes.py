"""Giving each task its boxes, and each fixation its line, column and word."""

import numpy as np
import pandas as pd

from gazeload.importing.notes import note
from gazeload.importing.readers.box_files import align_words, read_boxes, rebuild_text
from gazeload.importing.readers.export import ExportFile
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.task_files import StimulusFiles, file_by_path, file_by_task
from gazeload.study.placing import with_places
from gazeload_base.errors import InputError, argument
from gazeload_features.screen.boxes import EDGES, EXTENT, Editor, editor_boxes, places_in

# For each stimulus, its interest areas as they were given, and their file if they came from one.
_AreasByStimulus = dict[str, tuple[pd.DataFrame, ExportFile | None]]


def find_boxes(
    gaze: TrialTables, files: list[ExportFile], stimulus_files: StimulusFiles, editor: Editor | None
) -> dict[str, pd.DataFrame]:
    """Find each stimulus's boxes in the messages or the files, or else by the editor's geometry.

    A stimulus that has words in its boxes but no code gets their text as its code.
    """
    areas_by_stimulus = _areas_of_messages(gaze, files)
    _add_areas_of_files(areas_by_stimulus, files, gaze.stimulus_names)
    boxes = {}
    for stimulus, (areas, file) in areas_by_stimulus.items():
        text = stimulus_files.texts.get(stimulus)
        boxes[stimulus], rebuilt_text = _boxes_of_areas(areas, text, file.name if file else stimulus)
        add_note = file.note if file else note
        if rebuilt_text is not None:
            stimulus_files.add_code(stimulus, f"{stimulus}.txt", rebuilt_text)
            add_note(
                "assumed", "Without its code, the text is rebuilt from the words. Blank lines are estimates."
            )
        elif text is None and "line" not in areas:
            add_note("assumed", "Without its code, the lines are numbered as if none were blank.")
    if not editor:
        return boxes
    if not stimulus_files.texts:
        raise InputError(
            f"{argument('Stimuli.editor')} needs the code, and no source file fits a task. Name each "
            "file as its task."
        )
    computed = {stimulus: editor_boxes(text, editor) for stimulus, text in stimulus_files.texts.items()}
    return computed | boxes


def boxes_by_task(boxes: dict[str, pd.DataFrame], stimuli: dict[str, str]) -> pd.DataFrame | None:
    """Put the boxes of all tasks in one table, with the id of each as `area`."""
    tables = []
    for task, stimulus in stimuli.items():
        if stimulus in boxes and len(boxes[stimulus]):
            tables.append(boxes[stimulus].rename_axis("area").reset_index().assign(task=task))
    return pd.concat(tables, ignore_index=True) if tables else None


def place_on_boxes(fixations: pd.DataFrame, boxes: pd.DataFrame) -> pd.DataFrame:
    """Place fixations by their pixels, or else by their interest areas' ids. An editor's own lines stay."""
    clues = fixations.reindex(columns=["x", "y", "line", "area"])
    trial_has = clues.notna().groupby([fixations["participant"], fixations["task"]]).transform("any")
    if trial_has["x"].any() and trial_has["y"].any():
        fixations = with_places(fixations, boxes, trial_has["x"] & ~trial_has["line"])
    has_only_ids = trial_has["area"] & ~trial_has["x"]
    for task, rows in clues[has_only_ids].groupby(fixations["task"]):
        task_boxes = boxes[boxes["task"] == task]
        if "is_word" in task_boxes and task_boxes["is_word"].any():
            positions = pd.Index(task_boxes["area"]).get_indexer(rows["area"])
            places = places_in(task_boxes, positions, rows["x"].to_numpy())
            fixations = places.set_axis(rows.index).combine_first(fixations)
    return fixations


def _areas_of_messages(gaze: TrialTables, files: list[ExportFile]) -> _AreasByStimulus:
    """Collect the areas that EyeLink's messages draw or name. All trials of a stimulus must have the same."""
    areas_by_stimulus: _AreasByStimulus = {}
    for task, uses in gaze.areas.items():
        stimulus = gaze.stimuli[task]
        for participant, areas_or_path in uses:
            file = None
            areas = areas_or_path
            if isinstance(areas_or_path, str):
                file = file_by_path(files, areas_or_path, [participant])
                if file is None:
                    continue
                areas = read_boxes(file)
            first_areas, _ = areas_by_stimulus.setdefault(stimulus, (areas, file))
            if not first_areas.equals(areas):
                raise InputError(
                    f"The trials of the task '{stimulus}' have different interest areas, so they showed "
                    "different things. Name the trial variable that tells what was shown, with "
                    f"{argument('Reading.columns', {'task': 'NAME'})}."
                )
            if file:
                file.note("read", f"{len(areas):,} boxes for the task {stimulus}, for all who did it.")
    return areas_by_stimulus


def _add_areas_of_files(
    areas_by_stimulus: _AreasByStimulus, files: list[ExportFile], stimuli: list[str]
) -> None:
    """Add the files that no message has named, by their column `task` or else by their names."""
    unclaimed = {file: read_boxes(file) for file in files if not file.notes}
    without_tasks = []
    for file, areas in unclaimed.items():
        if "task" not in areas:
            without_tasks.append(file)
            continue
        for stimulus, task_areas in areas.groupby("task"):
            if stimulus in stimuli:
                areas_by_stimulus.setdefault(stimulus, (task_areas, file))
                file.note("read", f"{len(task_areas):,} boxes for {stimulus}.")
    without_areas = [stimulus for stimulus in stimuli if stimulus not in areas_by_stimulus]
    for stimulus, file in file_by_task(without_tasks, without_areas).items():
        areas_by_stimulus[stimulus] = unclaimed[file], file
        file.note("read", f"{len(unclaimed[file]):,} boxes for {stimulus}.")


def _boxes_of_areas(areas: pd.DataFrame, text: str | None, name: str) -> tuple[pd.DataFrame, str | None]:
    """Give each area its line and column. Also return the text, if it had to be rebuilt from the words."""
    words = pd.Series("", areas.index, dtype="str")
    if "word" in areas:
        words = areas["word"].fillna("").str.strip()
    areas = areas.assign(word=words)
    if "line" in areas:
        return _boxes_with_given_lines(areas, text), None
    if (words == "").all():
        return _line_boxes(areas, text, name), None
    areas = areas[words != ""]
    rebuilt_text = rebuild_text(areas) if text is None else None
    try:
        places = align_words(areas, text or rebuilt_text or "", f"The code for {name}")
    except InputError:
        # The labels of line boxes are names, such as `line 3`.
        if text is not None and len(areas) == len(_filled_lines(text)):
            return _line_boxes(areas, text, name), None
        raise
    return _word_boxes(areas.assign(line=places["line"], column=places["column"])), rebuilt_text


def _word_boxes(areas: pd.DataFrame) -> pd.DataFrame:
    """Keep the columns of a study's boxes. They are boxes of words if any line has several."""
    is_word = (areas.groupby("line").size() > 1).any()
    boxes = areas.filter([*EDGES, "line", "column"])
    return boxes.assign(text=areas["word"].replace("", None), is_word=int(is_word))


def _boxes_with_given_lines(areas: pd.DataFrame, text: str | None) -> pd.DataFrame:
    """Complete areas that state their lines: join those without words, and find the columns of the others."""
    if (areas["word"] == "").all():
        boxes = areas.groupby("line", as_index=False).agg(EXTENT)
        return boxes if text is None else boxes.join(_filled_lines(text), on="line")
    if "column" in areas:
        return _word_boxes(areas)
    areas = areas.sort_values(["line", "left"])
    lines = dict(enumerate((text or "").split("\n"), 1))
    columns = []
    for number, words in areas.groupby("line")["word"]:
        line = lines.get(number, "") if text else " ".join(words)
        cursor = 0
        for word in words:
            position = line.find(word, cursor)
            if position < 0:
                columns.append(np.nan)
            else:
                columns.append(position + 1)
                cursor = position + len(word)
    return _word_boxes(areas.assign(column=columns))


def _line_boxes(areas: pd.DataFrame, text: str | None, name: str) -> pd.DataFrame:
    """Join areas side by side into one box a line. Without the text, lines are numbered as they come."""
    areas = areas.assign(middle=(areas["top"] + areas["bottom"]) / 2).sort_values("middle")
    row = (areas["middle"] > areas["bottom"].shift()).cumsum()
    boxes = areas.groupby(row).agg(EXTENT).reset_index(drop=True)
    if text is None:
        return boxes.assign(line=boxes.index + 1)
    filled = _filled_lines(text)
    if len(boxes) == len(filled):
        return boxes.join(filled.reset_index())
    line_count = text.rstrip("\n").count("\n") + 1
    if len(boxes) == line_count:
        return boxes.assign(line=boxes.index + 1).join(filled, on="line")
    raise InputError(
        f"{name} has boxes for {len(boxes)} lines, but its code has {len(filled)} that are not blank. "
        "Give the text that was shown, or a column `line` in the boxes."
    )


def _filled_lines(text: str) -> pd.DataFrame:
    """Tabulate the first `column` and the `text` of each line that is not blank, by its number."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            indent = len(line) - len(line.lstrip())
            rows.append((number, indent + 1, line.strip()))
    return pd.DataFrame(rows, columns=["line", "column", "text"]).set_index("line")
