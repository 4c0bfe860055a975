"""The lines of code in a screenshot whose source is unknown: the rows of its likeliest block of text."""

import numpy as np
import pandas as pd

from gazeload.importing.stimuli.screenshots.ink import Ink, components
from gazeload_base.arrays import Floats
from gazeload_features.screen.boxes import EXTENT

# Runs are of one block within this many rows down, and this many glyph heights across.
_ROWS_APART, _INDENT = 3.3, 7
_LEAST_REGULARITY, _FEWEST_GLYPHS, _MOST_RUNS = 0.45, 10, 3000


def lines_in(ink: Ink, gaze: Floats) -> pd.DataFrame:
    """A box for each row, with its `line`. Where several blocks could be the code, the `gaze` helps to tell.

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
    boxes = glyphs[~numbers[glyphs.index]].groupby("row").agg(EXTENT)
    if len(boxes) < 2:
        return pd.DataFrame()
    rows = np.sort(glyphs["row"].unique())
    boxes += np.round(np.array([-0.7, -0.25, 0.7, 0.25]) * ink.height).astype(int)
    return boxes.assign(line=rows.searchsorted(boxes.index) + 1).reset_index(drop=True)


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
    """For each long row, how well its glyphs keep to one grid, as in a font of fixed width: from 0 to 1."""
    glyphs = glyphs[glyphs.groupby("row")["row"].transform("size") >= _FEWEST_GLYPHS]
    if glyphs.empty:
        return pd.Series(dtype=float)
    widths = height * np.geomspace(0.5, 1.4, 400)
    phases = np.exp(1j * np.pi * (glyphs["left"] + glyphs["right"]).to_numpy()[:, None] / widths)
    by_row = pd.DataFrame(phases).groupby(glyphs["row"].to_numpy())
    lengths = by_row.sum().abs()
    return lengths[lengths.sum().idxmax()] / by_row.size()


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
