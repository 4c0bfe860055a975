"""Correcting the vertical error of a trial's gaze by that trial alone, and finding a study's offsets.

Lengths are in line pitches, and a level is a vertical error of the gaze. An alignment is a way to give the
fixations their lines. Levels about a line apart stand for rival alignments.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from gazeload_base.arrays import Floats
from gazeload_features.screen.line_model import LEVELS, LinePosterior, line_posterior
from gazeload_features.screen.trial_layout import LEVEL_PRIOR, MEAN_LEVELS, TrialLayout

# A smaller error is as likely to be the estimate's own, and the trial stays as it is.
_NEGLIGIBLE = 0.1
# Levels that are closer than this belong to one alignment.
_SAME_ALIGNMENT = 0.45
# If the likeliest alignment has a smaller chance, the trial is in doubt. It stays as it is, and its
# certainty is halved.
_CLEAR_ALIGNMENT = 0.75
# `locate` gives no line to a fixation that is this far beyond the middle of the first or the last line.
_CLEAR_OF_TEXT = 1.3

# The spreads of levels among which a study chooses, and the share of trials that are unlike its others.
_LEVEL_SPREADS = (0.1, 0.2, 0.4)
_OUTLIER_SHARE = 0.05


class Correction(NamedTuple):
    """For each fixation: the pixels to add to `y`, and the chance that this puts it on its true line."""

    shifts: Floats
    certainty: Floats


def drift_correction(trial: TrialLayout) -> Correction:
    """Estimate a shift for each fixation."""
    if len(trial.used) < 2:
        return _constant_correction(trial, 0, 1 / 2)
    posterior = line_posterior(trial)
    used = posterior.trial.used
    positions = np.arange(len(trial.points))
    levels, _ = _likeliest_level(posterior.levels, LEVELS)
    errors = np.interp(positions, used, levels) + trial.places @ posterior.tilt

    is_in_doubt = _alignment_chance(posterior, levels) < _CLEAR_ALIGNMENT or _has_slipped(posterior)
    is_negligible = np.sqrt(np.mean(errors**2)) < max(_NEGLIGIBLE, posterior.scatter / 2)
    if is_in_doubt or is_negligible:
        errors = np.zeros_like(errors)
    else:
        errors = errors - _moves_clear_of_text(trial, posterior, errors)
    certainty = _line_chances(posterior, posterior.trial.y - errors[used])
    if is_in_doubt or posterior.is_unsteady:
        certainty /= 2
    return Correction(-trial.pitch * errors, np.interp(positions, used, certainty))


def offset_correction(trial: TrialLayout) -> Correction:
    """Estimate one shift for a trial. Its certainty is the chance that it is right within half a line."""
    likelihoods = softmax(trial.level_fits(trial.y, trial.look_weights()))
    level, chance = _likeliest_level(likelihoods * LEVEL_PRIOR, MEAN_LEVELS)
    if chance < _CLEAR_ALIGNMENT:
        return _constant_correction(trial, 0, float(chance) / 2)
    if abs(level) < _NEGLIGIBLE:
        return _constant_correction(trial, 0, float(chance))
    return _constant_correction(trial, float(level), float(chance))


def study_offsets(trials: Sequence[TrialLayout], participants: Sequence[str]) -> tuple[Floats, Floats]:
    """Estimate each trial's offset with the help of the participant's other trials and the study's.

    Trials that are in doubt one by one can show a common offset together. That is for telling the user, and
    corrects nothing.

    Returns:
        The pixels to add to each trial's `y`, and the chance that this is right within half a line.
    """
    fits = []
    for trial in trials:
        # However long a question is read, it must count for no more than its few words.
        weights = np.where(trial.is_off_text(trial.y) > 0.5, trial.look_weights(), 1)
        fits.append(trial.level_fits(trial.y, weights))
    likelihoods = softmax(fits, axis=1) + 1e-200
    spread, study_prior = _study_prior(likelihoods)

    # A participant's trials are taken to lie half as far apart as the study's.
    to_levels = (1 - _OUTLIER_SHARE) * _gaussian_steps(spread / 2) + _OUTLIER_SHARE * study_prior
    evidence = np.log(likelihoods @ to_levels.T)
    participant_evidence = pd.DataFrame(evidence).groupby(np.array(participants)).transform("sum").to_numpy()
    priors = softmax(np.log(study_prior) + participant_evidence - evidence, axis=1) @ to_levels
    levels, chances = _likeliest_level(priors * likelihoods, MEAN_LEVELS)
    return -levels * [trial.pitch for trial in trials], chances


def _study_prior(likelihoods: Floats) -> tuple[float, Floats]:
    """Choose the likeliest mean and spread of the trials' levels, and give each level's chance under them."""
    scores = []
    candidates = []
    for spread in _LEVEL_SPREADS:
        priors = (1 - _OUTLIER_SHARE) * _gaussian_steps(spread) + _OUTLIER_SHARE * LEVEL_PRIOR
        fits = np.log(likelihoods @ priors.T).sum(axis=0) + np.log(LEVEL_PRIOR)
        scores.append(fits.max())
        candidates.append((spread, priors[fits.argmax()]))
    return candidates[np.argmax(scores)]


def _gaussian_steps(spread: float) -> Floats:
    """Compute the chance of a Gaussian step from each of the `MEAN_LEVELS` to each other."""
    return softmax(-np.square((MEAN_LEVELS[:, None] - MEAN_LEVELS) / spread) / 2, axis=1)


def _constant_correction(trial: TrialLayout, level: float, certainty: float) -> Correction:
    ones = np.ones(len(trial.points))
    return Correction(-trial.pitch * level * ones, certainty * ones)


def _likeliest_level(chances: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """Find the mean level around the likeliest one, and its chance. A mean of two lines would fit neither."""
    is_close = np.abs(levels[:, None] - levels) < _SAME_ALIGNMENT
    near = chances * is_close[np.argmax(chances @ is_close, axis=-1)]
    return near @ levels / near.sum(axis=-1), near.sum(axis=-1) / chances.sum(axis=-1)


def _alignment_chance(posterior: LinePosterior, levels: Floats) -> float:
    """Average the chance that a fixation's level is near this estimate."""
    chances = posterior.levels
    if posterior.is_noisy:
        # Here the level rests on where the gaze clusters, and another look at the same word tells little.
        chances = chances ** posterior.trial.look_weights().mean()
    is_close = np.abs(LEVELS - levels[:, None]) < _SAME_ALIGNMENT
    return float(np.mean(chances.sum(axis=1, where=is_close) / chances.sum(axis=1)))


