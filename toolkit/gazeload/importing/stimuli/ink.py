"""The ink of a screenshot, and the words of its likeliest block of code where the source is not known.

A glyph is a connected blot of ink, and a run is a row of glyphs that stand close together.
"""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gazeload_base.arrays import Bools, Floats, Ints
from gazeload_base.errors import InputError
from gazeload_features.screen.boxes import EXTENT

_MOST_PIXELS = 40_000_000
_MOST_GLYPHS = 40_000
_MOST_RUNS = 3000
_USUAL_WIDTH = 1920
# Out of 255. Faint comments have more, and a highlighted line or a JPEG's ripples have less.
_LEAST_CONTRAST = 40

# In glyph heights: what is taller or wider than this is a rule or a frame.
_TALLEST_GLYPH = 2.6
_WIDEST_GLYPH = 8
# In glyph heights: the widest gap within a run, and the deepest indent within a block.
_WIDEST_GAP = 2.2
_DEEPEST_INDENT = 7
# Runs are of one block within this many rows.
_ROWS_APART = 3.3

# The least gap that is a space, in characters.
_MONOSPACED_SPACE = 0.95
_PROPORTIONAL_SPACE = 0.6
# A font is monospaced if its rows are this regular. Only rows with enough glyphs can tell.
_LEAST_REGULARITY = 0.45
_FEWEST_GLYPHS = 10


