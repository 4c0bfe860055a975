"""The part of the gaze's error that stays the same through a trial: its level, and its tilt over the screen.

Trials lie around their participant, and participants around the study, by spreads that the study itself
tells (empirical Bayes). So a trial that tells little follows the others. Lengths are in lines.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

from gazeload_base.arrays import Floats
from gazeload_features.screen.trial_layout import LEVELS, STEP, TrialLayout, kernel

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
