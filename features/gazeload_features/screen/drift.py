"""Estimating a study's vertical errors of the gaze, from the shape of the text and the moves of the eyes.

A trial's error has a steady part, which is the study's offset, a level and a tilt, and a part that wanders.
The steady parts are estimated for all trials together. The wander is followed in each trial by a hidden
Markov model over lines and levels. Lengths are in line pitches. docs/methods.md describes the model.
"""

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
from gazeload_features.screen.trial_layout import LEVELS, STEP, STRAY, Singles, TrialLayout

# A participant, the boxes of a task, and the fixations in their order.
Recorded = tuple[str, pd.DataFrame, pd.DataFrame]

# A tilt is the error's change over one line of distance, across and down.
_TILTS = np.array(list(product(np.linspace(-0.18, 0.18, 13), np.linspace(-0.12, 0.12, 7))))
_NO_TILTS = np.zeros((1, 2))
_LARGEST_OFFSET = 3.5
# The spreads among which a study chooses. The last of each is that of an outlier: a trial unlike all others.
_LEVEL_SPREADS = (0.03, 0.1, 0.2, 0.4, 1.0)
_TILT_SPREADS = (0.005, 0.02, 0.05, 0.12)
_OUTLIER_SHARE = 0.05

# The error's standard step, by the trial's steadiness, after a short saccade and after a long one.
_WANDERS = np.array([[0, 0], [0.02, 0.08], [0.07, 0.3], [0.2, 0.35]])
# How far it goes from the study's error in the long run.
_LONG_RUN_SPREAD = 0.6
# A wander that fits worse by this log-likelihood is not tried again.
_HOPELESS = 40
# Under the widest wander, whole stretches can slip by a line without the model's noticing.
_CERTAINTY_IF_UNSTEADY = 0.5

_SACCADE_KINDS = range(4)
_FORWARD, _BACK, _LONG, _SWEEP = _SACCADE_KINDS
_LEAST_SCATTER = 0.1
_MOST_SCATTER = 0.6
_LONGEST_MOVE = 60
# Each kind of saccade starts with some ten made-up moves, mostly short ones.
_PRIOR_MOVES = 5 / (1 + np.abs(np.arange(-_LONGEST_MOVE, _LONGEST_MOVE + 1))) ** 2

# A smaller error is as likely to be the estimate's own, and the trial stays as it is.
_NEGLIGIBLE = 0.06


class Correction(NamedTuple):
    """For each fixation: the pixels to add to `y`, and the chance that this puts it on its true line."""

    shifts: Floats
    certainty: Floats


def offset_corrections(trials: Sequence[Recorded]) -> list[Correction]:
    """Estimate one shift for each trial. Its certainty is the chance that it is right within half a line."""
    unit, layouts = _layouts(trials)
    steady = _steady_errors(layouts, [participant for participant, _, _ in trials], _NO_TILTS)
    return [_constant_correction(layout, steady, number, unit) for number, layout in enumerate(layouts)]


def drift_corrections(trials: Sequence[Recorded], progress: Progress | None = None) -> list[Correction]:
    """Estimate a shift for each fixation.

    The steady errors come first. Then one round of EM learns the readers' moves and refits each tilt.
    """
    unit, layouts = _layouts(trials)
    steady = _steady_errors(layouts, [participant for participant, _, _ in trials], _TILTS)
    models = {
        number: _TrialModel(layout, steady.offset, steady.priors[number])
        for number, layout in enumerate(layouts)
        if len(layout.used) > 1
    }
    tilts = list(steady.tilts)

    apparent_moves = np.sum([model.apparent_moves(tilts[number]) for number, model in models.items()], axis=0)
    moves = np.zeros_like(apparent_moves)
    wander_counts = np.full(len(_WANDERS), 1 / len(_WANDERS))
    is_hopeless = {}
    for done, (number, model) in enumerate(models.items(), 1):
        posterior = model.posterior(tilts[number], apparent_moves, np.zeros(len(_WANDERS)))
        moves = moves + posterior.moves
        wander_counts = wander_counts + softmax(posterior.fits)
        is_hopeless[number] = posterior.fits < posterior.fits.max() - _HOPELESS
        tilts[number] = model.refitted_tilt(posterior, steady.tilt_spread)
        if progress:
            progress("Correcting drift", done, 2 * len(models))

    # A trial with too few fixations for a model keeps its constant correction.
    corrections = [
        _constant_correction(layout, steady, number, unit) for number, layout in enumerate(layouts)
    ]
    for done, (number, model) in enumerate(models.items(), 1):
        wander_odds = np.where(is_hopeless[number], -np.inf, np.log(wander_counts))
        posterior = model.posterior(tilts[number], moves, wander_odds)
        corrections[number] = _varying_correction(model.trial, posterior, steady.offset, tilts[number], unit)
        if progress:
            progress("Correcting drift", len(models) + done, 2 * len(models))
    return corrections


