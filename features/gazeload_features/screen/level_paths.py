"""A hidden Markov model of a vertical error that wanders from one fixation to the next. Lengths are lines."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ive, softmax

from gazeload_base.arrays import Floats, Ints

STEP = 0.1
LEVELS: Floats = np.arange(-30.0, 31.0) * STEP
# The chance of a jump to any level, which is taken only where nothing else fits, as when the head moves.
_JUMP = 1e-12
Singles = NDArray[np.float32]


@cache
def moves(wander: float) -> Singles:
    """The chances of going from each level to each other, for steps with this standard deviation."""
    apart = np.abs(np.subtract.outer(*[np.arange(len(LEVELS))] * 2))
    # This discrete Gaussian keeps its variance also where most steps are smaller than the grid's.
    chances = ive(apart, (wander / STEP) ** 2)
    return np.where(chances > _JUMP, chances, 0).astype(np.float32)


def kernel(values: Floats, width: float) -> Floats:
    """For each value, the chances of a Gaussian step to each other one."""
    distances = np.square(values[:, None] - values).reshape(len(values), len(values), -1).sum(axis=2)
    return softmax(-distances / (2 * width**2), axis=1)


@dataclass(frozen=True)
class Paths:
    """Several hypotheses at once.

    `fits` tells by fixation, hypothesis and level how well the fixation is explained. `steps` has the `moves`
    of each kind of step, alike for all hypotheses or one for each, and `kinds` the kind after each fixation.
    """

    fits: Singles
    steps: Singles
    kinds: Ints

    def midway(self) -> Floats:
        """The log-likelihood of all fixations, by hypothesis and by the level halfway through the trial."""
        count = len(self.fits)
        before, first = self._sweep(self.fits, range(count // 2))
        after, second = self._sweep(self.fits, range(count - 1, count // 2, -1))
        joint = before[-1].astype(float) * self.fits[count // 2] * after[-1]
        return np.log(joint) + (first + second)[:, None]

    def chances(self, midway: Floats | None = None) -> Floats:
        """Those of each level at each fixation, for the first hypothesis. `midway` is the prior halfway."""
        fits, count = self.fits.copy(), len(self.fits)
        if midway is not None:
            fits[count // 2] *= midway / midway.max()
        before, after = (self._sweep(fits, one)[0][:-1, 0] for one in (range(count), range(count)[::-1]))
        joint = before.astype(float) * fits[:, 0] * after[::-1]
        return joint / joint.sum(axis=1, keepdims=True)

    def _sweep(self, fits: Singles, fixations: range) -> tuple[Singles, Floats]:
        """What the fixations before each of these say of its level, and their log-likelihood."""
        beliefs = np.ones((len(fixations) + 1, *fits.shape[1:]), dtype=np.float32)
        totals, is_shared = np.ones(beliefs.shape[:2]), self.steps.ndim == 3
        for number, at in enumerate(fixations):
            seen = beliefs[number] * fits[at]
            step = self.steps[self.kinds[at]] if fixations.step > 0 else self.steps[self.kinds[at - 1]].mT
            totals[number] = total = seen.sum(axis=1)
            seen /= total[:, None]
            np.add(seen @ step if is_shared else (seen[:, None] @ step)[:, 0], _JUMP, out=beliefs[number + 1])
        return beliefs, np.log(totals).sum(axis=0)


def likeliest(chances: Floats) -> Floats:
    """The mean level around the likeliest one. A mean over levels a line apart would fit neither."""
    close = np.abs(LEVELS[:, None] - LEVELS) < 0.45
    near = chances * close[np.argmax(chances.dot(kernel(LEVELS, 0.2)), axis=1)]
    return near @ LEVELS / near.sum(axis=1)
