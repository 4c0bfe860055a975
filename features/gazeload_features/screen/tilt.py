"""Estimating a trial's tilt, which is its error's change over one line of distance, across and down."""

import numpy as np
from scipy.linalg import solveh_banded

from gazeload_base.arrays import Floats
from gazeload_features.screen.trial_layout import TrialLayout

_SPREAD = 0.05
# The tilts that are tried, in prior spreads, and the log-odds in favour of none across and of none down.
_DEVIATIONS = np.linspace(-3.5, 3.5, 29)
_NO_TILT_ODDS = (2, 5)
# Each fixation is compared with those that come this many later.
_LAGS = (1, 2, 3)
# A tilt down shows only in jumps over more lines than this, and a few of those agree with any by chance.
_LEAST_JUMP = 2.5
_FEWEST_JUMPS = 10


def tilt_spreads(trial: TrialLayout) -> Floats:
    """Give the tilt's prior spreads. The further the gaze extends, the smaller a tilt has to be."""
    extents = trial.places[trial.used].std(axis=0).clip(1)
    return np.minimum(_SPREAD, 0.4 / extents)


def periodogram_tilt(trial: TrialLayout) -> Floats:
    """Find the tilt under which fixations that follow closely lie whole lines apart.

    This needs no level, and a title or a question can't pull it towards the text.
    """
    points = np.column_stack([trial.places[trial.used], trial.y])
    across, down, rises = np.concatenate([points[lag:] - points[:-lag] for lag in _LAGS]).T
    # Whole lines stand in for the distance down, or a tilt would gain by shrinking the noise.
    down = np.rint(down) * (np.abs(down) > _LEAST_JUMP)
    if np.sum(np.abs(np.diff(trial.y)) > _LEAST_JUMP) < _FEWEST_JUMPS:
        down = np.zeros_like(down)

    spreads = tilt_spreads(trial)
    tilts_across, tilts_down = np.outer(spreads, _DEVIATIONS)
    phases_across = 2 * np.pi * (rises - np.outer(tilts_across, across)).astype(np.float32)
    phases_down = 2 * np.pi * np.outer(tilts_down, down).astype(np.float32)
    # This sums the cosine of the phases' difference, for each pair of a tilt across and a tilt down.
    agreement = np.cos(phases_across) @ np.cos(phases_down).T
    agreement += np.sin(phases_across) @ np.sin(phases_down).T
    # Rayleigh's statistic is about the log-likelihood ratio to distances of any length.
    scores = np.square(agreement.clip(0)) / len(rises)
    log_priors = [odds * (_DEVIATIONS == 0) - _DEVIATIONS**2 / 2 for odds in _NO_TILT_ODDS]
    best = np.unravel_index(np.argmax(scores + np.add.outer(*log_priors)), scores.shape)
    return spreads * _DEVIATIONS[list(best)]


def regressed_tilt(
    trial: TrialLayout, middles: Floats, weights: Floats, level_steps: Floats, spreads: Floats
) -> Floats:
    """Regress the errors on the places by generalised least squares, with the level as a random walk.

    Args:
        trial: The fixations.
        middles: The middle of each used fixation's line.
        weights: The precision of its height about that middle.
        level_steps: The level's standard step at each saccade.
        spreads: The tilt's prior spreads.
    """
    # The lines stand in for y, as that holds the very noise which is fitted.
    columns = np.column_stack([trial.x, middles, trial.y - middles])
    columns -= np.average(columns, axis=0, weights=weights)

    step_precisions = np.append(level_steps.clip(1e-3) ** -2, 0)
    bands = [weights + step_precisions + np.roll(step_precisions, 1), -step_precisions]
    smooth = solveh_banded(bands, weights[:, None] * columns, lower=True)
    products = columns[:, :2].T @ (weights[:, None] * (columns - smooth))
    slopes = np.linalg.solve(products[:, :2] + np.diag(spreads**-2), products[:, 2])
    return (slopes / (1 + slopes[1].clip(-0.5))).clip(-0.3, 0.3)
