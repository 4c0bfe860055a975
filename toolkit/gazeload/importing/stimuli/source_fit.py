"""Fitting a source text to the ink of its screenshot, which gives every word a box.

The text is typeset in a few kinds of font. Each of its lines is matched, by the widths of its words and
spaces, with every place in the picture at which it could begin. The lines are then aligned with the rows of
ink by dynamic programming. A word here is a run of characters without a space.
"""

import re
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import ImageFont
from scipy.stats import siegelslopes

from gazeload.importing.stimuli.ink import Ink
from gazeload_base.arrays import Floats, Ints
from gazeload_features.screen.boxes import EXTENT
from gazeload_features.syntax.words import Words

# The share of its lines that must fit, for a source to fit.
LEAST_FIT = 0.85
# The mean agreement of its words at which a line fits.
_LEAST_AGREEMENT = 0.6
_FEWEST_WORDS = 12
_TITLE_ROWS = 2
_TRIED_LINES = 12
_LONGEST_LINE = 400
# Glyphs are measured at this size in pixels.
_MEASURING_SIZE = 200
# The least gap that is a space, as a share of the font's space.
_LEAST_SPACE = 0.55
# In the font's size: how far the edge of a word's ink, and the start of a line, may be from where expected.
_EDGE_ERROR = 0.17
_INDENT_ERROR = 2.0


@dataclass(frozen=True)
class Font:
    """One of matplotlib's fonts, which stands for all like it. Their words' widths vary by `width_error`."""

    file: str
    width_error: float


FONTS = (Font("DejaVuSansMono.ttf", 0.02), Font("DejaVuSans.ttf", 0.07), Font("STIXGeneral.ttf", 0.07))


@dataclass(frozen=True)
class SourceFit:
    """The words' `boxes`. Of the `expected` lines that should be in the picture, `fitting` ones match it."""

    boxes: pd.DataFrame
    fitting: int = 0
    expected: int = 1

    @property
    def share(self) -> float:
        return self.fitting / self.expected


@dataclass(frozen=True)
class TypesetLine:
    """A line of the source as a font sets it. Lengths are in the font's size.

    Attributes:
        number: The line's number in the source.
        text: Its text.
        spans: Where each word begins and ends in the text, with the shape (words, 2).
        ink: Where each word's ink begins and ends, with the shape (words, 2).
        edges: Where each character begins, and where the last one ends.
        middle: How far the middle of this line's ink lies below that of any text.
        space: The width of a space.
        width_error: As in `Font`.
    """

    number: int
    text: str
    spans: Ints
    ink: Floats
    edges: Floats
    middle: float
    space: float
    width_error: float


