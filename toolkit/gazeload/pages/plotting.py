"""How every figure is drawn: in one style, as SVG for the page and as PDF for a paper."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazeload.pages.exhibits import Picture

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers or dashes always differ too.
COLOURS = BLUE, RED, *_ = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^v"
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gazeload",
    # Publishers refuse the default, Type 3.
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_LONGEST_NAME = 28


@contextmanager
def our_style() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # The page sets the text in the reader's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def picture(draw: Callable[[Figure], object], width: float, height: float, alternative: str) -> Picture:
    with our_style():
        draw(figure := Figure(figsize=(width, height), layout="constrained"))
        return picture_of(figure, alternative)


def picture_of(figure: Figure, alternative: str) -> Picture:
    svg, pdf = io.StringIO(), io.BytesIO()
    with our_style():
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        # To find the layout takes as long as to draw, and once is enough.
        figure.set_layout_engine(None)
        figure.savefig(pdf, format="pdf", metadata=dict.fromkeys(["Creator", "Producer", "CreationDate"]))
    return Picture(svg.getvalue()[svg.getvalue().index("<svg") :], pdf.getvalue(), alternative)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Give each name a row, from the top down."""
    axes.set_yticks(range(len(names)), list(map(wrapped, names)), parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)


def draw_intervals(axes: Axes, names: Sequence[str], rows: np.ndarray, colours: Any = BLUE) -> None:
    """`rows` has each value, with the low and the high end of its interval."""
    axes.hlines(range(len(names)), rows[:, 1], rows[:, 2], colours, linewidth=2)
    axes.scatter(rows[:, 0], range(len(names)), color=colours, zorder=3)
    name_rows(axes, names)


def wrapped(name: str) -> str:
    """A long name on two lines. A feature's is broken where its parts meet."""
    if "__" not in name or len(name) <= _LONGEST_NAME:
        return textwrap.fill(name, _LONGEST_NAME, max_lines=2, placeholder="...")
    first, joint, last = name.rpartition("__")
    return f"{first[: 2 * _LONGEST_NAME]}{joint}\n{last[: 2 * _LONGEST_NAME]}"
