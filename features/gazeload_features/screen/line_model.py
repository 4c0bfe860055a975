"""A hidden Markov model of one trial: at each fixation, the line that is read and the error of the gaze.

Lengths are in line pitches. A recorded height is the middle of a line, plus a tilt across and down the
screen, plus a level that wanders about the trial's mean level, plus noise. One more state stands for gaze
above or below the text, as on a title or a question. docs/methods.md describes the model.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import ive, ndtri, softmax

from gazeload_base.arrays import Bools, Floats, Ints
from gazeload_features.screen.tilt import periodogram_tilt, regressed_tilt, tilt_spreads
from gazeload_features.screen.trial_layout import LEVEL_PRIOR, MEAN_LEVELS, STEP, STRAY, Singles, TrialLayout

# How far the level may be from its mean, and all levels that this allows.
_DEVIATIONS = np.arange(-15, 16) * STEP
LEVELS: Floats = np.arange(
    MEAN_LEVELS[0] + _DEVIATIONS[0], MEAN_LEVELS[-1] + _DEVIATIONS[-1] + STEP / 2, STEP
)
# For each size of wander: the level's standard step after a short, a middling and a long saccade, and its
# spread about the mean in the long run.
_WANDERS = np.array([[0, 0, 0], [0.02, 0.04, 0.08], [0.06, 0.12, 0.3], [0.06, 0.12, 0.3], [0.15, 0.25, 0.45]])
_LONG_RUN_SPREADS = np.array([0.25, 0.35, 0.18, 0.35, 0.5])
_SACCADE_LENGTHS = (3, 8)
_LARGE_STEP_CHANCE = 0.02
# From this wander on, a stretch of reading can slip by a line.
_WIDE_WANDER = 2

_LEAST_SCATTER = 0.06
_MOST_SCATTER = 0.6
# With more noise, a wide wander can't be told from moves between lines.
_NOISY = 0.2

_SACCADE_KINDS = range(4)
_FORWARD, _BACK, _LONG, _SWEEP = _SACCADE_KINDS
# Moves of this many lines or more are counted together.
_FAR_MOVE = 4
# A trial is read freely or in order, whichever fits it better. Each style adds made-up moves, by kind of
# saccade and lines down, to the trial's own. Those of free reading are few, and go up as often as down.
_FREE, _ORDERLY = _STYLES = range(2)
_PRIOR_MOVES = np.array(
    [
        [[0.3, 0.1, 0.15, 0.4, 1, 0.4, 0.15, 0.1, 0.3]] * len(_SACCADE_KINDS),
        [
            [0.2, 0.1, 0.2, 2, 1000, 1, 0.2, 0.1, 0.2],
            [0.2, 0.1, 0.2, 1, 200, 4, 0.2, 0.1, 0.2],
            [0.5, 0.5, 1, 6, 50, 4, 0.5, 0.3, 0.5],
            [1, 0.3, 0.3, 0.5, 3, 200, 0.5, 0.3, 0.5],
        ],
    ]
)
# By style, the share of readings that begin on the first line, and of those that end on the last.
_FIRST_LINE = np.array([0.4, 0.8])
_LAST_LINE = np.array([0, 0.7])

# The chances of starting off the text, of leaving it, and of coming back to it.
_START_OFF = 0.3
_LEAVE = 0.02
_RETURN = 0.5
# Off the text, the chance of staying in a row by kind of saccade, and the density of a new row's height.
_STAY_IN_ROW = np.array([0.95, 0.6, 0.6, 0.6])
_NEW_ROW = 0.25

# What fits worse by this log-likelihood is not tried again, and what has a smaller chance is not followed.
_HOPELESS = 10
_LEAST_CHANCE = 0.05


@dataclass(frozen=True)
class LinePosterior:
    """What a trial says of each of its used fixations.

    Attributes:
        trial: The trial. Its looks away from the text, in the midst of reading, may be no longer used.
        tilt: The error's change over one line of distance, across and down.
        scatter: The noise of the heights.
        style: Whether it is read freely or in order.
        wander: The size of the level's wander, from 0.
        levels: The chance of each of the `LEVELS`, in the shape (used, levels).
        middles: The middles of the lines that the fixation may be on, in the shape (used, lines).
        lines: The chance that it is on each of those.
        off_text: The chance that it is above or below the text. What is left to 1 is that of a stray one.
        moves: The chance of each move to the next fixation, in the shape (used - 1, moves).
    """

    trial: TrialLayout
    tilt: Floats
    scatter: float
    style: int
    wander: int
    levels: Floats
    middles: Floats
    lines: Floats
    off_text: Floats
    moves: Floats

    @property
    def is_noisy(self) -> bool:
        return self.scatter > _NOISY

    @property
    def can_slip(self) -> bool:
        return self.wander >= _WIDE_WANDER

    @property
    def is_unsteady(self) -> bool:
        """Whether it has the widest wander and no order of the lines, so that a slip would go unnoticed."""
        return self.wander == len(_WANDERS) - 1 and self.style == _FREE


def line_posterior(trial: TrialLayout) -> LinePosterior:
    """Follow a trial of two or more used fixations. Nothing is learned from any other trial.

    One round of EM learns its moves and refits its tilt. Then its rival mean levels and styles are weighed.
    The `levels` are mixed over those rivals, and all else is the likeliest one's.
    """
    scatter = _scatter(trial)
    tilt = periodogram_tilt(trial)
    means = _rival_means(trial, tilt, can_slip=scatter <= _NOISY)
    is_tried = np.ones((len(_STYLES), len(_WANDERS)), dtype=bool)
    if scatter > _NOISY:
        is_tried[_ORDERLY] = False
        is_tried[:, _WIDE_WANDER:] = False
    # No slow error changes the moves that the recorded places show.
    apparent_moves = np.eye(_PRIOR_MOVES.shape[-1])[_move_columns(np.diff(trial.heights(tilt)))]
    chain = _Chain(_Saccades(trial, scatter, tilt, apparent_moves), means[0], is_tried)
    first = chain.posterior(int(chain.fits.max(axis=1).argmax()))

    is_tried = chain.fits > chain.fits.max() - _HOPELESS
    tilt = _refitted_tilt(first)
    means = _revised_means(first, means[1:])
    # Without its looks away, the reading goes on where it broke off.
    kept = np.flatnonzero(~_is_look_away(first))
    saccades = _Saccades(replace(trial, used=trial.used[kept]), scatter, tilt, first.moves[kept[:-1]])
    chains = [_Chain(saccades, mean, is_tried) for mean in means]

    chances = softmax([chain.fits.max(axis=1) for chain in chains])
    is_followed = chances >= _LEAST_CHANCE
    posteriors = [chains[number].posterior(style) for number, style in np.argwhere(is_followed)]
    levels = np.average([posterior.levels for posterior in posteriors], axis=0, weights=chances[is_followed])
    return replace(posteriors[chances[is_followed].argmax()], levels=levels)


def _rival_means(trial: TrialLayout, tilt: Floats, can_slip: bool) -> list[int]:
    """Find up to three mean levels worth following, as positions in `MEAN_LEVELS`, the likeliest first."""
    heights = trial.heights(tilt)
    if can_slip:
        # Such a level can have any mean, so the lines are blurred until only the text's outline counts. That
        # is crude, and must not rule out much.
        fits = trial.level_fits(heights, trial.look_weights() / 2, scatter=0.6)
    else:
        fits = trial.level_fits(heights, trial.look_weights())
    scores = fits + np.log(LEVEL_PRIOR)
    least_score = scores.max() - 6
    means: list[int] = []
    while len(means) < 3 and scores.max() > least_score:
        means.append(int(scores.argmax()))
        scores[np.abs(MEAN_LEVELS - MEAN_LEVELS[means[-1]]) < 0.75] = -np.inf
    return means


def _revised_means(posterior: LinePosterior, rivals: list[int]) -> list[int]:
    """Put a posterior's own mean level before its rivals, as positions in `MEAN_LEVELS`."""
    level = np.mean(posterior.levels @ LEVELS)
    levels = [level]
    if posterior.can_slip:
        # A slip moves the mean by a part of a line, which the outline of the text does not show.
        levels += [level - 0.4, level + 0.4]
    means = [int(np.abs(MEAN_LEVELS - own_level).argmin()) for own_level in levels]
    distinct_rivals = [mean for mean in rivals if np.abs(MEAN_LEVELS[mean] - levels).min() > 0.25]
    return means + distinct_rivals