@dataclass(frozen=True)
class InkSegments:
    """The stretches of inked columns in all rows of text, with the rows laid end to end.

    Attributes:
        left: Where each segment begins, counting on from row to row.
        right: Where each ends.
        row: The row of each.
        rows: Each row's top and bottom, with the shape (rows, 2).
        stride: What one row adds to a position.
        runs: The edges of the runs of text that the rows are made from, with the shape (runs, 4).
    """

    left: Floats
    right: Floats
    row: Ints
    rows: Floats
    stride: int
    runs: Floats

    @classmethod
    def of(cls, ink: Ink) -> "InkSegments":
        """Find the rows of text, the widest runs first, and the segments in each."""
        runs = ink.runs.assign(width=ink.runs["right"] - ink.runs["left"])
        runs = runs.sort_values("width", ascending=False)
        # What is much taller than the long runs of text is the edge of a button, or an icon.
        heights = runs["bottom"] - runs["top"]
        usual_height = np.quantile(heights, 0.5, weights=runs["width"], method="inverted_cdf")
        runs = runs[heights <= 1.45 * usual_height]
        rows: list[tuple[int, int]] = []
        for top, bottom in runs[["top", "bottom"]].to_numpy():
            if not any(abs(top + bottom - sum(row)) < 0.8 * ink.height for row in rows):
                rows.append((top, bottom))
        rows.sort(key=sum)

        # Each row is followed by as much blank space, so that no word reaches into the next.
        width = ink.mask.shape[1]
        stride = 2 * width
        # An underscore may lie just below the letters.
        descent = round(0.25 * ink.height)
        is_inked = np.zeros((len(rows), stride), dtype=bool)
        for number, (top, bottom) in enumerate(rows):
            is_inked[number, :width] = ink.mask[top : bottom + descent].any(axis=0)
        edges = np.flatnonzero(np.diff(is_inked.ravel(), prepend=False, append=False)).astype(float)
        left, right = edges[::2], edges[1::2]
        row = (left // stride).astype(np.intp)
        return cls(left, right, row, np.array(rows), stride, runs[list(EXTENT)].to_numpy())

    @property
    def x(self) -> Floats:
        """Where each segment begins in the picture."""
        return self.left - self.row * self.stride

    def joined(self, least_gap: float) -> "InkSegments":
        """Join the neighbours that lie closer together than this."""
        is_first = np.r_[True, self.left[1:] - self.right[:-1] >= least_gap]
        is_last = np.roll(is_first, -1)
        return replace(self, left=self.left[is_first], right=self.right[is_last], row=self.row[is_first])

    def middle_of(self, row: int, left: float, right: float) -> float:
        """Find the y of the text in this part of a row. The row may be that of other text beside it."""
        top, bottom = self.rows[row]
        overlaps = np.minimum(self.runs[:, 2:], [right, bottom]) - np.maximum(self.runs[:, :2], [left, top])
        areas = overlaps.clip(0).prod(axis=1)
        if areas.any():
            _, top, _, bottom = self.runs[areas.argmax()]
        return float((top + bottom) / 2)


@dataclass(frozen=True)
class LineMatch:
    """How a line matches the ink from each segment on. The arrays have the shape (words, segments).

    `agreement` is from 0 to 1, and `left` and `right` are the edges in the picture that each word then has.
    """

    agreement: Floats
    left: Floats
    right: Floats


def fit_source(text: str, ink: Ink) -> SourceFit:
    """Find the best fit over a few kinds of font. The picture may show only a part of the source."""
    if ink.runs.empty or not text.strip():
        return SourceFit(pd.DataFrame())
    segments = InkSegments.of(ink)
    fits = []
    for font in FONTS:
        lines = _typeset(text, font)
        size = _likeliest_size(lines, segments, ink.height)
        fit = _fit_lines(lines, segments.joined(_LEAST_SPACE * lines[0].space * size), size)
        fits.append(fit)
        if fit.share == 1:
            break
    return max(fits, key=lambda fit: (fit.share >= LEAST_FIT, fit.fitting, fit.share))


@cache
def loaded_font(font: Font) -> ImageFont.FreeTypeFont:
    """Load a font from matplotlib's files. Importing matplotlib would take longer than all the rest."""
    package = find_spec("matplotlib")
    assert package is not None
    folder = Path(str(package.origin)).parent / "mpl-data/fonts/ttf"
    return ImageFont.truetype(folder / font.file, _MEASURING_SIZE)


class _GlyphMetrics(NamedTuple):
    """A character's advance and the edges of its ink, in the font's size."""

    advance: float
    left: float
    top: float
    right: float
    bottom: float


@cache
def _measure_glyph(font: Font, letter: str) -> _GlyphMetrics:
    if letter.isspace():
        letter = " "
    mask, (x, y) = loaded_font(font).getmask2(letter)
    left, top, right, bottom = mask.getbbox() or (0, 0, 0, 0)
    pixels = loaded_font(font).getlength(letter), x + left, y + top, x + right, y + bottom
    return _GlyphMetrics(*(length / _MEASURING_SIZE for length in pixels))


def _typeset(text: str, font: Font) -> list[TypesetLine]:
    """Typeset the lines that are not blank. A tab is four spaces wide."""
    space = _measure_glyph(font, " ").advance
    text_top = _measure_glyph(font, "l").top
    text_bottom = _measure_glyph(font, "p").bottom
    lines = []
    for number, whole_line in enumerate(text.split("\n"), 1):
        line = whole_line[:_LONGEST_LINE]
        if not line.strip():
            continue
        advance, left, top, right, bottom = np.array([_measure_glyph(font, letter) for letter in line]).T
        is_tab = np.array([letter == "\t" for letter in line])
        edges = np.r_[0, np.where(is_tab, 4 * space, advance).cumsum()]
        spans = np.array([word.span() for word in re.finditer(r"\S+", line)])
        first = spans[:, 0]
        last = spans[:, 1] - 1
        ink = np.column_stack([edges[first] + left[first], edges[last] + right[last]])
        is_inked = np.array([not letter.isspace() for letter in line])
        middle = (top[is_inked].min() + bottom[is_inked].max() - text_top - text_bottom) / 2
        lines.append(TypesetLine(number, line, spans, ink, edges, middle, space, font.width_error))
    return lines


def _match_line(line: TypesetLine, segments: InkSegments, size: float) -> LineMatch:
    """Match a line, in a font of this size in pixels, with the ink from every segment on.

    Each word takes the segments that suit it best, so that errors of width don't add up along a line.
    """
    left, right = segments.left, segments.right
    last = len(left) - 1
    gap_after = np.r_[left[1:] - right[:-1], np.inf]
    space = line.space * size
    word_widths = np.diff(line.ink)[:, 0] * size
    word_gaps = np.r_[line.ink[1:, 0] - line.ink[:-1, 1], np.inf] * size
    # Within a word no gap is as wide as a space with its margins.
    wide_gaps_before = np.r_[0, (gap_after > 1.05 * space + 0.12 * size).cumsum()]

    line_starts = np.arange(len(left))
    word_starts = line_starts
    agreements, word_lefts, word_rights = [], [], []
    for width, gap in zip(word_widths, word_gaps, strict=True):
        # The word may end in one of four segments. These arrays have the shape (segments, 4).
        starts = word_starts[:, None]
        nearest_ends = right.searchsorted(left[word_starts] + width)
        ends = (nearest_ends[:, None] + [-2, -1, 0, 1]).clip(starts, last)
        width_tolerance = _EDGE_ERROR * size + line.width_error * width
        errors = np.square((right[ends] - left[starts] - width) / width_tolerance)
        if np.isfinite(gap):
            gap_tolerance = _EDGE_ERROR * size + 0.2 * gap
            errors += np.square((gap_after[ends] - gap) / gap_tolerance).clip(max=4)
        else:
            # The line's last word is followed by more than a space.
            errors += 4 * (gap_after[ends] < 1.5 * space + 0.2 * size)
        wide_gaps_within = wide_gaps_before[ends] - wide_gaps_before[starts]
        has_left_the_row = segments.row[word_starts] != segments.row
        errors += 3 * wide_gaps_within + 99 * has_left_the_row[:, None]

        best = errors.argmin(axis=1)
        word_ends = ends[line_starts, best]
        agreements.append(np.exp(-errors[line_starts, best] / 2))
        word_lefts.append(left[word_starts])
        word_rights.append(right[word_ends])
        word_starts = np.minimum(word_ends + 1, last)

    # A line begins after a clear gap.
    agreements[0] *= np.where(np.roll(gap_after, 1) > 0.8 * space, 1, 0.1)
    row_offsets = segments.row * segments.stride
    return LineMatch(
        np.array(agreements), np.array(word_lefts) - row_offsets, np.array(word_rights) - row_offsets
    )


def _start_scores(line: TypesetLine, match: LineMatch) -> Floats:
    """Score each segment as the line's start. Long words weigh more, and a misfit counts against."""
    word_lengths = np.diff(line.spans)[:, 0]
    return np.sqrt(word_lengths) @ (match.agreement - 0.4)


def _likeliest_size(lines: list[TypesetLine], segments: InkSegments, glyph_height: float) -> float:
    """Search a coarse and then a fine grid of font sizes, with some long lines from all over the text."""
    count = min(len(lines), max(_TRIED_LINES, len(lines) // 8))
    tried_lines = []
    for positions in np.array_split(np.arange(len(lines)), count):
        part = [lines[position] for position in positions]
        tried_lines.append(max(part, key=lambda line: len(line.spans)))

    def score(size: float) -> float:
        words = segments.joined(_LEAST_SPACE * lines[0].space * size)
        best_scores = [_start_scores(line, _match_line(line, words, size)).max() for line in tried_lines]
        return sum(max(0, best) ** 2 for best in best_scores)

    coarse_size = max(glyph_height * np.geomspace(0.8, 2.8, 22), key=score)
    return float(max(coarse_size * np.linspace(0.96, 1.04, 9), key=score))


def _fit_lines(lines: list[TypesetLine], segments: InkSegments, size: float) -> SourceFit:
    """Place the lines in the picture, and count those that fit. A line's `index` is its place in `lines`."""
    matches = [_match_line(line, segments, size) for line in lines]
    scores = np.array([_start_scores(line, match) for line, match in zip(lines, matches, strict=True)])
    placed = _place_lines(lines, scores, segments, size)
    if placed is None:
        return SourceFit(pd.DataFrame())
    starts, margin = placed
    fitting = [
        index
        for index, start in starts.items()
        if matches[index].agreement[:, start].mean() > _LEAST_AGREEMENT
    ]
    # A few words fit somewhere by luck, so they count only in a picture that has little else.
    fills_the_picture = len(fitting) == len(lines) and len(lines) >= len(segments.rows) / 2
    fitting_words = sum(len(lines[index].spans) for index in fitting)
    if fitting_words < _FEWEST_WORDS and not fills_the_picture:
        return SourceFit(pd.DataFrame())

    middles = {index: _line_middle(lines[index], segments, start, size) for index, start in starts.items()}
    first, last, stray_rows = _shown_range(lines, middles, fitting, _code_rows(segments, margin, size), size)
    shown = [index for index in starts if first <= index <= last]
    steps = np.diff([middles[index] for index in shown]).clip(size)
    half_height = min([1.4 * size, *steps]) / 2
    tables = []
    for index in shown:
        ink_edges = _ink_edges(lines[index], matches[index], starts[index], size, index in fitting)
        boxes = _word_boxes(lines[index], ink_edges, size)
        tables.append(boxes.assign(top=middles[index] - half_height, bottom=middles[index] + half_height))
    expected = last - first + 1 + stray_rows
    return SourceFit(pd.concat(tables, ignore_index=True), len(set(fitting) & set(shown)), expected)


def _place_lines(
    lines: list[TypesetLine], scores: Floats, segments: InkSegments, size: float
) -> tuple[dict[int, int], float] | None:
    """Find the segment at which each line begins, and the x of the code's margin.

    `scores` has the shape (lines, segments). The lines are aligned twice. The first time tells where the
    margin is, which the second time keeps short lines away from line numbers and other text.
    """
    starts = _align(scores, segments)
    if not starts:
        return None
    sure_starts = {index: start for index, start in starts.items() if scores[index, start] > 1.5} or starts
    indents = np.array([line.ink[0, 0] * size for line in lines])
    sure_indents = indents[list(sure_starts)]
    sure_x = segments.x[list(sure_starts.values())]
    if np.ptp(sure_indents) > size:
        # Siegel's repeated medians also tell how wide the picture's indents are.
        slope, margin = siegelslopes(sure_x, sure_indents)
    else:
        slope, margin = 1, np.median(sure_x - sure_indents)

    expected_x = margin + slope * indents[:, None]
    errors = np.abs(segments.x - expected_x) / (_INDENT_ERROR * size)
    is_near = errors < 1 + 0.5 * indents[:, None] / size
    # A line that does not agree still takes a row of ink that is in its place.
    near_scores = (scores.clip(0) + 0.3) / (1 + 2 * errors)
    return _align(np.where(is_near, near_scores, -1), segments), margin


def _align(scores: Floats, segments: InkSegments) -> dict[int, int]:
    """Align the lines with the rows in their order, by Needleman-Wunsch without a penalty for gaps.

    `scores` has the shape (lines, segments). The result has the first segment of each line that is placed.
    """
    best_segments = pd.DataFrame(scores.T).groupby(segments.row).idxmax().to_numpy().T  # (lines, rows)
    gains = np.take_along_axis(scores, best_segments, axis=1)
    line_count, row_count = gains.shape
    totals = np.zeros((line_count + 1, row_count + 1))
    for index, line_gains in enumerate(gains):
        placed_or_not = np.maximum(totals[index, 1:], totals[index, :-1] + line_gains)
        totals[index + 1, 1:] = np.maximum.accumulate(placed_or_not)

    starts = {}
    index, row = line_count, row_count
    while index and row:
        if totals[index, row] == totals[index, row - 1]:
            row -= 1
        elif totals[index, row] == totals[index - 1, row]:
            index -= 1
        else:
            index -= 1
            row -= 1
            starts[index] = int(best_segments[index, row])
    return dict(sorted(starts.items()))


def _line_middle(line: TypesetLine, segments: InkSegments, start: int, size: float) -> float:
    """Find the y of a line's middle, as if it had both tall and descending letters."""
    left = segments.x[start]
    right = left + np.ptp(line.ink) * size
    return segments.middle_of(segments.row[start], left, right) - line.middle * size


def _code_rows(segments: InkSegments, margin: float, size: float) -> Floats:
    """List the y of each row that has ink near the code's margin."""
    is_near = (segments.x > margin - size) & (segments.x < margin + 12 * size)
    return segments.rows[np.unique(segments.row[is_near])].mean(axis=1)


def _shown_range(
    lines: list[TypesetLine], middles: dict[int, float], fitting: list[int], rows: Floats, size: float
) -> tuple[int, int, int]:
    """Find the first and the last line that should be in the picture, and count the rows that no line has.

    A picture may begin or end within the source. But where its text goes on, the source has to as well.
    `middles` has the y of each placed line, and `rows` that of each row of code in the picture.
    """
    pitch = size
    if len(fitting) > 1:
        distances = np.diff([middles[index] for index in fitting])
        line_steps = np.diff([lines[index].number for index in fitting])
        pitch = float(np.median(distances / line_steps))
    first, rows_above = _follow_rows(lines, fitting[0], middles[fitting[0]], -1, rows, pitch, size)
    last, rows_below = _follow_rows(lines, fitting[-1], middles[fitting[-1]], 1, rows, pitch, size)

    taken = np.array([middle for index, middle in middles.items() if first <= index <= last])
    between = rows[(rows > taken.min()) & (rows < taken.max())]
    to_nearest_line = np.abs(between[:, None] - taken).min(axis=1)
    stray_rows = int((to_nearest_line > 0.8 * size).sum())
    is_whole_source = first == 0 and last == len(lines) - 1
    if not is_whole_source and rows_above + rows_below > _TITLE_ROWS:
        stray_rows += rows_above + rows_below
    return first, last, stray_rows


def _follow_rows(
    lines: list[TypesetLine], index: int, y: float, direction: int, rows: Floats, pitch: float, size: float
) -> tuple[int, int]:
    """Go up (-1) or down (1) from the line at `y`, for as long as the next line has a row of ink.

    Returns the last such line, and how many more rows of text follow closely on it.
    """
    while 0 <= index + direction < len(lines):
        line_step = abs(lines[index + direction].number - lines[index].number)
        reach = (line_step + 0.7) * pitch
        ahead = [row for row in rows[::direction] if 0.6 * size < direction * (row - y) < reach]
        if not ahead:
            break
        index += direction
        y = ahead[0]
    distances = np.sort(direction * (rows - y))
    steps = np.diff(distances[distances > 0.6 * size], prepend=0)
    return index, int(np.cumprod(steps < 2.7 * pitch).sum())


def _ink_edges(line: TypesetLine, match: LineMatch, start: int, size: float, fits: bool) -> Floats:
    """Take the edges of each word's ink as they were found or, if the line does not fit, as typeset.

    The result has the shape (words, 2).
    """
    lefts = match.left[:, start]
    rights = match.right[:, start]
    is_too_wide = rights.max() - lefts[0] >= 1.3 * np.ptp(line.ink) * size + size
    if fits and not is_too_wide and (match.agreement[:, start] > 0).all():
        return np.column_stack([lefts, rights])
    return (line.ink - line.ink[0, 0]) * size + lefts[0]


def _word_boxes(line: TypesetLine, ink_edges: Floats, size: float) -> pd.DataFrame:
    """Split each word into the tokens that a study calls words, and find the left and right edge of each."""
    rows = []
    for (first, stop), typeset_ink, seen_ink in zip(line.spans, line.ink, ink_edges, strict=True):
        typeset_edges = line.edges[[first, stop]]
        seen_edges = seen_ink + (typeset_edges - typeset_ink) * size
        character_edges = np.interp(line.edges[first : stop + 1], typeset_edges, seen_edges)
        tokens = Words.of(line.text[first:stop])
        for start, end, token in zip(tokens.starts, tokens.stops, tokens.spelled(), strict=True):
            rows.append((character_edges[start], character_edges[end], line.number, first + start + 1, token))
    return pd.DataFrame(rows, columns=["left", "right", "line", "column", "text"])
