"""Intervals that resample what a scheme holds out: participants, task families, or both at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from gazeload_base.arrays import Floats
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import TargetKind

_RESAMPLES, _CELL_RESAMPLES = 2000, 400
_CONFIDENCE = 0.95
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Bootstrap:
    """The same resamples for every figure, so that differences between figures are paired.

    Its results are *draws*: arrays whose first entry is the figure on the data as they are. Where two
    kinds of unit are held out, the last entries resample their pairs, and `spread` reads those.
    """

    def __init__(self, units: pd.DataFrame, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._codes = [pd.factorize(units[column], sort=True)[0] for column in units]
        sizes = [int(codes.max()) + 1 for codes in self._codes]
        self._counts = [np.vstack([np.ones(size), _resampled(size, _RESAMPLES, rng)]) for size in sizes]
        self._cells = None
        if len(sizes) > 1:
            codes = units.groupby(list(units)).ngroup().to_numpy()
            self._cells = codes, _resampled(codes.max() + 1, _CELL_RESAMPLES, rng)
        # Plain percentiles are too narrow with few units; this is the expanded interval of Hesterberg (2015).
        self.units = fewest = min(sizes)
        reach = np.sqrt(fewest / (fewest - 1)) * stats.t.ppf((1 + _CONFIDENCE) / 2, fewest - 1)
        self._tail = float(stats.norm.cdf(-reach))

    def draws(self, statistic: Callable[[Floats], dict[str, Floats]]) -> dict[str, Floats]:
        """Compute figures on the data and on every resample.

        `statistic` maps rows of weights to named figures.
        """
        step = max(1, _CELLS_AT_ONCE // len(self._codes[0]))
        parts = []
        for first in range(0, _RESAMPLES + 1, step):
            factors = [
                counts[first : first + step, codes]
                for counts, codes in zip(self._counts, self._codes, strict=True)
            ]
            parts.append(statistic(np.prod(factors, axis=0)))
        if self._cells:
            codes, counts = self._cells
            parts += [statistic(counts[first : first + step, codes]) for first in range(0, len(counts), step)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def metrics(self, kind: TargetKind, labels: Floats, repeats: Sequence[Predictions]) -> dict[str, Floats]:
        """Draws of every metric, as a mean over the repeats."""

        def mean_over_repeats(weights: Floats) -> dict[str, Floats]:
            each = [kind.weighted_metrics(labels, given, weights) for given in repeats]
            return {name: np.mean([one[name] for one in each], axis=0) for name in each[0]}

        return self.draws(mean_over_repeats)

    def estimate(self, draws: Floats) -> Estimate:
        """Turn draws into a figure and its interval.

        Resamples in which the figure is undefined, such as those with one class, are left out.
        """
        defined = self.spread(draws)
        low, high = np.quantile(defined, [self._tail, 1 - self._tail]) if len(defined) else (np.nan, np.nan)
        return Estimate(float(draws[0]), float(low), float(high))

    def spread(self, draws: Floats) -> Floats:
        """The defined draws, as wide as the figure's own error.

        Resampling participants and families at once triples the variance that comes from single trials
        (Owen 2007). So that variance is estimated from resampled trials, and subtracted twice.
        """
        crossed, cells = (part[~np.isnan(part)] for part in np.split(draws, [_RESAMPLES + 1]))
        if not (len(cells) and len(crossed) and crossed.var()) or np.isnan(draws[0]):
            return crossed
        kept = max(1 - 2 * cells.var() / crossed.var(), min(1, cells.var() / crossed.var()))
        return draws[0] + np.sqrt(kept) * (crossed - draws[0])


def _resampled(size: int, count: int, rng: np.random.Generator) -> Floats:
    """How often each of `size` units is drawn, in each of `count` resamples."""
    return rng.multinomial(size, np.full(size, 1 / size), count).astype(float)