def _layouts(trials: Sequence[Recorded]) -> tuple[float, list[TrialLayout]]:
    """Find the study's line pitch in pixels, which is the unit of all lengths, and lay the trials out."""
    distinct_boxes = {id(boxes): boxes for _, boxes, _ in trials}
    unit = float(np.median([line_pitch(boxes) for boxes in distinct_boxes.values()]))
    return unit, [TrialLayout.of(boxes, fixations, unit) for _, boxes, fixations in trials]


@dataclass(frozen=True)
class _SteadyErrors:
    """The study's `offset`, and for each trial its tilt and the chances of the `LEVELS` beyond that offset.

    `priors` has those chances by the other trials alone, and `posteriors` also by the trial itself.
    """

    offset: float
    tilt_spread: float
    tilts: list[Floats]
    priors: list[Floats]
    posteriors: list[Floats]


def _steady_errors(
    trials: Sequence[TrialLayout], participants: Sequence[str], tilts: Floats
) -> _SteadyErrors:
    """Estimate each trial's tilt and level, with the help of the study and the participant's others."""
    offset = _study_offset(trials)
    log_likelihoods = []
    for trial in trials:
        # A tilt that draws the fixations together must not gain by that alone.
        log_jacobian = len(trial.y) * np.log(1 - tilts[:, 1:])
        log_likelihoods.append(trial.rough_fit(trial.heights(offset, tilts), LEVELS) + log_jacobian)
    # This and the following arrays have the shape (trials, tilts, levels).
    likelihoods = softmax(log_likelihoods, axis=(1, 2)) + 1e-200
    tilt_spread, level_spread, study_prior = _study_prior(likelihoods, tilts, offset)

    # A participant's trials are taken to lie half as far apart as the study's.
    to_tilts = _gaussian_steps(tilts, tilt_spread / 2)
    to_levels = _gaussian_steps(LEVELS, level_spread / 2)
    as_outlier = (likelihoods * study_prior).sum(axis=(1, 2), keepdims=True)
    evidence = np.log(
        (1 - _OUTLIER_SHARE) * to_tilts @ likelihoods @ to_levels.T + _OUTLIER_SHARE * as_outlier
    )
    by_participant = pd.DataFrame(evidence.reshape(len(trials), -1)).groupby(np.array(participants))
    participant_evidence = by_participant.transform("sum").to_numpy().reshape(evidence.shape)
    participant_errors = softmax(np.log(study_prior) + participant_evidence - evidence, axis=(1, 2))

    priors = (1 - _OUTLIER_SHARE) * to_tilts.T @ participant_errors @ to_levels + _OUTLIER_SHARE * study_prior
    posteriors = priors * likelihoods
    mean_tilts = [chances @ tilts / chances.sum() for chances in posteriors.sum(axis=2)]
    return _SteadyErrors(
        offset, tilt_spread, mean_tilts, list(priors.sum(axis=1)), list(posteriors.sum(axis=1))
    )


def _study_offset(trials: Sequence[TrialLayout]) -> float:
    """Find the likeliest offset of the whole study."""
    heights = np.concatenate([trial.y for trial in trials])
    # The offsets that are tried move with the gaze, so a shift of all gaze shifts the result alike.
    phase = np.median(heights) % STEP if len(heights) else 0
    offsets = phase + np.arange(-_LARGEST_OFFSET, _LARGEST_OFFSET, STEP)
    likelihoods = softmax([trial.rough_fit(trial.y, offsets) for trial in trials], axis=1)
    scores, _ = _pooled_fit(likelihoods, offsets, _LEVEL_SPREADS[-2])
    return float(offsets[np.argmax(scores + _offset_log_prior(offsets))])


