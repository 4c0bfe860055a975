"""Fitting a source text to the ink of its screenshot, which gives every word a box."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import siegelslopes

from gazeload.importing.stimuli.screenshots.ink import Ink
from gazeload.importing.stimuli.screenshots.typeset import FONTS, SetLine, set_lines
from gazeload.importing.stimuli.screenshots.word_matching import Match, Stretches, matched, word_boxes
from gazeload_base.arrays import Floats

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
