"""The ink of a screenshot: its letters, their runs, and the rows of its likeliest block of text."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gazeload_base.arrays import Bools, Floats, Ints
from gazeload_base.errors import InputError
from gazeload_features.screen.boxes import EXTENT

_MOST_PIXELS, _MOST_GLYPHS = 40_000_000, 40_000
_USUAL_WIDTH = 1920
# Out of 255. Faint comments have more, and a highlighted line or a JPEG's ripples have less.
_LEAST_CONTRAST = 40
# In glyph heights: what is longer is a rule or a frame, and what lies further apart is not one run of text.
_TALLEST, _WIDEST, _WIDEST_GAP = 2.6, 8, 2.2


@dataclass(frozen=True, eq=False)
class Ink:
    """`mask` tells which pixels are ink. `height` is that of a usual glyph, in pixels."""

    mask: Bools
    height: float

    @cached_property
    def glyphs(self) -> pd.DataFrame:
        """The edges of each blot of ink, and the `run` of text that it belongs to."""
        blots = _blots(self.mask)
        left, top, right, bottom = blots.to_numpy().T
        order, pairs = np.argsort(left, kind="stable"), []
        reach = left[order].searchsorted(right[order] + _WIDEST_GAP * self.height, "right")
        for place, (one, stop) in enumerate(zip(order, reach, strict=True)):
            others = order[place + 1 : stop]
            shared = np.minimum(bottom[one], bottom[others]) - np.maximum(top[one], top[others])
            beside = others[shared >= 0.5 * np.minimum(bottom[one] - top[one], bottom[others] - top[others])]
            pairs += [(one, other) for other in beside]
        return blots.assign(run=components(pairs, len(blots)))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The edges of each run of text, from the top. Stray dots, accents and underscores are none."""
        runs = self.glyphs.groupby("run").agg(EXTENT)
        return runs[runs["bottom"] - runs["top"] >= 0.55 * self.height].sort_values(["top", "left"])


def open_picture(content: bytes, name: str) -> Image.Image:
    """In grey. What is transparent counts as white."""
    try:
        picture = Image.open(io.BytesIO(content))
        if picture.width * picture.height > _MOST_PIXELS:
            raise InputError(f"{name} is over the limit of {_MOST_PIXELS:,} pixels. Scale it down.")
        white = Image.new("RGBA", picture.size, "white")
        return Image.alpha_composite(white, picture.convert("RGBA")).convert("L")
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} can't be read as a picture: {error}.") from error