def _study_prior(likelihoods: Floats, tilts: Floats, offset: float) -> tuple[float, float, Floats]:
    """Choose the likeliest spreads of tilts and of levels, and give the chance of each pair under them."""

    def tilt_chances(spread: float) -> Floats:
        return softmax(-np.square(tilts / spread).sum(axis=1) / 2)

    scores = []
    candidates = []
    for tilt_spread in _TILT_SPREADS[:-1]:
        of_outliers = _OUTLIER_SHARE * tilt_chances(_TILT_SPREADS[-1])
        tilt_prior = (1 - _OUTLIER_SHARE) * tilt_chances(tilt_spread) + of_outliers
        for level_spread in _LEVEL_SPREADS[:-1]:
            fits, level_priors = _pooled_fit(tilt_prior @ likelihoods, LEVELS, level_spread)
            fits = fits + _offset_log_prior(offset + LEVELS)
            best = np.argmax(fits)
            scores.append(fits[best])
            candidates.append((tilt_spread, level_spread, np.outer(tilt_prior, level_priors[best])))
    return candidates[np.argmax(scores)]


def _pooled_fit(likelihoods: Floats, levels: Floats, spread: float) -> tuple[Floats, Floats]:
    """Try each level as the study's mean, and give the trials' log-likelihood and their levels' chances."""
    of_outliers = _OUTLIER_SHARE * _gaussian_steps(levels, _LEVEL_SPREADS[-1])
    chances = (1 - _OUTLIER_SHARE) * _gaussian_steps(levels, spread) + of_outliers
    return np.log(likelihoods @ chances.T + 1e-300).sum(axis=0), chances


def _offset_log_prior(offsets: Floats) -> Floats:
    """Favour small offsets. This counts once for a study, so it only decides where the gaze does not."""
    return -np.square(offsets / _LEVEL_SPREADS[-1]) / 2


def _gaussian_steps(values: Floats, spread: float) -> Floats:
    """Compute the chance of a Gaussian step from each of these numbers or points to each other one."""
    squares = np.square(values[:, None] - values)
    distances = squares.reshape(len(values), len(values), -1).sum(axis=2)
    return softmax(-distances / (2 * spread**2), axis=1)


@dataclass(frozen=True)
class _LinePosterior:
    """For each used fixation, the chances of its `levels`, that it is `on_text`, and if so of its `lines`.

    `fits` has the log-likelihood of each wander, `wander` is the chosen one, and `moves` are expected counts.
    """

    levels: Floats
    lines: Floats
    on_text: Floats
    fits: Floats
    wander: int
    moves: Floats


