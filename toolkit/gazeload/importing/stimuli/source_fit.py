"""Fitting a source text to the ink of its screenshot, which gives every word a box."""

import re
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ImageFont
from scipy.stats import siegelslopes

from gazeload.importing.stimuli.ink import Ink
from gazeload_base.arrays import Floats, Ints
from gazeload_features.screen.boxes import EXTENT
from gazeload_features.syntax.words import Words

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


# A line fits where its words agree this well on average, and a source where this share of its lines does.
_FITTING_LINE, LEAST_FIT = 0.6, 0.85

_TITLE_ROWS = 2

_TRIED_LINES, _FEWEST_WORDS, _LONGEST_LINE = 12, 12, 400

# In the font's size: a space is at least this wide, and a line may begin this far from its indent.
_LEAST_SPACE, _INDENT_ERROR = 0.55, 2.0


@dataclass(frozen=True)
class Fit:
    """The words' `boxes`. Of the `expected` lines that should be in the picture, `fitting` ones match it."""

    boxes: pd.DataFrame
    fitting: int = 0
    expected: int = 1

    @property
    def share(self) -> float:
        return self.fitting / self.expected


def fit_source(text: str, ink: Ink) -> Fit:
    """The best fit over a few kinds of font. The picture may show only a part of the source."""
    if ink.runs.empty or not text.strip():
        return Fit(pd.DataFrame())
    stretches, fits = Stretches.of(ink), []
    for font in FONTS:
        lines = set_lines("\n".join(line[:_LONGEST_LINE] for line in text.split("\n")), font)
        size = _likeliest_size(lines, stretches, ink.height)
        fits.append(_fitted(lines, stretches.words(_LEAST_SPACE * lines[0].space * size), size))
        if fits[-1].share == 1:
            break
    return max(fits, key=lambda fit: (fit.share >= LEAST_FIT, fit.fitting, fit.share))


def _merits(line: SetLine, match: Match) -> Floats:
    """Long words are better evidence than short ones, and a word that disagrees is evidence against."""
    return np.sqrt(np.diff(line.spans)[:, 0]) @ (match.agreement - 0.4)


