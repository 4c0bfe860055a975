"""From boxes as they were drawn to boxes that know their line, column and text."""

import numpy as np
import pandas as pd

from gazeload.importing.readers.word_boxes import align_words, rebuild_text
from gazeload_base.errors import InputError
from gazeload_features.screen.boxes import EDGES, EXTENT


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
