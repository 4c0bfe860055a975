"""From word boxes in reading order to each word's line and column in a text."""

import keyword
import re

import numpy as np
import pandas as pd

from gazeload_base.errors import InputError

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