def _refitted_tilt(posterior: LinePosterior) -> Floats:
    """Estimate the tilt anew, from each fixation's likeliest line."""
    trial = posterior.trial
    spreads = tilt_spreads(trial)
    # A tilt of which the periodogram saw nothing is small.
    spreads = np.where(posterior.tilt == 0, spreads.clip(max=0.015), spreads)
    if posterior.can_slip:
        # A slip would pass for a tilt down, and then confirm itself. The wander takes in a true one.
        spreads[1] = 1e-3
    middles = posterior.middles[np.arange(len(trial.used)), posterior.lines.argmax(axis=1)]
    weights = posterior.lines.max(axis=1).clip(1e-6) / posterior.scatter**2
    level_steps = _WANDERS[posterior.wander, _saccade_lengths(trial)]
    return regressed_tilt(trial, middles, weights, level_steps, spreads)


def _is_look_away(posterior: LinePosterior) -> Bools:
    """Find the runs of fixations off the text that one jump begins and another ends."""
    is_off = posterior.off_text > 0.9
    is_jump = np.abs(np.diff(posterior.trial.y)) > 1
    is_look_away = np.zeros_like(is_off)
    for start, stop in _runs(is_off):
        if start > 0 and stop < len(is_off):
            is_look_away[start:stop] = is_jump[start - 1] and is_jump[stop - 1]
    return is_look_away


