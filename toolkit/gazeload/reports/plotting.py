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

from gazeload.reports.page import Picture
from gazeload_base.wording import figure_text

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers or dashes always differ too.
BLUE = "#0072B2"
RED = "#D55E00"
COLOURS = (BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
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
_NAME_WIDTH = 28
_TITLE_CHARACTERS_AN_INCH = 14
_TITLE_LINE_INCHES = 0.18


@contextmanager
def our_style() -> Iterator[None]:
    """Apply our settings to the figures that are made or saved within."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # The page sets the text in the reader's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def picture(
    draw: Callable[[Figure], object], width: float, height: float, alternative: str, subject: str = ""
) -> Picture:
    """Let `draw` fill a figure of this size in inches, and save it. Equal figures give equal files.

    The `subject`, such as the target, is written above it, so that a saved figure says what it is of.
    """
    svg, pdf = io.StringIO(), io.BytesIO()
    title = textwrap.fill(subject, int(width * _TITLE_CHARACTERS_AN_INCH), max_lines=3, placeholder="...")
    with our_style():
        title_height = _TITLE_LINE_INCHES * len(title.splitlines())
        figure = Figure(figsize=(width, height + title_height), layout="constrained")
        if title:
            figure.suptitle(title, x=0.01, ha="left", size=9, color="0.3")
        draw(figure)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        # To find the layout takes as long as to draw, and once is enough.
        figure.set_layout_engine(None)
        figure.savefig(pdf, format="pdf", metadata=dict.fromkeys(["Creator", "Producer", "CreationDate"]))
    document = svg.getvalue()
    element = document[document.index("<svg") :]
    return Picture(element, pdf.getvalue(), alternative, width)


def name_rows(axes: Axes, names: Sequence[str], lines: int = 2) -> None:
    """Give each name a row, from the top down."""
    axes.set_yticks(range(len(names)), [wrapped(name, lines) for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)


def row_offsets(series_count: int) -> np.ndarray:
    """Spread several series evenly about the middle of the row that they share."""
    return (np.arange(series_count) - (series_count - 1) / 2) * 0.7 / series_count


def mark_zero(axes: Axes, on_x: bool = True) -> None:
    """Draw a line at zero of the x or the y axis, over the grid and under the data."""
    draw_line = axes.axvline if on_x else axes.axhline
    draw_line(0, color="0.3", linewidth=0.9, zorder=0.8, gid="zero")


def draw_intervals(axes: Axes, names: Sequence[str], estimates: np.ndarray, colours: Any = BLUE) -> None:
    """Draw a dot with its interval for each name. `estimates` has the shape (names, 3): value, low, high."""
    values, lows, highs = estimates.T
    axes.hlines(range(len(names)), lows, highs, colours, linewidth=2)
    axes.scatter(values, range(len(names)), color=colours, zorder=3)
    name_rows(axes, names)


def write_values(axes: Axes, texts: Sequence[str]) -> None:
    """Write a text to the right of each row."""
    for row, text in enumerate(texts):
        axes.text(1.02, row, text, transform=axes.get_yaxis_transform(), va="center", size=9)


def interval_picture(
    names: Sequence[str],
    estimates: np.ndarray,
    axis_label: str,
    subject: str,
    colours: Any = BLUE,
    zero: bool = False,
) -> Picture:
    """Plot a row for each name, with its value in figures too. `estimates` are as in `draw_intervals`."""
    texts = [figure_text(value) for value in estimates[:, 0]]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        draw_intervals(axes, names, estimates, colours)
        write_values(axes, texts)
        if zero:
            mark_zero(axes)
        axes.locator_params(axis="x", nbins=5)
        axes.set_xlabel(textwrap.fill(f"{axis_label}, with 95% interval", 48))

    values = ", ".join(f"{name} {text}" for name, text in zip(names, texts, strict=True))
    return picture(draw, 5.4, 0.8 + 0.36 * len(names), f"{axis_label}: {values}.", subject)


def wrapped(name: str, lines: int = 2) -> str:
    return textwrap.fill(name, _NAME_WIDTH, max_lines=lines, placeholder="...")
