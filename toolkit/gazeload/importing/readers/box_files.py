"""Files of word or line boxes, and the line and column of each box's word."""

import keyword
import math
import re

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.vendor_table import has_header, parse_vendor_table
from gazeload.io.table_reading import decode
from gazeload_base.errors import InputError
from gazeload_features.screen.boxes import EDGES

# Sets that Experiment Builder writes begin each line with a time offset.
_AREA = re.compile(r"(?i)\s*(?:-?\d+\s+)*(RECTANGLE|ELLIPSE|FREEHAND)\s+(\d{1,9})\s+(.*)")
_POINTS = re.compile(r"((?:-?[\d.]+,-?[\d.]+\s*)+)(.*)")
_FORM = "`RECTANGLE id left top right bottom label`"


def has_interest_areas(text: str) -> bool:
    rows = (row for row in text.splitlines() if row.strip() and not row.lstrip().startswith("#"))
    return bool(_AREA.fullmatch(next(rows, "")))


def read_interest_areas(content: bytes, name: str) -> pd.DataFrame:
    return parse_interest_areas(decode(content, name), name)


def parse_interest_areas(text: str, name: str) -> pd.DataFrame:
    """Each area's `left`, `top`, `right`, `bottom` and `word`, by rising id.

    Other shapes give their bounds.
    """
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                rows.append(_area(line))
            except ValueError:
                raise InputError(f"{name}, row {number} is not an interest area. Write {_FORM}.") from None
    if not rows:
        raise InputError(f"{name} holds no interest area. Write each as {_FORM}.")
    areas = pd.DataFrame(rows, columns=["area", "left", "top", "right", "bottom", "word"]).set_index("area")
    if not areas.index.is_unique:
        raise InputError(f"{name} has the id {areas.index[areas.index.duplicated()][0]} twice. Renumber one.")
    return areas.sort_index()


def _area(line: str) -> tuple[int, float, float, float, float, str]:
    match = _AREA.fullmatch(line)
    if not match:
        raise ValueError(line)
    if match[1].upper() == "FREEHAND" and (points := _POINTS.fullmatch(match[3])):
        corners, label = points[1].replace(",", " ").split(), points[2]
    else:
        left, top, right, bottom, *rest = match[3].split(maxsplit=4)
        corners, label = [left, top, right, bottom], "".join(rest)
    numbers = [float(corner.replace(",", ".")) for corner in corners]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(line)
    across, down = numbers[::2], numbers[1::2]
    return int(match[2]), min(across), min(down), max(across), max(down), label.strip()


_SPELLINGS = {
    "left": "left x1 x",
    "top": "top y1 y",
    "right": "right x2",
    "bottom": "bottom y2",
    "width": "width",
    "height": "height",
    "word": "word token text label",
    "level": "level kind",
    **{name: name for name in ("task", "line", "column")},
}

_HEADERS = (EDGES, ("x1", "y1", "x2", "y2"), ("x", "y", "width", "height"))


def has_boxes(file: ExportFile) -> bool:
    return has_interest_areas(file.head) or any(has_header(file, *names) for names in _HEADERS)


def read_boxes(file: ExportFile) -> pd.DataFrame:
    """The edges, and where given task, line, column and word. The index is each box's id."""
    if has_interest_areas(file.head):
        return parse_interest_areas(file.text(), file.name)
    table = parse_vendor_table(file.text(), file.name, _SPELLINGS, {})
    boxes = table.measurements([*EDGES, "line", "column"])
    for edge, start, size in (("right", "left", "width"), ("bottom", "top", "height")):
        if edge not in table:
            boxes[edge] = boxes[start] + table.numbers(size)
        for name in (start, edge if edge in table else size):
            table.reject(table.numbers(name).isna(), name, "has no number, but every box needs one.")
        table.reject(boxes[edge] < boxes[start], start, "lies beyond the box's other edge. Swap them.")
    if "line" in table:
        table.reject(
            ~(boxes["line"] >= 1) | (boxes["line"] % 1 > 0), "line", "is not a line. They count from 1."
        )
    boxes = boxes.assign(**{name: table.text(name) for name in ("task", "word") if name in table})
    is_line = table.text("level").str.casefold() == "line"
    if is_line.any() and not is_line.all():
        has_words = table.text("word")[~is_line].notna().all()
        boxes = boxes[is_line != has_words]
    return boxes.set_axis(pd.RangeIndex(1, len(boxes) + 1))