def _runs(flags: Bools) -> list[list[int]]:
    """Find the start and the stop of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())


class _Saccades:
    """What a trial's saccades say, whatever its mean level.

    They learn from `moves`, which has a row for each saccade and columns by lines down. `move_chances` has
    such a table for each style.
    """

    def __init__(self, trial: TrialLayout, scatter: float, tilt: Floats, moves: Floats) -> None:
        self.trial = trial
        self.scatter = scatter
        self.tilt = tilt
        self.heights = trial.heights(tilt)
        self.kinds = _saccade_kinds(trial)
        self.lengths = _saccade_lengths(trial)
        self.staying_off_text = self._staying_off_text()

        # A saccade learns from the others of its kind, as its own move would confirm itself.
        is_kind = np.eye(len(_SACCADE_KINDS))[self.kinds]
        counts = is_kind @ (is_kind.T @ moves) - moves + _PRIOR_MOVES[:, self.kinds]
        self.move_chances = counts / counts.sum(axis=-1, keepdims=True)

    def _staying_off_text(self) -> Floats:
        """Compute the density of each fixation but the first, if it follows another that is off the text.

        Most stay in their row, whose height the last fixations show. A question thus fits about as well as a
        line does, and nothing is gained by pulling it onto the text.
        """
        scatter = float(np.hypot(self.scatter, 0.1))
        earlier = self.heights[:-1]
        recent = np.lib.stride_tricks.sliding_window_view(np.append(np.full(3, np.inf), earlier), 4)
        is_in_row = np.abs(recent - earlier[:, None]) < 3 * scatter
        from_row = self.heights[1:] - recent.mean(axis=1, where=is_in_row)
        widening = np.sqrt(1 + 1 / is_in_row.sum(axis=1))
        in_row = _noise_density((from_row / widening).clip(-100, 100).astype(np.float32), scatter) / widening
        return _STAY_IN_ROW[self.kinds] * in_row + 0.1 * _NEW_ROW


class _Chain:
    """A trial's states around one mean level, and the forward algorithm's results for each style and wander.

    A fixation's states are its nearby lines, and lastly "off the text". Each goes with each level. `fits`
    has the log-likelihood of each style and wander, with the prior of the mean level, or minus infinity for
    what is not tried.
    """

    def __init__(self, saccades: _Saccades, mean: int, is_tried: Bools) -> None:
        self.saccades = saccades
        self.trial = trial = saccades.trial
        self.window = slice(mean, mean + len(_DEVIATIONS))
        self.styles = np.flatnonzero(is_tried.any(axis=1))
        self.wanders = np.flatnonzero(is_tried.any(axis=0))
        self.lengths = saccades.lengths
        self.heights = saccades.heights - MEAN_LEVELS[mean]

        lines, across = trial.nearby_lines(self.heights, _DEVIATIONS[-1] + 0.9)
        self.middles = trial.middles[lines]
        self.is_first = lines == 0
        self.is_last = lines == len(trial.middles) - 1
        # Of a long file, about a screenful is in question.
        self.any_line = 1 / min(len(trial.middles), 20)
        lines_down = np.rint(self.middles[1:, :, None] - self.middles[:-1, None, :])
        self.move_columns = _move_columns(lines_down)

        self.emissions = self._emissions(across)
        by_style = [self._transitions(lines_down, style) for style in self.styles.tolist()]
        self.transitions = np.stack(by_style, axis=1)
        start, self.end = self._first_and_last_states()
        start = start[:, None, :, None] * _long_run_chances()[self.wanders, None].astype(np.float32)
        to_levels = _level_steps()[:, self.wanders]
        self.forward, fits = _forward_pass(self.emissions, self.transitions, to_levels, self.lengths, start)
        fits += np.log(np.einsum("swlg,sl->sw", self.forward[-1], self.end) * LEVEL_PRIOR[mean])
        self.fits = np.full(is_tried.shape, -np.inf)
        self.fits[np.ix_(self.styles, self.wanders)] = fits

    def posterior(self, style: int) -> LinePosterior:
        """Finish the forward-backward algorithm for this style, under its likeliest wander."""
        wander = int(self.fits[style].argmax())
        row = self.styles.searchsorted(style)
        forward = self.forward[:, row, self.wanders.searchsorted(wander)]
        transitions = self.transitions[:, row]
        to_levels = _level_steps()[:, wander]
        backward, _ = _forward_pass(
            self.emissions[::-1],
            transitions[::-1, None].mT,
            to_levels[:, None].mT,
            self.lengths[::-1],
            self.end[row, :, None],
        )
        # This factor keeps products of small chances within a float's range.
        backward = backward[::-1, 0, 0] * np.float32(1e18)

        joint = forward * backward / self.emissions
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        lines = np.einsum("nlg,nlg->nl", joint[:, :-1], 1 - np.float32(STRAY) / self.emissions[:, :-1])
        off_text = joint[:, -1].sum(axis=1)
        levels = np.zeros((len(joint), len(LEVELS)))
        levels[:, self.window] = np.einsum("nlg->ng", joint)

        stepped = forward[:-1] @ to_levels[self.lengths]
        pairs = (backward[1:] @ stepped.mT) * transitions
        pairs /= pairs.sum(axis=(1, 2), keepdims=True)
        moves = np.zeros((len(pairs), _PRIOR_MOVES.shape[-1]))
        np.add.at(moves, (np.arange(len(pairs))[:, None, None], self.move_columns), pairs[:, :-1, :-1])
        return LinePosterior(
            self.trial,
            self.saccades.tilt,
            self.saccades.scatter,
            style,
            wander,
            levels,
            self.middles,
            lines,
            off_text,
            moves,
        )

    def _emissions(self, across: Singles) -> Singles:
        """Compute each fixation's density by state and level. Off the text, the transitions hold that."""
        errors = (self.heights[:, None] - self.middles).clip(-100, 100).astype(np.float32)
        noise = errors[:, :, None] - _DEVIATIONS.astype(np.float32)
        on_lines = across[:, :, None] * _noise_density(noise, self.saccades.scatter) + np.float32(STRAY)
        off_text = self.trial.is_off_text(self.heights[:, None] - _DEVIATIONS).clip(1e-5)
        return np.concatenate([on_lines, off_text[:, None]], axis=1)

    def _transitions(self, lines_down: Floats, style: int) -> Singles:
        """Compute the chance of each state after each, in the shape (saccades, next state, state)."""
        rows = np.arange(len(lines_down))[:, None, None]
        chances = self.saccades.move_chances[style][rows, self.move_columns]
        # The far moves share their chance, and these shares add up to 1.
        distances = np.abs(lines_down).clip(1)
        shares = np.where(distances < _FAR_MOVE, 1, _FAR_MOVE / (distances * (distances + 1)))

        # Gaze comes from a title as a reading begins, and goes to a question as one ends.
        is_above = (self.heights < self.trial.middles.mean())[:, None]
        beginning = _FIRST_LINE[style] * self.is_first[1:] * is_above[:-1]
        ending = _LAST_LINE[style] * self.is_last[:-1] * ~is_above[1:]

        state_count = self.middles.shape[1] + 1
        transitions = np.empty((len(rows), state_count, state_count), dtype=np.float32)
        transitions[:, :-1, :-1] = (chances * shares).clip(1e-6)
        transitions[:, -1, :-1] = _LEAVE * _NEW_ROW * (1 + ending / self.any_line)
        transitions[:, :-1, -1] = _RETURN * (self.any_line + beginning)
        transitions[:, -1, -1] = self.saccades.staying_off_text
        return transitions

    def _first_and_last_states(self) -> tuple[Singles, Singles]:
        """Weigh the states of the first fixation and of the last, each in the shape (styles, states)."""
        first_line = _FIRST_LINE[self.styles, None]
        last_line = _LAST_LINE[self.styles, None]
        start = np.full((len(self.styles), self.middles.shape[1] + 1), _START_OFF * _NEW_ROW, np.float32)
        start[:, :-1] = (1 - first_line) * self.any_line + first_line * self.is_first[0]
        end = np.ones_like(start)
        end[:, :-1] = 1 - last_line + last_line * self.is_last[-1] / self.any_line
        return start, end


