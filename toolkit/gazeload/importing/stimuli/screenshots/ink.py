"""The ink of a screenshot: its letters and their runs, without backgrounds, frames and rules."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gazeload_base.arrays import Flags, Ints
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

    mask: Flags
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


def _blots(mask: Flags) -> pd.DataFrame:
    found = ndimage.find_objects(ndimage.label(mask, np.ones((3, 3)))[0])
    edges = [(across.start, down.start, across.stop, down.stop) for down, across in found]
    return pd.DataFrame(edges, columns=list(EXTENT), dtype=int)


def _long_runs(mask: Flags, axis: int, length: float) -> Flags:
    size = int(length) | 1
    return ndimage.maximum_filter1d(ndimage.minimum_filter1d(mask, size, axis), size, axis)
