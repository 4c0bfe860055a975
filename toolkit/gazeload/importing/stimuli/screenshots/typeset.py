"""How wide a line's words and spaces would be in a typical font, to compare with a screenshot's ink."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import ImageFont

from gazeload_base.arrays import Floats

_SIZE = 200


@dataclass(frozen=True)
class Font:
    """One of matplotlib's fonts, which stands for all like it. Their words' widths vary by `leeway`."""

    file: str
    leeway: float


FONTS = (Font("DejaVuSansMono.ttf", 0.02), Font("DejaVuSans.ttf", 0.07), Font("STIXGeneral.ttf", 0.07))


@dataclass(frozen=True)
class SetLine:
    """A line's runs without a space. Lengths are in the font's size.

    `spans` has each run's offsets in the text, and `ink` where its ink begins and ends. `edges` tells where
    each character begins, and `middle` how far the middle of this line's ink lies below that of any text.
    """

    number: int
    text: str
    spans: np.ndarray
    ink: Floats
    edges: Floats
    middle: float
    space: float
    leeway: float


def set_lines(text: str, font: Font) -> list[SetLine]:
    """The lines that are not blank."""
    lines, space = [], _glyph(font, " ")[0]
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        advance, left, top, right, bottom = np.array([_glyph(font, letter) for letter in line]).T
        is_tab = np.array([letter == "\t" for letter in line])
        edges = np.r_[0, np.where(is_tab, 4 * space, advance).cumsum()]
        spans = np.array([run.span() for run in re.finditer(r"\S+", line)])
        first, last = spans[:, 0], spans[:, 1] - 1
        ink = np.column_stack([edges[first] + left[first], edges[last] + right[last]])
        is_inked = np.array([not letter.isspace() for letter in line])
        middle = (
            top[is_inked].min() + bottom[is_inked].max() - _glyph(font, "l")[2] - _glyph(font, "p")[4]
        ) / 2
        lines.append(SetLine(number, line, spans, ink, edges, middle, space, font.leeway))
    return lines


@cache
def _glyph(font: Font, letter: str) -> tuple[float, ...]:
    """The advance, and the left, top, right and bottom of the ink."""
    letter = " " if letter.isspace() else letter
    mask, (x, y) = loaded_font(font).getmask2(letter)
    left, top, right, bottom = mask.getbbox() or (0, 0, 0, 0)
    sizes = loaded_font(font).getlength(letter), x + left, y + top, x + right, y + bottom
    return tuple(size / _SIZE for size in sizes)


@cache
def loaded_font(font: Font) -> ImageFont.FreeTypeFont:
    # Importing matplotlib would take longer than all the rest.
    package = find_spec("matplotlib")
    assert package is not None
    return ImageFont.truetype(Path(str(package.origin)).parent / "mpl-data/fonts/ttf" / font.file, _SIZE)
