"""Estimating a vertical error of the gaze that changes over a trial and across the screen.

Code is not read in order, so only the shape of the text is used, and the smoothness of the error. First comes
its course: a tilt over the screen and a slowly changing level, under which the fixations are likeliest to be
on text. Then come the quick wobbles around that course. All lengths are in lines.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtr, softmax

from gazeload_base.arrays import Floats
from gazeload_features.screen.boxes import line_extents, line_pitch
from gazeload_features.screen.level_paths import LEVELS, STEP, Paths, Singles, kernel, likeliest, moves

# A tilt is the error's change over 10 lines of distance, across and down.
_TILTS = np.array(list(product(np.linspace(-1.2, 1.2, 9), np.linspace(-1.2, 1.2, 5))))
_FINER_TILTS = np.array(list(product((-0.1, 0, 0.1), (-0.25, -0.12, 0, 0.12, 0.25))))
_USUAL_LEVEL, _USUAL_TILT = 0.9, 0.5
# How far the trials of one participant lie apart, and how often one is unlike the others altogether.
_LEVEL_APART, _TILT_APART, _UNLIKE = 0.35, 0.3, 0.05
# The gaze's scatter around a line, and the level's change in one step, for the course and for the wobbles.
_COURSE_SCATTER, _COURSE_WANDER = 0.35, 0.03
_SCATTERS, _WANDERS = (0.1, 0.16, 0.25, 0.4), (0.005, 0.04, 0.09)
_PLAIN_SCATTERS = np.geomspace(0.08, 0.5, 9)
_LONG_SACCADE, _WANDER_AFTER_LONG = 5, 2.5
# Among lines of one length, an error of a whole line fits as well as none. These prefer the smaller one.
_PULL_TO_NONE, _PULL_TO_COURSE = 0.06, 0.15
_SCATTER_ACROSS, _MARGIN, _STRAY_SHARE = 0.5, 0.6, 0.03
# A longer trial has this many fixations weighed, and the others take their error from those.
_FEWEST_FIXATIONS, _MOST_FIXATIONS = 5, 3000
# The log-odds by which an error must be likelier than none, and what a fitted course gains by luck.
_CLEAR, _COURSE_COST = 3.0, 12.0
_NO_LEVEL = len(LEVELS) // 2


class Correction(NamedTuple):
    """For each fixation: the pixels to add to `y`, and the chance that this puts it on its true line."""

    shifts: Floats
    certainty: Floats


def drift_corrections(trials: Sequence[tuple[pd.DataFrame, pd.DataFrame]]) -> list[Correction]:
    """The corrections for one participant's trials. Each is its boxes, and its fixations in their order."""
    unit = float(np.median([line_pitch(boxes) for boxes, _ in trials]))
    corners = [[*boxes[["left", "top"]].min(), *boxes[["right", "bottom"]].max()] for boxes, _ in trials]
    centre = np.reshape(corners, (-1, 2)).mean(axis=0)
    models = [_Trial(boxes, fixations, unit, centre) for boxes, fixations in trials]
    evidence = [model.evidence() for model in models]
    return list(map(_Trial.correction, models, evidence, _priors(evidence)))


def _priors(evidence: list[Floats]) -> list[Floats]:
    """For each trial, the chances of each tilt and level in the light of the participant's other trials."""
    of_tilts = softmax(-np.square(_TILTS / _USUAL_TILT).sum(axis=1) / 2)
    usual = np.outer(of_tilts, softmax(-np.square(LEVELS / _USUAL_LEVEL) / 2))
    tilts, levels = kernel(_TILTS, _TILT_APART), kernel(LEVELS, _LEVEL_APART)
    told = [
        np.log((1 - _UNLIKE) * tilts @ one @ levels.T + _UNLIKE * (one * usual).sum())
        for one in map(softmax, evidence)
    ]
    typical = [softmax(np.log(usual) + sum(told) - own) for own in told]
    return [(1 - _UNLIKE) * tilts.T @ one @ levels + _UNLIKE * usual for one in typical]