def _saccade_kinds(trial: TrialLayout) -> Ints:
    """Tell short saccades forward and back, long ones, and sweeps to the left over half of the text."""
    width = trial.ends.max() - trial.starts.min()
    across = np.diff(trial.x)
    is_back = across < -1.5
    # A sweep may take several saccades, and the longest of them stands for it.
    is_sweep = np.zeros_like(is_back)
    for start, stop in _runs(across < 0.5):
        if across[start:stop].sum() < -width / 2:
            is_sweep[start + across[start:stop].argmin()] = True
    is_long = np.abs(across) > max(width / 4, 3)
    return np.select([is_sweep, is_long, is_back], [_SWEEP, _LONG, _BACK], _FORWARD)


def _saccade_lengths(trial: TrialLayout) -> Ints:
    return np.digitize(np.hypot(np.diff(trial.x), np.diff(trial.y)), _SACCADE_LENGTHS)


def _scatter(trial: TrialLayout) -> float:
    """Estimate the tracker's noise. At least two in five short forward saccades stay on their line."""
    steps = np.abs(np.diff(trial.y)[_saccade_kinds(trial) == _FORWARD])
    if len(steps) <= 5:
        return _MOST_SCATTER / 2
    noise = np.quantile(steps, 0.4) / ndtri(0.7) / np.sqrt(2)
    return float(min(np.hypot(noise, _LEAST_SCATTER), _MOST_SCATTER))


