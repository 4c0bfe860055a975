"""Estimating a study's vertical errors of the gaze, from the shape of the text and the moves of the eyes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solveh_banded
from scipy.special import ive, ndtri, softmax

from gazeload_base.arrays import Floats, Ints
from gazeload_base.progress import Progress
from gazeload_features.screen.boxes import line_pitch
from gazeload_features.screen.trial_layout import LEVELS, STEP, STRAY, Singles, TrialLayout, kernel, likeliest

# A tilt is the error's change over one line of distance, across and down.
TILTS = np.array(list(product(np.linspace(-0.18, 0.18, 13), np.linspace(-0.12, 0.12, 7))))
NO_TILTS = np.zeros((1, 2))
_REACH = 3.5
# The spreads among which a study chooses. The last of each is that of a trial unlike all others.
_LEVEL_SPREADS, _TILT_SPREADS, _UNLIKE = (0.03, 0.1, 0.2, 0.4, 1.0), (0.005, 0.02, 0.05, 0.12), 0.05


@dataclass(frozen=True)
class SteadyErrors:
    """The study's `offset`, and for each trial its tilt and the chances of the `LEVELS` beyond that offset.

    `expected` has those chances by the other trials alone, and `found` also by the trial itself.
    """

    offset: float
    tilt_spread: float
    tilts: list[Floats]
    expected: list[Floats]
    found: list[Floats]


def steady_errors(trials: Sequence[TrialLayout], participants: Sequence[str], tilts: Floats) -> SteadyErrors:
    offset = _study_offset(trials)
    # A tilt that draws the fixations together must not gain by that alone.
    fits = [
        one.rough_fit(one.heights(offset, tilts), LEVELS) + len(one.y) * np.log(1 - tilts[:, 1:])
        for one in trials
    ]
    fits_of = softmax(fits, axis=(1, 2)) + 1e-200
    tilt_spread, level_spread, usual = _usual(fits_of, tilts, offset)
    # A participant's trials are taken to lie half as far apart as the study's.
    to_tilts, to_levels = kernel(tilts, tilt_spread / 2), kernel(LEVELS, level_spread / 2)
    alone = (fits_of * usual).sum(axis=(1, 2), keepdims=True)
    told = np.log((1 - _UNLIKE) * to_tilts @ fits_of @ to_levels.T + _UNLIKE * alone)
    of_others = pd.DataFrame(told.reshape(len(told), -1)).groupby(np.array(participants)).transform("sum")
    typical = softmax(np.log(usual) + of_others.to_numpy().reshape(told.shape) - told, axis=(1, 2))
    expected = (1 - _UNLIKE) * to_tilts.T @ typical @ to_levels + _UNLIKE * usual
    found = expected * fits_of
    own_tilts = [chances @ tilts / chances.sum() for chances in found.sum(axis=2)]
    return SteadyErrors(offset, tilt_spread, own_tilts, list(expected.sum(axis=1)), list(found.sum(axis=1)))


def _study_offset(trials: Sequence[TrialLayout]) -> float:
    """The offsets that are tried move with the gaze, so a shift of all gaze shifts the result alike."""
    heights = np.concatenate([one.y for one in trials])
    offsets = (np.median(heights) % STEP if len(heights) else 0) + np.arange(-_REACH, _REACH, STEP)
    fits = softmax([one.rough_fit(one.y, offsets) for one in trials], axis=1)
    return float(offsets[np.argmax(_pooled(fits, offsets, _LEVEL_SPREADS[-2])[0] + _doubt(offsets))])


def _usual(fits: Floats, tilts: Floats, offset: float) -> tuple[float, float, Floats]:
    """The spreads under which the trials are likeliest, and with them the chances of each tilt and level."""
    tried = []
    for tilt_spread in _TILT_SPREADS[:-1]:
        own, wide = (
            softmax(-np.square(tilts / one).sum(axis=1) / 2) for one in (tilt_spread, _TILT_SPREADS[-1])
        )
        of_tilts = (1 - _UNLIKE) * own + _UNLIKE * wide
        for level_spread in _LEVEL_SPREADS[:-1]:
            scores, of_levels = _pooled(of_tilts @ fits, LEVELS, level_spread)
            best = np.argmax(scores := scores + _doubt(offset + LEVELS))
            tried.append((scores[best], (tilt_spread, level_spread, np.outer(of_tilts, of_levels[best]))))
    return max(tried, key=lambda one: one[0])[1]


def _pooled(fits: Floats, levels: Floats, spread: float) -> tuple[Floats, Floats]:
    """For each level as the study's mean: the trials' log-likelihood, and the chances of their levels."""
    around = (1 - _UNLIKE) * kernel(levels, spread) + _UNLIKE * kernel(levels, _LEVEL_SPREADS[-1])
    return np.log(fits @ around.T + 1e-300).sum(axis=0), around


def _doubt(offsets: Floats) -> Floats:
    """It counts once for a whole study, so it only decides where the gaze does not."""
    return -np.square(offsets / _LEVEL_SPREADS[-1]) / 2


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


# In lines. A smaller error is as likely to be the estimate's own, and the trial stays as it is.
_NEGLIGIBLE = 0.06

# A wander that fits worse by this log-likelihood is not tried again.
_HOPELESS = 40

# Under the widest wander, whole stretches can slip by a line without the model's noticing.
_CERTAINTY_IF_UNSTEADY = 0.5

# A participant, the boxes of a task, and the fixations in their order.
Recorded = tuple[str, pd.DataFrame, pd.DataFrame]


class Correction(NamedTuple):
    """For each fixation: the pixels to add to `y`, and the chance that this puts it on its true line."""

    shifts: Floats
    certainty: Floats


def offset_corrections(trials: Sequence[Recorded]) -> list[Correction]:
    """One shift for each trial. Its certainty is the chance that it is right to within half a line."""
    unit, layouts = _layouts(trials)
    steady = steady_errors(layouts, [participant for participant, _, _ in trials], NO_TILTS)
    return [_constant(layout, steady, number, unit) for number, layout in enumerate(layouts)]


def drift_corrections(trials: Sequence[Recorded], progress: Progress | None = None) -> list[Correction]:
    """The steady errors come first. Then one round of EM learns the readers' moves and refits each tilt."""
    unit, layouts = _layouts(trials)
    steady = steady_errors(layouts, [participant for participant, _, _ in trials], TILTS)
    readers = {
        number: TrialModel(layout, steady.offset, steady.expected[number])
        for number, layout in enumerate(layouts)
        if len(layout.used) > 1
    }
    corrections = [_constant(layout, steady, number, unit) for number, layout in enumerate(layouts)]
    tilts, report = list(steady.tilts), progress or (lambda stage, done, total: None)
    apparent = np.sum([reader.apparent_moves(tilts[number]) for number, reader in readers.items()], axis=0)
    hopeless = {}
    moves, wanders = np.zeros_like(apparent), np.full(len(WANDERS), 1 / len(WANDERS))
    for done, (number, reader) in enumerate(readers.items(), 1):
        belief = reader.belief(tilts[number], apparent, np.zeros(len(WANDERS)))
        moves, wanders = moves + belief.moves, wanders + softmax(belief.fits)
        hopeless[number] = belief.fits < belief.fits.max() - _HOPELESS
        tilts[number] = reader.refitted_tilt(belief, steady.tilt_spread)
        report("Correcting drift", done, 2 * len(readers))
    for done, (number, reader) in enumerate(readers.items(), 1):
        belief = reader.belief(tilts[number], moves, np.where(hopeless[number], -np.inf, np.log(wanders)))
        corrections[number] = _followed(reader.trial, belief, steady.offset, tilts[number], unit)
        report("Correcting drift", len(readers) + done, 2 * len(readers))
    return corrections