@dataclass(frozen=True, eq=False)
class Ink:
    """The ink of a picture. `mask` tells its pixels, and `height` is that of a usual glyph."""

    mask: Bools
    height: float

    @cached_property
    def glyphs(self) -> pd.DataFrame:
        """The edges of each glyph, and the `run` that it belongs to."""
        blots = _blots(self.mask)
        left, top, right, bottom = blots.to_numpy().T
        heights = bottom - top
        order = np.argsort(left, kind="stable")
        reach = left[order].searchsorted(right[order] + _WIDEST_GAP * self.height, "right")
        neighbours = []
        for position, (glyph, stop) in enumerate(zip(order, reach, strict=True)):
            others = order[position + 1 : stop]
            overlaps = np.minimum(bottom[glyph], bottom[others]) - np.maximum(top[glyph], top[others])
            is_beside = overlaps >= 0.5 * np.minimum(heights[glyph], heights[others])
            neighbours += [(glyph, other) for other in others[is_beside]]
        return blots.assign(run=_linked_groups(neighbours, len(blots)))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The edges of each run of text, from the top. Stray dots, accents and underscores are none."""
        runs = self.glyphs.groupby("run").agg(EXTENT)
        is_text = runs["bottom"] - runs["top"] >= 0.55 * self.height
        return runs[is_text].sort_values(["top", "left"])


def open_picture(content: bytes, name: str) -> Image.Image:
    """Decode a picture in grey. What is transparent counts as white."""
    try:
        picture = Image.open(io.BytesIO(content))
        if picture.width * picture.height > _MOST_PIXELS:
            raise InputError(f"{name} is over the limit of {_MOST_PIXELS:,} pixels. Scale it down.")
        white = Image.new("RGBA", picture.size, "white")
        return Image.alpha_composite(white, picture.convert("RGBA")).convert("L")
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} can't be read as a picture: {error}.") from error


def ink_of(picture: Image.Image) -> Ink:
    """Find the pixels of a grey picture that stand out from their background, without rules and frames."""
    mask = _contrast_mask(np.asarray(picture, dtype=np.int16))
    blots = _blots(mask)
    heights = blots["bottom"] - blots["top"]
    heights = heights[heights > 3]
    if heights.empty or len(blots) > _MOST_GLYPHS:
        return Ink(np.zeros_like(mask), 1)
    height = float(heights.quantile(0.7))
    vertical_rules = _long_strokes(mask, 0, _TALLEST_GLYPH * height)
    horizontal_rules = _long_strokes(mask, 1, _WIDEST_GLYPH * height)
    return Ink(mask & ~(vertical_rules | horizontal_rules), height)


def find_word_boxes(ink: Ink, gaze: Floats) -> pd.DataFrame:
    """Find the block of text that is likeliest the code, and give each of its words a box.

    `gaze` has the x and y of each fixation, with the shape (fixations, 2). Without a block, there is no box.
    """
    runs = ink.runs
    if not 0 < len(runs) <= _MOST_RUNS:
        return pd.DataFrame()
    blocks = []
    for _, block_runs in runs.groupby(_block_of_runs(runs, ink.height)):
        block_glyphs = ink.glyphs[ink.glyphs["run"].isin(block_runs.index)]
        blocks.append(_number_rows(block_glyphs, runs))
    glyphs = max(blocks, key=lambda block: _code_likeness(block, ink.height, gaze))
    glyphs = _drop_prose_rows(glyphs, ink.height)

    is_line_number = _is_line_number(glyphs, ink.height)
    if is_line_number.any():
        numbered_rows = glyphs.loc[is_line_number, "row"]
        glyphs = glyphs[glyphs["row"].between(numbered_rows.min(), numbered_rows.max())]
    code = glyphs[~is_line_number[glyphs.index]]
    if code["row"].nunique() < 2:
        return pd.DataFrame()
    boxes = _group_into_words(code, ink.height)
    # A row with only its number is a blank line, and counts too.
    rows = np.sort(glyphs["row"].unique())
    return boxes.assign(line=rows.searchsorted(boxes["row"]) + 1).drop(columns="row")


def _contrast_mask(grey: np.ndarray) -> Bools:
    """Tell the pixels that differ from their background, whether that is light or dark."""
    height, width = grey.shape
    step = 4 * max(1, round(width / _USUAL_WIDTH))
    # Text covers under half of any patch, so a patch's median is its background.
    coarse = ndimage.median_filter(grey[step // 2 :: step, step // 2 :: step], size=(7, 13))
    if not coarse.size:
        return np.zeros(grey.shape, dtype=bool)
    rows = np.minimum(np.arange(height) // step, coarse.shape[0] - 1)
    columns = np.minimum(np.arange(width) // step, coarse.shape[1] - 1)
    return np.abs(grey - coarse[rows][:, columns]) > _LEAST_CONTRAST


def _blots(mask: Bools) -> pd.DataFrame:
    """Find the edges of each connected component of the mask."""
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    edges = [
        (across.start, down.start, across.stop, down.stop) for down, across in ndimage.find_objects(labels)
    ]
    return pd.DataFrame(edges, columns=list(EXTENT), dtype=int)


def _long_strokes(mask: Bools, axis: int, length: float) -> Bools:
    """Keep the strokes of at least this length along an axis, by a morphological opening."""
    odd_length = int(length) | 1
    eroded = ndimage.minimum_filter1d(mask, odd_length, axis)
    return ndimage.maximum_filter1d(eroded, odd_length, axis)


def _linked_groups(pairs: ArrayLike, count: int) -> Ints:
    """Number for each of `count` things the connected component that these pairs link it to."""
    firsts, seconds = np.reshape(pairs, (-1, 2)).T.astype(int)
    links = coo_array((np.ones(len(firsts)), (firsts, seconds)), (count, count))
    return connected_components(links, directed=False)[1]


def _block_of_runs(runs: pd.DataFrame, height: float) -> Ints:
    """Number each run's block of text. The arrays here have the shape (runs, runs)."""
    left, top, right, bottom = runs[list(EXTENT)].to_numpy(dtype=float).T
    distance_down = np.subtract.outer(top + bottom, top + bottom) / 2
    gap_across = np.maximum(left[:, None] - right, left - right[:, None])
    overlaps = gap_across < 0
    to_next_row = np.where(overlaps & (distance_down > height), distance_down, np.inf).min(axis=0)
    to_next_row = to_next_row[np.isfinite(to_next_row)]
    pitch = np.quantile(to_next_row, 0.4) if len(to_next_row) else height
    is_above = overlaps & (np.abs(distance_down) < _ROWS_APART * pitch)
    # A bracket or a line number stands to the left of the lines beside it.
    is_short = np.minimum.outer(right - left, right - left) < 3 * height
    is_beside = is_short & (gap_across < _DEEPEST_INDENT * height) & (np.abs(distance_down) < 1.6 * pitch)
    return _linked_groups(np.argwhere(is_above | is_beside), len(runs))