def _likeliest_size(lines: list[SetLine], stretches: Stretches, height: float) -> float:
    """Some long lines from all over the text are tried at each size."""
    parts = np.array_split(np.arange(len(lines)), min(len(lines), max(_TRIED_LINES, len(lines) // 8)))
    tried = [max((lines[at] for at in part), key=lambda line: len(line.spans)) for part in parts]

    def merit(size: float) -> float:
        found = stretches.words(_LEAST_SPACE * lines[0].space * size)
        return sum(max(0, _merits(line, matched(line, found, size)).max()) ** 2 for line in tried)

    coarse = max(height * np.geomspace(0.8, 2.8, 22), key=merit)
    return float(max(coarse * np.linspace(0.96, 1.04, 9), key=merit))


def _fitted(lines: list[SetLine], found: Stretches, size: float) -> Fit:
    matches = [matched(line, found, size) for line in lines]
    merits = np.array([_merits(line, match) for line, match in zip(lines, matches, strict=True)])
    starts, indents = (
        found.left - found.row * found.stride,
        np.array([line.ink[0, 0] * size for line in lines]),
    )
    chosen = _in_order(merits, found)
    sure = [(at, start) for at, start in chosen.items() if merits[at, start] > 1.5] or list(chosen.items())
    if not sure:
        return Fit(pd.DataFrame())
    # The long lines tell where the code's margin is. That keeps short ones from line numbers and other text.
    own, seen = indents[[at for at, _ in sure]], starts[[start for _, start in sure]]
    slope, margin = siegelslopes(seen, own) if np.ptp(own) > size else (1, np.median(seen - own))
    astray = np.abs(starts - (margin + slope * indents[:, None])) / (_INDENT_ERROR * size)
    # A line that does not agree still takes a row of ink that is in its place.
    chosen = _in_order(
        np.where(astray < 1 + 0.5 * indents[:, None] / size, (merits.clip(0) + 0.3) / (1 + 2 * astray), -1),
        found,
    )
    fitting = [at for at, start in chosen.items() if matches[at].agreement[:, start].mean() > _FITTING_LINE]
    # A few words fit somewhere by luck, so they count only in a picture that has little else.
    is_all = len(fitting) == len(lines) >= len(found.rows) / 2
    if sum(len(lines[at].spans) for at in fitting) < _FEWEST_WORDS and not is_all:
        return Fit(pd.DataFrame())
    middles = {
        at: found.middle_of(found.row[start], starts[start], starts[start] + np.ptp(lines[at].ink) * size)
        - lines[at].middle * size
        for at, start in chosen.items()
    }
    first, last, others = _shown(lines, middles, fitting, found, margin, size)
    shown = [at for at in chosen if first <= at <= last]
    half = min([1.4 * size, *np.diff([middles[at] for at in shown]).clip(size)]) / 2
    boxes = [
        word_boxes(lines[at], _edges(lines[at], matches[at], chosen[at], size, at in fitting), size).assign(
            top=middles[at] - half, bottom=middles[at] + half
        )
        for at in shown
    ]
    return Fit(pd.concat(boxes, ignore_index=True), len(set(fitting) & set(shown)), last - first + 1 + others)


def _edges(line: SetLine, match: Match, start: int, size: float, fits: bool) -> Floats:
    """The words' edges as they were found or, in a line that does not fit, as the font has them."""
    if (
        fits
        and (match.agreement[:, start] > 0).all()
        and match.right[:, start].max() - match.left[0, start] < 1.3 * np.ptp(line.ink) * size + size
    ):
        return np.array([match.left[:, start], match.right[:, start]])
    return (line.ink.T - line.ink[0, 0]) * size + match.left[0, start]


def _in_order(merits: Floats, found: Stretches) -> dict[int, int]:
    """For each line that is placed, the stretch at which it begins. Later lines are in lower rows."""
    best = pd.DataFrame(merits.T).groupby(found.row).idxmax().to_numpy().T
    gains = np.take_along_axis(merits, best, axis=1)
    totals = np.zeros((len(gains) + 1, gains.shape[1] + 1))
    for at, own in enumerate(gains):
        totals[at + 1, 1:] = np.maximum.accumulate(np.maximum(totals[at, 1:], totals[at, :-1] + own))
    chosen, (at, row) = {}, gains.shape
    while at and row:
        if totals[at, row] == totals[at, row - 1]:
            row -= 1
        elif totals[at, row] == totals[at - 1, row]:
            at -= 1
        else:
            at, row = at - 1, row - 1
            chosen[at] = int(best[at, row])
    return dict(sorted(chosen.items()))


def _shown(
    lines: list[SetLine],
    middles: dict[int, float],
    fitting: list[int],
    found: Stretches,
    margin: float,
    size: float,
) -> tuple[int, int, int]:
    """The first and the last line that should be in the picture, and how many other rows lie among them.

    A picture may begin or end within the source. But where its text goes on, the source has to as well.
    """
    pitch = np.median(
        np.diff([middles[at] for at in fitting]) / np.diff([lines[at].number for at in fitting])
        if len(fitting) > 1
        else [size]
    )
    starts = found.left - found.row * found.stride
    rows = found.rows[np.unique(found.row[(starts > margin - size) & (starts < margin + 12 * size)])].mean(
        axis=1
    )
    ends, beyond = [], 0
    for at, step in ((fitting[0], -1), (fitting[-1], 1)):
        middle = middles[at]
        while 0 <= at + step < len(lines):
            reach = (abs(lines[at + step].number - lines[at].number) + 0.7) * pitch
            ahead = [row for row in rows[::step] if 0.6 * size < step * (row - middle) < reach]
            if not ahead:
                break
            at, middle = at + step, ahead[0]
        ends.append(at)
        distances = np.sort(step * (rows - middle))
        distances = distances[distances > 0.6 * size]
        beyond += int(np.cumprod(np.diff(distances, prepend=0) < 2.7 * pitch).sum())
    is_part = ends != [0, len(lines) - 1]
    taken = np.array([middle for at, middle in middles.items() if ends[0] <= at <= ends[1]])
    between = rows[(rows > taken.min()) & (rows < taken.max())]
    skipped = int((np.abs(between[:, None] - taken).min(axis=1) > 0.8 * size).sum())
    return ends[0], ends[1], skipped + (beyond if is_part and beyond > _TITLE_ROWS else 0)