def _noise_density(noise: Singles, scatter: float) -> Singles:
    """Compute the density of Student's t with 5 degrees of freedom."""
    base: Singles = np.square(noise / np.float32(np.sqrt(5) * scatter))
    base += 1
    return np.divide(0.38 / scatter, base * base * base, dtype=np.float32)


def _move_columns(lines_down: Floats) -> Ints:
    """Find the column of each move in a table of moves."""
    return np.rint(lines_down).clip(-_FAR_MOVE, _FAR_MOVE).astype(int) + _FAR_MOVE


@cache
def _long_run_chances() -> Floats:
    """Compute the chance of each deviation from the mean level, by wander."""
    return softmax(-np.square(_DEVIATIONS / _LONG_RUN_SPREADS[:, None]) / 2, axis=1)


@cache
def _level_steps() -> Singles:
    """Compute the chances of going from each level to each other, by length of saccade and by wander."""
    positions = np.arange(len(_DEVIATIONS))
    distances = np.abs(positions[:, None] - positions)
    variances = np.square(_WANDERS.T / STEP)[:, :, None, None]
    # This discrete Gaussian keeps its variance also where most steps are smaller than the grid's.
    chances = (1 - _LARGE_STEP_CHANCE) * ive(distances, variances)
    chances += _LARGE_STEP_CHANCE * ive(distances, 6 * variances)
    chances *= np.sqrt(_long_run_chances())[:, None, :]
    # Any jump is possible where nothing else fits, as when the head moves.
    return (chances / chances.sum(axis=-1, keepdims=True)).clip(1e-12).astype(np.float32)


def _forward_pass(
    emissions: Singles, transitions: Singles, to_levels: Singles, lengths: Ints, start: Singles
) -> tuple[Singles, Floats]:
    """Run the forward algorithm for several styles and wanders at once.

    Returns:
        What all fixations up to each one say of it, in the shape (fixations, styles, wanders, states,
        levels), and the log-likelihood of each style and wander.
    """
    shape = (len(emissions), transitions.shape[1], to_levels.shape[1])
    beliefs = np.empty((*shape, *emissions.shape[1:]), dtype=np.float32)
    scales = np.ones((*shape, 1, 1), dtype=np.float32)
    level_steps = list(np.ascontiguousarray(to_levels))
    belief = np.multiply(start, emissions[0], out=beliefs[0])
    steps = zip(transitions[:, :, None], lengths.tolist(), strict=True)
    for number, (transition, length) in enumerate(steps, 1):
        predicted = transition @ belief @ level_steps[length]
        belief = np.multiply(predicted, emissions[number], out=beliefs[number])
        # Scaling takes as long as the rest of a step, and two steps stay within a float's range.
        if number % 2 == 0 or number == len(lengths):
            belief /= np.add.reduce(belief, axis=(2, 3), keepdims=True, out=scales[number])
    return beliefs, np.log(scales, dtype=float).sum(axis=(0, 3, 4))
