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

_INDENT = 4
# Line starts that lie further apart than this many characters are indented differently.
_INDENT_GAP = 1.6


def has_boxes(file: ExportFile) -> bool:
    """Tell whether the file holds EyeLink's interest areas, or a table of boxes."""
    return _has_interest_areas(file.head) or any(has_header(file, *names) for names in _HEADERS)


def read_boxes(file: ExportFile) -> pd.DataFrame:
    """Read each box's edges, and where given its task, line, column and word. The index is its id."""
    if _has_interest_areas(file.head):
        return parse_interest_areas(file.text(), file.name)
    table = parse_vendor_table(file.text(), file.name, _SPELLINGS, {})
    boxes = table.measurements([*EDGES, "line", "column"])
    for start, end, size in (("left", "right", "width"), ("top", "bottom", "height")):
        if end not in table:
            boxes[end] = boxes[start] + table.numbers(size)
        for name in (start, end if end in table else size):
            table.reject(table.numbers(name).isna(), name, "has no number, but every box needs one.")
        table.reject(boxes[end] < boxes[start], start, "lies beyond the box's other edge. Swap them.")
    if "line" in table:
        is_wrong = ~(boxes["line"] >= 1) | (boxes["line"] % 1 > 0)
        table.reject(is_wrong, "line", "is not a line. They count from 1.")
    boxes = boxes.assign(**{name: table.text(name) for name in ("task", "word") if name in table})

    # Of a table with both levels, the words are used if all of them have their text.
    is_line = table.text("level").str.casefold() == "line"
    if is_line.any() and not is_line.all():
        has_words = table.text("word")[~is_line].notna().all()
        boxes = boxes[~is_line] if has_words else boxes[is_line]
    return boxes.set_axis(pd.RangeIndex(1, len(boxes) + 1))


def read_interest_areas(content: bytes, name: str) -> pd.DataFrame:
    return parse_interest_areas(decode(content, name), name)


def parse_interest_areas(text: str, name: str) -> pd.DataFrame:
    """Parse EyeLink's interest areas into `left`, `top`, `right`, `bottom` and `word`, by rising id.

    Shapes other than rectangles give their bounds.
    """
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if _is_blank_or_comment(line):
            continue
        try:
            rows.append(_parse_area(line))
        except ValueError:
            raise InputError(f"{name}, row {number} is not an interest area. Write {_FORM}.") from None
    if not rows:
        raise InputError(f"{name} holds no interest area. Write each as {_FORM}.")
    areas = pd.DataFrame(rows, columns=["area", "left", "top", "right", "bottom", "word"]).set_index("area")
    if not areas.index.is_unique:
        repeated = areas.index[areas.index.duplicated()]
        raise InputError(f"{name} has the id {repeated[0]} twice. Renumber one.")
    return areas.sort_index()


def _has_interest_areas(text: str) -> bool:
    lines = (line for line in text.splitlines() if not _is_blank_or_comment(line))
    return bool(_AREA.fullmatch(next(lines, "")))


def _is_blank_or_comment(line: str) -> bool:
    return not line.strip() or line.lstrip().startswith("#")


def _parse_area(line: str) -> tuple[int, float, float, float, float, str]:
    """Parse one area into its id, its four edges and its label, or raise a ValueError."""
    match = _AREA.fullmatch(line)
    if not match:
        raise ValueError(line)
    shape, area_id, rest = match.groups()
    outline = _POINTS.fullmatch(rest) if shape.upper() == "FREEHAND" else None
    if outline:
        coordinates = outline[1].replace(",", " ").split()
        label = outline[2]
    else:
        left, top, right, bottom, *words = rest.split(maxsplit=4)
        coordinates = [left, top, right, bottom]
        label = "".join(words)
    numbers = [float(coordinate.replace(",", ".")) for coordinate in coordinates]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(line)
    xs, ys = numbers[::2], numbers[1::2]
    return int(area_id), min(xs), min(ys), max(xs), max(ys), label.strip()


def align_words(boxes: pd.DataFrame, text: str, name: str) -> pd.DataFrame:
    """Find each box's word in a text, and return its `line`, its `column` (from 1) and the `word`.

    The words must stand in the text in this order. Spaces count on neither side, as labels often drop them.
    """
    letters = "".join(text.split())
    offsets = [offset for offset, letter in enumerate(text) if not letter.isspace()]
    places = []
    cursor = 0
    line = 1
    for area, word in boxes["word"].items():
        label = "".join(word.split())
        position = letters.find(label, cursor) if label else -1
        if position < 0:
            raise InputError(
                f"{name} lacks the word '{word}' of interest area {area} from line {line} on. "
                "Give the text that was shown, or remove the file."
            )
        cursor = position + len(label)
        start = offsets[position]
        line = text.count("\n", 0, start) + 1
        column = start - text.rfind("\n", 0, start)
        places.append((line, column, word))
    return pd.DataFrame(places, boxes.index, ["line", "column", "word"])


def rebuild_text(boxes: pd.DataFrame) -> str:
    """Rebuild the text that word boxes show. Hand-drawn ones leave spaces and blank lines to estimates."""
    middle_x = (boxes["left"] + boxes["right"]) / 2
    middle_y = (boxes["top"] + boxes["bottom"]) / 2
    # Boxes overlap and vary in height, so a line ends only where the next box goes back or lies below.
    goes_back = middle_x.diff() <= 0
    lies_below = (middle_y > boxes["bottom"].shift()) & (boxes["top"] > middle_y.shift())
    lines = boxes.groupby((goes_back | lies_below).cumsum())
    contents = lines["word"].agg(_join_words)
    text = ""
    for blanks, indent, content in zip(
        _blank_lines_before(lines), _indents(boxes, lines), contents, strict=True
    ):
        text += "\n" * blanks + " " * indent + content + "\n"
    return text


def _blank_lines_before(lines: "pd.api.typing.DataFrameGroupBy") -> list[int]:
    """Count one blank line before each line that lies further below the last than is usual."""
    # Boxes are stretched into the free space around a line, so the tightest edges tell where it is.
    middles = (lines["top"].max() + lines["bottom"].min()) / 2
    steps = np.diff(middles)
    pitch = np.quantile(steps, 0.4) if len(steps) else 0
    return [0, *(int(pitch > 0 and step > 1.4 * pitch) for step in steps)]


def _indents(boxes: pd.DataFrame, lines: "pd.api.typing.DataFrameGroupBy") -> list[int]:
    """Estimate each line's indent in spaces, by grouping the places at which the lines start."""
    widths = boxes["right"] - boxes["left"]
    character_width = (widths / (boxes["word"].str.len() + 1)).median() or 1
    first_boxes = lines.first()
    # A line's first box is stretched to the left, and its last to the right.
    by_right_edge = first_boxes["right"] / character_width - first_boxes["word"].str.len() - 1
    by_left_edge = first_boxes["left"] / character_width + 1.5
    starts = by_right_edge.where(lines.size() > 1, by_left_edge).sort_values()
    levels = (starts.diff() > _INDENT_GAP).cumsum()
    return (levels * _INDENT).sort_index().tolist()


def _join_words(words: pd.Series) -> str:
    """Join a line's words, with spaces where code usually has them."""
    text = ""
    for word in words:
        name = re.search(r"\w+$", text)
        is_call = word.startswith(("(", "[")) and name and not keyword.iskeyword(name[0])
        is_attribute = text.endswith(".") and re.match(r"[a-z_]", word)
        abuts = text.endswith(("(", "[")) or word.startswith((".", ",", ")", "]"))
        if text and not (is_call or is_attribute or abuts):
            text += " "
        text += word
    return text
