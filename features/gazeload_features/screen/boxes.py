"""From a screen's pixels to the line, column and word that were shown there."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints
from gazeload_base.errors import InputError
from gazeload_features.syntax.words import Words

PLACEMENTS = ("centre", "top-left", "fit", "stretch")
Size = tuple[int, int]


def shown_at(picture: Size, screen: Size, placement: str, scaling: float = 1) -> tuple[Floats, Floats]:
    """The factors and the shifts, across and down, that turn the picture's pixels into the screen's.

    `scaling` is the display's, which enlarges a picture unless that is sized to the screen anyway.
    """
    ratios = np.divide(screen, picture)
    factors = (
        ratios if placement == "stretch" else np.full(2, ratios.min() if placement == "fit" else scaling)
    )
    return factors, (screen - factors * picture) / 2 * (placement != "top-left")


def likely_placement(picture: Size, screen: Size) -> str | None:
    """None for a smaller picture of the screen's shape, which may as well have been enlarged as not."""
    across, down = np.divide(screen, picture)
    is_same_shape = abs(across / down - 1) < 0.01
    if picture == screen or (not is_same_shape and min(across, down) >= 1):
        return "centre"
    return "fit" if is_same_shape and across < 1 else None


EDGES = ["left", "top", "right", "bottom"]

# How to aggregate boxes into the one around them all.
EXTENT = {"left": "min", "top": "min", "right": "max", "bottom": "max"}

_CELLS_AT_ONCE = 2_000_000

# Readers land beside a line's end more readily than between two lines. Both are in line pitches.
_REACH_ACROSS, _REACH_DOWN = 2.0, 0.75


@dataclass(frozen=True)
class Editor:
    """Where code was shown, in a font of fixed width and without scrolling. All sizes are in pixels.

    Args:
        left: The left edge of the first column.
        top: The top edge of the topmost line.
        character_width: The width of one character.
        line_height: The distance from one line to the next.
        tab_size: The number of columns from one tab stop to the next.
        first_line: The number of the topmost line.
    """

    left: float
    top: float
    character_width: float
    line_height: float
    tab_size: int = 4
    first_line: int = 1

    def __post_init__(self) -> None:
        sizes = (self.character_width, self.line_height, self.tab_size, self.first_line)
        if not (np.isfinite([self.left, self.top]).all() and all(0 < size < 10**6 for size in sizes)):
            raise InputError(
                "The editor's character width, line height, tab size and first line must be above 0."
            )


def editor_boxes(text: str, editor: Editor) -> pd.DataFrame:
    """A box for each line, or for each of its parts between tabs."""
    rows = []
    for number, line in list(enumerate(text.split("\n"), 1))[editor.first_line - 1 :]:
        top = editor.top + (number - editor.first_line) * editor.line_height
        for part in re.finditer(r"\S(?:[^\t]*\S)?", line):
            left = (
                editor.left + len(line[: part.start()].expandtabs(editor.tab_size)) * editor.character_width
            )
            right = left + len(part[0]) * editor.character_width
            rows.append((left, top, right, top + editor.line_height, number, part.start() + 1, part[0]))
    return pd.DataFrame(rows, columns=[*EDGES, "line", "column", "text"])


def line_extents(boxes: pd.DataFrame) -> pd.DataFrame:
    """One box for each line."""
    return boxes.groupby("line").agg({"left": "min", "top": "median", "right": "max", "bottom": "median"})


def line_pitch(boxes: pd.DataFrame) -> float:
    lines = line_extents(boxes)
    steps = np.diff(np.sort(lines["top"] + lines["bottom"]) / 2)
    height = float((lines["bottom"] - lines["top"]).median())
    return max(float(np.quantile(steps, 0.3)) if len(steps) else height, height / 2, 1)


def nearest_boxes(boxes: pd.DataFrame, x: Floats, y: Floats) -> Ints:
    """Each point's box by position, or -1 if none is near. Where boxes overlap, the nearest centre wins."""
    left, top, right, bottom = boxes[EDGES].to_numpy(dtype=float).T
    pitch, found = line_pitch(boxes), np.full(len(x), -1)
    known, step = np.flatnonzero(~np.isnan(x + y)), max(1, _CELLS_AT_ONCE // len(boxes))
    for rows in (known[first : first + step] for first in range(0, len(known), step)):
        across, down = x[rows, None], y[rows, None]
        beside = np.maximum(left - across, across - right).clip(0) / (_REACH_ACROSS * pitch)
        above = np.maximum(top - down, down - bottom).clip(0) / (_REACH_DOWN * pitch)
        outside = np.hypot(beside, above)
        off_centre = np.hypot(
            (across - (left + right) / 2) / (right - left + 1), (down - (top + bottom) / 2) / pitch
        )
        # A point on an edge that two boxes share is in the one that begins there.
        off_centre += (across == right) | (down == bottom)
        best = np.where(outside > 0, 1 + outside, off_centre / (1 + off_centre)).argmin(axis=1)
        found[rows] = np.where(outside[np.arange(len(rows)), best] <= 1, best, -1)
    return found


def places_in(boxes: pd.DataFrame, found: Ints, x: Floats) -> pd.DataFrame:
    """The line, column and word at `x` in each of the boxes found. All are missing for -1."""
    own = boxes.reset_index(drop=True).reindex(index=found, columns=[*EDGES, "line", "column", "text"])
    own = own.reset_index(drop=True).astype({"text": "str"})
    lengths = own["text"].str.len()
    shares = ((x - own["left"]) / (own["right"] - own["left"]).clip(1e-6)).fillna(0)
    offsets = np.floor(shares * lengths + 1e-9).clip(0, lengths - 1)
    words = own["text"].copy()
    if "is_word" not in boxes or not boxes["is_word"].all():
        for text, rows in own.groupby("text").indices.items():
            if len(split := Words.of(text.replace("\n", " "))):
                at = split.at(np.ones(len(rows), dtype=np.intp), offsets.to_numpy()[rows] + 1)
                words.iloc[rows] = np.array(split.spelled(), dtype=object)[at]
    return pd.DataFrame({"line": own["line"], "column": own["column"] + offsets, "word": words})


def locate(boxes: pd.DataFrame, x: Floats, y: Floats) -> pd.DataFrame:
    return places_in(boxes, nearest_boxes(boxes, x, y), x)