_INDENT = 4

# Line starts that lie further apart than this many characters are indented differently.
_INDENT_GAP = 1.6


def align_words(boxes: pd.DataFrame, text: str, name: str) -> pd.DataFrame:
    """Find each box's word in a text.

    `line`, `column` (from 1) and `word` for each box. The words must stand in the text in this order. Spaces
    count on neither side, as labels often drop them.
    """
    offsets = [offset for offset, letter in enumerate(text) if not letter.isspace()]
    letters, places, cursor, line = "".join(text.split()), [], 0, 1
    for area, word in boxes["word"].items():
        label = "".join(word.split())
        found = letters.find(label, cursor) if label else -1
        if found < 0:
            raise InputError(
                f"{name} lacks the word '{word}' of interest area {area} from line {line} on. "
                "Give the text that was shown, or remove the file."
            )
        start, cursor = offsets[found], found + len(label)
        line = text.count("\n", 0, start) + 1
        places.append((line, start - text.rfind("\n", 0, start), word))
    return pd.DataFrame(places, boxes.index, ["line", "column", "word"])


def rebuild_text(boxes: pd.DataFrame) -> str:
    """The text that the boxes show. Hand-drawn ones leave its spaces and blank lines to estimates."""
    across = (boxes["left"] + boxes["right"]) / 2
    down = (boxes["top"] + boxes["bottom"]) / 2
    # Boxes overlap and vary in height, so a line ends only where the next box goes back or lies below.
    opens = (across.diff() <= 0) | ((down > boxes["bottom"].shift()) & (boxes["top"] > down.shift()))
    lines = boxes.groupby(opens.cumsum())
    rows = zip(_blank_lines_before(lines), _indents(boxes, lines), lines["word"].agg(_joined), strict=True)
    return "".join("\n" * blank + " " * indent + words + "\n" for blank, indent, words in rows)


def _blank_lines_before(lines: "pd.api.typing.DataFrameGroupBy") -> list[int]:
    # Boxes are stretched into the free space around a line, so the tightest edges tell where it is.
    steps = np.diff((lines["top"].max() + lines["bottom"].min()) / 2)
    pitch = np.quantile(steps, 0.4) if len(steps) else 0
    return [0, *(int(pitch > 0 and step > 1.4 * pitch) for step in steps)]


def _indents(boxes: pd.DataFrame, lines: "pd.api.typing.DataFrameGroupBy") -> list[int]:
    character = ((boxes["right"] - boxes["left"]) / (boxes["word"].str.len() + 1)).median() or 1
    first = lines.first()
    # A line's first box is stretched to the left, and its last to the right.
    by_right_edge = first["right"] / character - first["word"].str.len() - 1
    starts = by_right_edge.where(lines.size() > 1, first["left"] / character + 1.5).sort_values()
    return ((starts.diff() > _INDENT_GAP).cumsum() * _INDENT).sort_index().tolist()


def _joined(words: pd.Series) -> str:
    text = ""
    for word in words:
        name = re.search(r"\w+$", text)
        is_call = word.startswith(("(", "[")) and name and not keyword.iskeyword(name[0])
        is_attribute = text.endswith(".") and re.match(r"[a-z_]", word)
        abuts = text.endswith(("(", "[")) or word.startswith((".", ",", ")", "]"))
        text += word if not text or is_call or is_attribute or abuts else f" {word}"
    return text