def _has_slipped(posterior: LinePosterior) -> bool:
    """Tell whether a wide wander has taken all gaze from the first or the last line, as a slip does."""
    if not posterior.can_slip:
        return False
    for middle in posterior.trial.middles[[0, -1]]:
        recorded_count = np.sum(np.abs(posterior.trial.y - middle) < 0.5)
        if recorded_count >= 3 and posterior.lines[posterior.middles == middle].sum() < 1:
            return True
    return False


def _moves_clear_of_text(trial: TrialLayout, posterior: LinePosterior, errors: Floats) -> Floats:
    """Find how much further down the looks at a title or a question must go, so that they get no line."""
    heights = trial.points[:, 1] - errors
    beyond = trial.beyond_text(heights)
    is_off_text = np.zeros(len(heights), dtype=bool)
    # The fixations that the model no longer uses are its looks away.
    is_off_text[trial.used] = beyond[trial.used] > 0.5
    is_off_text[posterior.trial.used] = posterior.off_text > 0.5
    outwards = np.sign(heights - trial.middles.mean())
    return np.where(is_off_text, outwards * (_CLEAR_OF_TEXT - beyond).clip(0), 0)


def _line_chances(posterior: LinePosterior, heights: Floats) -> Floats:
    """Find the chance that each used fixation is on the line that is nearest to this height."""
    nearest = np.abs(heights[:, None] - posterior.middles).argmin(axis=1)
    on_nearest = posterior.lines[np.arange(len(heights)), nearest].astype(float)
    on_any = posterior.lines.sum(axis=1)
    # A fixation that is on no line says nothing of how well the others are placed.
    usual_chance = on_nearest.sum() / max(on_any.sum(), 1)
    return (on_nearest + (1 - on_any) * usual_chance).clip(0, 1)