class _TrialModel:
    """One trial's hidden Markov model. A table of `moves` counts them by kind of saccade and lines down."""

    def __init__(self, trial: TrialLayout, offset: float, level_prior: Floats) -> None:
        self.trial = trial
        self.offset = offset
        self.level_prior = (level_prior / level_prior.max()).clip(1e-6)
        across = np.diff(trial.x)
        is_kind = [across < -trial.width / 2, np.abs(across) > max(trial.width / 4, 3), across < -1.5]
        self.kinds: Ints = np.select(is_kind, [_SWEEP, _LONG, _BACK], _FORWARD)
        self.move_columns = _move_columns(trial.middles[:, None] - trial.middles)

        # At least two in five short forward saccades stay on their line, and so show the tracker's noise.
        steps = np.abs(np.diff(trial.y)[self.kinds == _FORWARD])
        noise = np.quantile(steps, 0.4) / ndtri(0.7) / np.sqrt(2) if len(steps) > 5 else _MOST_SCATTER / 2
        self.scatter = float(min(np.hypot(noise, _LEAST_SCATTER), _MOST_SCATTER))

    def apparent_moves(self, tilt: Floats) -> Floats:
        """Count the moves that the recorded places show, which no slow error changes."""
        moves = np.zeros((len(_SACCADE_KINDS), len(_PRIOR_MOVES)))
        lines_down = np.diff(self.trial.heights(0, tilt))
        np.add.at(moves, (self.kinds, _move_columns(lines_down)), 1)
        return moves

    def posterior(self, tilt: Floats, moves: Floats, wander_odds: Floats) -> _LinePosterior:
        """Run the forward-backward algorithm, under the likeliest wander given these prior log-odds."""
        counts = moves + _PRIOR_MOVES
        move_chances = counts / counts.sum(axis=1, keepdims=True)
        to_lines = move_chances[:, self.move_columns].astype(np.float32)
        densities = self._densities(tilt)
        # The prior of the level counts once, at the middle fixation.
        emissions = densities.copy()
        emissions[len(densities) // 2] *= self.level_prior.astype(np.float32)
        # Half of all readings begin on the first line.
        line_count = len(self.trial.middles)
        first_lines = 1 / line_count + (np.arange(line_count) == 0)
        start = np.outer(first_lines, _long_run_chances()).astype(np.float32)

        tried = np.flatnonzero(np.isfinite(wander_odds))
        fits = np.full(len(_WANDERS), -np.inf)
        forward, fits[tried] = _forward_pass(emissions, self.kinds, to_lines, _level_steps()[:, tried], start)
        wander = int(np.argmax(fits + wander_odds))
        forward = forward[:, tried.searchsorted(wander)]
        to_levels = _level_steps()[:, [wander]]
        backward, _ = _forward_pass(
            emissions[::-1], self.kinds[::-1], to_lines.mT, to_levels.mT, np.float32(1)
        )
        backward = backward[::-1, 0]

        # This factor keeps products of small chances within a float's range.
        headroom = np.float32(1e18)
        joint = forward * headroom * backward / emissions
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        lines = np.einsum("nlg,nlg->nl", joint, 1 - np.float32(STRAY) / densities).clip(1e-9)
        on_text = lines.sum(axis=1)

        stepped = forward[:-1] @ to_levels[self.kinds, 0]
        line_pairs = (backward[1:] * headroom @ stepped.mT) * to_lines[self.kinds]
        line_pairs /= line_pairs.sum(axis=(1, 2), keepdims=True)
        expected_moves = []
        for kind in _SACCADE_KINDS:
            pair_counts = line_pairs[self.kinds == kind].sum(axis=0)
            expected_moves.append(np.bincount(self.move_columns.ravel(), pair_counts.ravel(), moves.shape[1]))
        levels = np.einsum("nlg->ng", joint)
        return _LinePosterior(
            levels, lines / on_text[:, None], on_text, fits, wander, np.array(expected_moves)
        )

    def refitted_tilt(self, posterior: _LinePosterior, spread: float) -> Floats:
        """Regress the errors on the places by generalised least squares, with the wander as a random walk."""
        steps = _WANDERS[posterior.wander].clip(1e-3)
        middles = posterior.lines @ self.trial.middles
        weights = posterior.on_text / self.scatter**2
        # The lines stand in for y, as that holds the very noise which is fitted.
        columns = np.column_stack([self.trial.x, middles, self.trial.y - middles])
        columns -= columns.mean(axis=0)

        step_precisions = np.append(steps[(self.kinds >= _LONG).astype(int)] ** -2, 0)
        bands = [weights + step_precisions + np.roll(step_precisions, 1), -step_precisions]
        smooth = solveh_banded(bands, weights[:, None] * columns, lower=True)
        products = columns[:, :2].T @ (weights[:, None] * (columns - smooth))
        penalty = np.eye(2) / (spread**2 + steps[0] ** 2)
        slopes = np.linalg.solve(products[:, :2] + penalty, products[:, 2])
        return (slopes / (1 + slopes[1].clip(-0.5))).clip(-0.3, 0.3)

    def _densities(self, tilt: Floats) -> Singles:
        """Compute the densities by fixation, line and level: Student's t (5 degrees of freedom), or stray."""
        unit = np.sqrt(5) * self.scatter
        heights = self.trial.heights(self.offset, tilt)
        errors = ((heights[:, None] - self.trial.middles) / unit).clip(-1e3, 1e3).astype(np.float32)
        base = 1 + np.square(errors[:, :, None] - (LEVELS / unit).astype(np.float32))
        peaks = self.trial.across[:, :, None] * np.float32(0.38 / self.scatter)
        return peaks / (base * base * base) + np.float32(STRAY)


def _move_columns(lines_down: Floats) -> Ints:
    """Find the column of each move in a table of moves."""
    return np.rint(lines_down).clip(-_LONGEST_MOVE, _LONGEST_MOVE).astype(int) + _LONGEST_MOVE


def _long_run_chances() -> Floats:
    return np.exp(-np.square(LEVELS / _LONG_RUN_SPREAD) / 2)


@cache
def _level_steps() -> Singles:
    """Compute the chances of going from each level to each other, by kind of saccade and by wander."""
    positions = np.arange(len(LEVELS))
    distances = np.abs(positions[:, None] - positions)
    pull = np.sqrt(_long_run_chances())
    sizes = _WANDERS.T[[int(kind >= _LONG) for kind in _SACCADE_KINDS]]
    # This discrete Gaussian keeps its variance also where most steps are smaller than the grid's.
    chances = ive(distances, np.square(sizes / STEP)[:, :, None, None]) * pull / pull[:, None]
    # Any jump is possible where nothing else fits, as when the head moves.
    return (chances / chances.sum(axis=-1, keepdims=True)).clip(1e-12).astype(np.float32)


def _forward_pass(
    emissions: Singles, kinds: Ints, to_lines: Singles, to_levels: Singles, start: Singles | np.float32
) -> tuple[Singles, Floats]:
    """Run the forward algorithm for several wanders at once.

    Returns:
        What all fixations up to each one say of it, in the shape (fixations, wanders, lines, levels), and
        each wander's log-likelihood.
    """
    wander_count = to_levels.shape[1]
    beliefs = np.empty((len(emissions), wander_count, *emissions.shape[1:]), dtype=np.float32)
    scales = np.ones((len(emissions), wander_count, 1, 1), dtype=np.float32)
    line_steps = list(np.ascontiguousarray(to_lines))
    level_steps = list(np.ascontiguousarray(to_levels))
    predicted = start
    for number, (emission, belief, kind) in enumerate(
        zip(emissions, beliefs, [*kinds.tolist(), 0], strict=True)
    ):
        np.multiply(predicted, emission, out=belief)
        # Scaling takes as long as the rest of a step, and two steps stay within a float's range.
        if number % 2 == 0 or number == len(kinds):
            belief /= np.add.reduce(belief, axis=(1, 2), keepdims=True, out=scales[number])
        predicted = line_steps[kind] @ belief @ level_steps[kind]
    return beliefs, np.log(scales, dtype=float).sum(axis=(0, 2, 3))


def _constant_correction(layout: TrialLayout, steady: _SteadyErrors, number: int, unit: float) -> Correction:
    level, certainty = _likeliest_level(steady.posteriors[number])
    ones = np.ones(len(layout.places))
    return _correction((steady.offset + level) * ones, certainty * ones, unit)


def _varying_correction(
    layout: TrialLayout, posterior: _LinePosterior, offset: float, tilt: Floats, unit: float
) -> Correction:
    """Correct each used fixation by its likeliest level, and interpolate for the others."""
    levels, _ = _likeliest_level(posterior.levels)
    corrected = layout.heights(offset, tilt) - levels
    nearest_lines = np.abs(corrected[:, None] - layout.middles).argmin(axis=1)
    certainty = posterior.lines[np.arange(len(levels)), nearest_lines]
    # A fixation that is on no line says nothing of how well the others are placed.
    certainty += (1 - posterior.on_text) * (np.average(certainty, weights=posterior.on_text) - certainty)
    if posterior.wander == len(_WANDERS) - 1:
        certainty *= _CERTAINTY_IF_UNSTEADY

    positions = np.arange(len(layout.places))
    errors = offset + np.interp(positions, layout.used, levels) + layout.places @ tilt
    return _correction(errors, np.interp(positions, layout.used, certainty), unit)


def _likeliest_level(chances: Floats) -> tuple[Floats, Floats]:
    """Find the mean level around the likeliest one, and its chance. A mean of two lines would fit neither."""
    is_close = np.abs(LEVELS[:, None] - LEVELS) < 0.45
    near = chances * is_close[np.argmax(chances @ is_close, axis=-1)]
    return near @ LEVELS / near.sum(axis=-1), near.sum(axis=-1) / chances.sum(axis=-1)


def _correction(errors: Floats, certainty: Floats, unit: float) -> Correction:
    """Turn a trial's errors into shifts in pixels, which are 0 if the errors are negligible."""
    shifts = -unit * errors
    if np.sqrt(np.mean(errors**2)) < _NEGLIGIBLE:
        shifts *= 0
    return Correction(shifts, certainty)
