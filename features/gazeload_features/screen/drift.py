"""Estimating a study's vertical errors of the gaze, from the shape of the text and the moves of the eyes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from gazeload_base.arrays import Floats
from gazeload_base.progress import Progress
from gazeload_features.screen.boxes import line_pitch
from gazeload_features.screen.reading_model import WANDERS, Belief, TrialModel
from gazeload_features.screen.steady_errors import NO_TILTS, TILTS, SteadyErrors, steady_errors
from gazeload_features.screen.trial_layout import TrialLayout, likeliest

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
