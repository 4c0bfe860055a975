"""From a screen's pixels to the line, column and word that were shown there.

A table of boxes has a row for each piece of text, with its `EDGES` in pixels, its `line`, its first `column`
and its `text`.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints
from gazeload_base.errors import InputError
from gazeload_features.syntax.words import Words

EDGES = ["left", "top", "right", "bottom"]
# How to aggregate boxes into the one around them all.
EXTENT = {"left": "min", "top": "min", "right": "max", "bottom": "max"}
# The ways in which a picture can be shown on a screen.
PLACEMENTS = ("centre", "top-left", "fit", "stretch")
# A width and a height, in pixels.
Size = tuple[int, int]

# How far from a box a point may lie, in line pitches. Readers land beside a line's end more readily than
# between two lines.
_REACH_ACROSS = 2.0
_REACH_DOWN = 0.75
# This bounds the memory of the distances between a batch of points and all boxes.
_CELLS_PER_BATCH = 2_000_000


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
        has_corner = np.isfinite([self.left, self.top]).all()
        sizes = (self.character_width, self.line_height, self.tab_size, self.first_line)
        if not has_corner or not all(0 < size < 10**6 for size in sizes):
            raise InputError(
                "The editor's character width, line height, tab size and first line must be above 0."
            )


def locate(boxes: pd.DataFrame, x: Floats, y: Floats) -> pd.DataFrame:
    """Find the `line`, `column` and `word` at each point. All are missing for a point far from every box."""
    return places_in(boxes, _nearest_boxes(boxes, x, y), x)


def places_in(boxes: pd.DataFrame, positions: Ints, x: Floats) -> pd.DataFrame:
    """Find the `line`, `column` and `word` at each `x`, in the box at each position. -1 stands for no box."""
    hits = boxes.reset_index(drop=True).reindex(index=positions, columns=[*EDGES, "line", "column", "text"])
    hits = hits.reset_index(drop=True).astype({"text": "str"})
    widths = (hits["right"] - hits["left"]).clip(1e-6)
    shares = ((x - hits["left"]) / widths).fillna(0)
    lengths = hits["text"].str.len()
    offsets = np.floor(shares * lengths + 1e-9).clip(0, lengths - 1)

    fixated_words = hits["text"].copy()
    are_single_words = "is_word" in boxes and boxes["is_word"].all()
    if not are_single_words:
        for text, rows in hits.groupby("text").indices.items():
            words = Words.of(text.replace("\n", " "))
            if len(words):
                lines = np.ones(len(rows), dtype=np.intp)
                columns = offsets.to_numpy()[rows] + 1
                spellings = np.array(words.spelled(), dtype=object)
                fixated_words.iloc[rows] = spellings[words.at(lines, columns)]
    return pd.DataFrame({"line": hits["line"], "column": hits["column"] + offsets, "word": fixated_words})


def editor_boxes(text: str, editor: Editor) -> pd.DataFrame:
    """Lay a text out as an editor shows it, with a box for each line or each of its parts between tabs."""
    shown_lines = text.split("\n")[editor.first_line - 1 :]
    rows = []
    for number, line in enumerate(shown_lines, editor.first_line):
        top = editor.top + (number - editor.first_line) * editor.line_height
        for part in re.finditer(r"\S(?:[^\t]*\S)?", line):
            columns_before = len(line[: part.start()].expandtabs(editor.tab_size))
            left = editor.left + columns_before * editor.character_width
            right = left + len(part[0]) * editor.character_width
            rows.append((left, top, right, top + editor.line_height, number, part.start() + 1, part[0]))
    return pd.DataFrame(rows, columns=[*EDGES, "line", "column", "text"])


def line_extents(boxes: pd.DataFrame) -> pd.DataFrame:
    """Join the boxes of each line into one."""
    return boxes.groupby("line").agg({"left": "min", "top": "median", "right": "max", "bottom": "median"})


def line_pitch(boxes: pd.DataFrame) -> float:
    """Estimate the distance from one line to the next, in pixels."""
    lines = line_extents(boxes)
    height = float((lines["bottom"] - lines["top"]).median())
    middles = np.sort(lines["top"] + lines["bottom"]) / 2
    # Blank lines have no box, and lengthen many of the steps, so a low quantile is taken.
    pitch = float(np.quantile(np.diff(middles), 0.3)) if len(middles) > 1 else height
    return max(pitch, height / 2, 1)


def picture_to_screen(
    picture: Size, screen: Size, placement: str, scaling: float = 1
) -> tuple[Floats, Floats]:
    """Compute the factors and the shifts, across and down, that turn a picture's pixels into the screen's.

    `scaling` is the display's, which enlarges a picture unless that is sized to the screen anyway.
    """
    ratios = np.divide(screen, picture)
    if placement == "stretch":
        factors = ratios
    elif placement == "fit":
        factors = np.full(2, ratios.min())
    else:
        factors = np.full(2, scaling)
    if placement == "top-left":
        return factors, np.zeros(2)
    return factors, (screen - factors * picture) / 2


def likely_placement(picture: Size, screen: Size) -> str | None:
    """Guess how a picture was shown, or give None if the sizes do not tell.

    A smaller picture of the screen's shape may as well have been enlarged as not.
    """
    if picture == screen:
        return "centre"
    across, down = np.divide(screen, picture)
    is_same_shape = abs(across / down - 1) < 0.01
    if is_same_shape and across < 1:
        return "fit"
    if not is_same_shape and min(across, down) >= 1:
        return "centre"
    return None


def _nearest_boxes(boxes: pd.DataFrame, x: Floats, y: Floats) -> Ints:
    """Find the position of each point's box, or -1 if none is near."""
    edges = boxes[EDGES].to_numpy(dtype=float).T
    pitch = line_pitch(boxes)
    known_points = np.flatnonzero(~np.isnan(x + y))
    batch_size = max(1, _CELLS_PER_BATCH // len(boxes))
    positions = np.full(len(x), -1)
    for first in range(0, len(known_points), batch_size):
        batch = known_points[first : first + batch_size]
        positions[batch] = _nearest_in_batch(edges, pitch, x[batch, None], y[batch, None])
    return positions


def _nearest_in_batch(edges: Floats, pitch: float, x: Floats, y: Floats) -> Ints:
    """Do that for `edges` of the shape (4, boxes), and `x` and `y` of the shape (points, 1)."""
    left, top, right, bottom = edges
    # The distance from each box is 0 inside it, and 1 at the end of its reach.
    gap_across = np.maximum(left - x, x - right).clip(0)
    gap_down = np.maximum(top - y, y - bottom).clip(0)
    distances = np.hypot(gap_across / (_REACH_ACROSS * pitch), gap_down / (_REACH_DOWN * pitch))

    # Where boxes overlap, the nearest centre wins.
    from_centre_across = (x - (left + right) / 2) / (right - left + 1)
    from_centre_down = (y - (top + bottom) / 2) / pitch
    from_centre = np.hypot(from_centre_across, from_centre_down)
    # A point on an edge that two boxes share is in the one that begins there.
    from_centre += (x == right) | (y == bottom)

    # A box that holds the point costs less than 1, and any other more.
    costs = np.where(distances > 0, 1 + distances, from_centre / (1 + from_centre))
    nearest = costs.argmin(axis=1)
    is_in_reach = distances[np.arange(len(x)), nearest] <= 1
    return np.where(is_in_reach, nearest, -1)
