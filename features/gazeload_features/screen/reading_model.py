"""A hidden Markov model of which line is read, and of an error that wanders meanwhile. Lengths are in lines.

How readers move between lines is learned from the study, for each kind of saccade. In prose, a long one to
the left nearly always goes to the next line, and a short one stays. In code, they tell much less.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import solveh_banded
from scipy.special import ive, ndtri

from gazeload_base.arrays import Floats, Ints
from gazeload_features.screen.trial_layout import LEVELS, STEP, STRAY, Singles, TrialLayout

# The error's standard step, by the trial's steadiness, after a short saccade and after a long one.
WANDERS = np.array([[0, 0], [0.02, 0.08], [0.07, 0.3], [0.2, 0.35]])
# How far it goes from the study's error in the long run.
_ROAMS = 0.6
_FORWARD, _BACK, _LONG, _SWEEP = _KINDS = range(4)
_LEAST_SCATTER, _MOST_SCATTER = 0.1, 0.6
_FURTHEST = 60
# Each kind of saccade starts with some ten made-up moves, mostly short ones.
_FIRST_COUNTS = 5 / (1 + np.abs(np.arange(-_FURTHEST, _FURTHEST + 1))) ** 2


@dataclass(frozen=True)
class Belief:
    """For each used fixation, the chances of its `levels`, that it is `on_text`, and if so of its `lines`.

    `fits` has the log-likelihood of each of the `WANDERS`, and `moves` the expected counts of `TrialModel`.
    """

    levels: Floats
    lines: Floats
    on_text: Floats
    fits: Floats
    wander: int
    moves: Floats


class TrialModel:
    """One trial under the model. A table of `moves` counts them by kind of saccade and by lines down."""

    def __init__(self, trial: TrialLayout, offset: float, expected: Floats) -> None:
        self.trial, self.offset, self.expected = trial, offset, (expected / expected.max()).clip(1e-6)
        across = np.diff(trial.x)
        is_kind = [across < -trial.width / 2, np.abs(across) > max(trial.width / 4, 3), across < -1.5]
        self.kinds: Ints = np.select(is_kind, [_SWEEP, _LONG, _BACK], _FORWARD)
        self.down = _places(trial.middles[:, None] - trial.middles)
        # At least two in five short forward saccades stay on their line, and so show the tracker's noise.
        steps = np.abs(np.diff(trial.y)[self.kinds == _FORWARD])
        noise = np.quantile(steps, 0.4) / ndtri(0.7) / np.sqrt(2) if len(steps) > 5 else _MOST_SCATTER / 2
        self.scatter = float(min(np.hypot(noise, _LEAST_SCATTER), _MOST_SCATTER))

    def apparent_moves(self, tilt: Floats) -> Floats:
        """Those that the recorded places show, which no slow error changes."""
        moves = np.zeros((len(_KINDS), len(_FIRST_COUNTS)))
        np.add.at(moves, (self.kinds, _places(np.diff(self.trial.heights(0, tilt)))), 1)
        return moves

    def belief(self, tilt: Floats, moves: Floats, wander_odds: Floats) -> Belief:
        """Forward and backward, under the wander that is likeliest with these log-odds beforehand."""
        counts = moves + _FIRST_COUNTS
        to_lines = (counts / counts.sum(axis=1, keepdims=True))[:, self.down].astype(np.float32)
        fits = self._densities(tilt)
        weighed = fits.copy()
        weighed[len(fits) // 2] *= self.expected.astype(np.float32)
        # Half of all readings begin on the first line.
        start = np.outer(1 / len(self.down) + (np.arange(len(self.down)) == 0), _settled())
        tried, totals = np.flatnonzero(np.isfinite(wander_odds)), np.full(len(WANDERS), -np.inf)
        to_levels = _level_steps()[:, tried]
        before, totals[tried] = _sweep(weighed, self.kinds, to_lines, to_levels, start.astype(np.float32))
        wander = int(np.argmax(totals + wander_odds))
        before, to_levels = before[:, tried.searchsorted(wander)], _level_steps()[:, [wander]]
        after = _sweep(weighed[::-1], self.kinds[::-1], to_lines.mT, to_levels.mT, np.float32(1))[0][::-1, 0]
        joint = before * np.float32(1e18) * after / weighed
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        pairs = (after[1:] * np.float32(1e18) @ (before[:-1] @ to_levels[self.kinds, 0]).mT) * to_lines[
            self.kinds
        ]
        pairs /= pairs.sum(axis=(1, 2), keepdims=True)
        expected = [
            np.bincount(self.down.ravel(), pairs[self.kinds == one].sum(axis=0).ravel(), moves.shape[1])
            for one in _KINDS
        ]
        lines = np.einsum("nlg,nlg->nl", joint, 1 - np.float32(STRAY) / fits).clip(1e-9)
        on_text = lines.sum(axis=1)
        return Belief(
            np.einsum("nlg->ng", joint), lines / on_text[:, None], on_text, totals, wander, np.array(expected)
        )

    def refitted_tilt(self, belief: Belief, spread: float) -> Floats:
        """Generalised least squares of the errors on the places, with the wander as a random walk."""
        trial, steps = self.trial, WANDERS[belief.wander].clip(1e-3)
        middles, weights = belief.lines @ trial.middles, belief.on_text / self.scatter**2
        # The lines stand in for y, as that holds the very noise which is fitted.
        columns = np.column_stack([trial.x, middles, trial.y - middles])
        columns -= columns.mean(axis=0)
        ties = np.append(steps[(self.kinds >= _LONG).astype(int)] ** -2, 0)
        smooth = solveh_banded(
            [weights + ties + np.roll(ties, 1), -ties], weights[:, None] * columns, lower=True
        )
        products = columns[:, :2].T @ (weights[:, None] * (columns - smooth))
        slopes = np.linalg.solve(products[:, :2] + np.eye(2) / (spread**2 + steps[0] ** 2), products[:, 2])
        return (slopes / (1 + slopes[1].clip(-0.5))).clip(-0.3, 0.3)

    def _densities(self, tilt: Floats) -> Singles:
        """By fixation, line and level. They are Student's t with 5 degrees of freedom, or else stray."""
        unit = np.sqrt(5) * self.scatter
        apart = ((self.trial.heights(self.offset, tilt)[:, None] - self.trial.middles) / unit).clip(-1e3, 1e3)
        spread = 1 + np.square(apart.astype(np.float32)[:, :, None] - (LEVELS / unit).astype(np.float32))
        peaks = self.trial.across[:, :, None] * np.float32(0.38 / self.scatter)
        return peaks / (spread * spread * spread) + np.float32(STRAY)


