"""Giving each task its boxes, and each fixation its line, column and word."""

import numpy as np
import pandas as pd

from gazeload.importing.notes import note
from gazeload.importing.readers.box_files import align_words, read_boxes, rebuild_text
from gazeload.importing.readers.export import ExportFile
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.task_files import Shown, by_path, by_task
from gazeload.study.placing import with_places
from gazeload_base.errors import InputError, argument
from gazeload_features.screen.boxes import EDGES, EXTENT, Editor, editor_boxes, places_in


def layout(areas: pd.DataFrame, text: str | None, name: str) -> tuple[pd.DataFrame, str | None]:
    """The boxes, and the text that they show, if it had to be rebuilt from their words."""
    words = (
        areas["word"].fillna("").str.strip() if "word" in areas else pd.Series("", areas.index, dtype="str")
    )
    areas = areas.assign(word=words)
    if "line" in areas:
        return _with_lines(areas, text), None
    if (words == "").all():
        return _line_boxes(areas, text, name), None
    areas = areas[words != ""]
    rebuilt = rebuild_text(areas) if text is None else None
    try:
        places = align_words(areas, text or rebuilt or "", f"The code for {name}")
    except InputError:
        # The labels of line boxes are names, such as `line 3`.
        if text is not None and len(areas) == len(_filled_lines(text)):
            return _line_boxes(areas, text, name), None
        raise
    return _word_boxes(areas.assign(line=places["line"], column=places["column"])), rebuilt


def _word_boxes(areas: pd.DataFrame) -> pd.DataFrame:
    is_word = (areas.groupby("line")["line"].transform("size") > 1).any()
    return areas.filter([*EDGES, "line", "column"]).assign(
        text=areas["word"].replace("", None), is_word=int(is_word)
    )


def _with_lines(areas: pd.DataFrame, text: str | None) -> pd.DataFrame:
    if (areas["word"] == "").all():
        boxes = areas.groupby("line", as_index=False).agg(EXTENT)
        return boxes if text is None else boxes.join(_filled_lines(text), on="line")
    if "column" in areas:
        return _word_boxes(areas)
    ordered, lines = areas.sort_values(["line", "left"]), dict(enumerate((text or "").split("\n"), 1))
    columns = []
    for line, words in ordered.groupby("line")["word"]:
        cursor, written = 0, lines.get(line, "") if text else " ".join(words)
        for word in words:
            found = written.find(word, cursor)
            columns.append(found + 1 if found >= 0 else np.nan)
            cursor = found + len(word) if found >= 0 else cursor
    return _word_boxes(ordered.assign(column=columns))


def _line_boxes(areas: pd.DataFrame, text: str | None, name: str) -> pd.DataFrame:
    """Boxes side by side are one line. Without the text, lines are numbered as they come."""
    areas = areas.assign(middle=(areas["top"] + areas["bottom"]) / 2).sort_values("middle")
    row = (areas["middle"] > areas["bottom"].shift()).cumsum()
    boxes = areas.groupby(row).agg(EXTENT).reset_index(drop=True)
    if text is None:
        return boxes.assign(line=boxes.index + 1)
    filled = _filled_lines(text)
    if len(boxes) == len(filled):
        return boxes.join(filled.reset_index())
    if len(boxes) == text.rstrip("\n").count("\n") + 1:
        return boxes.assign(line=boxes.index + 1).join(filled, on="line")
    raise InputError(
        f"{name} has boxes for {len(boxes)} lines, but its code has {len(filled)} that are not blank. "
        "Give the text that was shown, or a column `line` in the boxes."
    )


def _filled_lines(text: str) -> pd.DataFrame:
    rows = [
        (number, len(line) - len(line.lstrip()) + 1, line.strip())
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    ]
    return pd.DataFrame(rows, columns=["line", "column", "text"]).set_index("line")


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
