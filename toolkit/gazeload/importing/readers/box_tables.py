"""Tables of word or line boxes, such as those of the EMIP data set."""

import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.interest_areas import has_interest_areas, parse_interest_areas
from gazeload.importing.readers.vendor_table import has_header, parse_vendor_table
from gazeload_features.screen.boxes import EDGES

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