def _layouts(trials: Sequence[Recorded]) -> tuple[float, list[TrialLayout]]:
    """The study's line pitch in pixels, which is the unit of all lengths, and the trials."""
    unit = float(
        np.median([line_pitch(one) for one in {id(boxes): boxes for _, boxes, _ in trials}.values()])
    )
    return unit, [TrialLayout.of(boxes, fixations, unit) for _, boxes, fixations in trials]


def _constant(layout: TrialLayout, steady: SteadyErrors, number: int, unit: float) -> Correction:
    level, certainty = likeliest(steady.found[number])
    ones = np.ones(len(layout.places))
    return _correction((steady.offset + level) * ones, certainty * ones, unit)


def _followed(layout: TrialLayout, belief: Belief, offset: float, tilt: Floats, unit: float) -> Correction:
    levels = likeliest(belief.levels)[0]
    nearest = np.abs((layout.heights(offset, tilt) - levels)[:, None] - layout.middles).argmin(axis=1)
    certainty = belief.lines[np.arange(len(levels)), nearest]
    # A fixation that is on no line says nothing of how well the others are placed.
    certainty += (1 - belief.on_text) * (np.average(certainty, weights=belief.on_text) - certainty)
    if belief.wander == len(WANDERS) - 1:
        certainty *= _CERTAINTY_IF_UNSTEADY
    levels, certainty = (
        np.interp(np.arange(len(layout.places)), layout.used, one) for one in (levels, certainty)
    )
    return _correction(offset + levels + layout.places @ tilt, certainty, unit)


def _correction(errors: Floats, certainty: Floats, unit: float) -> Correction:
    return Correction(-unit * errors * (np.sqrt(np.mean(errors**2)) >= _NEGLIGIBLE), certainty)