def _number_rows(glyphs: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Give each glyph its `row` from the top. A run opens a row if its middle is below the run before."""
    runs = runs.loc[glyphs["run"].unique()]
    runs = runs.assign(middle=(runs["top"] + runs["bottom"]) / 2).sort_values("middle")
    row_of_run = (runs["middle"] > runs["bottom"].shift()).cumsum()
    return glyphs.assign(row=glyphs["run"].map(row_of_run))


def _fit_grid(glyphs: pd.DataFrame, height: float) -> tuple[pd.Series, float]:
    """Find the grid of cells that the glyphs keep to best. Return each long row's regularity, and its width.

    A row's regularity is the mean resultant length of its glyphs' phases on the grid, from 0 to 1.
    """
    row_lengths = glyphs.groupby("row")["row"].transform("size")
    glyphs = glyphs[row_lengths >= _FEWEST_GLYPHS]
    if glyphs.empty:
        return pd.Series(dtype=float), height
    widths = height * np.geomspace(0.5, 1.4, 400)
    doubled_middles = (glyphs["left"] + glyphs["right"]).to_numpy()
    phases = np.exp(1j * np.pi * doubled_middles[:, None] / widths)  # (glyphs, widths)
    by_row = pd.DataFrame(phases).groupby(glyphs["row"].to_numpy())
    resultants = by_row.sum().abs()
    best = resultants.sum().idxmax()
    return resultants[best] / by_row.size(), float(widths[best])


def _is_monospaced(regularity: pd.Series) -> bool:
    return bool(regularity.median() > _LEAST_REGULARITY)


def _code_likeness(glyphs: pd.DataFrame, height: float, gaze: Floats) -> float:
    """Score a block. Code has many rows, a monospaced font and indents, and is looked at."""
    rows = glyphs.groupby("row").agg(EXTENT)
    score = (rows["right"] - rows["left"] > 4 * height).sum()
    regularity, _ = _fit_grid(glyphs, height)
    if _is_monospaced(regularity):
        score *= 4
    if np.ptp(rows["left"]) > 1.5 * height:
        score *= 2
    edges = glyphs.agg(EXTENT).to_numpy()
    is_inside = ((gaze > edges[:2] - height) & (gaze < edges[2:] + height)).all(axis=1)
    return score * (0.2 + is_inside.sum() / max(1, len(gaze)))


def _drop_prose_rows(glyphs: pd.DataFrame, height: float) -> pd.DataFrame:
    """Remove a title above the code and a question below it, with all that lies beyond them.

    Code is monospaced, so a row with uneven spacing is prose.
    """
    regularity, _ = _fit_grid(glyphs, height)
    if not _is_monospaced(regularity):
        return glyphs
    is_code = regularity > 0.65 * regularity.median()
    code_rows = regularity.index[is_code]
    prose_rows = regularity.index[~is_code]
    title_row = max(prose_rows[prose_rows < code_rows.min()], default=-1)
    question_row = min(prose_rows[prose_rows > code_rows.max()], default=np.inf)
    return glyphs[glyphs["row"].between(title_row, question_row, "neither")]


def _is_line_number(glyphs: pd.DataFrame, height: float) -> pd.Series:
    """Tell the glyphs in a narrow column at the left that has something in nearly every row."""
    ordered = glyphs.sort_values("left")
    is_after_gap = ordered["left"] - ordered["right"].cummax().shift() > 0.5 * height
    in_first_column = glyphs["left"] < ordered.loc[is_after_gap, "left"].min()
    cells = glyphs[in_first_column].groupby("row").agg(EXTENT)
    is_narrow = cells["right"].max() - cells["left"].min() < 4 * height
    fills_the_rows = len(cells) >= max(3, 0.85 * glyphs["row"].nunique())
    return in_first_column & (is_narrow and fills_the_rows)


def _group_into_words(glyphs: pd.DataFrame, height: float) -> pd.DataFrame:
    """Make a box of each word. Its letters are unknown, so its `text` is its number, padded to its length."""
    regularity, character_width = _fit_grid(glyphs, height)
    glyphs = glyphs.sort_values(["row", "left"])
    by_row = glyphs.groupby("row")
    gaps = glyphs["left"] - by_row["right"].cummax().groupby(glyphs["row"]).shift()
    space = _MONOSPACED_SPACE
    if not _is_monospaced(regularity):
        space = _PROPORTIONAL_SPACE
        character_width = _mean_character_width(glyphs, gaps, height)
    # A row's first glyph has no gap, and begins a word too.
    begins_word = ~(gaps < space * character_width)
    words = glyphs.groupby(begins_word.cumsum()).agg({"row": "first", "left": "min", "right": "max"})
    words = words.join(by_row.agg({"top": "min", "bottom": "max"}), on="row")

    ink_widths = words["right"] - words["left"]
    lengths = np.ceil(ink_widths / character_width - 0.1).clip(lower=1).astype(int)
    numbers = (words.groupby("row").cumcount() + 1).astype(str)
    texts = [number.ljust(length, "\N{MIDDLE DOT}") for number, length in zip(numbers, lengths, strict=True)]
    padding = ((lengths * character_width - words["right"] + words["left"]) / 2).clip(lower=0)
    left = words["left"] - padding
    margin = round(height / 4)
    return words.assign(
        left=left,
        right=words["right"] + padding,
        top=words["top"] - margin,
        bottom=words["bottom"] + margin,
        column=((left - left.min()) / character_width).round() + 1,
        text=texts,
        is_word=1,
    ).reset_index(drop=True)


def _mean_character_width(glyphs: pd.DataFrame, gaps: pd.Series, height: float) -> float:
    """Estimate a character's width in a proportional font, as a glyph and the gap to its neighbour."""
    glyph_width = (glyphs["right"] - glyphs["left"]).mean()
    gap_within_words = gaps[gaps < height / 2].clip(0).mean()
    width = float(glyph_width + gap_within_words)
    return width if width > 0 else height