class _Trial:
    def __init__(self, boxes: pd.DataFrame, fixations: pd.DataFrame, unit: float, centre: Floats) -> None:
        lines, self.unit = line_extents(boxes) / unit, unit
        left, right = lines["left"].to_numpy() - _MARGIN, lines["right"].to_numpy() + _MARGIN
        self.middles = (lines["top"] + lines["bottom"]).to_numpy() / 2
        points = fixations[["x", "y"]].to_numpy(dtype=float) / unit
        self.places = np.nan_to_num(points - centre / unit) / 10
        (x, y), reach = points.T, LEVELS[-1]
        top, bottom = self.middles.min() - reach, self.middles.max() + reach
        near = np.flatnonzero((x > left.min() - 1) & (x < right.max() + 1) & (y > top) & (y < bottom))
        self.used = near[:: len(near) // _MOST_FIXATIONS + 1]
        x, self.y = x[self.used, None], y[self.used]
        self.is_long = (np.hypot(*np.diff(points[self.used], axis=0, append=0).T) > _LONG_SACCADE).astype(
            np.intp
        )
        # The density across the screen, relative to that of a stray fixation.
        self.across = ndtr((x - left) / _SCATTER_ACROSS) - ndtr((x - right) / _SCATTER_ACROSS)
        self.across[self.across < 1e-6] = 0
        self.across *= (right.max() - left.min() + 2) * (bottom - top) / (right - left).sum() / _STRAY_SHARE
        self.heights = np.arange(top - 3 * reach, bottom + 3 * reach, STEP / 2)

    def evidence(self) -> Floats:
        """The log-likelihood of each tilt and level."""
        if len(self.used) < _FEWEST_FIXATIONS:
            return np.zeros((len(_TILTS), len(LEVELS)))
        return self._courses(_TILTS).midway()

    def correction(self, evidence: Floats, prior: Floats) -> Correction:
        count = len(self.places)
        if len(self.used) < _FEWEST_FIXATIONS:
            return Correction(np.zeros(count), np.full(count, np.nan))
        coarse = logsumexp(evidence + np.log(prior), axis=1).argmax()
        tilts = _TILTS[coarse] + _FINER_TILTS
        likelihoods = logsumexp(self._courses(tilts).midway() + np.log(prior[coarse]), axis=1)
        tilt = tilts[likelihoods.argmax()]
        chances = self._courses(tilt[None]).chances(prior[coarse])
        course = likeliest(chances)
        levels, scatter, wobbly = self._wobbles(tilt, course)
        # The fixations stay as they are without clear evidence, of their own or from the other trials.
        is_expected = np.log(prior.max() / prior[len(_TILTS) // 2, _NO_LEVEL]) > _CLEAR / 2
        still = [self._fits(np.zeros((1, 2)), one)[:, 0, _NO_LEVEL] for one in _PLAIN_SCATTERS]
        without = np.log(still).sum(axis=1)
        if not is_expected and max(likelihoods.max(), wobbly) < without.max() + _CLEAR:
            return Correction(
                np.zeros(count), np.full(count, _on_own_line(_PLAIN_SCATTERS[np.argmax(without)]))
            )
        certainty = (chances * (np.abs(LEVELS - course[:, None]) < 0.5)).sum(axis=1)
        certainty *= _on_own_line(np.hypot(scatter, np.std(levels - course)))
        levels, certainty = (np.interp(np.arange(count), self.used, one) for one in (levels, certainty))
        return Correction(-self.unit * (levels + self.places @ tilt), certainty)

    def _courses(self, tilts: Floats) -> Paths:
        pull = np.exp(-_PULL_TO_NONE * np.abs(LEVELS)).astype(np.float32)
        return Paths(self._fits(tilts, _COURSE_SCATTER) * pull, moves(_COURSE_WANDER)[None], 0 * self.is_long)

    def _wobbles(self, tilt: Floats, course: Floats) -> tuple[Floats, float, float]:
        """The levels around a course, their scatter, and the log-likelihood less the course's cost."""
        pull = np.exp(-_PULL_TO_COURSE * np.square(LEVELS)).astype(np.float32)
        fits = np.hstack([self._fits(tilt[None], one, course) * pull for one in _SCATTERS])
        steps = np.array(
            [[moves(one * factor) for one in _WANDERS] * len(_SCATTERS) for factor in (1, _WANDER_AFTER_LONG)]
        )
        likelihoods = logsumexp(
            Paths(fits.repeat(len(_WANDERS), axis=1), steps, self.is_long).midway(), axis=1
        )
        best = int(likelihoods.argmax())
        fits, steps = fits[:, [best // len(_WANDERS)]], steps[:, best]
        chances = Paths(fits, steps, self.is_long).chances()
        heights = self.y - self.places[self.used] @ tilt - course
        for _ in range(2):
            staying = self._staying(heights, likeliest(chances))
            chances = Paths(fits, steps[self.is_long] * staying, np.arange(len(fits))).chances()
        cost = np.square(np.diff(course)).sum() / (2 * _COURSE_WANDER**2) + _COURSE_COST
        return course + likeliest(chances), _SCATTERS[best // len(_WANDERS)], float(likelihoods[best] - cost)

    def _staying(self, heights: Floats, levels: Floats) -> Singles:
        """For each step and pair of levels, a weight for whether the gaze then stays on its line.

        How much likelier that is than a step to the next line is counted in this trial, for short saccades.
        """
        borders = np.convolve(np.sort(self.middles), [0.5, 0.5], "valid")
        changes = np.abs(np.diff(borders.searchsorted(heights - levels), append=-9))[self.is_long == 0]
        odds = ((changes == 0).sum() + 1) / ((changes == 1).sum() / 2 + 1)
        lines = borders.searchsorted(heights[:, None] - LEVELS)
        stays = (lines[:, :, None] == np.roll(lines, -1, axis=0)[:, None]) | (self.is_long == 1)[
            :, None, None
        ]
        return np.where(stays, np.float32(1), np.float32(min(1, 1 / odds)))

    def _fits(self, tilts: Floats, scatter: float, course: Floats | float = 0) -> Singles:
        """The density of each fixation, by tilt and level, relative to that of a stray one."""
        down = np.exp(-0.5 * np.square((self.heights - self.middles[:, None]) / scatter).clip(max=50))
        on_text = self.across.astype(np.float32) @ (down / scatter / np.sqrt(2 * np.pi)).astype(np.float32)
        highest = (self.y - course)[:, None] - self.places[self.used] @ tilts.T - LEVELS[-1]
        span = 2 * len(LEVELS) - 1
        first = (
            np.rint((highest - self.heights[0]) / (STEP / 2)).astype(int).clip(0, len(self.heights) - span)
        )
        windows = np.lib.stride_tricks.sliding_window_view(on_text, span, axis=1)[:, :, ::-2]
        # A tilt that draws the fixations together must not gain by that alone.
        squeeze = (1 - tilts[:, 1, None] / 10).astype(np.float32)
        return 1 + windows[np.arange(len(first))[:, None], first] * squeeze


def _on_own_line(scatter: float) -> float:
    return float(2 * ndtr(0.5 / scatter) - 1)