def _places(lines_down: Floats) -> Ints:
    return np.rint(lines_down).clip(-_FURTHEST, _FURTHEST).astype(int) + _FURTHEST


def _settled() -> Floats:
    return np.exp(-np.square(LEVELS / _ROAMS) / 2)


@cache
def _level_steps() -> Singles:
    """By kind of saccade and by wander, the chances of going from each level to each other."""
    apart, pull = np.abs(np.subtract.outer(*[np.arange(len(LEVELS))] * 2)), np.sqrt(_settled())
    sizes = WANDERS.T[[int(kind >= _LONG) for kind in _KINDS]]
    # This discrete Gaussian keeps its variance also where most steps are smaller than the grid's.
    chances = ive(apart, np.square(sizes / STEP)[:, :, None, None]) * pull / pull[:, None]
    # Any jump is possible where nothing else fits, as when the head moves.
    return (chances / chances.sum(axis=-1, keepdims=True)).clip(1e-12).astype(np.float32)


def _sweep(
    fits: Singles, kinds: Ints, to_lines: Singles, to_levels: Singles, start: Singles | np.float32
) -> tuple[Singles, Floats]:
    """For each wander: what all fixations up to each one say of its line and level, and their likelihood."""
    beliefs = np.empty((len(fits), to_levels.shape[1], *fits.shape[1:]), dtype=np.float32)
    totals, belief = np.ones((*beliefs.shape[:2], 1, 1), dtype=np.float32), start
    steps = list(zip(np.ascontiguousarray(to_lines), np.ascontiguousarray(to_levels), strict=True))
    for number, (fit, seen, kind) in enumerate(zip(fits, beliefs, [*kinds.tolist(), 0], strict=True)):
        np.multiply(belief, fit, out=seen)
        # Scaling takes as long as the rest of a step, and two steps stay within a float's range.
        if number % 2 == 0 or number == len(kinds):
            seen /= np.add.reduce(seen, axis=(1, 2), keepdims=True, out=totals[number])
        belief = steps[kind][0] @ seen @ steps[kind][1]
    return beliefs, np.log(totals, dtype=float).sum(axis=(0, 2, 3))