def ink_of(picture: Image.Image) -> Ink:
    grey = np.asarray(picture, dtype=np.int16)
    # Text covers under half of any patch, so a patch's median is its background, whether light or dark.
    step = 4 * max(1, round(picture.width / _USUAL_WIDTH))
    coarse = ndimage.median_filter(grey[step // 2 :: step, step // 2 :: step], size=(7, 13))
    rows, columns = (
        np.minimum(np.arange(n) // step, m - 1) for n, m in zip(grey.shape, coarse.shape, strict=True)
    )
    mask = np.abs(grey - coarse[rows][:, columns]) > _LEAST_CONTRAST if coarse.size else grey < 0
    blots = _blots(mask)
    heights = (blots["bottom"] - blots["top"]).loc[lambda heights: heights > 3]
    if heights.empty or len(blots) > _MOST_GLYPHS:
        return Ink(np.zeros_like(mask), 1)
    height = float(heights.quantile(0.7))
    rules = _long_runs(mask, 0, _TALLEST * height) | _long_runs(mask, 1, _WIDEST * height)
    return Ink(mask & ~rules, height)


def components(pairs: list[tuple[int, int]], count: int) -> Ints:
    """For each of `count` things, the number of the group that these pairs link it to."""
    links = coo_array((np.ones(len(pairs)), np.reshape(pairs, (-1, 2)).T.astype(int)), (count, count))
    return connected_components(links, directed=False)[1]


def _blots(mask: Bools) -> pd.DataFrame:
    found = ndimage.find_objects(ndimage.label(mask, np.ones((3, 3)))[0])
    edges = [(across.start, down.start, across.stop, down.stop) for down, across in found]
    return pd.DataFrame(edges, columns=list(EXTENT), dtype=int)


def _long_runs(mask: Bools, axis: int, length: float) -> Bools:
    size = int(length) | 1
    return ndimage.maximum_filter1d(ndimage.minimum_filter1d(mask, size, axis), size, axis)


# Runs are of one block within this many rows down, and this many glyph heights across.
_ROWS_APART, _INDENT = 3.3, 7

# The least gap that is a space, in characters, by whether the font has a fixed width.
_SPACE = {True: 0.95, False: 0.6}

_LEAST_REGULARITY, _FEWEST_GLYPHS, _MOST_RUNS = 0.45, 10, 3000


def lines_in(ink: Ink, gaze: Floats) -> pd.DataFrame:
    """A box for each word. Where several blocks could be the code, the `gaze` helps to tell.

    `gaze` has a row of x and y for each fixation. Without a block of text, there is no box.
    """
    runs = ink.runs
    if not 0 < len(runs) <= _MOST_RUNS:
        return pd.DataFrame()
    blocks = [
        ink.glyphs[ink.glyphs["run"].isin(own.index)] for _, own in runs.groupby(_blocks(runs, ink.height))
    ]
    glyphs = max((_in_rows(one, runs) for one in blocks), key=lambda one: _merit(one, ink.height, gaze))
    glyphs = _without_prose(glyphs, ink.height)
    numbers = _line_numbers(glyphs, ink.height)
    if numbers.any():
        glyphs = glyphs[glyphs["row"].between(*glyphs.loc[numbers, "row"].agg(["min", "max"]))]
    code, rows = glyphs[~numbers[glyphs.index]], np.sort(glyphs["row"].unique())
    if code["row"].nunique() < 2:
        return pd.DataFrame()
    boxes = _words(code, ink.height)
    return boxes.assign(line=rows.searchsorted(boxes.pop("row")) + 1)


def _words(glyphs: pd.DataFrame, height: float) -> pd.DataFrame:
    """A box for each word. Its letters are unknown, so its `text` is its number, padded to its length."""
    regularity, width = _grid(glyphs, height)
    glyphs, is_fixed = glyphs.sort_values(["row", "left"]), regularity.median() > _LEAST_REGULARITY
    by_row = glyphs.groupby("row")
    gaps = glyphs["left"] - by_row["right"].cummax().groupby(glyphs["row"]).shift()
    if not is_fixed:
        width = float((glyphs["right"] - glyphs["left"]).mean() + gaps[gaps < height / 2].clip(0).mean())
        width = width if width > 0 else height
    begins = ~(gaps < _SPACE[bool(is_fixed)] * width)
    words = glyphs.groupby(begins.cumsum()).agg({"row": "first", "left": "min", "right": "max"})
    lengths = np.ceil((words["right"] - words["left"]) / width - 0.1).clip(lower=1).astype(int)
    numbers = (words.groupby("row").cumcount() + 1).astype(str)
    words = words.join(by_row.agg({"top": "min", "bottom": "max"}), on="row")
    spare = ((lengths * width - words["right"] + words["left"]) / 2).clip(lower=0)
    left, margin = words["left"] - spare, round(height / 4)
    return words.assign(
        left=left,
        right=words["right"] + spare,
        top=words["top"] - margin,
        bottom=words["bottom"] + margin,
        column=((left - left.min()) / width).round() + 1,
        text=[
            number.ljust(length, "\N{MIDDLE DOT}") for number, length in zip(numbers, lengths, strict=True)
        ],
        is_word=1,
    ).reset_index(drop=True)


def _blocks(runs: pd.DataFrame, height: float) -> np.ndarray:
    left, top, right, bottom = runs[list(EXTENT)].to_numpy(dtype=float).T
    down = np.subtract.outer(top + bottom, top + bottom) / 2
    across = np.maximum(left[:, None] - right, left - right[:, None])
    to_next = np.where((across < 0) & (down > height), down, np.inf).min(axis=0)
    pitch = np.quantile(to_next[np.isfinite(to_next)], 0.4) if np.isfinite(to_next).any() else height
    is_above = (across < 0) & (np.abs(down) < _ROWS_APART * pitch)
    # A bracket or a line number stands to the left of the lines beside it.
    is_short = np.minimum.outer(right - left, right - left) < 3 * height
    is_beside = (across < _INDENT * height) & (np.abs(down) < 1.6 * pitch) & is_short
    return components(list(map(tuple, np.argwhere(is_above | is_beside))), len(runs))


def _in_rows(glyphs: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    own = runs.loc[glyphs["run"].unique()].eval("middle = (top + bottom) / 2").sort_values("middle")
    return glyphs.assign(row=glyphs["run"].map((own["middle"] > own["bottom"].shift()).cumsum()))


def _regularity(glyphs: pd.DataFrame, height: float) -> pd.Series:
    return _grid(glyphs, height)[0]


def _grid(glyphs: pd.DataFrame, height: float) -> tuple[pd.Series, float]:
    """For each long row, how well its glyphs keep to one grid, from 0 to 1, and the width of its cells."""
    glyphs = glyphs[glyphs.groupby("row")["row"].transform("size") >= _FEWEST_GLYPHS]
    if glyphs.empty:
        return pd.Series(dtype=float), height
    widths = height * np.geomspace(0.5, 1.4, 400)
    phases = np.exp(1j * np.pi * (glyphs["left"] + glyphs["right"]).to_numpy()[:, None] / widths)
    by_row = pd.DataFrame(phases).groupby(glyphs["row"].to_numpy())
    lengths = by_row.sum().abs()
    best = lengths.sum().idxmax()
    return lengths[best] / by_row.size(), float(widths[best])


def _merit(glyphs: pd.DataFrame, height: float, gaze: Floats) -> float:
    """Code has many rows, a fixed width and indents, and is looked at."""
    rows, edges = glyphs.groupby("row").agg(EXTENT), glyphs.agg(EXTENT).to_numpy()
    is_inside = ((gaze > edges[:2] - height) & (gaze < edges[2:] + height)).all(axis=1)
    is_regular = _regularity(glyphs, height).median() > _LEAST_REGULARITY
    is_indented = np.ptp(rows["left"]) > 1.5 * height
    long_rows = (rows["right"] - rows["left"] > 4 * height).sum()
    return long_rows * (1 + 3 * is_regular) * (1 + is_indented) * (0.2 + is_inside.sum() / max(1, len(gaze)))


def _without_prose(glyphs: pd.DataFrame, height: float) -> pd.DataFrame:
    """Less a title above or a question below the code, where that has another font, and all beyond it."""
    regularity = _regularity(glyphs, height)
    if not regularity.median() > _LEAST_REGULARITY:
        return glyphs
    is_code = regularity > 0.65 * regularity.median()
    code, prose = regularity.index[is_code], regularity.index[~is_code]
    above, below = max(prose[prose < code.min()], default=-1), min(prose[prose > code.max()], default=np.inf)
    return glyphs[glyphs["row"].between(above, below, "neither")]


def _line_numbers(glyphs: pd.DataFrame, height: float) -> pd.Series:
    """Which glyphs are in a narrow column at the left that has something in nearly every row."""
    ordered = glyphs.sort_values("left")
    clear = ordered["left"] - ordered["right"].cummax().shift() > 0.5 * height
    is_number = glyphs["left"] < ordered.loc[clear, "left"].min()
    numbers = glyphs[is_number].groupby("row").agg(EXTENT)
    is_narrow = numbers["right"].max() - numbers["left"].min() < 4 * height
    return is_number & (is_narrow and len(numbers) >= max(3, 0.85 * glyphs["row"].nunique()))
