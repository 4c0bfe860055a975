"""How well a line of source matches the ink that begins at each place, by the widths of words and spaces."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload.importing.stimuli.screenshots.ink import Ink
from gazeload.importing.stimuli.screenshots.typeset import SetLine
from gazeload_base.arrays import Floats, Ints
from gazeload_features.screen.boxes import EXTENT
from gazeload_features.syntax.words import Words

# How far the edge of a word's ink may lie from where it is expected, in the font's size.
_EDGE_ERROR = 0.17


@dataclass(frozen=True)
class Stretches:
    """Stretches of inked columns, in all rows of text. Their `left` and `right` count on from row to row.

    `rows` has each row's top and bottom, and `stride` is what one row adds to a position. `runs` has the
    edges of the runs of text that the rows are made from.
    """

    left: Floats
    right: Floats
    row: Ints
    rows: Floats
    stride: int
    runs: Floats

    @classmethod
    def of(cls, ink: Ink) -> "Stretches":
        runs = ink.runs.eval("width = right - left").sort_values("width", ascending=False)
        # What is much taller than the long runs of text is the edge of a button, or an icon.
        heights = runs["bottom"] - runs["top"]
        runs = runs[heights <= 1.45 * np.quantile(heights, 0.5, weights=runs["width"], method="inverted_cdf")]
        rows: list[tuple[int, int]] = []
        for top, bottom in runs[["top", "bottom"]].to_numpy():
            if not any(abs(top + bottom - sum(row)) < 0.8 * ink.height for row in rows):
                rows.append((top, bottom))
        rows, stride = sorted(rows, key=sum), 2 * ink.mask.shape[1]
        # An underscore may lie just below the letters.
        inked = np.zeros((len(rows), stride), dtype=bool)
        for number, (top, bottom) in enumerate(rows):
            inked[number, : stride // 2] = ink.mask[top : bottom + round(0.25 * ink.height)].any(axis=0)
        edges = np.flatnonzero(np.diff(inked.ravel(), prepend=False, append=False)).astype(float)
        return cls(
            edges[::2],
            edges[1::2],
            (edges[::2] // stride).astype(np.intp),
            np.array(rows),
            stride,
            runs[list(EXTENT)].to_numpy(),
        )

    def words(self, least_gap: float) -> "Stretches":
        """Those that no such gap parts are joined."""
        opens = np.r_[True, self.left[1:] - self.right[:-1] >= least_gap]
        return replace(self, left=self.left[opens], right=self.right[np.roll(opens, -1)], row=self.row[opens])

    def middle_of(self, row: int, left: float, right: float) -> float:
        """The height of the text in this part of a row. The row may be that of other text beside it."""
        corners = np.array([left, self.rows[row, 0], right, self.rows[row, 1]])
        shared = np.minimum(self.runs[:, 2:], corners[2:]) - np.maximum(self.runs[:, :2], corners[:2])
        areas = shared.clip(0).prod(axis=1)
        return float(np.mean(self.runs[areas.argmax(), 1::2] if areas.any() else self.rows[row]))


@dataclass(frozen=True)
class Match:
    """For each word of a line and each stretch that the line could begin at: its agreement, and its edges."""

    agreement: Floats
    left: Floats
    right: Floats


def matched(line: SetLine, found: Stretches, size: float) -> Match:
    """Each word takes the stretches that suit it best, so that errors of width don't add up along a line."""
    left, right, last = found.left, found.right, len(found.left) - 1
    gaps, space = np.r_[left[1:] - right[:-1], np.inf], line.space * size
    widths, spaces = np.diff(line.ink)[:, 0] * size, np.r_[line.ink[1:, 0] - line.ink[:-1, 1], np.inf] * size
    # Within a word no gap is as wide as a space with its margins.
    wide = np.r_[0, (gaps > 1.05 * space + 0.12 * size).cumsum()]
    at, rows, parts = np.arange(last + 1), np.arange(last + 1), []
    for width, expected in zip(widths, spaces, strict=True):
        ends = (right.searchsorted(left[at] + width)[:, None] + [-2, -1, 0, 1]).clip(at[:, None], last)
        errors = np.square(
            (right[ends] - left[at, None] - width) / (_EDGE_ERROR * size + line.leeway * width)
        )
        if np.isfinite(expected):
            errors += np.square((gaps[ends] - expected) / (_EDGE_ERROR * size + 0.2 * expected)).clip(max=4)
        else:
            errors += 4 * (gaps[ends] < 1.5 * space + 0.2 * size)
        errors += 3 * (wide[ends] - wide[at, None]) + 99 * (found.row[at] != found.row)[:, None]
        best = errors.argmin(axis=1)
        end = ends[rows, best]
        parts.append((np.exp(-errors[rows, best] / 2), left[at], right[end]))
        at = np.minimum(end + 1, last)
    agreement, starts, stops = map(np.array, zip(*parts, strict=True))
    # A line begins after a clear gap.
    agreement[0] *= np.where(np.roll(gaps, 1) > 0.8 * space, 1, 0.1)
    return Match(agreement, starts - found.row * found.stride, stops - found.row * found.stride)


def word_boxes(line: SetLine, found: Floats, size: float) -> pd.DataFrame:
    """The left and right edge of the characters of each word, from those of each run's ink."""
    rows = []
    for (first, stop), ink, seen in zip(line.spans, line.ink, found.T, strict=True):
        cells = seen + (line.edges[[first, stop]] - ink) * size
        edges = np.interp(line.edges[first : stop + 1], line.edges[[first, stop]], cells)
        words = Words.of(line.text[first:stop])
        rows += [
            (edges[start], edges[end], line.number, first + start + 1, word)
            for start, end, word in zip(words.starts, words.stops, words.spelled(), strict=True)
        ]
    return pd.DataFrame(rows, columns=["left", "right", "line", "column", "text"])
